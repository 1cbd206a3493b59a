//! What the user does in a session. The runner plays the user, and notes each act among the lines of the transcript.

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

/// One act of the user's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "lowercase")]
pub enum SessionUserAction {
    Prompt {
        text: String,
    },
    /// A prompt for a new process, which continues the session.
    Resume {
        text: String,
    },
    /// To the question about the call with this id.
    Answer {
        call: String,
        answer: PermissionAnswer,
    },
    /// While the call with this id was known to be running.
    Interrupt {
        call: Option<String>,
    },
}

/// The `type` sets our lines apart from any agent's.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
enum UserActionLine {
    #[serde(rename = "beacon-sandbox")]
    User(SessionUserAction),
}

impl SessionUserAction {
    pub fn to_transcript_line(&self) -> String {
        serde_json::to_string(&UserActionLine::User(self.clone())).unwrap_or_default() + "\n"
    }

    /// `None` for a line that is not ours.
    pub fn from_transcript_line(line: &str) -> Option<Self> {
        let UserActionLine::User(act) = line
            .contains("\"beacon-sandbox\"")
            .then(|| serde_json::from_str(line).ok())??;
        Some(act)
    }
}
