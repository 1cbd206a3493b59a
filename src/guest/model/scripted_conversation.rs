//! Tracks one conversation between an agent and the scripted (fake) model, and converts the
//! script's remaining steps into the model's turns.
//!
//! A script's call is *portable* if it describes an action, such as reading a file, that each agent
//! performs with a tool of its own. Any other call names one agent's tool directly.
//!
//! Some scenarios need an *inert* shell, which executes nothing. Their commands are held back until
//! the *shell check*, a harmless test command, has shown that the agent uses that shell.

use std::collections::{HashMap, VecDeque};

use super::inert_shell::InertShellCheck;
use super::scripted_reply::{CallWithId, ScriptedTurn};
use crate::agent::Agent;
use crate::format::scenario::{ScriptAction, ScriptCall, ScriptStep};

/// What the model says when the script has no steps left.
const END_OF_SCRIPT_TEXT: &str = "Done.";

/// The HTTP status with which an `api_error` step of the script makes a request fail.
pub struct ScriptedFailureStatus(pub u16);

/// What is needed to play a turn again if the agent did not receive it.
struct PlayedTurnRecord {
    /// The number of messages in the request that the turn replied to.
    message_count: usize,
    /// The steps that the turn consumed.
    steps: Vec<ScriptStep>,
}

/// The state of one conversation, which belongs to a session or to a subagent.
pub struct ScriptedConversation {
    remaining_steps: VecDeque<ScriptStep>,
    /// The portable calls of the previous turn that were made for the first time. Each is retried
    /// once if the agent refuses it because another call had to come first.
    first_attempts: Vec<CallWithId<ScriptCall>>,
    /// Whether the next turn with portable calls is such a retry, which is not retried again.
    is_retry_queued: bool,
    previous_turn: Option<PlayedTurnRecord>,
    shell_check: InertShellCheck,
}

impl ScriptedConversation {
    pub fn new(steps: Vec<ScriptStep>, shell_check: InertShellCheck) -> Self {
        Self {
            remaining_steps: steps.into(),
            first_attempts: Vec::new(),
            is_retry_queued: false,
            previous_turn: None,
            shell_check,
        }
    }

    /// Returns whether the agent's shell had to execute nothing, and failed the check for that.
    pub fn has_failed_shell_check(&self) -> bool {
        self.shell_check == InertShellCheck::Failed
    }

    /// Returns the first call that has not been made yet.
    pub fn next_call(&self) -> Option<&ScriptCall> {
        self.remaining_steps
            .iter()
            .flat_map(ScriptStep::calls)
            .next()
    }

    /// Ensures that the previous turn is not played again, whatever the next request holds.
    pub fn forget_previous_turn(&mut self) {
        self.previous_turn = None;
    }

    /// Updates the conversation from the agent's next request, which has `message_count` messages
    /// and the results of the previous turn's calls, by call id.
    pub fn observe_request(
        &mut self,
        agent: &dyn Agent,
        message_count: usize,
        tool_results: &HashMap<String, String>,
    ) {
        self.shell_check.update_from_results(tool_results);
        self.requeue_lost_turn(message_count);
        self.queue_follow_up_calls(agent, tool_results);
        self.queue_retries_of_refused_calls(agent, tool_results);
    }

    /// Queues a turn with the calls that complete the previous turn's portable steps, if any.
    fn queue_follow_up_calls(&mut self, agent: &dyn Agent, tool_results: &HashMap<String, String>) {
        let mut follow_ups = Vec::new();
        for CallWithId { id, call } in &self.first_attempts {
            if let Some(result) = tool_results.get(id)
                && let Some(follow_up) = agent.follow_up_call(&agent.to_native_call(call), result)
            {
                follow_ups.push(ScriptCall::from(ScriptAction::Tool(follow_up)));
            }
        }
        if !follow_ups.is_empty() {
            self.remaining_steps
                .push_front(ScriptStep::Parallel(follow_ups));
        }
    }

    /// Puts the previous turn's steps back if the agent's history has not grown, which means that
    /// the agent did not receive the whole reply.
    fn requeue_lost_turn(&mut self, message_count: usize) {
        if let Some(previous_turn) = self.previous_turn.take()
            && previous_turn.message_count == message_count
        {
            for step in previous_turn.steps.into_iter().rev() {
                self.remaining_steps.push_front(step);
            }
        }
    }

    /// Retries the portable calls that the agent refused because another call had to come first.
    /// For example, Claude Code refuses to edit a file that it has not read. This queues a turn
    /// with the read, followed by a turn with the edit, so that one script works with any agent.
    fn queue_retries_of_refused_calls(
        &mut self,
        agent: &dyn Agent,
        tool_results: &HashMap<String, String>,
    ) {
        let mut prerequisites = Vec::new();
        let mut retries = Vec::new();
        for CallWithId { id, call } in self.first_attempts.drain(..) {
            let native_call = agent.to_native_call(&call);
            if let Some(result) = tool_results.get(&id)
                && let Some(prerequisite) = agent.prerequisite_call(&native_call, result)
            {
                prerequisites.push(ScriptCall::from(ScriptAction::Tool(prerequisite)));
                retries.push(call);
            }
        }

        if !retries.is_empty() {
            self.remaining_steps
                .push_front(ScriptStep::Parallel(retries));
            self.remaining_steps
                .push_front(ScriptStep::Parallel(prerequisites));
            self.is_retry_queued = true;
        }
    }

    /// Consumes steps until one of them has text or calls, in reply to a request that has
    /// `message_count` messages.
    ///
    /// Fills in the thoughts, the text and `fills_context` of `turn`. The calls are returned in the
    /// script's own form, for the caller to convert to the agent's tools.
    pub fn play_next_turn(
        &mut self,
        turn: &mut ScriptedTurn,
        message_count: usize,
    ) -> Result<Vec<CallWithId<ScriptCall>>, ScriptedFailureStatus> {
        let mut calls = Vec::new();
        let mut played_steps = Vec::new();
        while turn.text.is_none() && calls.is_empty() {
            let step = self
                .remaining_steps
                .pop_front()
                .unwrap_or_else(|| ScriptStep::Say(END_OF_SCRIPT_TEXT.to_owned()));

            if self.shell_check.should_block(&step) {
                // The step waits for the shell check, and is skipped if that has already failed.
                if !self.has_failed_shell_check() {
                    self.remaining_steps.push_front(step);
                    calls.push(self.start_shell_check());
                }
                continue;
            }

            match &step {
                ScriptStep::Think(thought) => turn.thoughts.push(thought.clone()),
                ScriptStep::Say(text) => turn.text = Some(text.clone()),
                &ScriptStep::ApiError { status, times } => {
                    self.requeue_after_api_error(status, times, &turn.thoughts);
                    return Err(ScriptedFailureStatus(status));
                }
                // A step without calls, such as `compact`, is consumed and adds nothing.
                _ => calls = step.calls().iter().cloned().map(CallWithId::new).collect(),
            }
            played_steps.push(step);
        }

        self.previous_turn = Some(PlayedTurnRecord {
            message_count,
            steps: played_steps,
        });
        // An agent summarises its history when its context is full. If a `compact` step comes next,
        // this turn therefore reports a full context.
        turn.fills_context = self.remaining_steps.front() == Some(&ScriptStep::Compact);
        self.remember_first_attempts(&calls);
        Ok(calls)
    }

    /// Returns the harmless call that tests whether the agent's shell executes commands, and starts
    /// to wait for its result.
    fn start_shell_check(&mut self) -> CallWithId<ScriptCall> {
        let test_call = CallWithId::new(InertShellCheck::test_call());
        self.shell_check = InertShellCheck::AwaitingResult(test_call.id.clone());
        test_call
    }

    /// Puts back the thoughts of a turn that failed, and the error step if it must fail again. An
    /// error at the end of the script repeats until the agent gives up.
    fn requeue_after_api_error(&mut self, status: u16, times: u32, unsent_thoughts: &[String]) {
        let is_last_step = self.remaining_steps.is_empty();
        for thought in unsent_thoughts.iter().rev() {
            self.remaining_steps
                .push_front(ScriptStep::Think(thought.clone()));
        }
        if times > 1 || is_last_step {
            self.remaining_steps.push_front(ScriptStep::ApiError {
                status,
                times: times.saturating_sub(1),
            });
        }
    }

    /// Keeps a turn's portable calls so that they can be retried, unless they already are retries.
    fn remember_first_attempts(&mut self, calls: &[CallWithId<ScriptCall>]) {
        let portable_calls: Vec<_> = calls
            .iter()
            .filter(|attempt| !matches!(attempt.call.action, ScriptAction::Tool(_)))
            .cloned()
            .collect();
        if portable_calls.is_empty() {
            return;
        }
        if self.is_retry_queued {
            self.is_retry_queued = false;
        } else {
            self.first_attempts = portable_calls;
        }
    }
}
