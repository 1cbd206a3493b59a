//! Runs a stand-in scenario, which tests Beacon's support for an agent that cannot run in a guest.
//! The agent's hook inputs and OTLP exports are read from files and given to an installed Beacon.
//!
//! Those files are the payloads. A hook is a program of Beacon's that an agent calls around each
//! step, and an export is one telemetry request.

use regex::Regex;
use serde_json::Value;

use super::final_collection::scan_and_save_log;
use super::guest_files::{MAX_SMALL_FILE_BYTES, scratch_path, write_as_agent};
use super::observations::RunObservations;
use super::replay::{post_exports_command, upload_exports};
use super::run::ActiveRun;
use super::services::BeaconServices;
use super::workspace;
use crate::agent::InstalledHook;
use crate::base::error::UserError;
use crate::base::text::shell_quote;
use crate::beacon::install::flush::flush_and_collect_log;
use crate::beacon::scan::PendingRuleScan;
use crate::beacon::{GUEST_BIN, GuestStepError};
use crate::engine::events::RunPhase;
use crate::format::record::json::array_items;
use crate::format::record::json_lines::to_json_lines;
use crate::format::scenario::{InstallMode, InstallSettings, StandInSettings};
use crate::guest::provider::{AGENT_HOME, GuestCommand, GuestConnection, GuestUser};
use crate::guest::tap::hook_recorder::{self, HOOK_RECORDER_PATH};
use crate::store;
use crate::store::meta::ObservedFlag;

/// Installs Beacon, gives it the stand-in's payloads, and adds the evidence to `observations`.
pub async fn run_stand_in(
    run: &ActiveRun,
    services: &BeaconServices<'_>,
    stand_in: &StandInSettings,
    observations: &mut RunObservations,
) -> Result<(), GuestStepError> {
    let guest = services.guest();
    let entry = &run.job.entry;
    let payloads = entry.load_payloads(&run.canary).map_err(UserError::from)?;

    run.report_phase(RunPhase::Setup, None);
    workspace::set_up(run, guest, &mut observations.meta).await?;
    upload_exports(guest, &payloads.exports, observations).await?;
    let binaries = run.environment().build.binaries();
    let rules = binaries.and_then(|binaries| binaries.rules_archive.as_ref());
    let scan = PendingRuleScan::start(guest, rules).await?;

    // Beacon is told the agent's name only if it has to install that agent's hooks.
    let has_hooks = stand_in.hooks.is_some();
    let harness = has_hooks.then_some(stand_in.harness.as_str());
    let settings = InstallSettings::minimal(InstallMode::User);
    let installation = services
        .install(&settings, harness, &mut observations.meta)
        .await?;

    run.report_phase(RunPhase::Session, None);
    if !payloads.hook_inputs.is_empty() {
        let hooks = find_installed_hooks(services, stand_in).await?;
        call_hooks(run, guest, &hooks, &payloads.hook_inputs, observations).await?;
    }
    let post_command = GuestCommand::new(GuestUser::Agent, post_exports_command());
    let post_output = guest.run(&post_command).await?;
    observations.add_records(store::OTLP, &payloads.exports);

    run.report_phase(RunPhase::Settle, None);
    // `None` says that we did not wait for the collector's own flush, so no event counts as late.
    let log = flush_and_collect_log(&installation, None, &mut observations.meta).await?;
    scan_and_save_log(run, log, scan, observations).await;
    services
        .save_written_files(&installation.log_path, observations)
        .await?;

    if !post_output.succeeded() {
        return Err(GuestStepError::BeaconFailed(format!(
            "the collector did not accept the scenario's OTLP payloads: {}",
            post_output.summary()
        )));
    }
    Ok(())
}

/// Returns the hooks in the agent settings that Beacon has written to a file, or that it prints on
/// request. Finding no hook counts as a failure of Beacon.
async fn find_installed_hooks(
    services: &BeaconServices<'_>,
    stand_in: &StandInSettings,
) -> Result<Vec<InstalledHook>, GuestStepError> {
    let guest = services.guest();
    // `settings` is the path of that file in the home directory. Without it, `settings_from` has
    // the arguments with which `beacon` prints the settings.
    if let Some(file) = &stand_in.settings {
        let mut hooks = read_hook_settings(guest, file).await?;
        // For some agents, Beacon's manual installs the hooks with a command of their own.
        if hooks.is_empty() {
            let runner = &services.command_runner;
            let install_hooks = runner.beacon_command(GuestUser::Agent).args([
                "endpoint",
                "hooks",
                "install",
                "--harness",
                &stand_in.harness,
            ]);
            runner.run(&install_hooks).await?;
            hooks = read_hook_settings(guest, file).await?;
        }
        if hooks.is_empty() {
            let message =
                format!("`endpoint install` and `endpoint hooks install` left no hook in ~/{file}");
            return Err(GuestStepError::BeaconFailed(message));
        }
        return Ok(hooks);
    }

    let print_settings = GuestCommand::new(GuestUser::Agent, [format!("{GUEST_BIN}/beacon")])
        .args(&stand_in.settings_from);
    let output = guest.run(&print_settings).await?;
    let hooks = parse_hook_settings(&output.stdout);
    if hooks.is_empty() {
        return Err(GuestStepError::BeaconFailed(format!(
            "`beacon {}` printed no hook settings: {}",
            stand_in.settings_from.join(" "),
            output.summary()
        )));
    }
    Ok(hooks)
}

/// Returns the hooks in a file under the agent's home directory, or none if it does not exist.
async fn read_hook_settings(
    guest: &GuestConnection,
    file: &str,
) -> Result<Vec<InstalledHook>, GuestStepError> {
    let path = format!("{AGENT_HOME}/{file}");
    let content = guest.read_file(&path, MAX_SMALL_FILE_BYTES).await?;
    Ok(parse_hook_settings(&content.unwrap_or_default()))
}

/// Pipes each input to the hooks that match it, through the hook recorder, and adds the recorded
/// calls to the observations.
async fn call_hooks(
    run: &ActiveRun,
    guest: &GuestConnection,
    hooks: &[InstalledHook],
    inputs: &[Value],
    observations: &mut RunObservations,
) -> Result<(), GuestStepError> {
    let mut script = String::new();
    for input in inputs {
        for hook in hooks.iter().filter(|hook| is_hook_for_input(hook, input)) {
            let input = shell_quote(&input.to_string());
            let command = shell_quote(&hook.command);
            script += &format!("printf %s {input} | {HOOK_RECORDER_PATH} {command} > /dev/null\n");
        }
    }
    // A hook that fails is recorded, and must not fail the script.
    script += "exit 0\n";

    hook_recorder::install(guest, hooks).await?;
    let script_path = scratch_path("hooks.sh");
    write_as_agent(guest, &script_path, script.as_bytes()).await?;
    let run_script = GuestCommand::new(GuestUser::Agent, ["/bin/sh", &script_path])
        .cwd(run.scenario.session_directory());
    guest
        .run_checked("cannot call the hooks", &run_script)
        .await?;

    let hook_runs = hook_recorder::collect_hook_runs(guest).await?;
    observations.add_file(store::HOOKS, to_json_lines(&hook_runs));
    observations.meta.tap.hooks = ObservedFlag::Yes;
    Ok(())
}

/// Returns the hooks in an agent's JSON settings, or none if the text is not valid JSON.
///
/// The settings map each event name to a list, either at the top level or under `hooks`. Each entry
/// in a list is a command, or a group of commands that share a matcher (a pattern for tool names),
/// such as `{"matcher": "Bash", "hooks": [{"command": "..."}]}`.
fn parse_hook_settings(json: &[u8]) -> Vec<InstalledHook> {
    let settings: Value = serde_json::from_slice(json).unwrap_or_default();
    let Some(entries_by_event) = settings.get("hooks").unwrap_or(&settings).as_object() else {
        return Vec::new();
    };

    let mut hooks = Vec::new();
    for (event_name, entries) in entries_by_event {
        for entry in array_items(entries) {
            // The wildcard matches every tool, which is the same as having no matcher.
            let matcher = entry["matcher"].as_str().filter(|matcher| *matcher != "*");
            let group_members = array_items(&entry["hooks"]);
            for definition in group_members.iter().chain([entry]) {
                if let Some(command) = definition["command"].as_str() {
                    hooks.push(InstalledHook {
                        event_name: event_name.clone(),
                        matcher: matcher.map(str::to_owned),
                        command: command.to_owned(),
                    });
                }
            }
        }
    }
    hooks
}

/// Whether an agent would call `hook` with `input`. The event names must be equal. If the hook has
/// a matcher and the input names a tool, the matcher must also match that name, as a regular
/// expression.
fn is_hook_for_input(hook: &InstalledHook, input: &Value) -> bool {
    if input["hook_event_name"] != *hook.event_name {
        return false;
    }
    match (&hook.matcher, input["tool_name"].as_str()) {
        (Some(matcher), Some(tool)) => Regex::new(matcher).is_ok_and(|regex| regex.is_match(tool)),
        _ => true,
    }
}
