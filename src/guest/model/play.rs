//! Where each conversation stands in a script, and so what the model answers next, in any API.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use super::inert::Proof;
use crate::agent::{Agent, ModelRequest, Purpose};
use crate::format::scenario::{Action, Call, Scenario, Step, ToolCall, all_calls};

const LAST_WORDS: &str = "Done.";
/// More input than leaves room in any model's context.
const FULL_CONTEXT: usize = 995_000;

/// What the model does for one request.
#[derive(Clone, Debug)]
pub enum Reply {
    Turn(Turn),
    /// The API fails with this status.
    Failure(u16),
}

/// One answer of the model. Without calls, it ends the answer to a prompt.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub thoughts: Vec<String>,
    pub words: Option<String>,
    /// Each with its id.
    pub calls: Vec<(String, ToolCall)>,
    /// How many turns the model has taken before it.
    pub number: usize,
    /// It must be counted as filling the context.
    pub fills_context: bool,
}

/// The tokens of one turn.
pub struct Counts {
    pub fresh_input: usize,
    pub output: usize,
    pub cache_read: usize,
    pub cache_creation: usize,
}

impl Counts {
    /// For an API that counts what was cached as input too.
    pub fn input(&self) -> usize {
        self.fresh_input + self.cache_read
    }
}

impl Turn {
    /// Four different numbers, which also vary by turn, so that a swap or a repeat shows in the log.
    pub fn counts(&self) -> Counts {
        let vary = self.number % 13;
        let cache_read = if self.fills_context {
            FULL_CONTEXT
        } else {
            503 + vary
        };
        Counts {
            fresh_input: 211 + vary,
            output: 37 + vary,
            cache_read,
            cache_creation: 89 + vary,
        }
    }
}

/// What a request brings, besides what tells its purpose.
pub struct History<'a> {
    /// The text that the conversation began with.
    pub opening: &'a str,
    /// How many messages it has.
    pub length: usize,
    /// The results of the calls of the model's last turn, by their ids.
    pub results: &'a HashMap<String, String>,
}

/// One line of conversation: a session's, or a subagent's.
#[derive(Default)]
struct Thread {
    steps: VecDeque<Step>,
    /// The portable calls of its last turn that have not been tried before, by their ids.
    first_tries: Vec<(String, Call)>,
    /// Its next turn tries some calls again.
    retries_next: bool,
    /// The length of the history that its last turn answered, and the steps of that turn.
    last_turn: Option<(usize, Vec<Step>)>,
    proof: Proof,
}

/// How far the script has been played.
#[derive(Default)]
struct Progress {
    /// The steps that answer the current prompt. Any session that starts meanwhile plays them too.
    steps: Vec<Step>,
    sessions: HashMap<String, Thread>,
    subagents: HashMap<String, Thread>,
    /// The prompt and the steps of each subagent that has not begun.
    uncast: Vec<(String, Vec<Step>)>,
    /// Each call that has been made, by its id.
    made: HashMap<String, Call>,
    turns: usize,
    /// Where each new line of conversation starts. Once one proof has failed, none is tried again.
    proof: Proof,
}

/// A script that is being played. Its clones share its progress.
#[derive(Clone)]
pub struct Play {
    agent: &'static dyn Agent,
    scenario: Arc<Scenario>,
    progress: Arc<Mutex<Progress>>,
}

pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

impl Play {
    /// `scenario` has its placeholders filled.
    pub fn new(agent: &'static dyn Agent, scenario: &Scenario) -> Self {
        let proof = if scenario.inert_shell {
            Proof::Due
        } else {
            Proof::NotNeeded
        };
        let progress = Arc::new(Mutex::new(Progress {
            proof,
            ..Progress::default()
        }));
        let play = Self {
            agent,
            scenario: Arc::new(scenario.clone()),
            progress,
        };
        play.begin(
            scenario
                .conversation()
                .exchanges()
                .first()
                .map_or(&[], |first| first.steps),
        );
        play
    }

    /// The user gives a prompt, which these steps answer.
    pub fn begin(&self, steps: &[Step]) {
        let subagent = |call: &Call| match &call.action {
            Action::Subagent { prompt, script, .. } => {
                Some((prompt.trim().to_owned(), script.clone()))
            }
            _ => None,
        };
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        progress.steps = steps.to_vec();
        progress.uncast = all_calls(steps).into_iter().filter_map(subagent).collect();
        progress.sessions.clear();
    }

    pub fn reply(&self, request: &ModelRequest<'_>, history: &History<'_>) -> Reply {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        let mut turn = Turn {
            number: progress.turns,
            ..Turn::default()
        };
        match self.agent.purpose(request, &self.scenario) {
            Purpose::Aside(words) => {
                // After a summary, the next history may by chance be as long as the last.
                let Progress {
                    sessions,
                    subagents,
                    ..
                } = &mut *progress;
                sessions
                    .values_mut()
                    .chain(subagents.values_mut())
                    .for_each(|thread| thread.last_turn = None);
                turn.words = Some(words.to_owned());
            }
            Purpose::Turn { session, subagent } => {
                let thread = progress.thread(session, subagent, history.opening);
                thread.proof.read_proof(history.results);
                let has_failed = thread.proof == Proof::Failed;
                thread.take_back_lost_turn(history.length);
                thread.make_up_for_refusals(self.agent, history.results);
                let calls = thread.next(&mut turn, history.length);
                if has_failed {
                    progress.proof = Proof::Failed;
                }
                let calls = match calls {
                    Ok(calls) => calls,
                    Err(status) => return Reply::Failure(status),
                };
                let own_call = |call| {
                    self.agent
                        .complete(self.agent.tool_call(call), history.results)
                };
                turn.calls = calls
                    .iter()
                    .map(|(id, call)| (id.clone(), own_call(call)))
                    .collect();
                progress.made.extend(calls);
            }
        }
        progress.turns += 1;
        Reply::Turn(turn)
    }

    /// Whether a shell that should execute nothing did not prove that, so that commands were left out.
    pub fn has_failed_proof(&self) -> bool {
        self.progress
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .proof
            == Proof::Failed
    }

    /// The script's call that was made under this id. A live model's have none.
    pub fn call(&self, id: &str) -> Option<Call> {
        self.progress
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .made
            .get(id)
            .cloned()
    }
}

impl Progress {
    fn thread(&mut self, session: String, subagent: Option<String>, opening: &str) -> &mut Thread {
        let of = |steps: Vec<Step>| Thread {
            steps: steps.into(),
            proof: self.proof.clone(),
            ..Thread::default()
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

impl Thread {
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
        let refused = |(id, call): (String, Call)| {
            let first = agent.prerequisite(&agent.tool_call(&call), results.get(&id)?)?;
            Some((Call::from(Action::Tool(first)), call))
        };
        let (first, again): (Vec<Call>, Vec<Call>) =
            self.first_tries.drain(..).filter_map(refused).unzip();
        if !again.is_empty() {
            self.steps.push_front(Step::Parallel(again));
            self.steps.push_front(Step::Parallel(first));
            self.retries_next = true;
        }
    }

    /// Fills in the next turn's words, and gives its calls with their ids; or the status with which the API fails.
    fn next(&mut self, turn: &mut Turn, length: usize) -> Result<Vec<(String, Call)>, u16> {
        let (mut calls, mut taken) = (Vec::new(), Vec::new());
        while turn.words.is_none() && calls.is_empty() {
            let step = self
                .steps
                .pop_front()
                .unwrap_or_else(|| Step::Say(LAST_WORDS.to_owned()));
            if self.proof.bars(&step) {
                calls.extend(self.prove_before(step));
                continue;
            }
            match taken.push_mut(step).clone() {
                Step::Think(thought) => turn.thoughts.push(thought),
                Step::Say(words) => turn.words = Some(words),
                Step::ApiError { status, times } => {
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
        turn.fills_context = self.steps.front() == Some(&Step::Compact);
        let portable: Vec<_> = calls
            .iter()
            .filter(|(_, call)| !matches!(call.action, Action::Tool(_)))
            .cloned()
            .collect();
        if !portable.is_empty() && !std::mem::take(&mut self.retries_next) {
            self.first_tries = portable;
        }
        Ok(calls)
    }

    /// Gives the call that proves the shell inert, and keeps the step for later. After a failed proof it is dropped.
    fn prove_before(&mut self, step: Step) -> Option<(String, Call)> {
        if self.proof == Proof::Failed {
            return None;
        }
        let id = new_id("toolu");
        self.proof = Proof::Asked(id.clone());
        self.steps.push_front(step);
        Some((id, Proof::call()))
    }

    /// With nothing after it, the failure lasts until the agent gives up.
    fn fail(&mut self, status: u16, times: u32, thoughts: &[String]) {
        let is_last = self.steps.is_empty();
        thoughts
            .iter()
            .rev()
            .for_each(|thought| self.steps.push_front(Step::Think(thought.clone())));
        if times > 1 || is_last {
            self.steps.push_front(Step::ApiError {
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
        let (play, mut commands) = (Play::new(AgentName::default().get(), &scenario), Vec::new());
        for speaker in [None, Some("helper")] {
            let header = |name: &str| {
                speaker
                    .filter(|_| name.ends_with("agent-id"))
                    .map(str::to_owned)
            };
            let request = ModelRequest {
                header: &header,
                offers_tools: true,
                wants_json: false,
                latest_words: "",
            };
            let mut results = HashMap::new();
            for length in 0..6 {
                let Reply::Turn(turn) = play.reply(
                    &request,
                    &History {
                        opening: "Help",
                        length,
                        results: &results,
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
        assert_eq!(play.has_failed_proof(), commands.len() == 1);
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
