//! What the agent sent to Beacon's hooks, and how each call of one went.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::call::ToolUse;
use super::kind::Kind;
use super::usage::Usage;

/// One call of a hook, as a line of `hooks.jsonl` has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookRun {
    /// As Beacon installed it.
    pub command: String,
    pub started: Timestamp,
    /// How long it took, and its exit code. Neither is known if the agent killed it.
    pub ms: Option<f64>,
    pub code: Option<i32>,
    /// The recorder ended it, since it would not end by itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hung: bool,
    pub input: String,
    pub stdout: String,
    pub stderr: String,
}

impl HookRun {
    pub fn ended(&self) -> Option<Timestamp> {
        self.started
            .checked_add(Duration::try_from_secs_f64(self.ms? / 1e3).ok()?)
            .ok()
    }
}

/// What an agent's reader makes of a call's input and output.
#[derive(Clone, Debug, Default)]
pub struct HookMeaning {
    /// `None` for a hook that we do not know.
    pub kind: Option<Kind>,
    /// The agent's name for the hook, such as `PreToolUse`.
    pub name: String,
    pub session: Option<String>,
    pub directory: Option<String>,
    pub call_id: Option<String>,
    /// The tool, and its input.
    pub call: Option<(ToolUse, Value)>,
    /// It reports a call that failed.
    pub failed: bool,
    /// What the file held before the call changed it; empty for a new one.
    pub original: Option<String>,
    pub prompt: Option<String>,
    /// The id and the type of the subagent that it is about.
    pub subagent: Option<(String, String)>,
    /// What the call answered.
    pub answer: Option<String>,
    pub exit_code: Option<i64>,
    pub duration_ms: Option<f64>,
    /// The word for what was decided about a call.
    pub decision: Option<String>,
    pub model: Option<String>,
    /// The id of the model's turn that it reports, and what that used.
    pub turn: Option<(String, Usage)>,
    /// What else it reports, each of which is an event of its own.
    pub further: Vec<HookMeaning>,
    /// How the hook's answer changes what the agent does, such as `denied the call`.
    pub interference: Option<&'static str>,
}

/// One call of a hook, with what it means.
#[derive(Clone, Debug)]
pub struct HookCall {
    /// In `hooks.jsonl`.
    pub line: usize,
    pub run: HookRun,
    pub meaning: HookMeaning,
}

impl HookCall {
    pub fn tool(&self) -> Option<&ToolUse> {
        self.meaning.call.as_ref().map(|(tool, _)| tool)
    }

    /// The value that says most about it.
    pub fn detail(&self) -> &str {
        let of_call = self.tool().map(|tool| tool.subject().unwrap_or(&tool.name));
        of_call
            .or(self.meaning.prompt.as_deref())
            .unwrap_or(&self.meaning.name)
    }
}
