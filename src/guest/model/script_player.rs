//! Decides what the scripted (fake) model replies to each request, in any API.
//!
//! A script is a scenario's list of steps for the model to take. An agent may hold several
//! conversations at once, one for each session and each subagent, so the player keeps a separate
//! position in the script for each.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::inert_shell::InertShellCheck;
use super::scripted_conversation::{ScriptedConversation, ScriptedFailureStatus};
use super::scripted_reply::{CallWithId, ScriptedReply, ScriptedTurn};
use crate::agent::{Agent, ModelRequestPurpose, ModelRequestSummary};
use crate::format::scenario::{Scenario, ScriptAction, ScriptCall, ScriptStep, all_calls};

/// What the player needs to know about the messages in a request.
pub struct RequestHistory<'a> {
    /// The text with which the conversation began. It shows which subagent is speaking.
    pub opening_text: &'a str,
    pub message_count: usize,
    /// The results of the calls in the model's previous turn, by call id.
    pub tool_results: &'a HashMap<String, String>,
}

/// A subagent in the script that has not sent its first request yet.
struct UnstartedSubagent {
    /// The prompt that the subagent is given, by which its first request is recognised.
    prompt: String,
    steps: Vec<ScriptStep>,
}

/// How far the script has been played.
#[derive(Default)]
struct ScriptPlayerProgress {
    /// The steps that answer the user's current prompt. Every session plays them from the start.
    prompt_steps: Vec<ScriptStep>,
    /// The conversation of each session, by the id that the agent sends.
    sessions: HashMap<String, ScriptedConversation>,
    /// The conversation of each subagent, by the id that the agent sends.
    subagents: HashMap<String, ScriptedConversation>,
    unstarted_subagents: Vec<UnstartedSubagent>,
    /// Every call that the model has made.
    calls_by_id: HashMap<String, ScriptCall>,
    /// How many requests have been answered successfully.
    turn_count: usize,
    /// The state in which a new conversation starts its shell check. Some scenarios need an *inert*
    /// shell, which executes nothing, and the check confirms that with a harmless command. Once the
    /// check has failed in one conversation, no new conversation tries it again.
    initial_shell_check: InertShellCheck,
}

/// A handle to a script that is being played. Its clones share the same progress.
#[derive(Clone)]
pub struct ScriptPlayer {
    agent: &'static dyn Agent,
    scenario: Arc<Scenario>,
    progress: Arc<Mutex<ScriptPlayerProgress>>,
}

impl ScriptPlayer {
    /// Creates a player that is ready to answer the scenario's first prompt. The placeholders in
    /// `scenario`, such as `{{canary}}`, must already be filled in.
    pub fn new(agent: &'static dyn Agent, scenario: &Scenario) -> Self {
        let initial_shell_check = if scenario.inert_shell {
            InertShellCheck::Pending
        } else {
            InertShellCheck::NotNeeded
        };
        let progress = ScriptPlayerProgress {
            initial_shell_check,
            ..ScriptPlayerProgress::default()
        };
        let player = Self {
            agent,
            scenario: Arc::new(scenario.clone()),
            progress: Arc::new(Mutex::new(progress)),
        };

        if let Some(first_exchange) = scenario.conversation().exchanges().first() {
            player.begin_prompt(first_exchange.steps);
        }
        player
    }

    fn lock_progress(&self) -> MutexGuard<'_, ScriptPlayerProgress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells the player that the user is giving a new prompt, which `steps` answer. Every session
    /// then starts again at the first of them.
    pub fn begin_prompt(&self, steps: &[ScriptStep]) {
        let mut unstarted_subagents = Vec::new();
        for call in all_calls(steps) {
            if let ScriptAction::Subagent { prompt, script, .. } = &call.action {
                unstarted_subagents.push(UnstartedSubagent {
                    prompt: prompt.trim().to_owned(),
                    steps: script.clone(),
                });
            }
        }

        let mut progress = self.lock_progress();
        progress.prompt_steps = steps.to_vec();
        progress.unstarted_subagents = unstarted_subagents;
        progress.sessions.clear();
    }

    /// Returns the reply to a request, and advances the conversation that the request belongs to.
    ///
    /// A side request, such as one for a title or a summary, gets a fixed text and uses no step. It
    /// also stops the previous turn of every conversation from being played again.
    pub fn reply(
        &self,
        request: &ModelRequestSummary<'_>,
        history: &RequestHistory<'_>,
    ) -> ScriptedReply {
        let mut progress = self.lock_progress();
        let mut turn = ScriptedTurn {
            number: progress.turn_count,
            ..ScriptedTurn::default()
        };

        match self.agent.classify_request(request, &self.scenario) {
            ModelRequestPurpose::SideRequest(text) => {
                // A request with as many messages as the last one normally means that our reply was
                // lost, and that turn is played again. A summary shortens the history, so the
                // counts may now be equal by chance.
                progress.forget_previous_turns();
                turn.text = Some(text.to_owned());
            }
            ModelRequestPurpose::Turn { session, subagent } => {
                let conversation = match subagent {
                    Some(subagent) => {
                        progress.subagent_conversation(subagent, history.opening_text)
                    }
                    None => progress.session_conversation(session),
                };
                conversation.observe_request(
                    self.agent,
                    history.message_count,
                    history.tool_results,
                );
                let played = conversation.play_next_turn(&mut turn, history.message_count);
                if conversation.has_failed_shell_check() {
                    progress.initial_shell_check = InertShellCheck::Failed;
                }

                let calls = match played {
                    Ok(calls) => calls,
                    Err(ScriptedFailureStatus(status)) => return ScriptedReply::Failure(status),
                };
                for CallWithId { id, call } in calls {
                    let native_call = self.agent.to_native_call(&call);
                    let native_call = self
                        .agent
                        .fill_runtime_arguments(native_call, history.tool_results);
                    turn.calls.push(CallWithId {
                        id: id.clone(),
                        call: native_call,
                    });
                    progress.calls_by_id.insert(id, call);
                }
            }
        }

        progress.turn_count += 1;
        ScriptedReply::Turn(turn)
    }

    /// Returns whether the scenario requires a shell that executes nothing, and the agent's shell
    /// failed the check for that. The script's commands were then skipped.
    pub fn has_failed_inert_shell_check(&self) -> bool {
        self.lock_progress().initial_shell_check == InertShellCheck::Failed
    }

    /// Returns the script's call that was made with this id. Returns `None` for any other id, such
    /// as one that a live model chose. The simulated user looks a call up to decide whether to
    /// permit or interrupt it.
    pub fn call_by_id(&self, id: &str) -> Option<ScriptCall> {
        self.lock_progress().calls_by_id.get(id).cloned()
    }
}

impl ScriptPlayerProgress {
    /// Returns the conversation of a session. A new one starts with the current prompt's steps.
    fn session_conversation(&mut self, session_id: String) -> &mut ScriptedConversation {
        self.sessions.entry(session_id).or_insert_with(|| {
            ScriptedConversation::new(self.prompt_steps.clone(), self.initial_shell_check.clone())
        })
    }

    /// Returns the conversation of a subagent. A new one starts with the steps of the script's
    /// subagent whose prompt occurs in `opening_text`.
    fn subagent_conversation(
        &mut self,
        subagent_id: String,
        opening_text: &str,
    ) -> &mut ScriptedConversation {
        self.subagents.entry(subagent_id).or_insert_with(|| {
            let steps = take_subagent_steps(&mut self.unstarted_subagents, opening_text);
            ScriptedConversation::new(steps, self.initial_shell_check.clone())
        })
    }

    fn forget_previous_turns(&mut self) {
        let conversations = self
            .sessions
            .values_mut()
            .chain(self.subagents.values_mut());
        for conversation in conversations {
            conversation.forget_previous_turn();
        }
    }
}

/// Removes the subagent whose prompt occurs in `opening_text`, and returns its steps. Returns no
/// steps if there is no such subagent.
fn take_subagent_steps(
    subagents: &mut Vec<UnstartedSubagent>,
    opening_text: &str,
) -> Vec<ScriptStep> {
    // One prompt may be part of another, so the longest wins, and the first of those if they tie.
    let best_index = (0..subagents.len())
        .filter(|&index| opening_text.contains(&subagents[index].prompt))
        .min_by_key(|&index| Reverse(subagents[index].prompt.len()));
    match best_index {
        Some(index) => subagents.remove(index).steps,
        None => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::AgentName;

    const SHELL_TEST_COMMAND: &str = "echo executed-$((6 * 7))";

    /// Plays a script that requires an inert shell, first as the session and then as its subagent.
    /// Returns the shell commands that the model gives, if each call results in `shell_output`.
    fn commands_given(shell_output: &str) -> Vec<String> {
        let script = serde_json::json!([
            { "parallel": [{ "shell": "echo one" }, { "read": "/a" }] },
            { "subagent": { "prompt": "Help", "script": [{ "shell": "echo two" }] } },
            { "shell": "echo three" },
        ]);
        let scenario = Scenario {
            script: serde_json::from_value(script).ok(),
            inert_shell: true,
            ..Scenario::default()
        };
        let player = ScriptPlayer::new(AgentName::default().adapter(), &scenario);

        let mut commands = play_conversation(&player, None, shell_output);
        commands.extend(play_conversation(&player, Some("helper"), shell_output));
        assert_eq!(player.has_failed_inert_shell_check(), commands.len() == 1);
        commands
    }

    /// Sends six requests in one conversation, and returns the shell commands in the replies.
    fn play_conversation(
        player: &ScriptPlayer,
        subagent_id: Option<&str>,
        shell_output: &str,
    ) -> Vec<String> {
        let header = |name: &str| {
            if name.ends_with("agent-id") {
                subagent_id.map(str::to_owned)
            } else {
                None
            }
        };
        let request = ModelRequestSummary {
            header: &header,
            offers_tools: true,
            wants_json: false,
            latest_user_text: "",
        };

        let mut commands = Vec::new();
        let mut tool_results = HashMap::new();
        for message_count in 0..6 {
            let history = RequestHistory {
                opening_text: "Help",
                message_count,
                tool_results: &tool_results,
            };
            let ScriptedReply::Turn(turn) = player.reply(&request, &history) else {
                panic!("no step fails")
            };

            tool_results.clear();
            for CallWithId { id, call } in turn.calls {
                if let Some(command) = call.input["command"].as_str() {
                    commands.push(command.to_owned());
                }
                tool_results.insert(id, shell_output.to_owned());
            }
        }
        commands
    }

    #[test]
    fn each_conversation_checks_its_shell_before_its_first_command() {
        assert_eq!(
            commands_given("This shell executes nothing."),
            [
                SHELL_TEST_COMMAND,
                "echo one",
                "echo three",
                SHELL_TEST_COMMAND,
                "echo two"
            ]
        );
    }

    #[test]
    fn no_command_is_given_after_a_failed_shell_check() {
        for output in [
            "executed-42",
            "",
            "Permission denied",
            "This shell executes nothing.\nexecuted-42",
        ] {
            assert_eq!(commands_given(output), [SHELL_TEST_COMMAND], "{output}");
        }
    }
}
