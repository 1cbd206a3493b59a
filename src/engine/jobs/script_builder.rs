//! The script that would make an agent do again what it did in a saved run.

use std::collections::HashMap;

use crate::agent::Agent;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine, ToolCallStart};
use crate::format::record::user_action::{PermissionAnswer, SessionUserAction};
use crate::format::record::{CallOutcome, ToolKind};
use crate::format::scenario::{Scenario, ScriptAction, ScriptCall, ScriptStep};

/// For a request that failed with no answer at all.
const UNAVAILABLE: u16 = 503;

/// What a transcript tells, by who did it.
pub struct TranscriptScriptBuilder<'a> {
    agent: &'static dyn Agent,
    /// The run's scenario, with its placeholders filled.
    scenario: &'a Scenario,
    /// In order, each with the id of the call that started the subagent which did it.
    items: Vec<(Option<String>, AgentOutputItem)>,
    /// These three are by the ids of calls.
    answers: HashMap<String, PermissionAnswer>,
    interrupts: HashMap<String, String>,
    fates: HashMap<String, CallOutcome>,
}

impl<'a> TranscriptScriptBuilder<'a> {
    pub fn new(agent: &'static dyn Agent, scenario: &'a Scenario) -> Self {
        Self {
            agent,
            scenario,
            items: Vec::new(),
            answers: HashMap::new(),
            interrupts: HashMap::new(),
            fates: HashMap::new(),
        }
    }

    pub fn add_line(&mut self, line: AgentOutputLine) {
        for item in line.items {
            match item {
                AgentOutputItem::UserAction(SessionUserAction::Answer { call, answer }) => {
                    _ = self.answers.insert(call, answer)
                }
                AgentOutputItem::UserAction(SessionUserAction::Interrupt { call }) => {
                    // Only the scenario knows which file it was that made the user interrupt.
                    let files = self
                        .scenario
                        .calls()
                        .into_iter()
                        .filter_map(|call| call.interrupt_when.clone());
                    let file = files.into_iter().nth(self.interrupts.len());
                    self.interrupts.extend(call.zip(file));
                }
                AgentOutputItem::CallEnded(end) => _ = self.fates.insert(end.id, end.outcome),
                item => self.items.push((line.subagent.clone(), item)),
            }
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCallStart> {
        self.items.iter().filter_map(|(_, item)| {
            if let AgentOutputItem::CallStarted(call) = item {
                Some(call)
            } else {
                None
            }
        })
    }

    pub fn build_script(&self) -> Vec<ScriptStep> {
        let mut steps = self.steps(0, None);
        // The first prompt is the scenario's own.
        if matches!(steps.first(), Some(ScriptStep::User(_))) {
            steps.remove(0);
        }
        steps
    }

    /// Only items from `start` on can be a subagent's own, which also ends the recursion on a damaged transcript.
    fn steps(&self, start: usize, speaker: Option<&str>) -> Vec<ScriptStep> {
        let (mut steps, mut turn) = (Vec::new(), "");
        let own = self
            .items
            .iter()
            .enumerate()
            .skip(start)
            .filter(|(_, (by, _))| by.as_deref() == speaker);
        for (index, (_, item)) in own {
            match item {
                AgentOutputItem::CallStarted(made) => {
                    let is_same_turn = !made.turn_id.is_empty()
                        && std::mem::replace(&mut turn, &made.turn_id) == made.turn_id;
                    add_call(&mut steps, self.call(index, made), is_same_turn);
                }
                AgentOutputItem::UserAction(
                    SessionUserAction::Prompt { text } | SessionUserAction::Resume { text },
                ) => {
                    let resumes = matches!(
                        item,
                        AgentOutputItem::UserAction(SessionUserAction::Resume { .. })
                    );
                    steps.push(if resumes {
                        ScriptStep::Resume(text.clone())
                    } else {
                        ScriptStep::User(text.clone())
                    });
                }
                AgentOutputItem::Thought(words) if !words.trim().is_empty() => {
                    steps.push(ScriptStep::Think(words.clone()))
                }
                AgentOutputItem::ApiRetry { status, .. } => {
                    add_failure(&mut steps, status.and_then(|status| status.try_into().ok()))
                }
                AgentOutputItem::AnswerEnded(ending) => ending
                    .api_error
                    .into_iter()
                    .for_each(|status| add_failure(&mut steps, status)),
                AgentOutputItem::Compacted
                    if matches!(
                        steps.last(),
                        Some(ScriptStep::Call(_) | ScriptStep::Parallel(_))
                    ) =>
                {
                    steps.push(ScriptStep::Compact);
                }
                _ => {}
            }
        }
        steps
    }

    fn call(&self, index: usize, made: &ToolCallStart) -> ScriptCall {
        let (answer, interrupt_when) = (
            self.answers.get(&made.id).copied(),
            self.interrupts.get(&made.id).cloned(),
        );
        let mut call = ScriptCall {
            answer,
            interrupt_when,
            ..self.agent.to_script_call(made)
        };
        let brings = |server: &str| {
            self.scenario
                .conversation()
                .mcp_servers()
                .contains_key(server)
        };
        let was_refused = self.fates.get(&made.id) == Some(&CallOutcome::Refused);
        match &mut call.action {
            ScriptAction::Subagent { script, .. } => {
                *script = self.steps(index + 1, Some(&made.id))
            }
            // The scenario's own server must go on answering, and a portable step would make up for a refusal.
            ScriptAction::Mcp { server, .. } if !brings(server) => call.action = as_it_was(made),
            ScriptAction::Plan(_) if !self.scenario.conversation().starts_in_plan_mode() => {
                call.action = as_it_was(made)
            }
            _ if was_refused && made.tool.kind != ToolKind::Other => call.action = as_it_was(made),
            _ => {}
        }
        call
    }
}

fn as_it_was(made: &ToolCallStart) -> ScriptAction {
    ScriptAction::Tool(crate::format::scenario::NativeToolCall::new(
        &made.tool.name,
        made.input.clone(),
    ))
}

fn add_call(steps: &mut Vec<ScriptStep>, call: ScriptCall, is_same_turn: bool) {
    let earlier = steps.pop_if(|last| is_same_turn && !last.calls().is_empty());
    steps.push(match earlier {
        Some(turn) => ScriptStep::Parallel(turn.calls().iter().cloned().chain([call]).collect()),
        None => ScriptStep::Call(call),
    });
}

fn add_failure(steps: &mut Vec<ScriptStep>, status: Option<u16>) {
    let status = status
        .filter(|status| (400..600).contains(status))
        .unwrap_or(UNAVAILABLE);
    match steps.last_mut() {
        Some(ScriptStep::ApiError {
            status: same,
            times,
        }) if *same == status => *times += 1,
        _ => steps.push(ScriptStep::ApiError { status, times: 1 }),
    }
}
