//! One parsed line of an agent's output or of its session files, in terms that are the same for
//! every agent.

use jiff::Timestamp;
use serde_json::Value;

use super::call::{CallOutcome, ToolUse};
use super::usage::ModelUsage;
use super::user_action::SessionUserAction;

/// A parsed line: the things that it reports, and their context. A field is `None` if the line does
/// not mention it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentOutputLine {
    /// The id of the session.
    pub session: Option<String>,
    /// The id of the subagent that the line comes from, or `None` for the main agent.
    pub subagent: Option<String>,
    pub time: Option<Timestamp>,
    /// The agent's working directory.
    pub directory: Option<String>,
    /// The git branch that is checked out in the working directory.
    pub branch: Option<String>,
    pub items: Vec<AgentOutputItem>,
    /// Whether the line is only for display, and is left out of the record of what the agent did.
    /// That is so for the calls in Codex's output, which lack their real ids. Its session files
    /// report the same calls in full.
    pub is_preview: bool,
}

/// One thing that a line reports.
#[derive(Clone, Debug, PartialEq)]
pub enum AgentOutputItem {
    /// A process of the agent began to work on the session. `model` is empty if it is not named.
    ProcessStarted {
        model: String,
    },
    /// A session file begins. Its other lines belong to this session, unless they name one.
    SessionFileStarted {
        session: String,
    },
    /// The agent received a prompt.
    Prompt {
        text: String,
        /// Whether the agent gave the prompt to itself, as when a background task has ended.
        by_agent: bool,
    },
    /// The model responded to one request. The same turn may be reported again, with higher token
    /// counts.
    Turn {
        id: String,
        model: String,
        usage: ModelUsage,
    },
    /// The model wrote this text for the user.
    Text(String),
    /// The model wrote this text as its reasoning.
    Thought(String),
    CallStarted(ToolCallStart),
    /// The call with this id ran with this input. If it asked for another, a hook replaced that.
    CallRewritten {
        id: String,
        tool: ToolUse,
        input: Value,
    },
    /// The agent asked the user whether it may make a call.
    PermissionRequested(PermissionRequest),
    /// The simulated user did something. Such a line is written by us, not by the agent.
    UserAction(SessionUserAction),
    CallEnded(ToolCallEnd),
    /// The shell call with this id ran this command. If it asked for another, a hook replaced that.
    CommandRan {
        id: String,
        command: String,
    },
    /// The shell call with this id, which was already reported as ended, had this exit code. It has
    /// none if a signal killed it.
    CommandExited {
        id: String,
        code: Option<i64>,
    },
    /// A background task started (`is_running` is true) or ended.
    BackgroundTask {
        id: String,
        is_running: bool,
    },
    /// The agent replaced the conversation so far with a summary.
    Compacted,
    /// The agent ran a hook.
    HookRan,
    /// The agent is retrying a failed request to the model.
    ApiRetry {
        attempt: u64,
        /// The HTTP status of the failure, if there was a response.
        status: Option<u64>,
    },
    /// The agent finished answering a prompt.
    AnswerEnded(AgentFinalReport),
    /// The usage of the whole session, which replaces the usage in the latest final report.
    SessionUsage(ModelUsage),
}

/// A tool call as the model requested it.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCallStart {
    pub id: String,
    /// The id of the turn that requested the call, which parallel calls share. It is empty if it is
    /// not known.
    pub turn_id: String,
    pub tool: ToolUse,
    /// The call's arguments, in the agent's own format.
    pub input: Value,
}

impl ToolCallStart {
    /// Returns the text that best identifies the call to a reader: its command, path or
    /// description, or failing those its whole input as JSON.
    pub fn subject(&self) -> String {
        let description = self.input["description"].as_str();
        match self.tool.command_or_path().or(description) {
            Some(subject) => subject.to_owned(),
            None => self.input.to_string(),
        }
    }
}

/// The agent's request for the user's permission to make a call.
#[derive(Clone, Debug, PartialEq)]
pub struct PermissionRequest {
    /// The id of the request. The user's decision must be sent back with this id.
    pub id: String,
    pub call: ToolCallStart,
}

/// The result of a tool call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCallEnd {
    /// The id of the call.
    pub id: String,
    pub outcome: CallOutcome,
    /// The call's output or error message.
    pub text: String,
    /// The command's exit code, or `None` if it is not known.
    pub exit_code: Option<i64>,
}

/// The summary that an agent prints when it has finished answering a prompt. An answer is all that
/// the agent does for one prompt, and may take many turns. The counts cover the whole process so
/// far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentFinalReport {
    /// Whether the answer ended in an error, or `None` if the agent does not say.
    pub failed: Option<bool>,
    /// The final answer or the error message.
    pub text: String,
    /// Whether the agent stopped because it reached its spending limit.
    pub is_budget_exhausted: bool,
    /// `Some` if an error of the model's API ended the answer. The inner value is the HTTP status,
    /// if that is known.
    pub api_error: Option<Option<u16>>,
    pub turn_count: Option<u64>,
    /// The total for all models and subagents. The cost comes from the agent's price list, so it is
    /// not zero even when nobody paid.
    pub usage: ModelUsage,
    pub denied_call_ids: Vec<String>,
}

impl AgentFinalReport {
    /// Returns the report of an answer that ended normally.
    pub fn from_success(usage: ModelUsage) -> Self {
        Self {
            failed: Some(false),
            usage,
            ..Self::default()
        }
    }

    /// Returns the report of an answer that was ended by an API error with an unknown status.
    pub fn from_api_error(message: String) -> Self {
        Self {
            failed: Some(true),
            text: message,
            api_error: Some(None),
            ..Self::default()
        }
    }
}
