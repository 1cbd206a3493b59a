//! Defines the timeline of a run: one row for each prompt and tool call, which shows side by side
//! what the agent did, what it sent to Beacon, what Beacon logged, and the comparisons' outcomes.
//!
//! The judge returns a timeline with each verdict. The dashboard draws it, and `diff` compares two.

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

/// One prompt, one tool call, or one moment that only a hook reports, such as a session's start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunTimelineRow {
    /// The name of the tool, the word `prompt`, or the name of the moment, such as `start`.
    pub tool: String,
    /// The command, the file path or the start of the prompt.
    pub subject: String,
    /// How the tool call ended. `None` if the row is not a tool call.
    pub fate: Option<CallOutcome>,
    /// The user's answer, if the agent asked for permission to make the call.
    pub consent: Option<PermissionAnswer>,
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
    /// One request for each destination that received an event of this row. Their lines are in
    /// `forwarded.jsonl`.
    pub forwarded: Vec<RunTimelineEntry>,
    /// Every comparison about this row that did not pass, and those passed comparisons whose value
    /// should be the same in another run.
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
    /// A telemetry record's position in its export request, whose records all share one line.
    /// `None` for any other entry.
    pub position: Option<usize>,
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
