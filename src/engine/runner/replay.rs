//! Sends a saved run's OTLP and hook calls through another build, with no agent and no model.

use super::final_collection::{self, scan_and_save_log};
use super::observations::RunObservations;
use super::recording::ReplayRecording;
use super::run::ActiveRun;
use super::services::BeaconServices;
use super::watchers::BeaconLogWatcher;
use crate::agent::InstalledHook;
use crate::base::error::Result;
use crate::base::text::shell_quote;
use crate::beacon::forwarding::ForwardingConfig;
use crate::beacon::install::flush;
use crate::beacon::reference::ReferenceEventConverter;
use crate::beacon::scan::PendingRuleScan;
use crate::beacon::{GUEST_TEMP_DIR, GuestStepError, ci, log};
use crate::engine::events::RunPhase;
use crate::format::record::json_lines::to_json_lines;
use crate::format::record::otlp::OtlpExport;
use crate::format::scenario::InstallSettings;
use crate::guest::provider::{Guest, GuestCommand, GuestCommandOutput, GuestUser, RELAY_COMMAND};
use crate::guest::tap::hook_recorder;
use crate::store;
use crate::store::meta::{ObservedFlag, REFERENCE_HOSTNAME};

const EXPORTS: &str = "/var/tmp/beacon-sandbox/recording";

pub async fn replay(
    run: &ActiveRun,
    services: &BeaconServices<'_>,
    recording: &ReplayRecording,
    seen: &mut RunObservations,
) -> Result<(), GuestStepError> {
    let guest = services.console.guest;
    seen.files.extend(recording.files.clone());
    let Some(binaries) = run.context.testbed.build.binaries() else {
        run.report_phase(RunPhase::Session, None);
        let mut converter =
            ReferenceEventConverter::new(run.agent_name(), REFERENCE_HOSTNAME, "agent");
        let mut log: String = recording
            .exports
            .iter()
            .map(|export| converter.log_lines(export))
            .collect();
        if !run.agent().telemetry_profile().exports_otlp {
            log.extend(
                recording
                    .hook_calls
                    .iter()
                    .map(|call| converter.hook_lines(call)),
            );
            seen.files
                .push((store::HOOKS, to_json_lines(&recording.hook_calls)));
            seen.meta.tap.hooks = ObservedFlag::Yes;
        }
        BeaconLogWatcher::report_final_tally(run, log.as_bytes());
        seen.files.push((store::LOG, log.into_bytes()));
        return Ok(());
    };
    upload_exports(guest, &recording.exports, seen).await?;
    let scan = PendingRuleScan::start(guest, binaries.rules_archive.as_ref()).await?;
    let (output, log) = match &run.scenario.install {
        Some(plan) => through_install(run, services, plan, recording, seen).await?,
        None => through_ci_exec(run, guest).await?,
    };
    services.save_forwarded_requests(seen);
    scan_and_save_log(run, log, scan, seen).await;
    if output.succeeded() {
        return Ok(());
    }
    seen.files
        .push((store::CI_EXEC_OUTPUT, output.combined_text().into_bytes()));
    Err(GuestStepError::BeaconFailed(format!(
        "the collector did not take the recording (exit {}): {}",
        output.exit_code,
        output.summary()
    )))
}

/// Puts the exports where [`post_exports`] finds them.
pub(super) async fn upload_exports(
    guest: &Guest,
    exports: &[OtlpExport],
    seen: &mut RunObservations,
) -> Result<()> {
    let posts: String = exports
        .iter()
        .map(|export| format!("{}\n{}\n", export.path, export.body))
        .collect();
    ((), seen.meta.guest.hostname) = tokio::try_join!(
        guest.write_file(EXPORTS, posts.as_bytes(), 0o644, GuestUser::Agent),
        final_collection::read_hostname(guest)
    )?;
    Ok(())
}

/// The words of the command that posts the exports.
pub(super) fn post_exports_command() -> impl Iterator<Item = &'static str> {
    RELAY_COMMAND
        .into_iter()
        .chain(["-c", include_str!("post.py"), EXPORTS])
}

async fn within_limit(
    guest: &Guest,
    command: &GuestCommand,
) -> Result<GuestCommandOutput, GuestStepError> {
    guest
        .run_or_time_out(command)
        .await?
        .ok_or_else(|| GuestStepError::BeaconHung(command.timeout_error().what))
}

/// Gives what posting the exports printed, and the log.
async fn through_ci_exec(
    run: &ActiveRun,
    guest: &Guest,
) -> Result<(GuestCommandOutput, Vec<u8>), GuestStepError> {
    run.report_phase(RunPhase::Session, None);
    let output = within_limit(
        guest,
        &ci::exec_command(
            run.agent_name(),
            &ForwardingConfig::default(),
            post_exports_command(),
        ),
    )
    .await?;
    run.report_phase(RunPhase::Settle, None);
    Ok((output, log::collect(guest, ci::LOG_PATH).await?))
}

/// The hooks come first, as they do in a session, where the collector holds its events for seconds.
async fn through_install(
    run: &ActiveRun,
    services: &BeaconServices<'_>,
    plan: &InstallSettings,
    recording: &ReplayRecording,
    seen: &mut RunObservations,
) -> Result<(GuestCommandOutput, Vec<u8>), GuestStepError> {
    let installation = services
        .install(plan, run.agent().harness_flag_value(), &mut seen.meta)
        .await?;
    let guest = services.console.guest;
    run.report_phase(RunPhase::Session, None);
    let installed = final_collection::read_installed_hooks(run, guest).await?;
    seen.meta.guest.hooks_installed = (!installed.is_empty()).into();
    seen.meta.tap.hooks = (!recording.hook_calls.is_empty()).then_some(true).into();
    hook_recorder::install(guest, &installed).await?;
    let script = format!("{GUEST_TEMP_DIR}/hooks.sh");
    guest
        .write_file(
            &script,
            hook_script(run, recording, &installed).as_bytes(),
            0o644,
            GuestUser::Agent,
        )
        .await?;
    guest
        .run_checked(
            "cannot replay the hook calls",
            &GuestCommand::new(GuestUser::Agent, ["/bin/sh", &script]),
        )
        .await?;

    let post = GuestCommand::new(GuestUser::Agent, post_exports_command());
    let (output, calls) = tokio::join!(
        within_limit(guest, &post),
        hook_recorder::collect_hook_runs(guest)
    );
    let calls = calls?;
    seen.add_records(store::HOOKS, &calls);
    run.report_phase(RunPhase::Settle, None);
    Ok((
        output?,
        flush::flush_and_collect_log(&installation, None, &mut seen.meta).await?,
    ))
}

/// Makes the directories that the calls name, and gives each input to the hooks that this build installed for it.
fn hook_script(
    run: &ActiveRun,
    recording: &ReplayRecording,
    installed: &[InstalledHook],
) -> String {
    let make = |(directory, branch): (&String, &Option<String>)| {
        let repository = branch
            .as_ref()
            .map(|branch| format!(" && git init -q --template= -b {}", shell_quote(branch)));
        format!(
            "mkdir -p {0} && cd {0}{1}\n",
            shell_quote(directory),
            repository.unwrap_or_default()
        )
    };
    let mut script: String = recording.directories.iter().map(make).collect();
    for call in &recording.hook_calls {
        let directory = shell_quote(
            &run.agent()
                .parse_hook_run(call)
                .directory
                .unwrap_or_default(),
        );
        for hook in installed
            .iter()
            .filter(|hook| run.agent().would_run_hook(hook, call))
        {
            let (input, command) = (shell_quote(&call.input), shell_quote(&hook.command));
            script += &format!(
                "cd {directory}; printf %s {input} | {} {command} > /dev/null\n",
                hook_recorder::HOOK_RECORDER_PATH
            );
        }
    }
    script + "exit 0\n"
}
