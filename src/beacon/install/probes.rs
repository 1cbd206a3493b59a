//! Probes: experiments on an installed Beacon, such as installing it again or uninstalling it.
//!
//! A probe only writes what it observed into the run's metadata. The judge, which later checks the
//! saved run, decides what that means. If a probe left a field unset, the judge reports it as not
//! observed.

use super::installation::BeaconInstallation;
use crate::base::error::{Result, UserError};
use crate::base::text::one_line;
use crate::beacon::GuestStepError;
use crate::format::record::commands::{CommandPhase, is_crash};
use crate::format::scenario::{CollectorServiceKind, InstallSettings};
use crate::guest::provider::{GuestCommand, GuestUser};
use crate::store::meta::RunMeta;

/// The guest's folder for the stand-in collector, a script that starts but never opens its port.
/// The rollback probe installs it in place of the real collector, to make that install fail.
const STAND_IN_FOLDER: &str = "/var/tmp/beacon-sandbox/stand-in";

/// An experiment that is run on an install after the agent's session. It converts into its name for
/// progress messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum InstallProbe {
    /// Installs again, which should replace the running collector with a new one.
    #[strum(serialize = "reinstall")]
    Reinstall,
    /// Installs again with a collector that never becomes ready, which should restore the old one.
    #[strum(serialize = "failed reinstall")]
    Rollback,
    /// Uninstalls as the unprivileged Unix user `agent`, which a system install should refuse.
    #[strum(serialize = "uninstall as agent")]
    UnprivilegedUninstall,
    /// Uninstalls, which should remove everything except the log.
    #[strum(serialize = "uninstall")]
    Uninstall,
}

impl InstallProbe {
    /// Returns the probes that a scenario asks for, in the order in which they must run.
    pub fn requested_by(install: &InstallSettings) -> Vec<Self> {
        let mut probes = Vec::new();
        if install.verify_restart_on_reinstall {
            probes.push(Self::Reinstall);
        }
        if install.verify_rollback_on_failed_reinstall {
            probes.push(Self::Rollback);
        }
        if install.verify_unprivileged_uninstall_fails {
            probes.push(Self::UnprivilegedUninstall);
        }
        if install.verify_uninstall {
            probes.push(Self::Uninstall);
        }
        probes
    }
}

/// Runs a probe and writes its observations into `meta`. If it cannot finish, the error goes there
/// too.
pub async fn run_probe(
    installation: &BeaconInstallation<'_>,
    probe: InstallProbe,
    meta: &mut RunMeta,
) {
    installation.command_runner.enter_phase(CommandPhase::Probe);
    let result = match probe {
        InstallProbe::Reinstall => probe_reinstall(installation, meta).await,
        InstallProbe::Rollback => probe_rollback(installation, meta).await,
        InstallProbe::UnprivilegedUninstall => probe_uninstall_as_agent(installation, meta).await,
        InstallProbe::Uninstall => probe_uninstall(installation, meta).await,
    };

    let Err(error) = result else { return };
    let message = error.into_text();
    match probe {
        InstallProbe::Reinstall => meta.probes.reinstall_error = Some(message),
        InstallProbe::Rollback => meta.probes.rollback_error = Some(message),
        InstallProbe::UnprivilegedUninstall => {
            meta.probes.unprivileged_uninstall_output = Some(message);
        }
        InstallProbe::Uninstall => meta.set_note("uninstall_exec_error", message),
    }
}

/// Returns a line, for people to read, about the idle collector's memory, threads and open files.
/// Returns `None` if no collector is running or the guest does not answer.
pub async fn measure_collector_resources(installation: &BeaconInstallation<'_>) -> Option<String> {
    let pids = installation.inspect().await.ok()?.collector_pids();
    let pid = pids.first()?;

    let script = r#"grep -E '^(VmRSS|Threads):' "/proc/$1/status"; echo "Files: $(ls "/proc/$1/fd" | wc -l)""#;
    let command =
        GuestCommand::shell(installation.installing_user(), script).args([pid.to_string()]);
    let output = installation.guest.run(&command).await.ok()?;
    Some(output.summary())
}

async fn probe_reinstall(
    installation: &BeaconInstallation<'_>,
    meta: &mut RunMeta,
) -> Result<(), GuestStepError> {
    let old_pids = installation.inspect().await?.collector_pids();
    if old_pids.is_empty() {
        return Err(UserError::new("no collector was running before the reinstall").into());
    }
    meta.probes.reinstall_pid_before = format_pids(&old_pids);

    let install = installation.install_command();
    let output = installation.command_runner.run(&install).await?;
    meta.set_note("reinstall_rc", output.exit_code);
    meta.set_note("reinstall_output", output.summary());

    let new_pids = installation.inspect().await?.collector_pids();
    meta.probes.reinstall_pid_after = format_pids(&new_pids);
    // A new collector beside the old one is not a restart, as the old one still holds the ports.
    let is_replaced = matches!(new_pids[..], [only_pid] if !old_pids.contains(&only_pid));
    meta.probes.reinstall_restarted = (output.succeeded() && is_replaced).into();
    Ok(())
}

async fn probe_rollback(
    installation: &BeaconInstallation<'_>,
    meta: &mut RunMeta,
) -> Result<(), GuestStepError> {
    create_stand_in_collector(installation).await?;
    let stand_in_path = format!("{STAND_IN_FOLDER}/collector");
    let install = installation
        .install_command()
        .args(["--collector", &stand_in_path]);
    let output = installation.command_runner.run(&install).await?;
    meta.set_note("rollback_install_output", output.summary());

    // The restored collector may need a moment to open its port.
    let port = installation.grpc_port();
    installation
        .wait_until(|state| !state.has_collector() || state.is_listening(port))
        .await?;

    let state = installation.inspect().await?;
    let real_count = state.collector_pids().len();
    let stand_in_count = state.count_processes_from(STAND_IN_FOLDER);
    meta.probes.rollback_install_rc = Some(output.exit_code);
    meta.probes.rollback_collector_count = u32::try_from(real_count + stand_in_count).ok();
    meta.probes.rollback_standin_count = u32::try_from(stand_in_count).ok();

    let accepts_connections = installation.guest.connect_to_port(port).await.is_ok();
    meta.probes.rollback_ready = accepts_connections.into();
    Ok(())
}

/// Writes a script that stays alive and never listens. It runs its own copy of `sleep`, so that its
/// processes can be recognised by their executable.
async fn create_stand_in_collector(installation: &BeaconInstallation<'_>) -> Result<()> {
    let script = r#"mkdir -p "$1" && cp "$(command -v sleep)" "$1/sleep" &&
        printf '#!/bin/sh\nexec %s/sleep 3600\n' "$1" > "$1/collector" && chmod 755 "$1/collector" && "$1/sleep" 0"#;
    let command =
        GuestCommand::shell(installation.installing_user(), script).args([STAND_IN_FOLDER]);
    installation
        .guest
        .run_checked(
            "cannot create the broken collector that the rollback check installs",
            &command,
        )
        .await?;
    Ok(())
}

/// Attempts an uninstall without privileges. It counts as refused only if the command fails without
/// crashing, and the same collectors are running afterwards.
async fn probe_uninstall_as_agent(
    installation: &BeaconInstallation<'_>,
    meta: &mut RunMeta,
) -> Result<(), GuestStepError> {
    let pids_before = installation.inspect().await?.collector_pids();
    let uninstall = uninstall_command(installation, GuestUser::Agent);
    let output = installation.command_runner.run(&uninstall).await?;
    let pids_after = installation.inspect().await?.collector_pids();
    meta.set_note("unprivileged_uninstall_rc", output.exit_code);

    let why_not_refused = if output.succeeded() {
        Some("it reported success")
    } else if is_crash(output.exit_code, &output.combined_text()) {
        Some("it crashed instead of refusing")
    } else if pids_before != pids_after {
        Some("it failed, but the collector was stopped")
    } else {
        None
    };
    meta.probes.unprivileged_uninstall_refused = why_not_refused.is_none().into();
    meta.probes.unprivileged_uninstall_output = Some(match why_not_refused {
        Some(reason) => format!("{reason}: {}", output.summary()),
        None => output.summary(),
    });
    Ok(())
}

/// Uninstalls Beacon, and records whether its service is gone, whether its log was kept, what its
/// status then says, and what else it left behind.
async fn probe_uninstall(
    installation: &BeaconInstallation<'_>,
    meta: &mut RunMeta,
) -> Result<(), GuestStepError> {
    let guest = installation.guest;
    let user = installation.installing_user();
    let uninstall = uninstall_command(installation, user);
    let output = installation.command_runner.run(&uninstall).await?;
    meta.probes.uninstall_ran = true.into();
    meta.probes.uninstall_rc = Some(output.exit_code);
    meta.probes.uninstall_output = Some(output.summary());

    // One byte of the log is enough to show that it was kept and is not empty.
    let (service_remains, log_start, status_reply, footprint) = tokio::join!(
        find_service_remains(installation, meta),
        guest.read_file(&installation.log_path, 1),
        installation.query_status(),
        installation.capture_footprint()
    );

    // If one of the first three queries failed, its flag is left unset, which means "not observed".
    let results = &mut meta.probes;
    results.uninstall_service_gone = service_remains.as_ref().ok().map(Vec::is_empty).into();
    results.uninstall_service_query = Some(match service_remains {
        Ok(remains) if remains.is_empty() => "no collector process and no systemd unit".into(),
        Ok(remains) => remains.join("; "),
        Err(error) => error.what,
    });

    let is_log_retained = match log_start {
        Ok(Some(first_bytes)) => Some(!first_bytes.is_empty()),
        Ok(None) => Some(false),
        Err(_) => None,
    };
    results.uninstall_log_retained = is_log_retained.into();

    if let Ok(reply) = status_reply
        && let Some(status) = reply.status
    {
        let is_running = status.service.running;
        let status_json = serde_json::json!({"service": {"running": is_running}});
        results.uninstall_status = Some(status_json.to_string());
        results.uninstall_status_running = is_running.into();
    }

    let before_install = installation.earlier_footprint.as_ref();
    let leftovers = footprint.and_then(|footprint| footprint.describe_leftovers(before_install));
    results.uninstall_leftovers_checked = leftovers.is_ok().into();
    results.uninstall_leftovers = leftovers.unwrap_or_default();
    Ok(())
}

fn uninstall_command(installation: &BeaconInstallation<'_>, user: GuestUser) -> GuestCommand {
    installation
        .endpoint_command(user, "uninstall")
        .args(["--keep-logs"])
}

/// Returns a line for any collector that still runs, and for each of Beacon's systemd units that
/// still exists. This asks the guest's operating system, and never Beacon.
async fn find_service_remains(
    installation: &BeaconInstallation<'_>,
    meta: &RunMeta,
) -> Result<Vec<String>> {
    let mut remains = Vec::new();
    if let Some(pids) = format_pids(&installation.inspect().await?.collector_pids()) {
        remains.push(format!("a collector still runs (pid {pids})"));
    }

    // `service_kind` is the service manager that Beacon's status named after the install.
    let uses_systemd = installation.settings.needs_real_systemd
        || meta.probes.service_kind == Some(CollectorServiceKind::Systemd.to_string());
    if uses_systemd {
        match list_beacon_units(installation).await {
            Ok(units) => remains.extend(units),
            Err(error) if remains.is_empty() => return Err(error),
            // A running collector already proves that the service is not gone.
            Err(_) => {}
        }
    }
    Ok(remains)
}

/// Returns systemd's line for each unit file of Beacon's, and for each of its services, timers and
/// sockets that is still active, which a unit can be after its file has been deleted.
async fn list_beacon_units(installation: &BeaconInstallation<'_>) -> Result<Vec<String>> {
    // All units are listed, because systemctl fails when a pattern matches nothing.
    let script = "systemctl list-unit-files --no-legend --no-pager &&
        systemctl list-units --type=service,timer,socket --state=active --no-legend --no-pager";
    let command = GuestCommand::shell(installation.installing_user(), script);
    let output = installation
        .guest
        .run_checked("cannot list systemd's units", &command)
        .await?;
    let units = output
        .stdout_text()
        .lines()
        .filter(|line| line.contains("beacon"))
        .map(one_line)
        .collect();
    Ok(units)
}

/// Returns the process ids separated by spaces, or `None` if there are none.
fn format_pids(pids: &[u32]) -> Option<String> {
    if pids.is_empty() {
        return None;
    }
    let numbers: Vec<String> = pids.iter().map(u32::to_string).collect();
    Some(numbers.join(" "))
}
