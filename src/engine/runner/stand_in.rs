//! Hands Beacon payloads from files, in place of an agent that cannot run here.

use regex::Regex;
use serde_json::Value;

use super::final_collection::scan_and_save_log;
use super::observations::RunObservations;
use super::replay::{post_exports_command, upload_exports};
use super::run::ActiveRun;
use super::services::BeaconServices;
use super::workspace;
use crate::agent::InstalledHook;
use crate::base::error::UserError;
use crate::base::text::shell_quote;
use crate::beacon::install::flush;
use crate::beacon::scan::PendingRuleScan;
use crate::beacon::{GUEST_BIN, GUEST_TEMP_DIR, GuestStepError};
use crate::engine::events::RunPhase;
use crate::format::record::json::array_items;
use crate::format::record::json_lines::to_json_lines;
use crate::format::scenario::{InstallMode, InstallSettings, StandInPayloads, StandInSettings};
use crate::guest::provider::{AGENT_HOME, Guest, GuestCommand, GuestUser};
use crate::guest::tap::hook_recorder;
use crate::store;
use crate::store::meta::ObservedFlag;

const LARGEST_SETTINGS: usize = 1 << 20;

pub async fn run_stand_in(
    run: &ActiveRun,
    services: &BeaconServices<'_>,
    stand_in: &StandInSettings,
    seen: &mut RunObservations,
) -> Result<(), GuestStepError> {
    let guest = services.console.guest;
    let StandInPayloads {
        hook_inputs,
        exports,
    } = run
        .job
        .entry
        .load_payloads(&run.canary)
        .map_err(UserError::from)?;
    run.report_phase(RunPhase::Setup, None);
    workspace::set_up(run, guest, &mut seen.meta).await?;
    upload_exports(guest, &exports, seen).await?;
    let rules = run
        .context
        .testbed
        .build
        .binaries()
        .and_then(|binaries| binaries.rules_archive.as_ref());
    let (scan, plan) = (
        PendingRuleScan::start(guest, rules).await?,
        InstallSettings::minimal(InstallMode::User),
    );
    let harness = stand_in.hooks.as_ref().map(|_| stand_in.harness.as_str());
    let installation = services.install(&plan, harness, &mut seen.meta).await?;

    run.report_phase(RunPhase::Session, None);
    if !hook_inputs.is_empty() {
        call_hooks(
            run,
            guest,
            &installed_hooks(guest, stand_in).await?,
            &hook_inputs,
            seen,
        )
        .await?;
    }
    let posted = guest
        .run(&GuestCommand::new(GuestUser::Agent, post_exports_command()))
        .await?;
    seen.add_records(store::OTLP, &exports);

    run.report_phase(RunPhase::Settle, None);
    scan_and_save_log(
        run,
        flush::flush_and_collect_log(&installation, None, &mut seen.meta).await?,
        scan,
        seen,
    )
    .await;
    services
        .save_written_files(&installation.log_path, seen)
        .await?;
    if posted.succeeded() {
        Ok(())
    } else {
        Err(GuestStepError::BeaconFailed(format!(
            "the collector did not take the exports: {}",
            posted.summary()
        )))
    }
}

/// The hooks in the settings that Beacon has written, or prints.
async fn installed_hooks(
    guest: &Guest,
    stand_in: &StandInSettings,
) -> Result<Vec<InstalledHook>, GuestStepError> {
    let (text, lack) = match &stand_in.settings {
        Some(file) => {
            let text = guest
                .read_file(&format!("{AGENT_HOME}/{file}"), LARGEST_SETTINGS)
                .await?
                .unwrap_or_default();
            (text, format!("the install left no hook in ~/{file}"))
        }
        None => {
            let printed = guest
                .run(
                    &GuestCommand::new(GuestUser::Agent, [format!("{GUEST_BIN}/beacon")])
                        .args(&stand_in.settings_from),
                )
                .await?;
            let lack = format!(
                "`beacon {}` printed no hook: {}",
                stand_in.settings_from.join(" "),
                printed.summary()
            );
            (printed.stdout, lack)
        }
    };
    Some(hooks_in(&serde_json::from_slice(&text).unwrap_or_default()))
        .filter(|hooks| !hooks.is_empty())
        .ok_or(GuestStepError::BeaconFailed(lack))
}

/// Gives each input to the hooks that Beacon installed for it, through the recorder.
async fn call_hooks(
    run: &ActiveRun,
    guest: &Guest,
    installed: &[InstalledHook],
    inputs: &[Value],
    seen: &mut RunObservations,
) -> Result<(), GuestStepError> {
    let mut script = String::new();
    for input in inputs {
        for hook in installed.iter().filter(|hook| is_for(hook, input)) {
            script += &format!(
                "printf %s {} | {} {} > /dev/null\n",
                shell_quote(&input.to_string()),
                hook_recorder::HOOK_RECORDER_PATH,
                shell_quote(&hook.command)
            );
        }
    }
    let path = format!("{GUEST_TEMP_DIR}/hooks.sh");
    hook_recorder::install(guest, installed).await?;
    guest
        .write_file(
            &path,
            (script + "exit 0\n").as_bytes(),
            0o644,
            GuestUser::Agent,
        )
        .await?;
    guest
        .run_checked(
            "cannot call the hooks",
            &GuestCommand::new(GuestUser::Agent, ["/bin/sh", &path])
                .cwd(run.scenario.session_directory()),
        )
        .await?;
    seen.files.push((
        store::HOOKS,
        to_json_lines(&hook_recorder::collect_hook_runs(guest).await?),
    ));
    seen.meta.tap.hooks = ObservedFlag::Yes;
    Ok(())
}

/// Under each event's name, agents list commands, or groups of commands with one matcher.
fn hooks_in(settings: &Value) -> Vec<InstalledHook> {
    let mut found = Vec::new();
    for (name, entries) in settings
        .get("hooks")
        .unwrap_or(settings)
        .as_object()
        .into_iter()
        .flatten()
    {
        for entry in array_items(entries) {
            let matcher = entry["matcher"]
                .as_str()
                .filter(|matcher| *matcher != "*")
                .map(str::to_owned);
            let commands = array_items(&entry["hooks"])
                .iter()
                .chain([entry])
                .filter_map(|hook| hook["command"].as_str());
            found.extend(commands.map(|command| InstalledHook {
                event_name: name.clone(),
                matcher: matcher.clone(),
                command: command.to_owned(),
            }));
        }
    }
    found
}

fn is_for(hook: &InstalledHook, input: &Value) -> bool {
    let matches = |(matcher, tool): (&String, &str)| {
        Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(tool))
    };
    input["hook_event_name"] == *hook.event_name
        && hook
            .matcher
            .as_ref()
            .zip(input["tool_name"].as_str())
            .is_none_or(matches)
}
