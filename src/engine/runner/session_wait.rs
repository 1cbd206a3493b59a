//! Waits for an agent's session to end, and ends it by force if it times out, hangs or cannot
//! succeed.
//!
//! The process that is waited for is the session command: the script that launches the agent, or
//! `beacon ci exec` around that script.

use std::pin::pin;
use std::time::{Duration, Instant};

use super::guest_files::{PROCESSES_AFTER_FILE, has_file, scratch_path};
use super::output_watcher::SessionEndSignals;
use super::run::ActiveRun;
use super::simulated_user::MAX_TRANSCRIPT_LAG;
use crate::base::error::Result;
use crate::guest::provider::{GuestCommandOutput, GuestConnection, GuestProcess};

/// How long the session command may keep running after the agent has exited.
pub const MAX_WAIT_AFTER_AGENT: Duration = Duration::from_secs(30);
/// How long a terminated session command has to exit. Beacon gives its collector 5 s to flush.
const TERMINATION_GRACE: Duration = Duration::from_secs(7);
/// How often the guest is checked for the exit of an agent that has printed a final report.
const EXIT_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Why the session command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionEndReason {
    /// The command exited by itself.
    Exited,
    /// The agent was still running at the scenario's timeout.
    TimedOut,
    /// The command was still running [`MAX_WAIT_AFTER_AGENT`] after the agent had exited.
    OutlastedAgent,
    /// The session could not succeed, for example because the model's API rejected the key.
    GivenUp,
}

/// The output of the session command, and the reason that it ended.
pub struct SessionCommandExit {
    pub output: GuestCommandOutput,
    pub reason: SessionEndReason,
}

/// Runs the simulated `user` alongside `session`, and returns the session's result and the moment
/// that it ended. The simulated user is our code that sends the prompts and answers permission
/// requests. If it fails first, that error is returned instead.
///
/// The agent can exit before the simulated user has read its last output. In that case the user
/// gets a little longer to finish.
pub async fn run_alongside_user<T>(
    user: impl Future<Output = Result<()>>,
    session: impl Future<Output = Result<T>>,
) -> (Result<T>, Instant) {
    let mut user = pin!(user);
    let mut session = pin!(session);
    tokio::select! {
        biased;
        user_result = &mut user => {
            let result = match user_result {
                Ok(()) => session.await,
                Err(error) => Err(error),
            };
            (result, Instant::now())
        }
        result = &mut session => {
            let ended_at = Instant::now();
            // The user's result is ignored, because it may fail or wait for ever once the agent has
            // gone.
            let _ = tokio::time::timeout(MAX_TRANSCRIPT_LAG, user).await;
            (result, ended_at)
        }
    }
}

/// Waits for the session command to exit. The command is terminated if it is overdue, if the live
/// model fails, or if the output watcher gives up.
pub async fn wait_for_exit(
    run: &ActiveRun,
    guest: &GuestConnection,
    mut process: GuestProcess,
    signals: &SessionEndSignals,
) -> Result<SessionCommandExit> {
    let mut output = GuestCommandOutput::default();
    process.stdin().send_eof().await?;

    let reason = tokio::select! {
        collected = process.collect_output(&mut output) => {
            collected?;
            return Ok(SessionCommandExit { output, reason: SessionEndReason::Exited });
        }
        reason = wait_until_overdue(run, guest, signals) => reason?,
        () = wait_for_model_failure(run) => SessionEndReason::GivenUp,
        () = signals.give_up.cancelled() => SessionEndReason::GivenUp,
    };

    tracing::warn!(over = ?reason, "ending the session");
    process.terminate().await?;
    // If the command ignores the signal, we settle for the output so far.
    let remaining_output = process.collect_output(&mut output);
    if let Ok(collected) = tokio::time::timeout(TERMINATION_GRACE, remaining_output).await {
        collected?;
    }
    Ok(SessionCommandExit { output, reason })
}

/// Waits until the gateway, the host's proxy to the live model, reports a failure. Without a
/// gateway, this never returns.
async fn wait_for_model_failure(run: &ActiveRun) {
    match &run.gateway {
        Some(gateway) => gateway.wait_for_failure().await,
        None => std::future::pending().await,
    }
}

/// Waits until the agent has run past the scenario's timeout, or has been gone for
/// [`MAX_WAIT_AFTER_AGENT`], and returns which of the two happened.
async fn wait_until_overdue(
    run: &ActiveRun,
    guest: &GuestConnection,
    signals: &SessionEndSignals,
) -> Result<SessionEndReason> {
    let agent_exit = wait_for_agent_exit(guest, signals);
    match tokio::time::timeout(run.scenario.timeout(), agent_exit).await {
        Ok(result) => result?,
        Err(_elapsed) => {
            // The agent may have exited without printing a final report.
            if !has_agent_exited(guest).await? {
                return Ok(SessionEndReason::TimedOut);
            }
        }
    }

    tokio::time::sleep(MAX_WAIT_AFTER_AGENT).await;
    Ok(SessionEndReason::OutlastedAgent)
}

/// Waits until the agent has printed a final report and then exited.
async fn wait_for_agent_exit(guest: &GuestConnection, signals: &SessionEndSignals) -> Result<()> {
    signals.agent_finished.cancelled().await;
    loop {
        tokio::time::sleep(EXIT_POLL_INTERVAL).await;
        if has_agent_exited(guest).await? {
            return Ok(());
        }
    }
}

/// Whether the agent's last process has exited. The launch script writes [`PROCESSES_AFTER_FILE`]
/// right after that, so this checks for the file.
async fn has_agent_exited(guest: &GuestConnection) -> Result<bool> {
    has_file(guest, &scratch_path(PROCESSES_AFTER_FILE)).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_user_can_read_an_answer_after_the_agent_has_exited() {
        let (answer_sender, answer_receiver) = tokio::sync::oneshot::channel();
        let mut has_read_answer = false;
        let user = async {
            has_read_answer = answer_receiver.await.is_ok();
            Ok(())
        };
        let session = async { Ok(answer_sender.send(())) };

        let (result, _) = run_alongside_user(user, session).await;

        assert!(result.is_ok());
        assert!(has_read_answer);
    }
}
