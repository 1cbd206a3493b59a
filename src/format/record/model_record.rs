//! What the scripted model saw of a session: each turn that it took, and each result that it was
//! sent back. For an agent whose own output we cannot read, these lines are the run's transcript.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::agent_output::{
    AgentFinalReport, AgentOutputItem, AgentOutputLine, ToolCallEnd, ToolCallStart,
};
use super::call::{CallOutcome, ToolUse};
use super::usage::{ModelUsage, UsageMeasure};

/// The `type` of these lines, which distinguishes them from any agent's.
const LINE_TYPE: &str = "beacon-sandbox-model";
/// The side requests of a session count as the turns of a subagent with this id.
const SIDE_REQUEST_AUTHOR: &str = "side request";

/// One thing that the scripted model saw or did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum ModelEvent {
    Turn(RecordedModelTurn),
    /// The agent sent back the result of a call.
    Result {
        id: String,
        text: String,
        failed: bool,
        exit_code: Option<i64>,
    },
    /// The model made a request fail with this HTTP status, as the script told it to.
    Failure {
        status: u16,
    },
}

/// The model's reply to one request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedModelTurn {
    pub id: String,
    /// The model's name in the agent's request.
    pub model: String,
    /// Whether the agent asked for its own use, such as for a title.
    pub is_side_request: bool,
    pub tokens: RecordedTokenCounts,
    pub thoughts: Vec<String>,
    pub text: Option<String>,
    pub calls: Vec<RecordedModelCall>,
}

/// The token counts that the model reported for a turn. No token is in two of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedTokenCounts {
    pub input: usize,
    pub output: usize,
    pub cache_read: usize,
    pub cache_creation: usize,
}

/// A call that the model asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedModelCall {
    pub id: String,
    pub tool: ToolUse,
    pub input: Value,
}

/// The JSON form of an event in a transcript.
#[derive(Serialize, Deserialize)]
struct ModelEventLine {
    #[serde(rename = "type")]
    line_type: String,
    time: Timestamp,
    #[serde(flatten)]
    event: ModelEvent,
}

impl ModelEvent {
    /// Returns the event as a line of JSON with the present time, including the newline.
    pub fn into_transcript_line(self) -> String {
        let line = ModelEventLine {
            line_type: LINE_TYPE.to_owned(),
            time: Timestamp::now(),
            event: self,
        };
        serde_json::to_string(&line).unwrap_or_default() + "\n"
    }

    /// Parses a line of a transcript. Returns `None` if it is not one of these events.
    pub fn parse_transcript_line(text: &str) -> Option<AgentOutputLine> {
        let line: ModelEventLine = serde_json::from_str(text).ok()?;
        let is_side_request = matches!(&line.event, Self::Turn(turn) if turn.is_side_request);
        Some(AgentOutputLine {
            time: Some(line.time),
            subagent: is_side_request.then(|| SIDE_REQUEST_AUTHOR.to_owned()),
            items: line.event.into_items(),
            ..AgentOutputLine::default()
        })
    }

    fn into_items(self) -> Vec<AgentOutputItem> {
        match self {
            Self::Turn(turn) => turn.into_items(),
            Self::Result {
                id,
                text,
                failed,
                exit_code,
            } => {
                let outcome = if failed {
                    CallOutcome::Failed
                } else {
                    CallOutcome::Succeeded
                };
                vec![AgentOutputItem::CallEnded(ToolCallEnd {
                    id,
                    outcome,
                    text,
                    exit_code,
                })]
            }
            // If the agent tries again, the turns that follow replace this report.
            Self::Failure { status } => {
                let report = AgentFinalReport::from_api_error(format!("status {status}"));
                let started = AgentOutputItem::ProcessStarted {
                    model: String::new(),
                };
                vec![started, AgentOutputItem::AnswerEnded(report)]
            }
        }
    }
}

impl RecordedModelTurn {
    fn into_items(self) -> Vec<AgentOutputItem> {
        let turn = AgentOutputItem::Turn {
            id: self.id.clone(),
            model: self.model.clone(),
            usage: self.tokens.to_usage(),
        };
        if self.is_side_request {
            return vec![turn];
        }

        let mut items = vec![AgentOutputItem::ProcessStarted { model: self.model }, turn];
        items.extend(self.thoughts.into_iter().map(AgentOutputItem::Thought));
        items.extend(self.text.map(AgentOutputItem::Text));
        if self.calls.is_empty() {
            let report = AgentFinalReport::from_success(ModelUsage::default());
            items.push(AgentOutputItem::AnswerEnded(report));
        }
        for call in self.calls {
            items.push(AgentOutputItem::CallStarted(ToolCallStart {
                id: call.id,
                turn_id: self.id.clone(),
                tool: call.tool,
                input: call.input,
            }));
        }
        items
    }
}

impl RecordedTokenCounts {
    fn to_usage(self) -> ModelUsage {
        ModelUsage::from_fn(|measure| {
            let count = match measure {
                UsageMeasure::Input => self.input,
                UsageMeasure::Output => self.output,
                UsageMeasure::CacheRead => self.cache_read,
                UsageMeasure::CacheCreation => self.cache_creation,
                UsageMeasure::Cost => return None,
            };
            Some(count as f64)
        })
    }
}
