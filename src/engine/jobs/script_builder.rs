//! Turns an agent's transcript into a script, which is the list of steps that the scripted model
//! (our free substitute for the model's API) tells an agent to take. Playing the script makes the
//! agent repeat what it did. `scenario_draft` uses this to write a scenario from a saved run.

use std::collections::HashMap;
use std::ops::Range;

use crate::agent::Agent;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine, ToolCallStart};
use crate::format::record::user_action::{PermissionAnswer, SessionUserAction};
use crate::format::record::{CallOutcome, ToolKind};
use crate::format::scenario::{NativeToolCall, Scenario, ScriptAction, ScriptCall, ScriptStep};

/// The HTTP statuses that a script can make the model's API fail with.
const HTTP_ERROR_STATUSES: Range<u16> = 400..600;

/// The status that a script uses for a request which failed without an error status.
const HTTP_SERVICE_UNAVAILABLE: u16 = 503;

/// Collects the lines of a transcript, and then builds a script from them.
pub struct TranscriptScriptBuilder<'a> {
    agent: &'static dyn Agent,
    /// The run's scenario, with its placeholders filled in.
    scenario: &'a Scenario,
    /// The items that may become steps, in the transcript's order.
    items: Vec<AttributedOutputItem>,
    /// How the user answered each request for permission, by call id.
    permission_answers: HashMap<String, PermissionAnswer>,
    /// A scenario can have the user interrupt a call as soon as a certain file appears. This holds
    /// that file for each interrupted call, by call id.
    interrupt_triggers: HashMap<String, String>,
    /// How each call ended, by its id.
    call_outcomes: HashMap<String, CallOutcome>,
}

/// An item of a transcript, and whether the main agent or a subagent produced it.
struct AttributedOutputItem {
    /// The id of the call that started the subagent, or `None` for the main agent.
    parent_call_id: Option<String>,
    item: AgentOutputItem,
}

impl<'a> TranscriptScriptBuilder<'a> {
    pub fn new(agent: &'static dyn Agent, scenario: &'a Scenario) -> Self {
        Self {
            agent,
            scenario,
            items: Vec::new(),
            permission_answers: HashMap::new(),
            interrupt_triggers: HashMap::new(),
            call_outcomes: HashMap::new(),
        }
    }

    /// Adds the next line of the transcript.
    pub fn add_line(&mut self, line: AgentOutputLine) {
        for item in line.items {
            match item {
                AgentOutputItem::UserAction(SessionUserAction::Answer { call, answer }) => {
                    self.permission_answers.insert(call, answer);
                }
                AgentOutputItem::UserAction(SessionUserAction::Interrupt { call }) => {
                    if let Some(call_id) = call
                        && let Some(trigger_file) = self.next_interrupt_trigger()
                    {
                        self.interrupt_triggers.insert(call_id, trigger_file);
                    }
                }
                AgentOutputItem::CallEnded(end) => {
                    self.call_outcomes.insert(end.id, end.outcome);
                }
                item => self.items.push(AttributedOutputItem {
                    parent_call_id: line.subagent.clone(),
                    item,
                }),
            }
        }
    }

    /// Returns the file whose appearance triggered the next interrupt. Only the scenario says which
    /// file that was, so its interrupts are matched to the transcript's in order.
    fn next_interrupt_trigger(&self) -> Option<String> {
        self.scenario
            .calls()
            .into_iter()
            .filter_map(|call| call.interrupt_when.clone())
            .nth(self.interrupt_triggers.len())
    }

    /// Returns every tool call so far, including those of subagents.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCallStart> {
        self.items
            .iter()
            .filter_map(|attributed| match &attributed.item {
                AgentOutputItem::CallStarted(call) => Some(call),
                _ => None,
            })
    }

    /// Returns the script for the lines that were added.
    pub fn build_script(&self) -> Vec<ScriptStep> {
        let mut steps = self.build_steps(0, None);
        // The first prompt belongs in the scenario's `prompt`, and not in its script.
        if matches!(steps.first(), Some(ScriptStep::User(_))) {
            steps.remove(0);
        }
        steps
    }

    /// Returns the steps of the subagent that `parent_call_id` started, or of the main agent.
    ///
    /// Only items from `first_index` on are read. A subagent acts only after the call that starts
    /// it, and this also ends the recursion if the transcript is damaged.
    fn build_steps(&self, first_index: usize, parent_call_id: Option<&str>) -> Vec<ScriptStep> {
        let mut steps = Vec::new();
        let mut current_turn_id = "";
        for (index, attributed) in self.items.iter().enumerate().skip(first_index) {
            if attributed.parent_call_id.as_deref() != parent_call_id {
                continue;
            }
            let AgentOutputItem::CallStarted(call) = &attributed.item else {
                add_non_call_step(&mut steps, &attributed.item);
                continue;
            };

            // A turn is one response of the model. A call whose turn is unknown has an empty id,
            // and gets a step of its own.
            let mut is_same_turn = false;
            if !call.turn_id.is_empty() {
                is_same_turn = call.turn_id == current_turn_id;
                current_turn_id = &call.turn_id;
            }
            add_call(&mut steps, self.build_call(index, call), is_same_turn);
        }
        steps
    }

    /// Returns the script's form of the tool call at `index` in the items.
    fn build_call(&self, index: usize, call: &ToolCallStart) -> ScriptCall {
        let mut script_call = ScriptCall {
            answer: self.permission_answers.get(&call.id).copied(),
            interrupt_when: self.interrupt_triggers.get(&call.id).cloned(),
            ..self.agent.to_script_call(call)
        };
        if let ScriptAction::Subagent { script, .. } = &mut script_call.action {
            *script = self.build_steps(index + 1, Some(&call.id));
        } else if self.needs_native_call(call, &script_call.action) {
            let native_call = NativeToolCall::new(&call.tool.name, call.input.clone());
            script_call.action = ScriptAction::Tool(native_call);
        }
        script_call
    }

    /// Whether a call must be scripted natively, which means with the agent's own tool name and
    /// input. Normally a script uses the `portable_action`, which works with any agent, but in some
    /// cases that would not repeat what happened.
    fn needs_native_call(&self, call: &ToolCallStart, portable_action: &ScriptAction) -> bool {
        let would_change_setup = match portable_action {
            // A portable MCP call would add our own MCP server under this name. If the scenario set
            // up that server by itself, its server must go on answering.
            ScriptAction::Mcp { server, .. } => {
                let conversation = self.scenario.conversation();
                !conversation.mcp_servers().contains_key(server.as_str())
            }
            // Likewise, a portable plan step would make the session start in plan mode.
            ScriptAction::Plan(_) => !self.scenario.conversation().starts_in_plan_mode(),
            _ => false,
        };
        // A portable step would avoid whatever made the agent refuse the call. A tool of the kind
        // `Other` has no portable form, so its action is native already.
        let was_refused = self.call_outcomes.get(&call.id) == Some(&CallOutcome::Refused);
        would_change_setup || (was_refused && call.tool.kind != ToolKind::Other)
    }
}

/// Appends a tool call. Calls from the same turn of the model become one parallel step.
fn add_call(steps: &mut Vec<ScriptStep>, call: ScriptCall, is_same_turn: bool) {
    if is_same_turn
        && let Some(last_step) = steps.last_mut()
        && !last_step.calls().is_empty()
    {
        let mut calls = last_step.calls().to_vec();
        calls.push(call);
        *last_step = ScriptStep::Parallel(calls);
    } else {
        steps.push(ScriptStep::Call(call));
    }
}

/// Appends the step for an item that is not a tool call, if a script can express it.
fn add_non_call_step(steps: &mut Vec<ScriptStep>, item: &AgentOutputItem) {
    match item {
        AgentOutputItem::UserAction(SessionUserAction::Prompt { text }) => {
            steps.push(ScriptStep::User(text.clone()));
        }
        AgentOutputItem::UserAction(SessionUserAction::Resume { text }) => {
            steps.push(ScriptStep::Resume(text.clone()));
        }
        AgentOutputItem::Thought(text) if !text.trim().is_empty() => {
            steps.push(ScriptStep::Think(text.clone()));
        }
        AgentOutputItem::ApiRetry { status, .. } => {
            add_api_error(steps, status.and_then(|status| status.try_into().ok()));
        }
        AgentOutputItem::AnswerEnded(ending) => {
            if let Some(status) = ending.api_error {
                add_api_error(steps, status);
            }
        }
        AgentOutputItem::Compacted => {
            // Compacting summarises the conversation so far, so the step is added only after a tool
            // call.
            if let Some(ScriptStep::Call(_) | ScriptStep::Parallel(_)) = steps.last() {
                steps.push(ScriptStep::Compact);
            }
        }
        _ => {}
    }
}

/// Appends a failure of the model's API. Consecutive failures with one status share a step. A
/// status that is missing, or is not an HTTP error, becomes 503.
fn add_api_error(steps: &mut Vec<ScriptStep>, http_status: Option<u16>) {
    let status = http_status
        .filter(|status| HTTP_ERROR_STATUSES.contains(status))
        .unwrap_or(HTTP_SERVICE_UNAVAILABLE);
    match steps.last_mut() {
        Some(ScriptStep::ApiError {
            status: last_status,
            times,
        }) if *last_status == status => *times += 1,
        _ => steps.push(ScriptStep::ApiError { status, times: 1 }),
    }
}
