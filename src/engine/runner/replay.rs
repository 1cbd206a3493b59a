//! Runs a replay: gives the OTLP exports and hook calls of a saved run to the build under test,
//! with no agent and no model.
//!
//! An export is one telemetry request that the agent sent. Hooks are Beacon's programs that the
//! agent calls around each step.

use super::final_collection::{read_hostname, read_installed_hooks, scan_and_save_log};
use super::guest_files::{scratch_path, write_as_agent};
use super::log_watcher::BeaconLogWatcher;
use super::observations::RunObservations;
use super::recording::ReplayRecording;
use super::run::ActiveRun;
use super::services::BeaconServices;
use crate::agent::InstalledHook;
use crate::base::error::Result;
use crate::base::text::shell_quote;
use crate::beacon::forwarding::ForwardingConfig;
use crate::beacon::install::flush::flush_and_collect_log;
use crate::beacon::scan::PendingRuleScan;
use crate::beacon::{GuestStepError, ci, log};
use crate::engine::events::RunPhase;
use crate::format::record::json_lines::to_json_lines;
use crate::format::record::otlp::OtlpExport;
use crate::format::scenario::InstallSettings;
use crate::guest::provider::{
    GUEST_PYTHON_COMMAND, GuestCommand, GuestCommandOutput, GuestConnection, GuestUser,
};
use crate::guest::tap::hook_recorder::{self, HOOK_RECORDER_PATH};
use crate::store;
use crate::store::meta::ObservedFlag;

/// The file in a guest that holds the exports to post. Each export takes two lines: its URL path,
/// and its body.
const EXPORTS_PATH: &str = "/var/tmp/beacon-sandbox/recording";

/// The result of giving a recording to Beacon.
struct ReplayOutput {
    /// The output of the command that posted the exports to the collector.
    post_output: GuestCommandOutput,
    /// Beacon's final log.
    log: Vec<u8>,
}

/// Replays `recording`, and adds the resulting log and the recording's own files to `observations`.
/// A collector that does not accept the exports counts as a failure of Beacon.
pub async fn run_replay(
    run: &ActiveRun,
    services: &BeaconServices<'_>,
    recording: &ReplayRecording,
    observations: &mut RunObservations,
) -> Result<(), GuestStepError> {
    let guest = services.guest();
    for (name, content) in &recording.files {
        observations.add_file(name, content.clone());
    }
    let Some(binaries) = run.environment().build.binaries() else {
        replay_through_reference(run, recording, observations);
        return Ok(());
    };

    upload_exports(guest, &recording.exports, observations).await?;
    let scan = PendingRuleScan::start(guest, binaries.rules_archive.as_ref()).await?;
    let ReplayOutput { post_output, log } = match &run.scenario.install {
        Some(settings) => {
            replay_through_install(run, services, settings, recording, observations).await?
        }
        None => replay_through_ci_exec(run, guest).await?,
    };
    services.save_forwarded_requests(observations);
    scan_and_save_log(run, log, scan, observations).await;

    if !post_output.succeeded() {
        let text = post_output.combined_text();
        observations.add_file(store::CI_EXEC_OUTPUT, text.into_bytes());
        return Err(GuestStepError::BeaconFailed(format!(
            "the collector did not accept the replayed telemetry (exit {}): {}",
            post_output.exit_code,
            post_output.summary()
        )));
    }
    Ok(())
}

/// Writes the exports to the guest for [`post_exports_command`], and records the guest's hostname.
pub(super) async fn upload_exports(
    guest: &GuestConnection,
    exports: &[OtlpExport],
    observations: &mut RunObservations,
) -> Result<()> {
    let content: String = exports
        .iter()
        .map(|export| format!("{}\n{}\n", export.path, export.body))
        .collect();
    let ((), hostname) = tokio::try_join!(
        write_as_agent(guest, EXPORTS_PATH, content.as_bytes()),
        read_hostname(guest)
    )?;
    observations.meta.guest.hostname = hostname;
    Ok(())
}

/// Returns the program and arguments that post the uploaded exports to Beacon's collector. The
/// program is the guest's Python interpreter, which runs `post.py`.
pub(super) fn post_exports_command() -> Vec<&'static str> {
    let mut words = GUEST_PYTHON_COMMAND.to_vec();
    words.extend(["-c", include_str!("post.py"), EXPORTS_PATH]);
    words
}

/// Converts the recording to a log on the host, as the reference collector (our own small
/// substitute for Beacon) would. Hook calls are converted only for an agent that exports no OTLP.
fn replay_through_reference(
    run: &ActiveRun,
    recording: &ReplayRecording,
    observations: &mut RunObservations,
) {
    run.report_phase(RunPhase::Session, None);
    let mut converter = run.new_reference_converter();
    let mut log = String::new();
    for export in &recording.exports {
        log.push_str(&converter.log_lines(export));
    }

    if !run.agent().telemetry_profile().exports_otlp {
        for call in &recording.hook_calls {
            log.push_str(&converter.hook_lines(call));
        }
        observations.add_file(store::HOOKS, to_json_lines(&recording.hook_calls));
        observations.meta.tap.hooks = ObservedFlag::Yes;
    }

    BeaconLogWatcher::report_final_tally(run, log.as_bytes());
    observations.add_file(store::LOG, log.into_bytes());
}

/// Posts the exports under `beacon ci exec`, which has no hooks.
async fn replay_through_ci_exec(
    run: &ActiveRun,
    guest: &GuestConnection,
) -> Result<ReplayOutput, GuestStepError> {
    run.report_phase(RunPhase::Session, None);
    let no_forwarding = ForwardingConfig::default();
    let command = ci::exec_command(run.agent_name(), &no_forwarding, post_exports_command());
    let post_output = run_or_report_hang(guest, &command).await?;

    run.report_phase(RunPhase::Settle, None);
    let log = log::collect(guest, ci::LOG_PATH).await?;
    Ok(ReplayOutput { post_output, log })
}

/// Installs Beacon, repeats the hook calls, and then posts the exports.
///
/// The hooks go first because their events also come first in a real session, where the collector
/// holds its events back for some seconds.
async fn replay_through_install(
    run: &ActiveRun,
    services: &BeaconServices<'_>,
    settings: &InstallSettings,
    recording: &ReplayRecording,
    observations: &mut RunObservations,
) -> Result<ReplayOutput, GuestStepError> {
    let guest = services.guest();
    let harness = run.agent().harness_flag_value();
    let installation = services
        .install(settings, harness, &mut observations.meta)
        .await?;

    run.report_phase(RunPhase::Session, None);
    let hooks = read_installed_hooks(run, guest).await?;
    observations.meta.guest.hooks_installed = (!hooks.is_empty()).into();
    observations.meta.guest.hooks_at_start = hooks.iter().map(InstalledHook::label).collect();
    // `tap.hooks` says whether the hook calls were recorded.
    observations.meta.tap.hooks = if recording.hook_calls.is_empty() {
        ObservedFlag::Unknown
    } else {
        ObservedFlag::Yes
    };

    hook_recorder::install(guest, &hooks).await?;
    let script = hook_replay_script(run, recording, &hooks);
    let script_path = scratch_path("hooks.sh");
    write_as_agent(guest, &script_path, script.as_bytes()).await?;
    let run_script = GuestCommand::new(GuestUser::Agent, ["/bin/sh", &script_path]);
    guest
        .run_checked("cannot replay the hook calls", &run_script)
        .await?;

    let post_command = GuestCommand::new(GuestUser::Agent, post_exports_command());
    let (post_output, hook_runs) = tokio::join!(
        run_or_report_hang(guest, &post_command),
        hook_recorder::collect_hook_runs(guest)
    );
    observations.add_records(store::HOOKS, &hook_runs?);

    run.report_phase(RunPhase::Settle, None);
    let post_output = post_output?;
    // `None` says that we did not wait for the collector's own flush, so no event counts as late.
    let log = flush_and_collect_log(&installation, None, &mut observations.meta).await?;
    Ok(ReplayOutput { post_output, log })
}

/// Runs a command that depends on Beacon, and treats a timeout as a hang of Beacon.
async fn run_or_report_hang(
    guest: &GuestConnection,
    command: &GuestCommand,
) -> Result<GuestCommandOutput, GuestStepError> {
    match guest.run_or_time_out(command).await? {
        Some(output) => Ok(output),
        None => Err(GuestStepError::BeaconHung(command.timeout_error().what)),
    }
}

/// Returns a shell script that repeats the recorded hook calls. It first recreates the directories
/// and git branches that the calls refer to. Then it pipes each call's input to the matching
/// `hooks`, through the hook recorder, which saves each call as evidence.
fn hook_replay_script(
    run: &ActiveRun,
    recording: &ReplayRecording,
    hooks: &[InstalledHook],
) -> String {
    let mut script = String::new();
    for (directory, branch) in &recording.directories {
        let directory = shell_quote(directory);
        script += &format!("mkdir -p {directory} && cd {directory}");
        if let Some(branch) = branch {
            script += &format!(" && git init -q --template= -b {}", shell_quote(branch));
        }
        script += "\n";
    }

    let agent = run.agent();
    for call in &recording.hook_calls {
        let directory = shell_quote(&agent.parse_hook_run(call).directory.unwrap_or_default());
        for hook in hooks.iter().filter(|hook| agent.would_run_hook(hook, call)) {
            let input = shell_quote(&call.input);
            let command = shell_quote(&hook.command);
            script += &format!(
                "cd {directory}; printf %s {input} | {HOOK_RECORDER_PATH} {command} > /dev/null\n"
            );
        }
    }

    // A hook that fails is recorded, and must not fail the script.
    script + "exit 0\n"
}
