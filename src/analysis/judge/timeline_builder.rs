//! Builds a run's timeline while the judge (which checks a saved run) makes its comparisons. The
//! timeline shows what the agent did, what it sent and what Beacon logged, side by side.
//!
//! The builder starts with one row for each prompt and tool call that the agent recorded. The
//! checks then add the telemetry records, hook calls, logged events and outcomes of each row. They
//! identify a row by a *source*: the prompt, tool call or hook call that a logged event should
//! report. A hook is a program of Beacon's that the agent calls around each step.

use std::collections::BTreeMap;

use super::comparison::{ComparisonOutcome, RuleComparison};
use super::event_source::{EventSource, SourceRoute};
use super::rule_table::{CapabilityRole, rule_spec};
use super::timeline::{RunTimeline, RunTimelineEntry, RunTimelineRow, TimelineFieldOutcome};
use crate::format::record::DidRecord;
use crate::format::record::did::MAX_SUBJECT_CHARS;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::hook::HookRun;
use crate::format::record::logged::LoggedEvent;
use crate::store::{LOG, TRANSCRIPT};

/// The position of a row in the finished timeline. Positions are compared field by field.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct TimelineSortKey {
    /// Whether the row is known only from the agent's session files, and not from its transcript,
    /// which is the output that it printed.
    is_outside_transcript: bool,
    /// The row's line in the agent's transcript or session files, or 0 if it has none.
    did_line: usize,
    /// Orders the rows that [`TimelineBuilder::finish`] places by their hook calls. It is the
    /// call's line in `hooks.jsonl`, and 0 for every other row.
    hook_line: usize,
}

impl TimelineSortKey {
    /// Returns a row's position according to the agent's own record alone.
    fn from_did_line(row: &RunTimelineRow) -> Self {
        match row.did {
            Some(place) => Self {
                is_outside_transcript: place.file != TRANSCRIPT,
                did_line: place.line,
                hook_line: 0,
            },
            None => Self::default(),
        }
    }
}

/// A timeline that is being filled in. The methods that add something to a row do nothing if it
/// belongs to no row.
pub struct TimelineBuilder {
    /// The prompts, then the tool calls, then the moments that only a hook reports.
    rows: Vec<RunTimelineRow>,
    prompt_count: usize,
    /// The index into `rows` for each hook call, by the call's line in `hooks.jsonl`.
    row_index_by_hook_line: BTreeMap<usize, usize>,
    /// An explanation for the user if a whole column will be empty.
    pub note: Option<String>,
}

impl TimelineBuilder {
    /// Creates a timeline with one row for each prompt and tool call in the agent's own record.
    pub fn from_did(did: &DidRecord) -> Self {
        let prompt_rows = did.prompts.iter().map(|prompt| RunTimelineRow {
            tool: "prompt".to_owned(),
            subject: shorten(prompt.text.as_deref().unwrap_or_default()),
            did: prompt.location,
            ..RunTimelineRow::default()
        });
        let call_rows = did.calls.iter().map(|call| RunTimelineRow {
            tool: call.tool.name.clone(),
            subject: call.subject.clone(),
            call_outcome: Some(call.outcome),
            user_answer: call.user_answer,
            in_subagent: call.in_subagent,
            did: Some(call.location),
            ..RunTimelineRow::default()
        });
        Self {
            rows: prompt_rows.chain(call_rows).collect(),
            prompt_count: did.prompts.len(),
            row_index_by_hook_line: BTreeMap::new(),
            note: None,
        }
    }

    /// Returns the index of the row for a source's tool call, prompt or hook call.
    fn row_index_for(&self, source: &EventSource<'_>) -> Option<usize> {
        if let Some(call) = source.call {
            // Calls are numbered from 1.
            return Some(self.prompt_count + call.number - 1);
        }
        if let Some((prompt_index, _)) = source.prompt {
            return Some(prompt_index);
        }
        let hook_line = source.hook_call?.line;
        self.row_index_by_hook_line.get(&hook_line).copied()
    }

    fn row_for(&mut self, source: &EventSource<'_>) -> Option<&mut RunTimelineRow> {
        let index = self.row_index_for(source)?;
        self.rows.get_mut(index)
    }

    /// Returns the row to which the event on this line of the log has been added.
    fn row_with_log_line(&mut self, log_line: usize) -> Option<&mut RunTimelineRow> {
        self.rows
            .iter_mut()
            .find(|row| row.logged.iter().any(|entry| entry.line == log_line))
    }

    /// Adds a source's telemetry record to its row.
    pub fn add_sent(&mut self, source: &EventSource<'_>) {
        if let Some(record) = source.sent_record
            && let Some(row) = self.row_for(source)
        {
            row.sent.push(RunTimelineEntry {
                label: source.stage_name(),
                detail: shorten(record.key_field()),
                line: record.line,
                index_in_export: Some(record.index_in_export),
            });
        }
    }

    /// Adds a source's hook call to its row. A call that is about no prompt or tool call gets a
    /// row of its own.
    pub fn add_hook_call(&mut self, source: &EventSource<'_>) {
        let Some(hook_call) = source.hook_call else {
            return;
        };
        let row_index = match self.row_index_for(source) {
            Some(index) => index,
            None => self.add_hook_only_row(source),
        };
        self.row_index_by_hook_line
            .insert(hook_call.line, row_index);

        let entry = RunTimelineEntry {
            label: format!("hook {}", hook_call.payload.name),
            detail: describe_hook_run(&hook_call.run),
            line: hook_call.line,
            index_in_export: None,
        };
        insert_in_line_order(&mut self.rows[row_index].hooks, entry);
    }

    /// Adds a row that is named after the source's kind, and returns its index.
    fn add_hook_only_row(&mut self, source: &EventSource<'_>) -> usize {
        let kind_name = source.kind.to_string();
        self.rows.push(RunTimelineRow {
            tool: kind_name.replace("hook-", "").replace('-', " "),
            ..RunTimelineRow::default()
        });
        self.rows.len() - 1
    }

    /// Adds the event on this line of the log to the row of its source.
    pub fn add_logged(&mut self, source: &EventSource<'_>, line: usize, event: &LoggedEvent<'_>) {
        let Some(row) = self.row_for(source) else {
            return;
        };
        let prefix = match source.route {
            SourceRoute::Sync => "synced ",
            _ if source.kind.is_hook() => "hook ",
            _ => "",
        };
        let entry = RunTimelineEntry {
            label: format!("{prefix}{}", event.action()),
            detail: shorten(event.key_field()),
            line,
            index_in_export: None,
        };
        insert_in_line_order(&mut row.logged, entry);
    }

    /// Adds the request that carried a logged event to a destination such as Splunk. A row shows
    /// only the request that was added last for each destination.
    pub fn add_forwarded(
        &mut self,
        log_line: usize,
        destination: ForwardDestination,
        request_line: usize,
    ) {
        let Some(row) = self.row_with_log_line(log_line) else {
            return;
        };
        let label = format!("→ {destination}");
        row.forwarded.retain(|entry| entry.label != label);
        row.forwarded.push(RunTimelineEntry {
            label,
            detail: String::new(),
            line: request_line,
            index_in_export: None,
        });
    }

    /// Adds the outcome of comparing a logged event with the copy that a destination received.
    pub fn add_forwarded_outcome(
        &mut self,
        log_line: usize,
        destination: ForwardDestination,
        comparison: &RuleComparison<'_>,
        outcome: ComparisonOutcome,
    ) {
        let Some(row) = self.row_with_log_line(log_line) else {
            return;
        };
        row.field_outcomes.push(TimelineFieldOutcome {
            stage: format!("forwarded to {destination}"),
            rule: comparison.rule,
            field: comparison.field.to_owned(),
            logged: comparison.forwarded.map(str::to_owned),
            line: Some(log_line),
            outcome,
        });
    }

    /// Adds a comparison's outcome to the row of its source. A passed comparison is added only if
    /// another run of the scenario should log the same value, so that the `diff` command can
    /// compare the two.
    pub fn add_outcome(&mut self, comparison: &RuleComparison<'_>, outcome: &ComparisonOutcome) {
        let Some(source) = comparison.source() else {
            return;
        };
        if *outcome == ComparisonOutcome::Passed && !has_reproducible_value(comparison) {
            return;
        }
        let Some(row) = self.row_for(source) else {
            return;
        };

        let place_in_log = comparison.place.filter(|place| place.file == LOG);
        row.field_outcomes.push(TimelineFieldOutcome {
            stage: source.stage_name(),
            rule: comparison.rule,
            field: comparison.field.to_owned(),
            logged: comparison.logged.map(str::to_owned),
            line: place_in_log.map(|place| place.line),
            outcome: outcome.clone(),
        });
    }

    /// Sorts the rows into the order of the agent's transcript, and returns the timeline.
    ///
    /// Some rows are not in the transcript. If such a row has a hook call, the order of the hook
    /// calls places it: it follows the last transcript row whose hook was called earlier. Rows from
    /// the session files that have no hook call come last.
    pub fn finish(self) -> RunTimeline {
        let mut sort_keys: Vec<TimelineSortKey> = self
            .rows
            .iter()
            .map(TimelineSortKey::from_did_line)
            .collect();

        let mut latest_key = TimelineSortKey::default();
        for (&hook_line, &row_index) in &self.row_index_by_hook_line {
            let is_placed_by_hook = match self.rows[row_index].did {
                Some(place) => place.file != TRANSCRIPT,
                // A prompt with no line is known only from the scenario, and stays at the start.
                None => row_index >= self.prompt_count,
            };
            if is_placed_by_hook {
                sort_keys[row_index] = TimelineSortKey {
                    hook_line,
                    ..latest_key
                };
            } else {
                latest_key = latest_key.max(sort_keys[row_index]);
            }
        }

        let mut keyed_rows: Vec<_> = sort_keys.into_iter().zip(self.rows).collect();
        keyed_rows.sort_by_key(|(key, _)| *key);
        RunTimeline {
            rows: keyed_rows.into_iter().map(|(_, row)| row).collect(),
            note: self.note,
        }
    }
}

/// Whether a comparison has a logged value that should be the same in every run of its scenario,
/// unlike a time or a session id.
fn has_reproducible_value(comparison: &RuleComparison<'_>) -> bool {
    let is_reproducible = matches!(
        rule_spec(comparison.rule).capability,
        CapabilityRole::Value | CapabilityRole::Decision | CapabilityRole::CallFailure
    );
    is_reproducible && comparison.logged.is_some()
}

/// Describes how a hook call ended, such as `12 ms`, `12 ms, exit 1` or `cut off`.
fn describe_hook_run(run: &HookRun) -> String {
    let Some(milliseconds) = run.ms else {
        return "cut off".to_owned();
    };
    match run.code {
        None | Some(0) => format!("{milliseconds:.0} ms"),
        Some(code) => format!("{milliseconds:.0} ms, exit {code}"),
    }
}

fn insert_in_line_order(entries: &mut Vec<RunTimelineEntry>, entry: RunTimelineEntry) {
    let index = entries.partition_point(|existing| existing.line < entry.line);
    entries.insert(index, entry);
}

fn shorten(text: &str) -> String {
    text.chars().take(MAX_SUBJECT_CHARS).collect()
}
