//! Sends a saved run's OTLP and hook calls through another build, with no agent and no model.

use super::aftermath::{self, keep_log};
use super::events::Phase;
use super::observations::Observations;
use super::recording::Recording;
use super::run::Run;
use super::services::BeaconServices;
use super::watchers::LogWatcher;
use crate::agent::InstalledHook;
use crate::base::problem::Result;
use crate::base::text::shell_word;
use crate::beacon::forwarding::Forwarding;
use crate::beacon::install::flush;
use crate::beacon::reference::Converter;
use crate::beacon::scan::Scan;
use crate::beacon::{Fault, SCRATCH, ci, log};
use crate::format::record::lines::to_lines;
use crate::format::record::otlp::Export;
use crate::format::scenario::Install;
use crate::guest::provider::{Command, Guest, Output, RELAY_COMMAND, User};
use crate::guest::tap::hooks;
use crate::store;
use crate::store::meta::{Observed, REFERENCE_HOSTNAME};

const EXPORTS: &str = "/var/tmp/beacon-sandbox/recording";

pub async fn replay(
    run: &Run,
    services: &BeaconServices<'_>,
    recording: &Recording,
    seen: &mut Observations,
) -> Result<(), Fault> {
    let guest = services.console.guest;
    seen.files.extend(recording.files.clone());
    let Some(binaries) = run.common.testbed.build.binaries() else {
        run.phase(Phase::Session, None);
        let mut converter = Converter::new(run.agent_name(), REFERENCE_HOSTNAME, "agent");
        let mut log: String = recording
            .exports
            .iter()
            .map(|export| converter.log_lines(export))
            .collect();
        if !run.agent().habits().exports {
            log.extend(
                recording
                    .hook_calls
                    .iter()
                    .map(|call| converter.hook_lines(call)),
            );
            seen.files
                .push((store::HOOKS, to_lines(&recording.hook_calls)));
            seen.meta.tap.hooks = Observed::Yes;
        }
        LogWatcher::recount(run, log.as_bytes());
        seen.files.push((store::LOG, log.into_bytes()));
        return Ok(());
    };
    hand_over(guest, &recording.exports, seen).await?;
    let scan = Scan::start(guest, binaries.rules.as_ref()).await?;
    let (output, log) = match &run.scenario.install {
        Some(plan) => through_install(run, services, plan, recording, seen).await?,
        None => through_ci_exec(run, guest).await?,
    };
    services.keep_forwarded(seen);
    keep_log(run, log, scan, seen).await;
    if output.succeeded() {
        return Ok(());
    }
    seen.files
        .push((store::CI_EXEC_OUTPUT, output.text().into_bytes()));
    Err(Fault::Beacon(format!(
        "the collector did not take the recording (exit {}): {}",
        output.code,
        output.summary()
    )))
}

/// Puts the exports where [`post_exports`] finds them.
pub(super) async fn hand_over(
    guest: &Guest,
    exports: &[Export],
    seen: &mut Observations,
) -> Result<()> {
    let posts: String = exports
        .iter()
        .map(|export| format!("{}\n{}\n", export.path, export.body))
        .collect();
    ((), seen.meta.guest.hostname) = tokio::try_join!(
        guest.put(EXPORTS, posts.as_bytes(), 0o644, User::Agent),
        aftermath::hostname(guest)
    )?;
    Ok(())
}

/// The words of the command that posts the exports.
pub(super) fn post_exports() -> impl Iterator<Item = &'static str> {
    RELAY_COMMAND
        .into_iter()
        .chain(["-c", include_str!("post.py"), EXPORTS])
}

async fn within_limit(guest: &Guest, command: &Command) -> Result<Output, Fault> {
    guest
        .run_within_limit(command)
        .await?
        .ok_or_else(|| Fault::Hung(command.overdue().what))
}

/// Gives what posting the exports printed, and the log.
async fn through_ci_exec(run: &Run, guest: &Guest) -> Result<(Output, Vec<u8>), Fault> {
    run.phase(Phase::Session, None);
    let output = within_limit(
        guest,
        &ci::exec(run.agent_name(), &Forwarding::default(), post_exports()),
    )
    .await?;
    run.phase(Phase::Settle, None);
    Ok((output, log::collect(guest, ci::LOG).await?))
}

/// The hooks come first, as they do in a session, where the collector holds its events for seconds.
async fn through_install(
    run: &Run,
    services: &BeaconServices<'_>,
    plan: &Install,
    recording: &Recording,
    seen: &mut Observations,
) -> Result<(Output, Vec<u8>), Fault> {
    let installation = services
        .install(plan, run.agent().beacon_word(), &mut seen.meta)
        .await?;
    let guest = services.console.guest;
    run.phase(Phase::Session, None);
    let installed = aftermath::installed_hooks(run, guest).await?;
    seen.meta.guest.hooks_installed = (!installed.is_empty()).into();
    seen.meta.tap.hooks = (!recording.hook_calls.is_empty()).then_some(true).into();
    hooks::prepare(guest, &installed).await?;
    let script = format!("{SCRATCH}/hooks.sh");
    guest
        .put(
            &script,
            hook_script(run, recording, &installed).as_bytes(),
            0o644,
            User::Agent,
        )
        .await?;
    guest
        .require(
            "cannot replay the hook calls",
            &Command::new(User::Agent, ["/bin/sh", &script]),
        )
        .await?;

    let post = Command::new(User::Agent, post_exports());
    let (output, calls) = tokio::join!(within_limit(guest, &post), hooks::collect(guest));
    let calls = calls?;
    seen.add_records(store::HOOKS, &calls);
    run.phase(Phase::Settle, None);
    Ok((
        output?,
        flush::final_log(&installation, None, &mut seen.meta).await?,
    ))
}

/// Makes the directories that the calls name, and gives each input to the hooks that this build installed for it.
fn hook_script(run: &Run, recording: &Recording, installed: &[InstalledHook]) -> String {
    let make = |(directory, branch): (&String, &Option<String>)| {
        let repository = branch
            .as_ref()
            .map(|branch| format!(" && git init -q --template= -b {}", shell_word(branch)));
        format!(
            "mkdir -p {0} && cd {0}{1}\n",
            shell_word(directory),
            repository.unwrap_or_default()
        )
    };
    let mut script: String = recording.directories.iter().map(make).collect();
    for call in &recording.hook_calls {
        let directory = shell_word(&run.agent().read_hook(call).directory.unwrap_or_default());
        for hook in installed
            .iter()
            .filter(|hook| run.agent().would_run(hook, call))
        {
            let (input, command) = (shell_word(&call.input), shell_word(&hook.command));
            script += &format!(
                "cd {directory}; printf %s {input} | {} {command} > /dev/null\n",
                hooks::PROGRAM
            );
        }
    }
    script + "exit 0\n"
}
