//! Runs one session of an agent in a guest, together with everything that serves or observes it:
//! the model, the simulated user, the recorders, and the watchers of its output and command lines.
//!
//! The host starts a single process, called the session command. That is the launcher, the script
//! that starts the agent, or `beacon ci exec` around the launcher.
//!
//! One of the recorders is the tap. It captures each export (telemetry request) that the agent
//! sends to Beacon.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use futures_util::future::{OptionFuture, join_all};

use super::command_line_search::{CommandLineSearch, CommandLineSecrets, search_command_lines};
use super::guest_files::{TRANSCRIPT_FILE, scratch_path};
use super::launcher::write_launch_files;
use super::observations::RunObservations;
use super::output_watcher::AgentOutputWatcher;
use super::recorders::{TapRecorder, prepare_recorders};
use super::run::ActiveRun;
use super::session_artifacts::SessionArtifacts;
use super::session_result::record_session_result;
use super::session_wait::{
    SessionCommandExit, SessionEndReason, run_alongside_user, wait_for_exit,
};
use super::simulated_user::SimulatedUser;
use crate::base::error::{Result, UserError};
use crate::base::secret::decoy_key;
use crate::engine::events::RunPhase;
use crate::guest::model::scripted::ScriptPlayer;
use crate::guest::provider::{
    GuestByteStream, GuestCommand, GuestCommandOutput, GuestConnection, GuestProcess,
};
use crate::store;
use crate::store::meta::{ObservedFlag, RunMeta, TapInfo, TapMethod, TapState};

/// What the rest of a run needs to know about a session that has ended.
pub struct AgentSessionOutcome {
    /// The output of the session command. The agent's own output is in the transcript.
    pub output: GuestCommandOutput,
    /// Whether the launcher ran. If it did not, the agent was never started.
    pub launcher_started: bool,
    /// Whether the session command had to be terminated, long after the agent had exited.
    pub outlasted_agent: bool,
    /// How many log events Beacon should make from the tapped exports. `None` if the tap was off.
    pub expected_events: Option<u64>,
    /// How long the session command kept running after the last export. `None` if none was tapped.
    pub time_after_last_export: Option<Duration>,
}

impl AgentSessionOutcome {
    /// Returns an error that quotes the session command's output if the launcher never ran.
    pub fn require_started(&self, run: &ActiveRun) -> Result<()> {
        if self.launcher_started {
            return Ok(());
        }
        Err(UserError::new(format!(
            "cannot start {}: {}",
            run.agent().display_name(),
            self.output.summary()
        )))
    }
}

/// Runs a session to its end, and adds its evidence to `observations`. `command` is the session
/// command, and must run [`LAUNCH_COMMAND`](super::launcher::LAUNCH_COMMAND).
pub async fn run_session(
    run: &ActiveRun,
    guest: &GuestConnection,
    command: GuestCommand,
    tap: Option<TapRecorder>,
    observations: &mut RunObservations,
) -> Result<AgentSessionOutcome> {
    run.report_phase(RunPhase::Session, None);
    let model = &run.environment().model;
    let decoy = decoy_key(&run.canary);
    let recorder_variables =
        prepare_recorders(run, guest, tap.as_ref(), &mut observations.meta).await?;

    let script_player = ScriptPlayer::new(run.agent(), &run.scenario);
    let (mut output_watcher, channels) = AgentOutputWatcher::new(run);
    if !run.agent().telemetry_profile().has_reader {
        let own_lines = channels.own_lines.clone();
        script_player.record_session(Box::new(move |line| drop(own_lines.send(line))));
    }
    let transcript_path = scratch_path(TRANSCRIPT_FILE);
    let (_model_server, (), agent_output, command_lines) = tokio::try_join!(
        model.serve(guest, &script_player, run.gateway.as_ref()),
        write_launch_files(run, guest, &recorder_variables),
        guest.follow_file(&transcript_path),
        guest.sample_command_lines(),
    )?;
    let secrets = CommandLineSecrets::new(run, &decoy)?;
    observations.meta.tap.state = Some(match tap {
        Some(_) => TapState::On,
        None => TapState::Off,
    });

    let command = model
        .add_model_environment(command, run.agent(), &run.scenario, &decoy)
        .cwd(run.scenario.session_directory());
    let process = guest.spawn(&command).await?;

    let user = SimulatedUser {
        run,
        guest,
        script_player: script_player.clone(),
        channels,
    };
    let started = StartedSession {
        run,
        guest,
        process,
        user,
        tap,
        agent_output,
        command_lines,
    };
    let mut ended = started
        .run_to_end(&mut output_watcher, &secrets, observations)
        .await?;

    add_unplayed_model_steps(run, &output_watcher, &script_player, &mut ended.unplayed);
    ended.record(run, &mut output_watcher, observations)
}

/// A session whose command has been spawned, with the streams that observe it.
struct StartedSession<'a> {
    run: &'a ActiveRun,
    guest: &'a GuestConnection,
    /// The session command.
    process: GuestProcess,
    user: SimulatedUser<'a>,
    tap: Option<TapRecorder>,
    /// The agent's standard output, as it is written.
    agent_output: GuestByteStream,
    /// Samples of the command lines of the guest's processes.
    command_lines: GuestByteStream,
}

impl StartedSession<'_> {
    /// Plays the user, follows the agent's output and searches the command lines, all concurrently,
    /// until the session command has ended and the guest's artifacts have been read.
    async fn run_to_end(
        self,
        output_watcher: &mut AgentOutputWatcher<'_>,
        secrets: &CommandLineSecrets,
        observations: &mut RunObservations,
    ) -> Result<EndedSession> {
        let Self { run, guest, .. } = self;
        let signals = output_watcher.signals.clone();
        let stream_writers = [self.agent_output.writer(), self.command_lines.writer()];
        let agent_program = run.agent_argv().into_iter().next().unwrap_or_default();
        let has_hook_recorder = observations.meta.tap.hooks == ObservedFlag::Yes;
        let mut unplayed = Vec::new();

        let wait_and_collect = async {
            let (exit, ended_at) = run_alongside_user(
                self.user.play(&mut unplayed),
                wait_for_exit(run, guest, self.process, &signals),
            )
            .await;

            // This tells the guest to end both streams, which lets their readers below return.
            join_all(stream_writers.iter().map(|writer| writer.send_eof())).await;
            let (tap_info, artifacts) = tokio::join!(
                OptionFuture::from(self.tap.map(TapRecorder::finish)),
                SessionArtifacts::collect(run, guest, has_hook_recorder)
            );
            (exit, ended_at, tap_info, artifacts)
        };
        let ((exit, ended_at, tap_info, artifacts), followed, searched) = tokio::join!(
            wait_and_collect,
            output_watcher.follow(self.agent_output, &mut observations.transcript),
            search_command_lines(self.command_lines, &agent_program, secrets),
        );

        let exit = exit?;
        followed?;
        let command_line_search = searched?;
        let artifacts = artifacts?;
        tracing::debug!(over = ?exit.reason, code = exit.output.exit_code, "the session is over");

        Ok(EndedSession {
            exit,
            ended_at,
            tap_info,
            artifacts,
            command_line_search,
            unplayed,
        })
    }
}

/// The raw results of a session, before they are added to the run's evidence.
struct EndedSession {
    exit: SessionCommandExit,
    /// The moment that the session command ended.
    ended_at: Instant,
    /// How the capture of telemetry went. `None` if the tap was off.
    tap_info: Option<TapInfo>,
    artifacts: SessionArtifacts,
    command_line_search: CommandLineSearch,
    /// A message for each part of the script that did not take place. If there are any, the
    /// scenario's expectations are not checked.
    unplayed: Vec<String>,
}

impl EndedSession {
    /// Adds the session's results to `observations`. Then returns an error if the session was given
    /// up, or was broken off in a way that the scenario did not plan.
    fn record(
        self,
        run: &ActiveRun,
        output_watcher: &mut AgentOutputWatcher<'_>,
        observations: &mut RunObservations,
    ) -> Result<AgentSessionOutcome> {
        let exports = observations
            .tapped_exports
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let event_count = exports.expected_events;
        let last_export_at = exports.last_export_at;
        drop(exports);

        let meta = &mut observations.meta;
        let stderr = self.artifacts.stderr_text();
        let expected_events = self.tap_info.is_some().then_some(event_count);
        if let Some(tap_info) = self.tap_info {
            record_tap_info(tap_info, event_count, stderr.as_deref(), meta);
        }
        // With `--modal-secret`, Modal gives the API key straight to the guest. The host never sees
        // it, and so cannot search for it.
        let is_key_known = run.environment().model.provider_secret().is_none();
        self.command_line_search.record_in_meta(is_key_known, meta);
        meta.session.timed_out = (self.exit.reason == SessionEndReason::TimedOut).into();
        meta.session.unplayed = self.unplayed;
        self.artifacts.add_to(observations);

        let mut report = None;
        if let Some(final_line) = output_watcher.final_line.take() {
            observations.add_file(store::AGENT_RESULT, final_line.text.into_bytes());
            report = Some(final_line.report);
        }
        if let Some(error) = output_watcher.abort_error.take() {
            return Err(error);
        }
        if let Some(stderr) = &stderr {
            record_session_result(run, report.as_ref(), stderr, &mut observations.meta)?;
        }

        Ok(AgentSessionOutcome {
            output: self.exit.output,
            // The launcher's first act is to create the file for standard error.
            launcher_started: stderr.is_some(),
            outlasted_agent: self.exit.reason == SessionEndReason::OutlastedAgent,
            expected_events,
            time_after_last_export: last_export_at
                .map(|export_time| self.ended_at.saturating_duration_since(export_time)),
        })
    }
}

/// Records how the capture of telemetry went.
///
/// Where the guest allows no packet capture, the tap acts as a proxy, which may itself break the
/// agent's telemetry. So if nothing came through the proxy and the agent printed an error, the tap
/// is blamed, rather than Beacon or the agent.
fn record_tap_info(
    mut tap_info: TapInfo,
    expected_events: u64,
    agent_stderr: Option<&str>,
    meta: &mut RunMeta,
) {
    let is_proxy_unused = tap_info.method == Some(TapMethod::Proxy)
        && expected_events == 0
        && tap_info.refused.is_empty();
    let has_agent_error = agent_stderr.is_some_and(|text| !text.trim().is_empty());
    if is_proxy_unused && has_agent_error && tap_info.error.is_none() {
        let message = "cannot record what the agent sent: this guest does not allow packet \
            capture, and nothing came through the fallback proxy; try --no-tap";
        tap_info.error = Some(message.to_owned());
    }

    // `hooks` says whether hook calls were recorded. The tap does not know that, so the value that
    // `prepare_recorders` set is kept.
    meta.tap = TapInfo {
        hooks: meta.tap.hooks,
        ..tap_info
    };
}

/// Adds a message to `unplayed` for each step of the model's that did not take place: a call that
/// the agent had no tool for or never came to, a compaction, or the commands that were withheld
/// because the agent was not using the inert shell (a fake `bash` that executes nothing).
fn add_unplayed_model_steps(
    run: &ActiveRun,
    output_watcher: &AgentOutputWatcher<'_>,
    script_player: &ScriptPlayer,
    unplayed: &mut Vec<String>,
) {
    let agent = run.agent().display_name();

    let is_scripted = !run.environment().model.is_live();
    let scripted_compactions = run.scenario.conversation().compaction_count();
    if is_scripted && output_watcher.compaction_count < scripted_compactions {
        unplayed.push(format!(
            "{agent} did not compact its context at the script's `compact` step"
        ));
    }

    unplayed.extend(script_player.impossible_calls());
    // An outage that the scenario asks for may rightly end the session early.
    if !run.has_planned_outage() {
        unplayed.extend(script_player.unreached_calls());
    }

    // This goes first, because it explains the other messages.
    if script_player.has_failed_inert_shell_check() {
        let message = format!(
            "could not confirm that the shell of {agent} executes nothing (`inert_shell`), so no \
            command was sent to it"
        );
        unplayed.insert(0, message);
    }
}
