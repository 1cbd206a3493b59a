//! Where each conversation stands in a script, and so what the model answers next, in any API.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use super::inert_shell::InertShellCheck;
use crate::agent::{Agent, ModelRequestPurpose, ModelRequestSummary};
use crate::format::scenario::{
    NativeToolCall, Scenario, ScriptAction, ScriptCall, ScriptStep, all_calls,
};

const LAST_WORDS: &str = "Done.";
/// More input than leaves room in any model's context.
const FULL_CONTEXT: usize = 995_000;

/// What the model does for one request.
#[derive(Clone, Debug)]
pub enum ScriptedReply {
    Turn(ScriptedTurn),
    /// The API fails with this status.
    Failure(u16),
}

/// One answer of the model. Without calls, it ends the answer to a prompt.
#[derive(Clone, Debug, Default)]
pub struct ScriptedTurn {
    pub thoughts: Vec<String>,
    pub text: Option<String>,
    /// Each with its id.
    pub calls: Vec<(String, NativeToolCall)>,
    /// How many turns the model has taken before it.
    pub number: usize,
    /// It must be counted as filling the context.
    pub fills_context: bool,
}

/// The tokens of one turn.
pub struct ScriptedTokenCounts {
    pub uncached_input: usize,
    pub output: usize,
    pub cache_read: usize,
    pub cache_creation: usize,
}

impl ScriptedTokenCounts {
    /// For an API that counts what was cached as input too.
    pub fn input_including_cached(&self) -> usize {
        self.uncached_input + self.cache_read
    }
}

impl ScriptedTurn {
    /// Four different numbers, which also vary by turn, so that a swap or a repeat shows in the log.
    pub fn token_counts(&self) -> ScriptedTokenCounts {
        let vary = self.number % 13;
        let cache_read = if self.fills_context {
            FULL_CONTEXT
        } else {
            503 + vary
        };
        ScriptedTokenCounts {
            uncached_input: 211 + vary,
            output: 37 + vary,
            cache_read,
            cache_creation: 89 + vary,
        }
    }
}

/// What a request brings, besides what tells its purpose.
pub struct RequestHistory<'a> {
    /// The text that the conversation began with.
    pub opening_text: &'a str,
    /// How many messages it has.
    pub message_count: usize,
    /// The results of the calls of the model's last turn, by their ids.
    pub tool_results: &'a HashMap<String, String>,
}

/// One line of conversation: a session's, or a subagent's.
#[derive(Default)]
struct ScriptedConversation {
    steps: VecDeque<ScriptStep>,
    /// The portable calls of its last turn that have not been tried before, by their ids.
    first_tries: Vec<(String, ScriptCall)>,
    /// Its next turn tries some calls again.
    retries_next: bool,
    /// The length of the history that its last turn answered, and the steps of that turn.
    last_turn: Option<(usize, Vec<ScriptStep>)>,
    proof: InertShellCheck,
}

/// How far the script has been played.
#[derive(Default)]
struct ScriptPlayerProgress {
    /// The steps that answer the current prompt. Any session that starts meanwhile plays them too.
    steps: Vec<ScriptStep>,
    sessions: HashMap<String, ScriptedConversation>,
    subagents: HashMap<String, ScriptedConversation>,
    /// The prompt and the steps of each subagent that has not begun.
    uncast: Vec<(String, Vec<ScriptStep>)>,
    /// Each call that has been made, by its id.
    made: HashMap<String, ScriptCall>,
    turns: usize,
    /// Where each new line of conversation starts. Once one proof has failed, none is tried again.
    proof: InertShellCheck,
}

/// A script that is being played. Its clones share its progress.
#[derive(Clone)]
pub struct ScriptPlayer {
    agent: &'static dyn Agent,
    scenario: Arc<Scenario>,
    progress: Arc<Mutex<ScriptPlayerProgress>>,
}

pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

impl ScriptPlayer {
    /// `scenario` has its placeholders filled.
    pub fn new(agent: &'static dyn Agent, scenario: &Scenario) -> Self {
        let proof = if scenario.inert_shell {
            InertShellCheck::Pending
        } else {
            InertShellCheck::NotNeeded
        };
        let progress = Arc::new(Mutex::new(ScriptPlayerProgress {
            proof,
            ..ScriptPlayerProgress::default()
        }));
        let play = Self {
            agent,
            scenario: Arc::new(scenario.clone()),
            progress,
        };
        play.begin_prompt(
            scenario
                .conversation()
                .exchanges()
                .first()
                .map_or(&[], |first| first.steps),
        );
        play
    }

    /// The user gives a prompt, which these steps answer.
    pub fn begin_prompt(&self, steps: &[ScriptStep]) {
        let subagent = |call: &ScriptCall| match &call.action {
            ScriptAction::Subagent { prompt, script, .. } => {
                Some((prompt.trim().to_owned(), script.clone()))
            }
            _ => None,
        };
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        progress.steps = steps.to_vec();
        progress.uncast = all_calls(steps).into_iter().filter_map(subagent).collect();
        progress.sessions.clear();
    }

    pub fn reply(
        &self,
        request: &ModelRequestSummary<'_>,
        history: &RequestHistory<'_>,
    ) -> ScriptedReply {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        let mut turn = ScriptedTurn {
            number: progress.turns,
            ..ScriptedTurn::default()
        };
        match self.agent.classify_request(request, &self.scenario) {
            ModelRequestPurpose::SideRequest(words) => {
                // After a summary, the next history may by chance be as long as the last.
                let ScriptPlayerProgress {
                    sessions,
                    subagents,
                    ..
                } = &mut *progress;
                sessions
                    .values_mut()
                    .chain(subagents.values_mut())
                    .for_each(|thread| thread.last_turn = None);
                turn.text = Some(words.to_owned());
            }
            ModelRequestPurpose::Turn { session, subagent } => {
                let thread = progress.thread(session, subagent, history.opening_text);
                thread.proof.update_from_results(history.tool_results);
                let has_failed = thread.proof == InertShellCheck::Failed;
                thread.take_back_lost_turn(history.message_count);
                thread.make_up_for_refusals(self.agent, history.tool_results);
                let calls = thread.next(&mut turn, history.message_count);
                if has_failed {
                    progress.proof = InertShellCheck::Failed;
                }
                let calls = match calls {
                    Ok(calls) => calls,
                    Err(status) => return ScriptedReply::Failure(status),
                };
                let own_call = |call| {
                    self.agent.fill_runtime_arguments(
                        self.agent.to_native_call(call),
                        history.tool_results,
                    )
                };
                turn.calls = calls
                    .iter()
                    .map(|(id, call)| (id.clone(), own_call(call)))
                    .collect();
                progress.made.extend(calls);
            }
        }
        progress.turns += 1;
        ScriptedReply::Turn(turn)
    }

    /// Whether a shell that should execute nothing did not prove that, so that commands were left out.
    pub fn has_failed_inert_shell_check(&self) -> bool {
        self.progress
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .proof
            == InertShellCheck::Failed
    }

    /// The script's call that was made under this id. A live model's have none.
    pub fn call_by_id(&self, id: &str) -> Option<ScriptCall> {
        self.progress
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .made
            .get(id)
            .cloned()
    }
}

impl ScriptPlayerProgress {
    fn thread(
        &mut self,
        session: String,
        subagent: Option<String>,
        opening: &str,
    ) -> &mut ScriptedConversation {
        let of = |steps: Vec<ScriptStep>| ScriptedConversation {
            steps: steps.into(),
            proof: self.proof.clone(),
            ..ScriptedConversation::default()
        };
        let Some(subagent) = subagent else {
            return self
                .sessions
                .entry(session)
                .or_insert_with(|| of(self.steps.clone()));
        };
        self.subagents.entry(subagent).or_insert_with(|| {
            // The longest, since one prompt may be part of another.
            let fitting = self
                .uncast
                .iter()
                .enumerate()
                .filter(|(_, (prompt, _))| opening.contains(prompt));
            let best = fitting
                .min_by_key(|(_, (prompt, _))| std::cmp::Reverse(prompt.len()))
                .map(|(index, _)| index);
            of(best
                .map(|index| self.uncast.remove(index).1)
                .unwrap_or_default())
        })
    }
}

impl ScriptedConversation {
    /// A history that has not grown means that the last answer never arrived whole, so it is given again.
    fn take_back_lost_turn(&mut self, length: usize) {
        if let Some((_, steps)) = self
            .last_turn
            .take()
            .filter(|(answered, _)| *answered == length)
        {
            steps
                .into_iter()
                .rev()
                .for_each(|step| self.steps.push_front(step));
        }
    }

    /// A portable step must work with any agent. If one was refused for want of another call, both are made next.
    fn make_up_for_refusals(&mut self, agent: &dyn Agent, results: &HashMap<String, String>) {
        let refused = |(id, call): (String, ScriptCall)| {
            let first = agent.prerequisite_call(&agent.to_native_call(&call), results.get(&id)?)?;
            Some((ScriptCall::from(ScriptAction::Tool(first)), call))
        };
        let (first, again): (Vec<ScriptCall>, Vec<ScriptCall>) =
            self.first_tries.drain(..).filter_map(refused).unzip();
        if !again.is_empty() {
            self.steps.push_front(ScriptStep::Parallel(again));
            self.steps.push_front(ScriptStep::Parallel(first));
            self.retries_next = true;
        }
    }

    /// Fills in the next turn's words, and gives its calls with their ids; or the status with which the API fails.
    fn next(
        &mut self,
        turn: &mut ScriptedTurn,
        length: usize,
    ) -> Result<Vec<(String, ScriptCall)>, u16> {
        let (mut calls, mut taken) = (Vec::new(), Vec::new());
        while turn.text.is_none() && calls.is_empty() {
            let step = self
                .steps
                .pop_front()
                .unwrap_or_else(|| ScriptStep::Say(LAST_WORDS.to_owned()));
            if self.proof.should_block(&step) {
                calls.extend(self.prove_before(step));
                continue;
            }
            match taken.push_mut(step).clone() {
                ScriptStep::Think(thought) => turn.thoughts.push(thought),
                ScriptStep::Say(words) => turn.text = Some(words),
                ScriptStep::ApiError { status, times } => {
                    self.fail(status, times, &turn.thoughts);
                    return Err(status);
                }
                step => {
                    calls = step
                        .calls()
                        .iter()
                        .map(|call| (new_id("toolu"), call.clone()))
                        .collect()
                }
            }
        }
        self.last_turn = Some((length, taken));
        turn.fills_context = self.steps.front() == Some(&ScriptStep::Compact);
        let portable: Vec<_> = calls
            .iter()
            .filter(|(_, call)| !matches!(call.action, ScriptAction::Tool(_)))
            .cloned()
            .collect();
        if !portable.is_empty() && !std::mem::take(&mut self.retries_next) {
            self.first_tries = portable;
        }
        Ok(calls)
    }

    /// Gives the call that proves the shell inert, and keeps the step for later. After a failed proof it is dropped.
    fn prove_before(&mut self, step: ScriptStep) -> Option<(String, ScriptCall)> {
        if self.proof == InertShellCheck::Failed {
            return None;
        }
        let id = new_id("toolu");
        self.proof = InertShellCheck::AwaitingResult(id.clone());
        self.steps.push_front(step);
        Some((id, InertShellCheck::test_call()))
    }

    /// With nothing after it, the failure lasts until the agent gives up.
    fn fail(&mut self, status: u16, times: u32, thoughts: &[String]) {
        let is_last = self.steps.is_empty();
        thoughts
            .iter()
            .rev()
            .for_each(|thought| self.steps.push_front(ScriptStep::Think(thought.clone())));
        if times > 1 || is_last {
            self.steps.push_front(ScriptStep::ApiError {
                status,
                times: times.saturating_sub(1),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::AgentName;

    /// The commands that the model gives an agent whose shell answers each with `answer`.
    fn commands_given(answer: &str) -> Vec<String> {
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
        let (play, mut commands) = (
            ScriptPlayer::new(AgentName::default().adapter(), &scenario),
            Vec::new(),
        );
        for speaker in [None, Some("helper")] {
            let header = |name: &str| {
                speaker
                    .filter(|_| name.ends_with("agent-id"))
                    .map(str::to_owned)
            };
            let request = ModelRequestSummary {
                header: &header,
                offers_tools: true,
                wants_json: false,
                latest_user_text: "",
            };
            let mut results = HashMap::new();
            for length in 0..6 {
                let ScriptedReply::Turn(turn) = play.reply(
                    &request,
                    &RequestHistory {
                        opening_text: "Help",
                        message_count: length,
                        tool_results: &results,
                    },
                ) else {
                    panic!("no step fails")
                };
                commands.extend(
                    turn.calls
                        .iter()
                        .filter_map(|(_, call)| call.input["command"].as_str().map(String::from)),
                );
                results = turn
                    .calls
                    .into_iter()
                    .map(|(id, _)| (id, answer.to_owned()))
                    .collect();
            }
        }
        assert_eq!(play.has_failed_inert_shell_check(), commands.len() == 1);
        commands
    }

    #[test]
    fn each_conversation_proves_its_shell_inert_before_its_first_command() {
        let proof = "echo executed-$((6 * 7))";
        assert_eq!(
            commands_given("This shell executes nothing."),
            [proof, "echo one", "echo three", proof, "echo two"]
        );
        for answer in [
            "executed-42",
            "",
            "Permission denied",
            "This shell executes nothing.\nexecuted-42",
        ] {
            assert_eq!(commands_given(answer), [proof], "{answer}");
        }
    }
}
