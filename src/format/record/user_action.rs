//! What the user does during a session.
//!
//! This program simulates the user. It notes each action as a line of the run's transcript, among
//! the lines that the agent prints, so that the order of the two is known.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the user says when asked about a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PermissionAnswer {
    Allow,
    Deny,
}

/// One action of the simulated user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "lowercase")]
pub enum SessionUserAction {
    /// The user gave a prompt to the current process of the agent.
    Prompt { text: String },
    /// The user started a new process that continues the session, and gave it this prompt.
    Resume { text: String },
    /// The user answered the agent's request for permission to make a tool call.
    Answer {
        /// The id of the tool call.
        call: String,
        answer: PermissionAnswer,
    },
    /// The user interrupted the agent.
    Interrupt {
        /// The id of the tool call that was known to be running, if there was one.
        call: Option<String>,
    },
}

/// The JSON form of an action in a transcript. Its `type` distinguishes it from any agent's lines.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
enum UserActionLine {
    #[serde(rename = "beacon-sandbox")]
    User(SessionUserAction),
}

impl SessionUserAction {
    /// Returns the action as a line of JSON for the transcript, including the newline.
    pub fn to_transcript_line(&self) -> String {
        let line = UserActionLine::User(self.clone());
        serde_json::to_string(&line).unwrap_or_default() + "\n"
    }

    /// Parses a line of a transcript. Returns `None` if the line is not a user's action.
    pub fn from_transcript_line(line: &str) -> Option<Self> {
        // Most lines are the agent's, and this search is much faster than parsing them.
        if !line.contains("\"beacon-sandbox\"") {
            return None;
        }
        let UserActionLine::User(action) = serde_json::from_str(line).ok()?;
        Some(action)
    }
}
