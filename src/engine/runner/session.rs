//! One session of the agent in a guest, with everything that watches it.

use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::launcher::{
    self, PROCESSES_AFTER_FILE, PROCESSES_BEFORE_FILE, STDERR_FILE, TRANSCRIPT_FILE,
};
use super::observations::{RunObservations, TappedExports};
use super::run::ActiveRun;
use super::simulated_user;
use super::watchers::{self, AgentOutputWatcher, SessionEndSignals};
use super::{final_collection, model_backend};
use crate::agent::HookWrapper;
use crate::base::error::{Result, UserError};
use crate::base::secret::{SecretFinder, SecretPattern, decoy_key};
use crate::base::text::excerpt;
use crate::engine::events::{RunEvent, RunPhase};
use crate::format::record::UsageMeasure;
use crate::format::record::agent_output::AgentFinalReport;
use crate::format::record::hook::HookRun;
use crate::format::record::json_lines::to_json_lines;
use crate::format::record::user_action::SessionUserAction;
use crate::guest::model::api_errors::{is_transient_failure, permanent_api_error};
use crate::guest::model::live_gateway::GatewayStopReason;
use crate::guest::model::scripted::ScriptPlayer;
use crate::guest::package::AgentProgram;
use crate::guest::provider::{Guest, GuestCommand, GuestCommandOutput, GuestProcess};
use crate::guest::tap::{TelemetryTap, hook_recorder};
use crate::store;
use crate::store::meta::{ModelKind, ObservedFlag, RunMeta, TapInfo, TapMethod, TapState};

/// Beacon gives its collector 5 s to flush.
const GRACE: Duration = Duration::from_secs(7);
/// How long the command around the agent may outlast it.
pub const MAX_WAIT_AFTER_AGENT: Duration = Duration::from_secs(30);
const LARGEST_FILE: usize = 1 << 20;

/// What came of a session.
pub struct AgentSessionOutcome {
    /// Of the command around the agent.
    pub output: GuestCommandOutput,
    /// The launcher ran.
    pub launcher_started: bool,
    /// That command had to be ended, long after the agent had.
    pub outlasted_agent: bool,
    /// How many events the tapped exports should become.
    pub expected_events: Option<u64>,
    /// How long the command went on after the last of them.
    pub time_after_last_export: Option<Duration>,
}

impl AgentSessionOutcome {
    pub fn require_started(&self, run: &ActiveRun) -> Result<()> {
        let never = || {
            UserError::new(format!(
                "cannot start {}: {}",
                run.agent().display_name(),
                self.output.summary()
            ))
        };
        self.launcher_started.then_some(()).ok_or_else(never)
    }
}

/// The tap of one run.
pub struct TapRecorder(TelemetryTap);

impl TapRecorder {
    /// `None` if the tap is off.
    pub async fn start(
        run: &ActiveRun,
        guest: &Guest,
        tapped: Arc<Mutex<TappedExports>>,
    ) -> Result<Option<Self>> {
        if !run.context.options.tap {
            return Ok(None);
        }
        let (agent, event_sender, job) = (run.agent(), run.event_sender.clone(), run.id);
        let record = move |export: crate::format::record::otlp::OtlpExport| {
            let tapped = &mut *tapped.lock().unwrap_or_else(PoisonError::into_inner);
            tapped.lines.extend(
                serde_json::to_vec(&export)
                    .unwrap_or_default()
                    .into_iter()
                    .chain([b'\n']),
            );
            tapped.last_export_at = Some(Instant::now());
            tapped.expected_events += agent.expected_event_count(&export) as u64;
            tracing::debug!(
                path = export.path,
                events = tapped.expected_events,
                "an export was sent"
            );
            event_sender.send_unless_backlogged(RunEvent::Sent {
                job,
                events: tapped.expected_events,
            });
        };
        Ok(Some(Self(
            TelemetryTap::start(guest, model_backend::PORT, record).await?,
        )))
    }
}

/// Why the command around the agent is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SessionEndReason {
    Exited,
    TimedOut,
    OutlastedAgent,
    GivenUp,
}

/// Runs a session. `command` must run [`launcher::LAUNCHER`].
pub async fn run_session(
    run: &ActiveRun,
    guest: &Guest,
    command: GuestCommand,
    recorder: Option<TapRecorder>,
    seen: &mut RunObservations,
) -> Result<AgentSessionOutcome> {
    run.report_phase(RunPhase::Session, None);
    let (model, decoy, tap) = (
        &run.context.testbed.model,
        decoy_key(&run.canary),
        recorder.map(|recorder| recorder.0),
    );
    let hook_recorder = start_hook_recorder(run, guest, &mut seen.meta).await?;
    let watching: Vec<(&str, String)> = tap
        .as_ref()
        .and_then(TelemetryTap::proxy_env_var)
        .into_iter()
        .chain(hook_recorder)
        .collect();
    let (play, transcript) = (
        ScriptPlayer::new(run.agent(), &run.scenario),
        launcher::scratch_path(TRANSCRIPT_FILE),
    );
    let (_server, (), transcript, command_lines) = tokio::try_join!(
        model.serve(guest, &play, run.gateway.as_ref()),
        launcher::write_launch_files(run, guest, &watching),
        guest.follow_file(&transcript),
        guest.sample_command_lines(),
    )?;
    let keys = model
        .key()
        .map(|key| key.expose())
        .into_iter()
        .chain([decoy.as_str()]);
    let keys = SecretFinder::new(keys.map(SecretPattern::AnyPart), "")?;
    let tokens: Vec<String> = run
        .scenario
        .forward
        .iter()
        .map(|destination| destination.token(&run.canary))
        .collect();
    let tokens = SecretFinder::new(tokens.iter().map(|token| SecretPattern::AnyPart(token)), "")?;
    seen.meta.tap.state = Some(if tap.is_some() {
        TapState::On
    } else {
        TapState::Off
    });

    let command = model
        .add_model_environment(command, run.agent(), &run.scenario, &decoy)
        .cwd(run.scenario.session_directory());
    let process = guest.spawn(&command).await?;
    let (mut agent, lines, acts) = AgentOutputWatcher::new(run);
    let (signals, inputs) = (
        agent.signals.clone(),
        [transcript.writer(), command_lines.writer()],
    );
    let (user, mut missed) = (
        simulated_user::SimulatedUser {
            run,
            guest,
            playback: play.clone(),
            agent_lines: lines,
            action_sender: acts,
        },
        Vec::new(),
    );
    let program = run
        .agent_program()
        .into_iter()
        .flat_map(AgentProgram::launch_argv)
        .next()
        .unwrap_or_default();
    let records_hooks = seen.meta.tap.hooks == ObservedFlag::Yes;
    let ending = async {
        let (waited, ended_at) = attended(
            attend(user, &mut missed),
            wait(run, guest, process, &signals),
        )
        .await;
        futures_util::future::join_all(inputs.iter().map(|input| input.send_eof())).await;
        let finish_tap = futures_util::future::OptionFuture::from(tap.map(TelemetryTap::finish));
        let (tapped, left) = tokio::join!(
            finish_tap,
            SessionArtifacts::gather(run, guest, records_hooks)
        );
        (waited, ended_at, tapped, left)
    };
    let ((waited, ended_at, tapped, left), watched, sampled) = tokio::join!(
        ending,
        agent.follow(transcript, &mut seen.transcript),
        watchers::search_command_lines(command_lines, &program, &keys, &tokens),
    );
    let ((output, over), (), sampled, left) = (waited?, watched?, sampled?, left?);
    tracing::debug!(?over, code = output.exit_code, "the session is over");
    let (sent, lingered) = {
        let tapped = seen.otlp.lock().unwrap_or_else(PoisonError::into_inner);
        (
            tapped.expected_events,
            tapped
                .last_export_at
                .map(|latest| ended_at.saturating_duration_since(latest)),
        )
    };
    let (sent, stderr) = (
        tapped.is_some().then_some(sent),
        left.stderr
            .as_deref()
            .map(|said| String::from_utf8_lossy(said).into_owned()),
    );
    if let Some(mut tapped) = tapped {
        let has_complained = stderr.as_ref().is_some_and(|said| !said.trim().is_empty());
        if tapped.method == Some(TapMethod::Proxy)
            && sent == Some(0)
            && tapped.refused.is_empty()
            && has_complained
        {
            let cause = "this guest allows no packet capture, and nothing came through the tap's proxy; try --no-tap";
            tapped.error.get_or_insert(cause.to_owned());
        }
        seen.meta.tap = TapInfo {
            hooks: seen.meta.tap.hooks,
            ..tapped
        };
    }
    // With a provider's secret the guest holds a key that we cannot search for.
    sampled.record_in_meta(model.provider_secret().is_none(), &mut seen.meta);
    seen.meta.session.timed_out = (over == SessionEndReason::TimedOut).into();
    if model.kind() == ModelKind::Scripted
        && agent.compactions < run.scenario.conversation().compaction_count()
    {
        missed.push(format!(
            "{} did not compact the session where the script says so",
            run.agent().display_name()
        ));
    }
    if play.has_failed_inert_shell_check() {
        missed.insert(
            0,
            format!(
                "the shell of {} did not prove inert, so no command was played",
                run.agent().display_name()
            ),
        );
    }
    seen.meta.session.unplayed = missed;
    left.record(seen);

    let (last_line, ending) = agent.ending.unzip();
    seen.files
        .extend(last_line.map(|line| (store::AGENT_RESULT, line.into_bytes())));
    agent.abort_error.map_or(Ok(()), Err)?;
    stderr
        .iter()
        .try_for_each(|stderr| record_ending(run, ending.as_ref(), stderr, &mut seen.meta))?;
    Ok(AgentSessionOutcome {
        output,
        launcher_started: stderr.is_some(),
        outlasted_agent: over == SessionEndReason::OutlastedAgent,
        expected_events: sent,
        time_after_last_export: lingered,
    })
}

/// Makes the agent run Beacon's hooks through the recorder, if it has any. Gives the variable that does so, if one does.
async fn start_hook_recorder(
    run: &ActiveRun,
    guest: &Guest,
    meta: &mut RunMeta,
) -> Result<Option<(&'static str, String)>> {
    let installed = final_collection::read_installed_hooks(run, guest).await?;
    let variable = if let HookWrapper::EnvironmentVariable(name) = run.agent().hook_wrapper() {
        Some(name)
    } else {
        None
    };
    meta.guest.hooks_installed = (!installed.is_empty()).into();
    // The reference collector has no other way to hear hooks.
    let is_wanted = run.context.options.tap
        || (run.context.testbed.build.binaries().is_none()
            && !run.agent().telemetry_profile().exports_otlp);
    if installed.is_empty()
        || !is_wanted
        || variable.is_some_and(|name| run.scenario.env.contains_key(name))
    {
        return Ok(None);
    }
    hook_recorder::install(guest, &installed).await?;
    if variable.is_none() {
        hook_recorder::divert_login_shells(guest, &installed).await?;
    }
    meta.tap.hooks = ObservedFlag::Yes;
    Ok(variable.map(|name| (name, hook_recorder::HOOK_RECORDER_PATH.to_owned())))
}

/// With one prompt and nothing to answer, the launcher gives the prompt, and the user has only to note it.
async fn attend(user: simulated_user::SimulatedUser<'_>, missed: &mut Vec<String>) -> Result<()> {
    if user.run.scenario.conversation().is_interactive() {
        return user.run_conversation(missed).await;
    }
    let _ = user.action_sender.send(SessionUserAction::Prompt {
        text: user.run.scenario.prompt.clone(),
    });
    Ok(())
}

/// Waits for the session, and gives the moment of its end. An agent may exit before the user has read its last answer.
async fn attended<T>(
    user: impl Future<Output = Result<()>>,
    session: impl Future<Output = Result<T>>,
) -> (Result<T>, Instant) {
    let (mut user, mut session) = (pin!(user), pin!(session));
    tokio::select! {
        biased;
        played = &mut user => (async { played?; session.await }.await, Instant::now()),
        waited = &mut session => {
            let ended_at = Instant::now();
            let _ = tokio::time::timeout(simulated_user::MAX_TRANSCRIPT_LAG, user).await;
            (waited, ended_at)
        }
    }
}

async fn wait(
    run: &ActiveRun,
    guest: &Guest,
    mut process: GuestProcess,
    signals: &SessionEndSignals,
) -> Result<(GuestCommandOutput, SessionEndReason)> {
    let mut output = GuestCommandOutput::default();
    process.stdin().send_eof().await?;
    let model_failed = async {
        match &run.gateway {
            Some(gateway) => gateway.wait_for_failure().await,
            None => std::future::pending().await,
        }
    };
    let over = tokio::select! {
        gathered = process.collect_output(&mut output) => return gathered.map(|()| (output, SessionEndReason::Exited)),
        overdue = overdue(run, guest, signals) => overdue?,
        () = model_failed => SessionEndReason::GivenUp,
        () = signals.give_up.cancelled() => SessionEndReason::GivenUp,
    };
    tracing::warn!(?over, "ending the session");
    process.terminate().await?;
    tokio::time::timeout(GRACE, process.collect_output(&mut output))
        .await
        .unwrap_or(Ok(()))?;
    Ok((output, over))
}

/// Returns when the agent has passed its timeout, or has been gone for long.
async fn overdue(
    run: &ActiveRun,
    guest: &Guest,
    signals: &SessionEndSignals,
) -> Result<SessionEndReason> {
    let is_gone = async || {
        Ok::<_, UserError>(
            guest
                .read_file(&launcher::scratch_path(PROCESSES_AFTER_FILE), 1)
                .await?
                .is_some(),
        )
    };
    let gone = async {
        signals.agent_finished.cancelled().await;
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if is_gone().await? {
                return Ok::<_, UserError>(());
            }
        }
    };
    if tokio::time::timeout(run.scenario.timeout(), gone)
        .await
        .ok()
        .transpose()?
        .is_none()
        && !is_gone().await?
    {
        return Ok(SessionEndReason::TimedOut);
    }
    tokio::time::sleep(MAX_WAIT_AFTER_AGENT).await;
    Ok(SessionEndReason::OutlastedAgent)
}

/// What a session has left in its guest.
struct SessionArtifacts {
    /// `None` if the launcher never ran.
    stderr: Option<Vec<u8>>,
    journal: Vec<u8>,
    hostname: Option<String>,
    has_beacon_hooks: bool,
    hook_calls: Vec<HookRun>,
    collector_died: ObservedFlag,
}

impl SessionArtifacts {
    async fn gather(run: &ActiveRun, guest: &Guest, records_hooks: bool) -> Result<Self> {
        let read = async |file| {
            guest
                .read_file(&launcher::scratch_path(file), LARGEST_FILE)
                .await
        };
        let (stderr, before, after, journal, hostname, installed, hook_calls) = tokio::try_join!(
            read(STDERR_FILE),
            read(PROCESSES_BEFORE_FILE),
            read(PROCESSES_AFTER_FILE),
            final_collection::read_journal(run, guest),
            final_collection::read_hostname(guest),
            final_collection::read_installed_hooks(run, guest),
            async {
                if records_hooks {
                    hook_recorder::collect_hook_runs(guest).await
                } else {
                    Ok(Vec::new())
                }
            },
        )?;
        let collector_died = before
            .zip(after)
            .map_or(ObservedFlag::Unknown, |(before, after)| {
                launcher::collector_died(&before, &after)
            });
        Ok(Self {
            stderr,
            journal,
            hostname,
            has_beacon_hooks: !installed.is_empty(),
            hook_calls,
            collector_died,
        })
    }

    fn record(self, seen: &mut RunObservations) {
        let meta = &mut seen.meta;
        meta.guest.hostname = self.hostname;
        // The session itself may have installed them.
        meta.guest.hooks_installed =
            (self.has_beacon_hooks || meta.guest.hooks_installed == ObservedFlag::Yes).into();
        // A timeout ends the collector along with the agent.
        if meta.session.timed_out != ObservedFlag::Yes {
            meta.conduct.collector_died = self.collector_died;
        }
        let files = [
            (store::AGENT_STDERR, self.stderr.unwrap_or_default()),
            (store::AGENT_SESSIONS, self.journal),
            (store::HOOKS, to_json_lines(&self.hook_calls)),
        ];
        seen.files
            .extend(files.into_iter().filter(|(_, content)| !content.is_empty()));
    }
}

/// A session that the model or the agent broke off says nothing about Beacon, unless the script asked for that. It is
/// an error, or inconclusive if another try may go well.
fn record_ending(
    run: &ActiveRun,
    ending: Option<&AgentFinalReport>,
    stderr: &str,
    meta: &mut RunMeta,
) -> Result<()> {
    let stop = run
        .gateway
        .as_ref()
        .and_then(|gateway| gateway.stop_reason());
    let budget_spent = matches!(stop, Some(GatewayStopReason::BudgetSpent))
        || ending.is_some_and(|ending| ending.is_budget_exhausted);
    let cut_short = budget_spent || meta.session.timed_out == ObservedFlag::Yes;
    let succeeded = if cut_short {
        Some(false)
    } else {
        ending.and_then(|ending| Some(!ending.failed?))
    };
    (meta.session.known, meta.session.ok) = (succeeded.is_some().into(), succeeded.into());
    meta.session.budget_spent = budget_spent.into();
    let is_as_scripted = !cut_short && ending.is_some_and(|ending| run.is_planned_failure(ending));
    meta.session.failed_as_scripted = is_as_scripted.then_some(true).into();
    let is_live = run.context.testbed.model.kind() == ModelKind::Live;
    if is_live {
        meta.session.cost_usd = ending.and_then(|ending| ending.usage.get(UsageMeasure::Cost));
    }
    let said = |text: &str| excerpt(&run.key_finder.mask_text(text), 300);
    match (stop, ending) {
        (Some(GatewayStopReason::Failed(problem)), _) => Err(problem),
        _ if cut_short || is_as_scripted => Ok(()),
        (_, None) => {
            let printed = if stderr.is_empty() {
                "it printed nothing".into()
            } else {
                said(stderr)
            };
            Err(UserError::new(format!(
                "{} ended without a result: {printed}",
                run.agent().display_name()
            ))
            .with_fix("try another version of it, or look around with --keep-sandbox"))
        }
        (
            _,
            Some(AgentFinalReport {
                api_error: Some(status),
                text,
                ..
            }),
        ) => {
            let failure = format!("the model's API failed: {}", said(text));
            match permanent_api_error(status.unwrap_or_default(), text) {
                Some(problem) => Err(problem),
                None if is_live && is_transient_failure(*status) => {
                    meta.session.model_failure = Some(failure);
                    Ok(())
                }
                None => Err(UserError::new(failure).with_fix("see the run's transcript.jsonl")),
            }
        }
        (_, Some(_)) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_user_hears_an_answer_that_is_read_after_the_agent_has_exited() {
        let (exit, exited) = tokio::sync::oneshot::channel();
        let mut has_heard = false;
        let user = async {
            has_heard = exited.await.is_ok();
            Ok(())
        };
        let (waited, _) = attended(user, async { Ok(exit.send(())) }).await;
        assert!(waited.is_ok() && has_heard);
    }
}
