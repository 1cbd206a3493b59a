//! Defines the timeline of a run: one row for each prompt and tool call, which shows side by side
//! what the agent did, what it sent to Beacon, what Beacon logged, and whether these agree.
//!
//! The judge, which checks a saved run, returns a timeline with each verdict. The dashboard draws
//! it, and the `diff` command compares two timelines.

use super::comparison::ComparisonOutcome;
use crate::format::record::CallOutcome;
use crate::format::record::did::RunFileLine;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::scenario::JudgeRule;

/// The prompts and tool calls of one run, each with all of the records that report it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunTimeline {
    /// The rows, in the order in which they happened.
    pub rows: Vec<RunTimelineRow>,
    /// An explanation for the user if a whole column, such as `sent`, is empty.
    pub note: Option<String>,
}

/// One prompt, one tool call, or one moment that only a hook reports, such as a session's start. A
/// hook is a program of Beacon's that the agent calls around each step.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunTimelineRow {
    /// The name of the tool, the word `prompt`, or the name of the moment, such as `start`.
    pub tool: String,
    /// The command, the file path or the start of the prompt.
    pub subject: String,
    /// How the tool call ended. `None` if the row is not a tool call.
    pub call_outcome: Option<CallOutcome>,
    /// The user's answer, if the agent asked for permission to make the call.
    pub user_answer: Option<PermissionAnswer>,
    /// Whether a subagent made the call.
    pub in_subagent: bool,
    /// The line of the agent's own output or session files that records this row, if there is one.
    pub did: Option<RunFileLine>,
    /// The telemetry records that the agent sent. Their lines are in `otlp.jsonl`.
    pub sent: Vec<RunTimelineEntry>,
    /// The agent's calls of Beacon's hooks. Their lines are in `hooks.jsonl`.
    pub hooks: Vec<RunTimelineEntry>,
    /// The events that Beacon logged. Their lines are in `runtime.jsonl`.
    pub logged: Vec<RunTimelineEntry>,
    /// One request for each destination, such as Splunk, to which Beacon forwarded an event of this
    /// row. Their lines are in `forwarded.jsonl`.
    pub forwarded: Vec<RunTimelineEntry>,
    /// The outcomes of this row's comparisons. A passed comparison is listed only if another run
    /// should log the same value, as for a command but not for a time.
    pub field_outcomes: Vec<TimelineFieldOutcome>,
}

impl RunTimelineRow {
    /// Returns the worst outcome among the row's comparisons, or `Passed` if it has none.
    pub fn worst_outcome(&self) -> ComparisonOutcome {
        let outcomes = self.field_outcomes.iter().map(|field| &field.outcome);
        outcomes.max().cloned().unwrap_or_default()
    }
}

/// One telemetry record, hook call, logged event or forwarded request in a row of the timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunTimelineEntry {
    /// The entry's name, such as `tool_result`, `command.executed` or `hook tool.invoked`.
    pub label: String,
    /// A short text to show beside the label, such as the command, or how long a hook took.
    pub detail: String,
    /// The entry's line number in the file that holds entries of its kind.
    pub line: usize,
    /// The agent sends several telemetry records in one export request, which is saved as one line.
    /// This is the record's index in that request. `None` for any other entry.
    pub index_in_export: Option<usize>,
}

/// The outcome of one comparison about a row of the timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimelineFieldOutcome {
    /// Which of the row's records was compared, such as `tool_result` or `hook before`.
    pub stage: String,
    pub rule: JudgeRule,
    /// The dotted path of the compared field. Empty if the comparison was of a whole event.
    pub field: String,
    /// The value that Beacon logged or, for a comparison about forwarding, that it forwarded.
    pub logged: Option<String>,
    /// The line of the log that was compared. `None` if the comparison was not of a logged event.
    pub line: Option<usize>,
    pub outcome: ComparisonOutcome,
}
