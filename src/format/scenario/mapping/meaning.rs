//! What an action in Beacon's log claims to have happened.
//!
//! The name of an action is a convention, and its meaning is a claim of fact. Mappings give each
//! name its meaning, so the judge can tell a new name for a command from a command that is logged
//! as something else.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What an event with a given action says has happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ActionMeaning {
    /// The agent received a prompt.
    Prompt,
    /// A shell command ran.
    Command,
    /// A file was read.
    Read,
    /// A file was created, changed or deleted.
    Write,
    /// An MCP tool was called.
    Mcp,
    /// Some tool was called.
    Call,
    /// Some tool call, or the agent's work on a prompt, ended.
    Completion,
    /// Some tool call failed.
    FailedCall,
    /// The agent asked for permission.
    Question,
    /// A call was allowed.
    Allowed,
    /// A call was denied.
    Denied,
    /// Tokens were used.
    Tokens,
    /// Money was spent.
    Cost,
    /// The model responded to a request.
    Turn,
    /// The model wrote text for the user.
    Answer,
    /// The model wrote its reasoning.
    Thought,
    /// A session began.
    Start,
    /// A session ended.
    End,
    /// A subagent began.
    SubagentStart,
    /// A subagent ended.
    SubagentStop,
    /// A request to the model, or the session, failed.
    Error,
    /// The state of the session changed.
    Status,
    /// The agent connected to an MCP server.
    Connection,
    /// Beacon did something by itself.
    Endpoint,
    /// Nothing in particular: the event only passes on what the agent reported.
    Note,
}

impl ActionMeaning {
    /// Whether this says which kind of tool call was made.
    pub fn is_specific_call(self) -> bool {
        matches!(self, Self::Command | Self::Read | Self::Write | Self::Mcp)
    }

    /// Whether only a tool call can cause an event with this meaning.
    pub fn needs_tool_call(self) -> bool {
        self.is_specific_call()
            || matches!(
                self,
                Self::Call
                    | Self::Completion
                    | Self::FailedCall
                    | Self::Question
                    | Self::Allowed
                    | Self::Denied
                    | Self::SubagentStart
                    | Self::SubagentStop
            )
    }

    /// Whether a source may have an event with this meaning beside its own event. A second event
    /// with any other meaning would make something count twice.
    pub fn can_be_added(self) -> bool {
        matches!(
            self,
            Self::Answer | Self::Thought | Self::Connection | Self::Endpoint | Self::Note
        )
    }
}
