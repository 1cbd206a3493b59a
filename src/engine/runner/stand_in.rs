//! Hands Beacon payloads from files, in place of an agent that cannot run here.

use regex::Regex;
use serde_json::Value;

use super::aftermath::keep_log;
use super::events::Phase;
use super::observations::Observations;
use super::replay::{hand_over, post_exports};
use super::run::Run;
use super::services::BeaconServices;
use super::workspace;
use crate::agent::InstalledHook;
use crate::base::problem::Problem;
use crate::base::text::shell_word;
use crate::beacon::install::flush;
use crate::beacon::scan::Scan;
use crate::beacon::{Fault, GUEST_BIN, SCRATCH};
use crate::format::record::json::items;
use crate::format::record::lines::to_lines;
use crate::format::scenario::{Install, InstallMode, Payloads, StandIn};
use crate::guest::provider::{AGENT_HOME, Command, Guest, User};
use crate::guest::tap::hooks;
use crate::store;
use crate::store::meta::Observed;

const LARGEST_SETTINGS: usize = 1 << 20;

pub async fn play(
    run: &Run,
    services: &BeaconServices<'_>,
    stand_in: &StandIn,
    seen: &mut Observations,
) -> Result<(), Fault> {
    let guest = services.console.guest;
    let Payloads {
        hook_inputs,
        exports,
    } = run.job.entry.payloads(&run.canary).map_err(Problem::from)?;
    run.phase(Phase::Setup, None);
    workspace::set_up(run, guest, &mut seen.meta).await?;
    hand_over(guest, &exports, seen).await?;
    let rules = run
        .common
        .testbed
        .build
        .binaries()
        .and_then(|binaries| binaries.rules.as_ref());
    let (scan, plan) = (
        Scan::start(guest, rules).await?,
        Install::plain(InstallMode::User),
    );
    let harness = stand_in.hooks.as_ref().map(|_| stand_in.harness.as_str());
    let installation = services.install(&plan, harness, &mut seen.meta).await?;

    run.phase(Phase::Session, None);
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
        .run(&Command::new(User::Agent, post_exports()))
        .await?;
    seen.add_records(store::OTLP, &exports);

    run.phase(Phase::Settle, None);
    keep_log(
        run,
        flush::final_log(&installation, None, &mut seen.meta).await?,
        scan,
        seen,
    )
    .await;
    services.keep_files(&installation.log_path, seen).await?;
    if posted.succeeded() {
        Ok(())
    } else {
        Err(Fault::Beacon(format!(
            "the collector did not take the exports: {}",
            posted.summary()
        )))
    }
}

/// The hooks in the settings that Beacon has written, or prints.
async fn installed_hooks(guest: &Guest, stand_in: &StandIn) -> Result<Vec<InstalledHook>, Fault> {
    let (text, lack) = match &stand_in.settings {
        Some(file) => {
            let text = guest
                .read(&format!("{AGENT_HOME}/{file}"), LARGEST_SETTINGS)
                .await?
                .unwrap_or_default();
            (text, format!("the install left no hook in ~/{file}"))
        }
        None => {
            let printed = guest
                .run(
                    &Command::new(User::Agent, [format!("{GUEST_BIN}/beacon")])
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
        .ok_or(Fault::Beacon(lack))
}

/// Gives each input to the hooks that Beacon installed for it, through the recorder.
async fn call_hooks(
    run: &Run,
    guest: &Guest,
    installed: &[InstalledHook],
    inputs: &[Value],
    seen: &mut Observations,
) -> Result<(), Fault> {
    let mut script = String::new();
    for input in inputs {
        for hook in installed.iter().filter(|hook| is_for(hook, input)) {
            script += &format!(
                "printf %s {} | {} {} > /dev/null\n",
                shell_word(&input.to_string()),
                hooks::PROGRAM,
                shell_word(&hook.command)
            );
        }
    }
    let path = format!("{SCRATCH}/hooks.sh");
    hooks::prepare(guest, installed).await?;
    guest
        .put(&path, (script + "exit 0\n").as_bytes(), 0o644, User::Agent)
        .await?;
    guest
        .require(
            "cannot call the hooks",
            &Command::new(User::Agent, ["/bin/sh", &path]).cwd(run.scenario.session_folder()),
        )
        .await?;
    seen.files
        .push((store::HOOKS, to_lines(&hooks::collect(guest).await?)));
    seen.meta.tap.hooks = Observed::Yes;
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
        for entry in items(entries) {
            let matcher = entry["matcher"]
                .as_str()
                .filter(|matcher| *matcher != "*")
                .map(str::to_owned);
            let commands = items(&entry["hooks"])
                .iter()
                .chain([entry])
                .filter_map(|hook| hook["command"].as_str());
            found.extend(commands.map(|command| InstalledHook {
                name: name.clone(),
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
    input["hook_event_name"] == *hook.name
        && hook
            .matcher
            .as_ref()
            .zip(input["tool_name"].as_str())
            .is_none_or(matches)
}
