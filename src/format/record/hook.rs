//! The recorded calls of Beacon's hooks, which are programs that the agent runs around each step.
//! Our recorder (`guest::tap::hook_recorder`) wraps each hook to capture these calls, and a run
//! saves them in `hooks.jsonl`.
//!
//! An event here is the agent's reason for calling a hook, such as `PreToolUse`.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::call::ToolUse;
use super::event_kind::ReportedEventKind;
use super::usage::ModelUsage;

const MILLISECONDS_PER_SECOND: f64 = 1000.0;

/// When an installed hook runs. A saved run and a mapping write it as the event's name, followed by
/// any matcher, as in `PreToolUse for Bash|Edit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HookTrigger<'a> {
    pub event_name: &'a str,
    /// The pattern that selects the tools for which the hook runs. `None` selects all.
    pub matcher: Option<&'a str>,
}

impl<'a> HookTrigger<'a> {
    pub fn parse(text: &'a str) -> Self {
        let parts = text.split_once(" for ");
        Self {
            event_name: parts.map_or(text, |(event_name, _)| event_name),
            matcher: parts.map(|(_, matcher)| matcher),
        }
    }
}

impl fmt::Display for HookTrigger<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.matcher {
            Some(matcher) => write!(f, "{} for {matcher}", self.event_name),
            None => f.write_str(self.event_name),
        }
    }
}

/// One execution of a hook as our recorder saw it, which is one line of `hooks.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookRun {
    /// The hook's command, as Beacon installed it.
    pub command: String,
    pub started: Timestamp,
    /// How many milliseconds the hook took, or `None` if the agent killed it.
    pub ms: Option<f64>,
    /// The hook's exit code, or `None` if the agent killed it.
    pub code: Option<i32>,
    /// Whether the recorder had to stop the hook, because it would not exit by itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hung: bool,
    /// What the agent wrote to the hook's stdin.
    pub input: String,
    pub stdout: String,
    pub stderr: String,
}

impl HookRun {
    /// Returns when the hook ended, or `None` if its duration is unknown or invalid.
    pub fn end_time(&self) -> Option<Timestamp> {
        let seconds = self.ms? / MILLISECONDS_PER_SECOND;
        let duration = Duration::try_from_secs_f64(seconds).ok()?;
        self.started.checked_add(duration).ok()
    }
}

/// The meaning of a hook's input and output, in terms that are the same for every agent. A field is
/// `None` if the input does not have it.
#[derive(Clone, Debug, Default)]
pub struct HookPayload {
    /// What the hook was called for, or `None` for an event that we do not know.
    pub kind: Option<ReportedEventKind>,
    /// The agent's name for the event, such as `PreToolUse`.
    pub name: String,
    /// The id of the session.
    pub session: Option<String>,
    /// The agent's working directory.
    pub directory: Option<String>,
    /// The id of the tool call that the event is about.
    pub call_id: Option<String>,
    /// The tool of that call, and the call's input in the agent's own format.
    pub call: Option<(ToolUse, Value)>,
    /// Whether the event reports a failure, such as a call that failed.
    pub failed: bool,
    /// The content of a file before the call changed it. It is empty for a new file.
    pub original_file_content: Option<String>,
    pub prompt: Option<String>,
    /// The text that the model wrote for the user, such as the last message of an answer.
    pub answer: Option<String>,
    /// The id and the type of the subagent that the event is about.
    pub subagent: Option<(String, String)>,
    /// The output of the tool call, or its error message.
    pub result_text: Option<String>,
    /// The exit code of the tool call, not of the hook.
    pub exit_code: Option<i64>,
    /// An exit code of the tool call that has no field of its own, and is named only in the text of
    /// the error.
    pub stated_exit_code: Option<i64>,
    /// The duration of the tool call, not of the hook.
    pub duration_ms: Option<f64>,
    /// The agent's word for how a permission request was decided, such as `once`.
    pub decision: Option<String>,
    pub model: Option<String>,
    /// The id and the usage of the model's turn that the event reports.
    pub turn: Option<(String, ModelUsage)>,
    /// Further things that the same input reports, such as the deletion of a file. Beacon should
    /// log each one separately.
    pub additional_events: Vec<HookPayload>,
    /// A phrase for how the hook's response changes what the agent does, such as `blocked it`. It
    /// is `None` if the hook does not interfere.
    pub effect_on_agent: Option<&'static str>,
}

/// A recorded execution of a hook, together with its meaning.
#[derive(Clone, Debug)]
pub struct ParsedHookCall {
    /// The line number in `hooks.jsonl`.
    pub line: usize,
    pub run: HookRun,
    pub payload: HookPayload,
}

impl ParsedHookCall {
    /// Returns the tool of the call that the hook was run for, if it was run for a tool call.
    pub fn tool(&self) -> Option<&ToolUse> {
        let (tool, _input) = self.payload.call.as_ref()?;
        Some(tool)
    }

    /// Returns the text that best identifies this hook call to a reader: a command, a path, a
    /// tool's name, a prompt, or failing those the event's name.
    pub fn key_field(&self) -> &str {
        match self.tool() {
            Some(tool) => tool.command_or_path().unwrap_or(&tool.name),
            None => self.payload.prompt.as_deref().unwrap_or(&self.payload.name),
        }
    }
}
