//! The content that a user can tell an agent to leave out of its telemetry.

use schemars::JsonSchema;
use serde::Deserialize;

/// A kind of content that the agent is set not to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum WithheldContent {
    /// The text of each prompt.
    Prompt,
    /// The input of each call, such as its command or its path.
    Command,
}
