//! Turns the scripted model's requests and replies into the lines of a transcript, for an agent
//! whose own output we cannot read.

use std::collections::HashSet;

use regex::Regex;

use super::request_content::RequestContent;
use super::scripted_reply::{CallWithId, ScriptedReply, ScriptedTurn, random_id};
use crate::agent::{Agent, ScriptedCalls};
use crate::format::record::model_record::{
    ModelEvent, RecordedModelCall, RecordedModelTurn, RecordedTokenCounts,
};
use crate::format::record::{ToolKind, ToolUse};
use crate::format::scenario::agent_file::{AgentFile, ModelApi};
use crate::format::scenario::{NativeToolCall, Scenario, ScriptAction};

/// Receives each line of the transcript, with its newline.
pub type TranscriptLineSink = Box<dyn Fn(String) + Send + Sync>;

/// Writes down what the model sees of one session.
pub struct ModelSessionRecorder {
    file: &'static AgentFile,
    scripted_calls: ScriptedCalls,
    /// The `failure` pattern of the agent's file.
    failure_pattern: Option<Regex>,
    /// The calls whose results have not come back, in the order in which they were made.
    open_call_ids: Vec<String>,
    sink: TranscriptLineSink,
}

impl ModelSessionRecorder {
    pub fn new(agent: &dyn Agent, scenario: &Scenario, sink: TranscriptLineSink) -> Self {
        let file = agent.file();
        Self {
            file,
            scripted_calls: ScriptedCalls::new(agent, scenario),
            failure_pattern: file.failure.as_ref().and_then(|text| Regex::new(text).ok()),
            open_call_ids: Vec::new(),
            sink,
        }
    }

    /// Records the results in a request that have not been seen before.
    pub fn record_results(&mut self, request: &RequestContent) {
        let mut answered_ids = HashSet::new();
        for id in &self.open_call_ids {
            let Some(text) = request.tool_results.get(id) else {
                continue;
            };
            let pattern = self.failure_pattern.as_ref();
            let failure = pattern.and_then(|pattern| pattern.captures(text));
            let exit_code = failure.as_ref().and_then(|found| {
                let mut groups = found.iter().skip(1).flatten();
                groups.find_map(|group| group.as_str().parse().ok())
            });
            let event = ModelEvent::Result {
                id: id.clone(),
                text: text.clone(),
                failed: request.failed_call_ids.contains(id)
                    || (failure.is_some() && exit_code != Some(0)),
                exit_code,
            };
            (self.sink)(event.into_transcript_line());
            answered_ids.insert(id.clone());
        }
        self.open_call_ids.retain(|id| !answered_ids.contains(id));
    }

    /// Records the reply to a request. `actions` has the script's step for each of its calls.
    pub fn record_reply(
        &mut self,
        request: &RequestContent,
        reply: &ScriptedReply,
        actions: &[ScriptAction],
    ) {
        let event = match reply {
            ScriptedReply::Failure(status) => ModelEvent::Failure { status: *status },
            ScriptedReply::Turn(turn) => {
                ModelEvent::Turn(self.describe_turn(request, turn, actions))
            }
        };
        (self.sink)(event.into_transcript_line());
    }

    fn describe_turn(
        &mut self,
        request: &RequestContent,
        turn: &ScriptedTurn,
        actions: &[ScriptAction],
    ) -> RecordedModelTurn {
        let mut calls = Vec::new();
        for (CallWithId { id, call }, action) in turn.calls.iter().zip(actions) {
            self.open_call_ids.push(id.clone());
            calls.push(RecordedModelCall {
                id: id.clone(),
                tool: self.describe_call(call, action),
                input: call.input.clone(),
            });
        }

        let counts = turn.token_counts();
        let reports_cache_writes = self.file.api == ModelApi::AnthropicMessages;
        RecordedModelTurn {
            id: random_id("turn"),
            model: request.model.clone(),
            is_side_request: turn.is_side_request,
            tokens: RecordedTokenCounts {
                input: counts.uncached_input,
                output: counts.output,
                cache_read: counts.cache_read,
                cache_creation: if reports_cache_writes {
                    counts.cache_creation
                } else {
                    0
                },
            },
            thoughts: turn.thoughts.clone(),
            text: turn.text.clone(),
            calls,
        }
    }

    /// Says what a call does. For a portable step that is what the script says.
    fn describe_call(&self, call: &NativeToolCall, action: &ScriptAction) -> ToolUse {
        let mut tool = self.file.tools.describe_call(&call.tool, &call.input);
        self.scripted_calls.identify_tool(&mut tool);
        let (kind, command, path) = match action {
            ScriptAction::Shell(command) => (ToolKind::Shell, Some(command), None),
            ScriptAction::Read(path) => (ToolKind::Read, None, Some(path)),
            ScriptAction::Write { path, .. } => (ToolKind::Write, None, Some(path)),
            ScriptAction::Edit { path, .. } => (ToolKind::Edit, None, Some(path)),
            _ => return tool,
        };
        ToolUse {
            kind,
            command: command.cloned(),
            path: path.cloned(),
            ..tool
        }
    }
}
