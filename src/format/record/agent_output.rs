//! What one line of an agent's output, or of its journal, says.

use jiff::Timestamp;
use serde_json::Value;

use super::call::{CallOutcome, ToolUse};
use super::usage::ModelUsage;
use super::user_action::SessionUserAction;

/// One line: where and when it stands, and what it tells of.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentOutputLine {
    pub session: Option<String>,
    /// Names the subagent that is speaking; none for the agent itself.
    pub subagent: Option<String>,
    pub time: Option<Timestamp>,
    /// The agent's working directory.
    pub directory: Option<String>,
    /// The git branch there, if it has one.
    pub branch: Option<String>,
    pub items: Vec<AgentOutputItem>,
    /// It is only for showing: its calls lack their ids, and the journal has them whole.
    pub is_preview: bool,
}

/// One thing that happened.
#[derive(Clone, Debug, PartialEq)]
pub enum AgentOutputItem {
    /// A process began to work on the session.
    ProcessStarted {
        model: String,
    },
    /// `by_agent` for one that the agent gives itself, such as the news that a background task has ended.
    Prompt {
        text: String,
        by_agent: bool,
    },
    /// An answer of the model. It may repeat with the same id, and its counts may grow.
    Turn {
        id: String,
        model: String,
        usage: ModelUsage,
    },
    Text(String),
    Thought(String),
    CallStarted(ToolCallStart),
    /// A hook changed a call's input before it ran.
    CallRewritten {
        id: String,
        tool: ToolUse,
        input: Value,
    },
    /// The agent asks the user whether it may make a call.
    PermissionRequested(PermissionRequest),
    UserAction(SessionUserAction),
    CallEnded(ToolCallEnd),
    /// A command that was reported as done had this exit code.
    CommandExited {
        id: String,
        code: i64,
    },
    /// A task has begun to run beside the conversation, or has ended.
    BackgroundTask {
        id: String,
        is_running: bool,
    },
    /// The conversation was replaced by a summary.
    Compacted,
    HookRan,
    ApiRetry {
        attempt: u64,
        status: Option<u64>,
    },
    AnswerEnded(AgentFinalReport),
    /// What the whole session has used, where its ending does not say.
    SessionUsage(ModelUsage),
}

/// A call as the model asked for it.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCallStart {
    pub id: String,
    /// The id of the turn. Calls that are made at once share it.
    pub turn_id: String,
    pub tool: ToolUse,
    pub input: Value,
}

impl ToolCallStart {
    /// The part of the input that says most about the call.
    pub fn subject(&self) -> String {
        let telling = self
            .tool
            .command_or_path()
            .or(self.input["description"].as_str());
        telling.map_or_else(|| self.input.to_string(), str::to_owned)
    }
}

/// A request for the user's consent.
#[derive(Clone, Debug, PartialEq)]
pub struct PermissionRequest {
    /// What the answer must refer to.
    pub id: String,
    pub call: ToolCallStart,
}

/// What came of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCallEnd {
    pub id: String,
    pub outcome: CallOutcome,
    pub text: String,
    /// Where it is known.
    pub exit_code: Option<i64>,
}

/// The agent's own account of its answer to a prompt. Its counts are of the whole process so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentFinalReport {
    pub failed: Option<bool>,
    pub text: String,
    pub is_budget_exhausted: bool,
    /// The model's API broke it off, with this status if there was one.
    pub api_error: Option<Option<u16>>,
    pub turn_count: Option<u64>,
    /// Over all models, subagents included. The cost is by the agent's price list, also when nobody paid.
    pub usage: ModelUsage,
    /// Ids of the calls that were denied.
    pub denied_call_ids: Vec<String>,
}

impl AgentFinalReport {
    /// Of an answer that the model's API broke off.
    pub fn from_api_error(text: String) -> Self {
        Self {
            failed: Some(true),
            text,
            api_error: Some(None),
            ..Self::default()
        }
    }
}
