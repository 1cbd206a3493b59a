//! What happens on a second install, a failed one, and an uninstall. A probe writes only what it
//! saw; whatever it leaves unset, the judge reports as not observed.

use super::installation::BeaconInstallation;
use super::leftovers;
use crate::base::error::{Result, UserError};
use crate::beacon::GuestStepError;
use crate::format::record::commands::{CommandPhase, is_crash};
use crate::format::scenario::{CollectorServiceKind, InstallSettings};
use crate::guest::provider::{GuestCommand, GuestUser};
use crate::store::meta::RunMeta;

const STAND_IN_FOLDER: &str = "/var/tmp/beacon-sandbox/stand-in";

/// Something that is tried on an install once its session is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum InstallProbe {
    #[strum(serialize = "reinstall")]
    Reinstall,
    #[strum(serialize = "failed reinstall")]
    Rollback,
    #[strum(serialize = "uninstall as agent")]
    UnprivilegedUninstall,
    #[strum(serialize = "uninstall")]
    Uninstall,
}

impl InstallProbe {
    /// Those that a scenario asks for, in the order in which they must run.
    pub fn requested_by(plan: &InstallSettings) -> Vec<Self> {
        let all = [
            (Self::Reinstall, plan.verify_restart_on_reinstall),
            (Self::Rollback, plan.verify_rollback_on_failed_reinstall),
            (
                Self::UnprivilegedUninstall,
                plan.verify_unprivileged_uninstall_fails,
            ),
            (Self::Uninstall, plan.verify_uninstall),
        ];
        all.into_iter()
            .filter_map(|(probe, wanted)| wanted.then_some(probe))
            .collect()
    }
}

fn listed(pids: &[u32]) -> Option<String> {
    (!pids.is_empty()).then(|| {
        pids.iter()
            .map(u32::to_string)
            .collect::<Vec<_>>()
            .join(" ")
    })
}

pub async fn run_probe(
    installation: &BeaconInstallation<'_>,
    probe: InstallProbe,
    meta: &mut RunMeta,
) {
    installation.command_runner.enter_phase(CommandPhase::Probe);
    let probed = match probe {
        InstallProbe::Reinstall => reinstall(installation, meta).await,
        InstallProbe::Rollback => rollback(installation, meta).await,
        InstallProbe::UnprivilegedUninstall => uninstall_as_agent(installation, meta).await,
        InstallProbe::Uninstall => uninstall(installation, meta).await,
    };
    match (probe, probed.map_err(GuestStepError::into_text)) {
        (_, Ok(())) => {}
        (InstallProbe::Reinstall, Err(error)) => meta.probes.reinstall_error = Some(error),
        (InstallProbe::Rollback, Err(error)) => meta.probes.rollback_error = Some(error),
        (InstallProbe::UnprivilegedUninstall, Err(error)) => {
            meta.probes.unprivileged_uninstall_output = Some(error)
        }
        (InstallProbe::Uninstall, Err(error)) => meta.set_note("uninstall_exec_error", error),
    }
}

/// The idle collector's memory, threads and open files, for people to read.
pub async fn measure_collector_resources(installation: &BeaconInstallation<'_>) -> Option<String> {
    let pid = *installation
        .inspect()
        .await
        .ok()?
        .collector_pids()
        .first()?;
    let script = r#"grep -E '^(VmRSS|Threads):' "/proc/$1/status"; echo "Files: $(ls "/proc/$1/fd" | wc -l)""#;
    Some(
        installation
            .guest
            .run(
                &GuestCommand::shell(installation.installing_user(), script)
                    .args([pid.to_string()]),
            )
            .await
            .ok()?
            .summary(),
    )
}

async fn reinstall(
    installation: &BeaconInstallation<'_>,
    meta: &mut RunMeta,
) -> Result<(), GuestStepError> {
    let before = installation.inspect().await?.collector_pids();
    meta.probes.reinstall_pid_before =
        Some(listed(&before).ok_or_else(|| UserError::new("no collector was running before it"))?);
    let output = installation
        .command_runner
        .run(&installation.install_command())
        .await?;
    meta.set_note("reinstall_rc", output.exit_code);
    meta.set_note("reinstall_output", output.summary());
    let after = installation.inspect().await?.collector_pids();
    meta.probes.reinstall_pid_after = listed(&after);
    // A new collector beside the old one is no restart: the old one still holds the ports.
    meta.probes.reinstall_restarted =
        (output.succeeded() && after.len() == 1 && !after.iter().any(|pid| before.contains(pid)))
            .into();
    Ok(())
}

async fn rollback(
    installation: &BeaconInstallation<'_>,
    meta: &mut RunMeta,
) -> Result<(), GuestStepError> {
    // It stays alive and never listens. The copy of `sleep` gives it an executable of its own.
    let script = r#"mkdir -p "$1" && cp "$(command -v sleep)" "$1/sleep" &&
        printf '#!/bin/sh\nexec %s/sleep 3600\n' "$1" > "$1/collector" && chmod 755 "$1/collector" && "$1/sleep" 0"#;
    installation
        .guest
        .run_checked(
            "cannot make a stand-in collector",
            &GuestCommand::shell(installation.installing_user(), script).args([STAND_IN_FOLDER]),
        )
        .await?;
    let output = installation
        .command_runner
        .run(
            &installation
                .install_command()
                .args(["--collector".into(), format!("{STAND_IN_FOLDER}/collector")]),
        )
        .await?;
    meta.set_note("rollback_install_output", output.summary());
    // The restored collector may need a moment to open its port.
    let port = installation.plan.ports().grpc;
    installation
        .wait_until(|now| now.collector_pids().is_empty() || now.socket_inode(port).is_some())
        .await?;
    let after = installation.inspect().await?;
    let (real, stand_ins) = (
        after.collector_pids().len(),
        after.count_processes_from(STAND_IN_FOLDER),
    );
    meta.probes.rollback_install_rc = Some(output.exit_code);
    meta.probes.rollback_collector_count = u32::try_from(real + stand_ins).ok();
    meta.probes.rollback_standin_count = u32::try_from(stand_ins).ok();
    meta.probes.rollback_ready = installation
        .guest
        .connect_to_port(port)
        .await
        .is_ok()
        .into();
    Ok(())
}

fn uninstall_command(installation: &BeaconInstallation<'_>, user: GuestUser) -> GuestCommand {
    installation
        .endpoint_command(user, &["uninstall"])
        .args(["--keep-logs"])
}

async fn uninstall_as_agent(
    installation: &BeaconInstallation<'_>,
    meta: &mut RunMeta,
) -> Result<(), GuestStepError> {
    let before = installation.inspect().await?.collector_pids();
    let output = installation
        .command_runner
        .run(&uninstall_command(installation, GuestUser::Agent))
        .await?;
    let after = installation.inspect().await?.collector_pids();
    meta.set_note("unprivileged_uninstall_rc", output.exit_code);
    let objection = if output.succeeded() {
        Some("it reported success")
    } else if is_crash(output.exit_code, &output.combined_text()) {
        Some("it crashed, which is no refusal")
    } else {
        (before != after).then_some("it failed, but the collector was stopped")
    };
    meta.probes.unprivileged_uninstall_refused = objection.is_none().into();
    meta.probes.unprivileged_uninstall_output = Some(objection.map_or_else(
        || output.summary(),
        |objection| format!("{objection}: {}", output.summary()),
    ));
    Ok(())
}

async fn uninstall(
    installation: &BeaconInstallation<'_>,
    meta: &mut RunMeta,
) -> Result<(), GuestStepError> {
    let output = installation
        .command_runner
        .run(&uninstall_command(
            installation,
            installation.installing_user(),
        ))
        .await?;
    meta.probes.uninstall_ran = true.into();
    meta.probes.uninstall_rc = Some(output.exit_code);
    meta.probes.uninstall_output = Some(output.summary());

    let (service, log, status, left) = tokio::join!(
        service_remains(installation, meta),
        installation.guest.read_file(&installation.log_path, 1),
        installation.query_status(),
        leftovers::find(
            installation.guest,
            installation.command_runner.agent.adapter(),
            installation.installing_user()
        )
    );
    meta.probes.uninstall_service_gone = service.as_ref().ok().map(Vec::is_empty).into();
    meta.probes.uninstall_service_query = Some(match service {
        Ok(remains) if remains.is_empty() => "no collector process and no unit".into(),
        Ok(remains) => remains.join("; "),
        Err(problem) => problem.what,
    });
    meta.probes.uninstall_log_retained = log
        .ok()
        .map(|log| log.is_some_and(|start| !start.is_empty()))
        .into();
    if let Ok((_, Some(status))) = status {
        meta.probes.uninstall_status =
            Some(serde_json::json!({"service": {"running": status.service.running}}).to_string());
        meta.probes.uninstall_status_running = status.service.running.into();
    }
    meta.probes.uninstall_leftovers_checked = left.is_ok().into();
    meta.probes.uninstall_leftovers = left.unwrap_or_default();
    Ok(())
}

/// Asks the system, never Beacon.
async fn service_remains(
    installation: &BeaconInstallation<'_>,
    meta: &RunMeta,
) -> Result<Vec<String>> {
    let mut remains = Vec::from_iter(
        listed(&installation.inspect().await?.collector_pids())
            .map(|pids| format!("a collector still runs (pid {pids})")),
    );
    if installation.plan.needs_real_systemd
        || meta.probes.service_kind == Some(CollectorServiceKind::Systemd.to_string())
    {
        // Unfiltered, because systemctl fails when a pattern matches nothing.
        let list = GuestCommand::new(
            installation.installing_user(),
            ["systemctl", "list-unit-files", "--no-legend", "--no-pager"],
        );
        match installation
            .guest
            .run_checked("cannot list systemd's units", &list)
            .await
        {
            Ok(units) => remains.extend(
                units
                    .stdout_text()
                    .lines()
                    .filter(|unit| unit.contains("beacon"))
                    .map(crate::base::text::one_line),
            ),
            Err(problem) if remains.is_empty() => return Err(problem),
            Err(_) => {}
        }
    }
    Ok(remains)
}
