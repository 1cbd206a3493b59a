//! Decides what the scripted (fake) model replies to each request, in any API.
//!
//! A script is a scenario's list of steps for the model to take. An agent may hold several
//! conversations at once, one for each session and each subagent, so the player keeps a separate
//! position in the script for each.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::inert_shell::InertShellCheck;
use super::request_content::RequestContent;
use super::scripted_conversation::{ScriptedConversation, ScriptedFailureStatus};
use super::scripted_reply::{CallWithId, ScriptedReply, ScriptedTurn};
use super::session_record::{ModelSessionRecorder, TranscriptLineSink};
use super::unplayed_steps::{explain_impossible_call, explain_unreached_call};
use crate::agent::{Agent, ModelRequestPurpose, ModelRequestSummary};
use crate::format::record::ToolKind;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::scenario::agent_file::ModelApi;
use crate::format::scenario::{NativeToolCall, Scenario, ScriptAction, ScriptCall, ScriptStep};

/// A subagent that the model has asked for, and that has not sent its first request yet.
struct UnstartedSubagent {
    /// The prompt that the subagent is given, by which its first request is recognised.
    prompt: String,
    steps: Vec<ScriptStep>,
    /// Whether the script has the user keep it from running.
    is_prevented: bool,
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
    /// The text with which the first conversation began, which is therefore not a subagent's.
    main_opening_text: Option<String>,
    /// A message for each call that the agent had no tool for.
    impossible_calls: Vec<String>,
    /// A message for each conversation of an earlier prompt that ended before its last call.
    unreached_calls: Vec<String>,
    /// Writes the transcript, for an agent whose own output we cannot read.
    recorder: Option<ModelSessionRecorder>,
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
        let exchanges = scenario.conversation().exchanges();
        let progress = ScriptPlayerProgress {
            prompt_steps: exchanges
                .first()
                .map(|first| first.steps.to_vec())
                .unwrap_or_default(),
            initial_shell_check,
            ..ScriptPlayerProgress::default()
        };
        Self {
            agent,
            scenario: Arc::new(scenario.clone()),
            progress: Arc::new(Mutex::new(progress)),
        }
    }

    /// Has each turn and each result written to `sink` from now on, as a line of a transcript.
    pub fn record_session(&self, sink: TranscriptLineSink) {
        let recorder = ModelSessionRecorder::new(self.agent, &self.scenario, sink);
        self.lock_progress().recorder = Some(recorder);
    }

    pub fn api(&self) -> ModelApi {
        self.agent.file().api
    }

    fn lock_progress(&self) -> MutexGuard<'_, ScriptPlayerProgress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells the player that the user is giving a new prompt, which `steps` answer. Every session
    /// then starts again at the first of them.
    pub fn begin_prompt(&self, steps: &[ScriptStep]) {
        let mut progress = self.lock_progress();
        progress.unreached_calls = progress.list_unreached_calls();
        progress.prompt_steps = steps.to_vec();
        progress.unstarted_subagents.clear();
        progress.sessions.clear();
    }

    /// Returns the reply to a request, and advances the conversation that the request belongs to.
    pub fn reply(
        &self,
        summary: &ModelRequestSummary<'_>,
        request: &RequestContent,
    ) -> ScriptedReply {
        let mut progress = self.lock_progress();
        let mut turn = ScriptedTurn {
            number: progress.turn_count,
            ..ScriptedTurn::default()
        };

        let mut actions = Vec::new();
        let reply = match self.play_turn(&mut progress, &mut turn, summary, request) {
            Err(ScriptedFailureStatus(status)) => ScriptedReply::Failure(status),
            Ok(steps) => {
                for CallWithId { id, call: step } in steps {
                    let call = self.translate_call(&mut progress, &step, request);
                    actions.push(step.action.clone());
                    progress.calls_by_id.insert(id.clone(), step);
                    turn.calls.push(CallWithId { id, call });
                }
                progress.turn_count += 1;
                ScriptedReply::Turn(turn)
            }
        };

        if let Some(recorder) = &mut progress.recorder {
            recorder.record_results(request);
            recorder.record_reply(request, &reply, &actions);
        }
        reply
    }

    /// Fills in `turn` but for its calls, which are returned in the script's own form. A side
    /// request, such as one for a title or a summary, gets a fixed text and uses no step.
    fn play_turn(
        &self,
        progress: &mut ScriptPlayerProgress,
        turn: &mut ScriptedTurn,
        summary: &ModelRequestSummary<'_>,
        request: &RequestContent,
    ) -> Result<Vec<CallWithId<ScriptCall>>, ScriptedFailureStatus> {
        let (session, subagent) = match self.agent.classify_request(summary, &self.scenario) {
            ModelRequestPurpose::Turn { session, subagent } => (session, subagent),
            ModelRequestPurpose::SideRequest(text) => {
                // A request with as many messages as the last one normally means that our reply was
                // lost, and that turn is played again. A summary shortens the history, so the
                // counts may now be equal by chance.
                progress.forget_previous_turns();
                turn.text = Some(text.to_owned());
                turn.is_side_request = true;
                return Ok(Vec::new());
            }
        };

        let opening_text = &request.opening_text;
        let conversation = match subagent {
            Some(subagent) => progress.subagent_conversation(subagent, opening_text),
            // An agent that sends no id for its session sends none for a subagent either.
            None if session.is_empty() && progress.is_subagents_opening(opening_text) => {
                progress.subagent_conversation(opening_text.clone(), opening_text)
            }
            None => progress.session_conversation(session),
        };
        conversation.observe_request(self.agent, request.message_count, &request.tool_results);
        let played = conversation.play_next_turn(turn, request.message_count);
        if conversation.has_failed_shell_check() {
            progress.initial_shell_check = InertShellCheck::Failed;
        }
        played
    }

    /// Returns the agent's own call for a step. Notes the subagent that it starts, or that the agent
    /// cannot make it.
    fn translate_call(
        &self,
        progress: &mut ScriptPlayerProgress,
        step: &ScriptCall,
        request: &RequestContent,
    ) -> NativeToolCall {
        let call = self.agent.to_native_call(step);
        let mut call = self
            .agent
            .fill_runtime_arguments(call, &request.tool_results);
        if matches!(step.action, ScriptAction::Mcp { .. })
            && let Some(offered) = request.find_tool(&call.tool)
        {
            call.tool.clone_from(&offered.name);
        }

        // A scenario that takes tools away means their calls to be refused.
        let limits_tools =
            self.scenario.tools.is_some() || !self.scenario.disallowed_tools.is_empty();
        if !limits_tools
            && let Some(message) = explain_impossible_call(&step.action, &call, request)
        {
            progress.impossible_calls.push(message);
        }
        if let Some(prompt) = self.subagent_prompt(&step.action) {
            progress.unstarted_subagents.push(UnstartedSubagent {
                prompt: prompt.trim().to_owned(),
                steps: step.subagent_script().to_vec(),
                is_prevented: step.answer == Some(PermissionAnswer::Deny),
            });
        }
        call
    }

    /// Returns the prompt of the subagent that a step starts, by either kind of step.
    fn subagent_prompt<'a>(&self, action: &'a ScriptAction) -> Option<&'a str> {
        match action {
            ScriptAction::Subagent { prompt, .. } => Some(prompt),
            ScriptAction::Tool(call) => {
                let tool = self
                    .agent
                    .file()
                    .tools
                    .describe_call(&call.tool, &call.input);
                call.input["prompt"]
                    .as_str()
                    .filter(|_| tool.kind == ToolKind::Subagent)
            }
            _ => None,
        }
    }

    /// Returns a message for each call that the agent had no tool for.
    pub fn impossible_calls(&self) -> Vec<String> {
        self.lock_progress().impossible_calls.clone()
    }

    /// Returns a message for each conversation that has ended before its last call.
    pub fn unreached_calls(&self) -> Vec<String> {
        self.lock_progress().list_unreached_calls()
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
    fn list_unreached_calls(&self) -> Vec<String> {
        let conversations = self.sessions.values().chain(self.subagents.values());
        let mut calls = Vec::from_iter(conversations.filter_map(ScriptedConversation::next_call));
        for subagent in &self.unstarted_subagents {
            if !subagent.is_prevented {
                calls.extend(subagent.steps.iter().flat_map(ScriptStep::calls).next());
            }
        }

        let mut messages = self.unreached_calls.clone();
        messages.extend(calls.into_iter().map(explain_unreached_call));
        messages.sort();
        messages.dedup();
        messages
    }

    /// Whether a conversation that began with this text is that of a subagent. The first one never
    /// is.
    fn is_subagents_opening(&mut self, opening_text: &str) -> bool {
        let main_opening_text = self
            .main_opening_text
            .get_or_insert_with(|| opening_text.to_owned());
        let mut unstarted = self.unstarted_subagents.iter();
        main_opening_text != opening_text
            && (self.subagents.contains_key(opening_text)
                || unstarted.any(|subagent| opening_text.contains(&subagent.prompt)))
    }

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
            let content = RequestContent {
                opening_text: "Help".to_owned(),
                message_count,
                tool_results: tool_results.clone(),
                ..RequestContent::default()
            };
            let ScriptedReply::Turn(turn) = player.reply(&request, &content) else {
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
