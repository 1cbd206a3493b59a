//! Defines what a snapshot records. Each line of `snapshot.jsonl` is one [`RecordedCase`].

use serde::{Deserialize, Serialize};

use super::case::SnapshotCase;
use crate::format::scenario::serve::ServedRequest;

/// The name of the case in which Beacon prints its version. Every snapshot has it.
pub const VERSION_CASE: &str = "the version";

/// A case, and the result of each of its steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedCase {
    pub case: SnapshotCase,
    pub results: Vec<StepResult>,
}

/// All that one step was seen to do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepResult {
    pub ending: StepEnding,
    /// For a `request` step, this is the body of the response.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stdout: String,
    /// For a `request` step, this is the headers of the response.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<ChangedGuestFile>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<ServedRequest>,
}

/// How a step ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum StepEnding {
    #[strum(to_string = "exit {0}")]
    Exited(i32),
    #[strum(to_string = "HTTP {0}")]
    Responded(u16),
    #[strum(to_string = "no response")]
    NoResponse,
    /// It is a server, and was left running.
    #[strum(to_string = "listening")]
    Listening,
    #[strum(to_string = "timed out")]
    TimedOut,
    /// It was not needed, or the build has no such hook.
    #[default]
    #[strum(to_string = "not run")]
    NotRun,
    /// It said that it does nothing in this kind of build, so there is nothing to compare.
    #[strum(to_string = "declined")]
    Declined,
}

impl StepEnding {
    pub fn is_success(self) -> bool {
        matches!(
            self,
            Self::Exited(0) | Self::Responded(..400) | Self::Listening
        )
    }
}

/// A file that a step wrote or removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedGuestFile {
    /// The path, in which `~` is the home directory. That of a folder ends in `/`.
    pub path: String,
    pub change: FileChange,
    /// The permissions, in octal.
    pub mode: String,
    /// The new text, or only what was appended. It is empty for a binary file.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}

/// What happened to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum FileChange {
    Written,
    Appended,
    Removed,
}
