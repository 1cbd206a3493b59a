//! What the agent sent to Beacon's hooks, and how each call of one went.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::call::ToolUse;
use super::event_kind::ReportedEventKind;
use super::usage::ModelUsage;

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
    pub fn end_time(&self) -> Option<Timestamp> {
        self.started
            .checked_add(Duration::try_from_secs_f64(self.ms? / 1e3).ok()?)
            .ok()
    }
}

/// What an agent's reader makes of a call's input and output.
#[derive(Clone, Debug, Default)]
pub struct HookPayload {
    /// `None` for a hook that we do not know.
    pub kind: Option<ReportedEventKind>,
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
    pub original_file_content: Option<String>,
    pub prompt: Option<String>,
    /// The id and the type of the subagent that it is about.
    pub subagent: Option<(String, String)>,
    /// What the call answered.
    pub result_text: Option<String>,
    pub exit_code: Option<i64>,
    pub duration_ms: Option<f64>,
    /// The word for what was decided about a call.
    pub decision: Option<String>,
    pub model: Option<String>,
    /// The id of the model's turn that it reports, and what that used.
    pub turn: Option<(String, ModelUsage)>,
    /// What else it reports, each of which is an event of its own.
    pub additional_events: Vec<HookPayload>,
    /// How the hook's answer changes what the agent does, such as `denied the call`.
    pub effect_on_agent: Option<&'static str>,
}

/// One call of a hook, with what it means.
#[derive(Clone, Debug)]
pub struct ParsedHookCall {
    /// In `hooks.jsonl`.
    pub line: usize,
    pub run: HookRun,
    pub payload: HookPayload,
}

impl ParsedHookCall {
    pub fn tool(&self) -> Option<&ToolUse> {
        self.payload.call.as_ref().map(|(tool, _)| tool)
    }

    /// The value that says most about it.
    pub fn key_field(&self) -> &str {
        let of_call = self
            .tool()
            .map(|tool| tool.command_or_path().unwrap_or(&tool.name));
        of_call
            .or(self.payload.prompt.as_deref())
            .unwrap_or(&self.payload.name)
    }
}
