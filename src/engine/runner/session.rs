//! One session of the agent in a guest, with everything that watches it.

use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::events::{Phase, RunEvent};
use super::launcher::{self, AFTER, BEFORE, STDERR, TRANSCRIPT};
use super::observations::{Observations, Tapped};
use super::run::Run;
use super::user;
use super::watchers::{self, AgentWatcher, Signals};
use super::{aftermath, model};
use crate::agent::HookWrapper;
use crate::base::problem::{Problem, Result};
use crate::base::secret::{Finder, Sought, decoy_key};
use crate::base::text::excerpt;
use crate::format::record::Measure;
use crate::format::record::hook::HookRun;
use crate::format::record::lines::to_lines;
use crate::format::record::output::Ending;
use crate::format::record::user::Act;
use crate::guest::model::live::Stop;
use crate::guest::model::refusal::{lasting_refusal, may_pass};
use crate::guest::model::scripted::Play;
use crate::guest::package::Program;
use crate::guest::provider::{Command, Guest, Output, Process};
use crate::guest::tap::{Tap, hooks};
use crate::store;
use crate::store::meta::{Meta, ModelKind, Observed, TapInfo, TapMethod, TapState};

/// Beacon gives its collector 5 s to flush.
const GRACE: Duration = Duration::from_secs(7);
/// How long the command around the agent may outlast it.
pub const HANG: Duration = Duration::from_secs(30);
const LARGEST_FILE: usize = 1 << 20;

/// What came of a session.
pub struct Session {
    /// Of the command around the agent.
    pub output: Output,
    /// The launcher ran.
    pub started: bool,
    /// That command had to be ended, long after the agent had.
    pub outlasted_agent: bool,
    /// How many events the tapped exports should become.
    pub sent: Option<u64>,
    /// How long the command went on after the last of them.
    pub lingered: Option<Duration>,
}

impl Session {
    pub fn require_started(&self, run: &Run) -> Result<()> {
        let never = || {
            Problem::new(format!(
                "cannot start {}: {}",
                run.agent().title(),
                self.output.summary()
            ))
        };
        self.started.then_some(()).ok_or_else(never)
    }
}

/// The tap of one run.
pub struct Recorder(Tap);

impl Recorder {
    /// `None` if the tap is off.
    pub async fn start(
        run: &Run,
        guest: &Guest,
        tapped: Arc<Mutex<Tapped>>,
    ) -> Result<Option<Self>> {
        if !run.common.options.tap {
            return Ok(None);
        }
        let (agent, event_sender, job) = (run.agent(), run.event_sender.clone(), run.id);
        let record = move |export: crate::format::record::otlp::Export| {
            let tapped = &mut *tapped.lock().unwrap_or_else(PoisonError::into_inner);
            tapped.lines.extend(
                serde_json::to_vec(&export)
                    .unwrap_or_default()
                    .into_iter()
                    .chain([b'\n']),
            );
            tapped.latest = Some(Instant::now());
            tapped.events += agent.expected_events(&export) as u64;
            tracing::debug!(
                path = export.path,
                events = tapped.events,
                "an export was sent"
            );
            event_sender.offer(RunEvent::Sent {
                job,
                events: tapped.events,
            });
        };
        Ok(Some(Self(Tap::start(guest, model::PORT, record).await?)))
    }
}

/// Why the command around the agent is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Over {
    Exited,
    TimedOut,
    OutlastedAgent,
    GivenUp,
}

/// Runs a session. `command` must run [`launcher::LAUNCHER`].
pub async fn hold(
    run: &Run,
    guest: &Guest,
    command: Command,
    recorder: Option<Recorder>,
    seen: &mut Observations,
) -> Result<Session> {
    run.phase(Phase::Session, None);
    let (model, decoy, tap) = (
        &run.common.testbed.model,
        decoy_key(&run.canary),
        recorder.map(|recorder| recorder.0),
    );
    let hook_recorder = start_hook_recorder(run, guest, &mut seen.meta).await?;
    let watching: Vec<(&str, String)> = tap
        .as_ref()
        .and_then(Tap::variable)
        .into_iter()
        .chain(hook_recorder)
        .collect();
    let (play, transcript) = (
        Play::new(run.agent(), &run.scenario),
        launcher::path(TRANSCRIPT),
    );
    let (_server, (), transcript, command_lines) = tokio::try_join!(
        model.serve(guest, &play, run.gateway.as_ref()),
        launcher::prepare(run, guest, &watching),
        guest.follow(&transcript),
        guest.sample_command_lines(),
    )?;
    let keys = model
        .key()
        .map(|key| key.expose())
        .into_iter()
        .chain([decoy.as_str()]);
    let keys = Finder::new(keys.map(Sought::AnyPart), "")?;
    let tokens: Vec<String> = run
        .scenario
        .forward
        .iter()
        .map(|destination| destination.token(&run.canary))
        .collect();
    let tokens = Finder::new(tokens.iter().map(|token| Sought::AnyPart(token)), "")?;
    seen.meta.tap.state = Some(if tap.is_some() {
        TapState::On
    } else {
        TapState::Off
    });

    let command = model
        .connect(command, run.agent(), &run.scenario, &decoy)
        .cwd(run.scenario.session_folder());
    let process = guest.spawn(&command).await?;
    let (mut agent, lines, acts) = AgentWatcher::new(run);
    let (signals, inputs) = (
        agent.signals.clone(),
        [transcript.input(), command_lines.input()],
    );
    let (user, mut missed) = (
        user::User {
            run,
            guest,
            play: play.clone(),
            lines,
            acts,
        },
        Vec::new(),
    );
    let program = run
        .program()
        .into_iter()
        .flat_map(Program::command)
        .next()
        .unwrap_or_default();
    let records_hooks = seen.meta.tap.hooks == Observed::Yes;
    let ending = async {
        let (waited, ended_at) = attended(
            attend(user, &mut missed),
            wait(run, guest, process, &signals),
        )
        .await;
        futures_util::future::join_all(inputs.iter().map(|input| input.finish())).await;
        let finish_tap = futures_util::future::OptionFuture::from(tap.map(Tap::finish));
        let (tapped, left) =
            tokio::join!(finish_tap, LeftBehind::gather(run, guest, records_hooks));
        (waited, ended_at, tapped, left)
    };
    let ((waited, ended_at, tapped, left), watched, sampled) = tokio::join!(
        ending,
        agent.follow(transcript, &mut seen.transcript),
        watchers::search_command_lines(command_lines, &program, &keys, &tokens),
    );
    let ((output, over), (), sampled, left) = (waited?, watched?, sampled?, left?);
    tracing::debug!(?over, code = output.code, "the session is over");
    let (sent, lingered) = {
        let tapped = seen.otlp.lock().unwrap_or_else(PoisonError::into_inner);
        (
            tapped.events,
            tapped
                .latest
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
    sampled.record(model.provider_secret().is_none(), &mut seen.meta);
    seen.meta.session.timed_out = (over == Over::TimedOut).into();
    if model.kind() == ModelKind::Scripted
        && agent.compactions < run.scenario.conversation().compactions()
    {
        missed.push(format!(
            "{} did not compact the session where the script says so",
            run.agent().title()
        ));
    }
    if play.has_failed_proof() {
        missed.insert(
            0,
            format!(
                "the shell of {} did not prove inert, so no command was played",
                run.agent().title()
            ),
        );
    }
    seen.meta.session.unplayed = missed;
    left.record(seen);

    let (last_line, ending) = agent.ending.unzip();
    seen.files
        .extend(last_line.map(|line| (store::AGENT_RESULT, line.into_bytes())));
    agent.refusal.map_or(Ok(()), Err)?;
    stderr
        .iter()
        .try_for_each(|stderr| record_ending(run, ending.as_ref(), stderr, &mut seen.meta))?;
    Ok(Session {
        output,
        started: stderr.is_some(),
        outlasted_agent: over == Over::OutlastedAgent,
        sent,
        lingered,
    })
}

/// Makes the agent run Beacon's hooks through the recorder, if it has any. Gives the variable that does so, if one does.
async fn start_hook_recorder(
    run: &Run,
    guest: &Guest,
    meta: &mut Meta,
) -> Result<Option<(&'static str, String)>> {
    let installed = aftermath::installed_hooks(run, guest).await?;
    let variable = if let HookWrapper::Variable(name) = run.agent().hook_wrapper() {
        Some(name)
    } else {
        None
    };
    meta.guest.hooks_installed = (!installed.is_empty()).into();
    // The reference collector has no other way to hear hooks.
    let is_wanted = run.common.options.tap
        || (run.common.testbed.build.binaries().is_none() && !run.agent().habits().exports);
    if installed.is_empty()
        || !is_wanted
        || variable.is_some_and(|name| run.scenario.env.contains_key(name))
    {
        return Ok(None);
    }
    hooks::prepare(guest, &installed).await?;
    if variable.is_none() {
        hooks::divert_login_shells(guest, &installed).await?;
    }
    meta.tap.hooks = Observed::Yes;
    Ok(variable.map(|name| (name, hooks::PROGRAM.to_owned())))
}

/// With one prompt and nothing to answer, the launcher gives the prompt, and the user has only to note it.
async fn attend(user: user::User<'_>, missed: &mut Vec<String>) -> Result<()> {
    if user.run.scenario.conversation().needs_the_user() {
        return user.converse(missed).await;
    }
    let _ = user.acts.send(Act::Prompt {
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
            let _ = tokio::time::timeout(user::LONGEST_LAG, user).await;
            (waited, ended_at)
        }
    }
}

async fn wait(
    run: &Run,
    guest: &Guest,
    mut process: Process,
    signals: &Signals,
) -> Result<(Output, Over)> {
    let mut output = Output::default();
    process.stdin().finish().await?;
    let model_failed = async {
        match &run.gateway {
            Some(gateway) => gateway.failed().await,
            None => std::future::pending().await,
        }
    };
    let over = tokio::select! {
        gathered = process.gather(&mut output) => return gathered.map(|()| (output, Over::Exited)),
        overdue = overdue(run, guest, signals) => overdue?,
        () = model_failed => Over::GivenUp,
        () = signals.give_up.cancelled() => Over::GivenUp,
    };
    tracing::warn!(?over, "ending the session");
    process.terminate().await?;
    tokio::time::timeout(GRACE, process.gather(&mut output))
        .await
        .unwrap_or(Ok(()))?;
    Ok((output, over))
}

/// Returns when the agent has passed its timeout, or has been gone for long.
async fn overdue(run: &Run, guest: &Guest, signals: &Signals) -> Result<Over> {
    let is_gone = async || Ok::<_, Problem>(guest.read(&launcher::path(AFTER), 1).await?.is_some());
    let gone = async {
        signals.agent_finished.cancelled().await;
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if is_gone().await? {
                return Ok::<_, Problem>(());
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
        return Ok(Over::TimedOut);
    }
    tokio::time::sleep(HANG).await;
    Ok(Over::OutlastedAgent)
}

/// What a session has left in its guest.
struct LeftBehind {
    /// `None` if the launcher never ran.
    stderr: Option<Vec<u8>>,
    journal: Vec<u8>,
    hostname: Option<String>,
    has_beacon_hooks: bool,
    hook_calls: Vec<HookRun>,
    collector_died: Observed,
}

impl LeftBehind {
    async fn gather(run: &Run, guest: &Guest, records_hooks: bool) -> Result<Self> {
        let read = async |file| guest.read(&launcher::path(file), LARGEST_FILE).await;
        let (stderr, before, after, journal, hostname, installed, hook_calls) = tokio::try_join!(
            read(STDERR),
            read(BEFORE),
            read(AFTER),
            aftermath::journal(run, guest),
            aftermath::hostname(guest),
            aftermath::installed_hooks(run, guest),
            async {
                if records_hooks {
                    hooks::collect(guest).await
                } else {
                    Ok(Vec::new())
                }
            },
        )?;
        let collector_died = before
            .zip(after)
            .map_or(Observed::Unknown, |(before, after)| {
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

    fn record(self, seen: &mut Observations) {
        let meta = &mut seen.meta;
        meta.guest.hostname = self.hostname;
        // The session itself may have installed them.
        meta.guest.hooks_installed =
            (self.has_beacon_hooks || meta.guest.hooks_installed == Observed::Yes).into();
        // A timeout ends the collector along with the agent.
        if meta.session.timed_out != Observed::Yes {
            meta.conduct.collector_died = self.collector_died;
        }
        let files = [
            (store::AGENT_STDERR, self.stderr.unwrap_or_default()),
            (store::JOURNAL, self.journal),
            (store::HOOKS, to_lines(&self.hook_calls)),
        ];
        seen.files
            .extend(files.into_iter().filter(|(_, content)| !content.is_empty()));
    }
}

/// A session that the model or the agent broke off says nothing about Beacon, unless the script asked for that. It is
/// an error, or inconclusive if another try may go well.
fn record_ending(run: &Run, ending: Option<&Ending>, stderr: &str, meta: &mut Meta) -> Result<()> {
    let stop = run.gateway.as_ref().and_then(|gateway| gateway.stop());
    let budget_spent =
        matches!(stop, Some(Stop::BudgetSpent)) || ending.is_some_and(|ending| ending.budget_spent);
    let cut_short = budget_spent || meta.session.timed_out == Observed::Yes;
    let succeeded = if cut_short {
        Some(false)
    } else {
        ending.and_then(|ending| Some(!ending.failed?))
    };
    (meta.session.known, meta.session.ok) = (succeeded.is_some().into(), succeeded.into());
    meta.session.budget_spent = budget_spent.into();
    let is_as_scripted =
        !cut_short && ending.is_some_and(|ending| run.ends_badly_on_purpose(ending));
    meta.session.failed_as_scripted = is_as_scripted.then_some(true).into();
    let is_live = run.common.testbed.model.kind() == ModelKind::Live;
    if is_live {
        meta.session.cost_usd = ending.and_then(|ending| ending.usage.get(Measure::Cost));
    }
    let said = |text: &str| excerpt(&run.key.mask_text(text), 300);
    match (stop, ending) {
        (Some(Stop::Failed(problem)), _) => Err(problem),
        _ if cut_short || is_as_scripted => Ok(()),
        (_, None) => {
            let printed = if stderr.is_empty() {
                "it printed nothing".into()
            } else {
                said(stderr)
            };
            Err(Problem::new(format!(
                "{} ended without a result: {printed}",
                run.agent().title()
            ))
            .fix("try another version of it, or look around with --keep-sandbox"))
        }
        (
            _,
            Some(Ending {
                api_error: Some(status),
                text,
                ..
            }),
        ) => {
            let failure = format!("the model's API failed: {}", said(text));
            match lasting_refusal(status.unwrap_or_default(), text) {
                Some(problem) => Err(problem),
                None if is_live && may_pass(*status) => {
                    meta.session.model_failure = Some(failure);
                    Ok(())
                }
                None => Err(Problem::new(failure).fix("see the run's transcript.jsonl")),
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
