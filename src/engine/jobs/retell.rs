//! The script that would make an agent do again what it did in a saved run.

use std::collections::HashMap;

use crate::agent::Agent;
use crate::format::record::output::{CallStart, Item, Line};
use crate::format::record::user::{Act, Answer};
use crate::format::record::{Fate, ToolKind};
use crate::format::scenario::{Action, Call, Scenario, Step};

/// For a request that failed with no answer at all.
const UNAVAILABLE: u16 = 503;

/// What a transcript tells, by who did it.
pub struct Retelling<'a> {
    agent: &'static dyn Agent,
    /// The run's scenario, with its placeholders filled.
    scenario: &'a Scenario,
    /// In order, each with the id of the call that started the subagent which did it.
    items: Vec<(Option<String>, Item)>,
    /// These three are by the ids of calls.
    answers: HashMap<String, Answer>,
    interrupts: HashMap<String, String>,
    fates: HashMap<String, Fate>,
}

impl<'a> Retelling<'a> {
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

    pub fn add(&mut self, line: Line) {
        for item in line.items {
            match item {
                Item::User(Act::Answer { call, answer }) => _ = self.answers.insert(call, answer),
                Item::User(Act::Interrupt { call }) => {
                    // Only the scenario knows which file it was that made the user interrupt.
                    let files = self
                        .scenario
                        .calls()
                        .into_iter()
                        .filter_map(|call| call.interrupt_when.clone());
                    let file = files.into_iter().nth(self.interrupts.len());
                    self.interrupts.extend(call.zip(file));
                }
                Item::Result(end) => _ = self.fates.insert(end.id, end.fate),
                item => self.items.push((line.subagent.clone(), item)),
            }
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &CallStart> {
        self.items.iter().filter_map(|(_, item)| {
            if let Item::Call(call) = item {
                Some(call)
            } else {
                None
            }
        })
    }

    pub fn script(&self) -> Vec<Step> {
        let mut steps = self.steps(0, None);
        // The first prompt is the scenario's own.
        if matches!(steps.first(), Some(Step::User(_))) {
            steps.remove(0);
        }
        steps
    }

    /// Only items from `start` on can be a subagent's own, which also ends the recursion on a damaged transcript.
    fn steps(&self, start: usize, speaker: Option<&str>) -> Vec<Step> {
        let (mut steps, mut turn) = (Vec::new(), "");
        let own = self
            .items
            .iter()
            .enumerate()
            .skip(start)
            .filter(|(_, (by, _))| by.as_deref() == speaker);
        for (index, (_, item)) in own {
            match item {
                Item::Call(made) => {
                    let is_same_turn = !made.turn.is_empty()
                        && std::mem::replace(&mut turn, &made.turn) == made.turn;
                    add_call(&mut steps, self.call(index, made), is_same_turn);
                }
                Item::User(Act::Prompt { text } | Act::Resume { text }) => {
                    let resumes = matches!(item, Item::User(Act::Resume { .. }));
                    steps.push(if resumes {
                        Step::Resume(text.clone())
                    } else {
                        Step::User(text.clone())
                    });
                }
                Item::Thought(words) if !words.trim().is_empty() => {
                    steps.push(Step::Think(words.clone()))
                }
                Item::Retry { status, .. } => {
                    add_failure(&mut steps, status.and_then(|status| status.try_into().ok()))
                }
                Item::Ended(ending) => ending
                    .api_error
                    .into_iter()
                    .for_each(|status| add_failure(&mut steps, status)),
                Item::Compacted
                    if matches!(steps.last(), Some(Step::Call(_) | Step::Parallel(_))) =>
                {
                    steps.push(Step::Compact);
                }
                _ => {}
            }
        }
        steps
    }

    fn call(&self, index: usize, made: &CallStart) -> Call {
        let (answer, interrupt_when) = (
            self.answers.get(&made.id).copied(),
            self.interrupts.get(&made.id).cloned(),
        );
        let mut call = Call {
            answer,
            interrupt_when,
            ..self.agent.step_of(made)
        };
        let brings = |server: &str| {
            self.scenario
                .conversation()
                .mcp_servers()
                .contains_key(server)
        };
        let was_refused = self.fates.get(&made.id) == Some(&Fate::Refused);
        match &mut call.action {
            Action::Subagent { script, .. } => *script = self.steps(index + 1, Some(&made.id)),
            // The scenario's own server must go on answering, and a portable step would make up for a refusal.
            Action::Mcp { server, .. } if !brings(server) => call.action = as_it_was(made),
            Action::Plan(_) if !self.scenario.conversation().starts_in_plan_mode() => {
                call.action = as_it_was(made)
            }
            _ if was_refused && made.tool.kind != ToolKind::Other => call.action = as_it_was(made),
            _ => {}
        }
        call
    }
}

fn as_it_was(made: &CallStart) -> Action {
    Action::Tool(crate::format::scenario::ToolCall::new(
        &made.tool.name,
        made.input.clone(),
    ))
}

fn add_call(steps: &mut Vec<Step>, call: Call, is_same_turn: bool) {
    let earlier = steps.pop_if(|last| is_same_turn && !last.calls().is_empty());
    steps.push(match earlier {
        Some(turn) => Step::Parallel(turn.calls().iter().cloned().chain([call]).collect()),
        None => Step::Call(call),
    });
}

fn add_failure(steps: &mut Vec<Step>, status: Option<u16>) {
    let status = status
        .filter(|status| (400..600).contains(status))
        .unwrap_or(UNAVAILABLE);
    match steps.last_mut() {
        Some(Step::ApiError {
            status: same,
            times,
        }) if *same == status => *times += 1,
        _ => steps.push(Step::ApiError { status, times: 1 }),
    }
}
