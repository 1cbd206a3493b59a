//! A run call by call: what was done, what was sent and what was logged.

use std::collections::BTreeMap;

use super::comparison::{ComparisonOutcome, RuleComparison};
use super::event_source::EventSource;
use super::rule_table::{CapabilityRole, rule_spec};
use crate::format::record::did::{MAX_SUBJECT_CHARS, RunFileLine};
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::hook::ParsedHookCall;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::record::{CallOutcome, DidRecord};
use crate::format::scenario::JudgeRule;
use crate::store::TRANSCRIPT;

/// The rows of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunTimeline {
    /// In the order of the session.
    pub rows: Vec<RunTimelineRow>,
    /// Why a column is empty, if one is.
    pub note: Option<String>,
}

/// One prompt or call, or a moment of the session that only a hook sees.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunTimelineRow {
    /// The tool's name, `prompt`, or a moment such as `start`.
    pub tool: String,
    /// The command, the path or the prompt.
    pub subject: String,
    /// A prompt has none.
    pub fate: Option<CallOutcome>,
    /// What the user said, if they were asked.
    pub consent: Option<PermissionAnswer>,
    pub in_subagent: bool,
    pub did: Option<RunFileLine>,
    /// Their lines are in `otlp.jsonl`.
    pub sent: Vec<RunTimelineEntry>,
    /// Their lines are in `hooks.jsonl`.
    pub hooks: Vec<RunTimelineEntry>,
    /// Their lines are in `runtime.jsonl`.
    pub logged: Vec<RunTimelineEntry>,
    /// One for each destination that got an event of it. Their lines are in `forwarded.jsonl`.
    pub forwarded: Vec<RunTimelineEntry>,
    pub field_outcomes: Vec<TimelineFieldOutcome>,
}

/// One record or event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunTimelineEntry {
    /// Such as `tool_result`, `command.executed` or `hook tool.invoked`.
    pub label: String,
    pub detail: String,
    pub line: usize,
    /// Of a sent record, its position among the entries of its export.
    pub position: Option<usize>,
}

/// How one field of a row fared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimelineFieldOutcome {
    /// Such as `tool_result` or `hook before`.
    pub stage: String,
    pub rule: JudgeRule,
    pub field: String,
    pub logged: Option<String>,
    /// The line of the log that was compared.
    pub line: Option<usize>,
    pub outcome: ComparisonOutcome,
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_SUBJECT_CHARS).collect()
}

impl RunTimelineRow {
    /// The worst of its marks.
    pub fn worst_outcome(&self) -> ComparisonOutcome {
        self.field_outcomes
            .iter()
            .map(|mark| &mark.outcome)
            .max()
            .cloned()
            .unwrap_or_default()
    }
}

/// A timeline while the judge fills it.
pub(super) struct TimelineBuilder {
    /// The prompts, then the calls, then the moments of hooks.
    rows: Vec<RunTimelineRow>,
    prompts: usize,
    /// The row of each hook call, by its line.
    row_of_hook: BTreeMap<usize, usize>,
    pub note: Option<String>,
}

impl TimelineBuilder {
    /// With only what was done.
    pub(super) fn from_did(did: &DidRecord) -> Self {
        let prompts = did.prompts.iter().map(|prompt| RunTimelineRow {
            tool: "prompt".to_owned(),
            subject: shortened(prompt.text.as_deref().unwrap_or_default()),
            did: prompt.location,
            ..RunTimelineRow::default()
        });
        let calls = did.calls.iter().map(|call| RunTimelineRow {
            tool: call.tool.name.clone(),
            subject: call.subject.clone(),
            fate: Some(call.outcome),
            consent: call.user_answer,
            in_subagent: call.in_subagent,
            did: Some(call.location),
            ..RunTimelineRow::default()
        });
        Self {
            rows: prompts.chain(calls).collect(),
            prompts: did.prompts.len(),
            row_of_hook: BTreeMap::new(),
            note: None,
        }
    }

    fn index(&self, source: &EventSource<'_>) -> Option<usize> {
        let of_call = source.call.map(|call| self.prompts + call.number - 1);
        let of_hook = || self.row_of_hook.get(&source.hook_call?.line).copied();
        of_call
            .or(source.prompt.map(|(index, _)| index))
            .or_else(of_hook)
    }

    fn row(&mut self, source: &EventSource<'_>) -> Option<&mut RunTimelineRow> {
        let index = self.index(source)?;
        self.rows.get_mut(index)
    }

    pub(super) fn add_hook_call(&mut self, source: &EventSource<'_>) {
        let Some(ParsedHookCall {
            line,
            run,
            payload: meaning,
        }) = source.hook_call
        else {
            return;
        };
        let index = self.index(source).unwrap_or_else(|| {
            let tool = source
                .kind
                .to_string()
                .replace("hook-", "")
                .replace('-', " ");
            self.rows.push(RunTimelineRow {
                tool,
                ..RunTimelineRow::default()
            });
            self.rows.len() - 1
        });
        let code = run
            .code
            .filter(|code| *code != 0)
            .map(|code| format!(", exit {code}"))
            .unwrap_or_default();
        let detail = run
            .ms
            .map_or_else(|| "cut off".to_owned(), |ms| format!("{ms:.0} ms{code}"));
        self.row_of_hook.insert(*line, index);
        let cells = &mut self.rows[index].hooks;
        let at = cells.partition_point(|cell| cell.line < *line);
        cells.insert(
            at,
            RunTimelineEntry {
                label: format!("hook {}", meaning.name),
                detail,
                line: *line,
                position: None,
            },
        );
    }

    /// Puts the rows in the order of the transcript, with what only the journal has after them. A hook's own row
    /// follows the last that had a hook call before it.
    pub(super) fn finish(self) -> RunTimeline {
        let position = |row: &RunTimelineRow| {
            row.did
                .map_or((false, 0), |place| (place.file != TRANSCRIPT, place.line))
        };
        let mut keys: Vec<((bool, usize), usize)> =
            self.rows.iter().map(|row| (position(row), 0)).collect();
        let mut latest = (false, 0);
        for (&line, &index) in &self.row_of_hook {
            match self.rows[index].did {
                None if index >= self.prompts => keys[index] = (latest, line),
                Some(place) if place.file != TRANSCRIPT => keys[index] = (latest, line),
                _ => latest = latest.max(keys[index].0),
            }
        }
        let mut keyed: Vec<_> = keys.into_iter().zip(self.rows).collect();
        keyed.sort_by_key(|(key, _)| *key);
        RunTimeline {
            rows: keyed.into_iter().map(|(_, row)| row).collect(),
            note: self.note,
        }
    }

    pub(super) fn add_sent(&mut self, source: &EventSource<'_>) {
        if let Some((row, record)) = self.row(source).zip(source.sent_record) {
            row.sent.push(RunTimelineEntry {
                label: source.stage_name(),
                detail: shortened(record.key_field()),
                line: record.line,
                position: Some(record.index_in_export),
            });
        }
    }

    pub(super) fn add_logged(
        &mut self,
        source: &EventSource<'_>,
        line: usize,
        event: &LoggedEvent<'_>,
    ) {
        let Some(row) = self.row(source) else { return };
        let label = format!(
            "{}{}",
            if source.kind.is_hook() { "hook " } else { "" },
            event.action()
        );
        let at = row.logged.partition_point(|cell| cell.line < line);
        row.logged.insert(
            at,
            RunTimelineEntry {
                label,
                detail: shortened(event.key_field()),
                line,
                position: None,
            },
        );
    }

    fn row_of_logged(&mut self, line: usize) -> Option<&mut RunTimelineRow> {
        self.rows
            .iter_mut()
            .find(|row| row.logged.iter().any(|cell| cell.line == line))
    }

    /// Notes the request that took a line of the log to a destination.
    pub(super) fn add_forwarded(
        &mut self,
        logged: usize,
        destination: ForwardDestination,
        request: usize,
    ) {
        let Some(row) = self.row_of_logged(logged) else {
            return;
        };
        let label = format!("→ {destination}");
        row.forwarded.retain(|cell| cell.label != label);
        row.forwarded.push(RunTimelineEntry {
            label,
            detail: String::new(),
            line: request,
            position: None,
        });
    }

    pub(super) fn add_forwarded_outcome(
        &mut self,
        logged: usize,
        to: ForwardDestination,
        comparison: &RuleComparison<'_>,
        ruling: ComparisonOutcome,
    ) {
        let (stage, rule, field) = (
            format!("forwarded to {to}"),
            comparison.rule,
            comparison.field.to_owned(),
        );
        let mark = TimelineFieldOutcome {
            stage,
            rule,
            field,
            logged: comparison.forwarded.map(str::to_owned),
            line: Some(logged),
            outcome: ruling,
        };
        self.row_of_logged(logged)
            .into_iter()
            .for_each(|row| row.field_outcomes.push(mark.clone()));
    }

    /// A right value is kept only where two runs would have the same one.
    pub(super) fn add_outcome(
        &mut self,
        comparison: &RuleComparison<'_>,
        ruling: &ComparisonOutcome,
    ) {
        let is_steady = matches!(
            rule_spec(comparison.rule).capability,
            CapabilityRole::Value | CapabilityRole::Decision | CapabilityRole::CallFailure
        );
        let Some(source) = comparison.source() else {
            return;
        };
        if let Some(row) = self.row(source).filter(|_| {
            *ruling != ComparisonOutcome::Passed || (is_steady && comparison.logged.is_some())
        }) {
            let (field, logged) = (
                comparison.field.to_owned(),
                comparison.logged.map(str::to_owned),
            );
            row.field_outcomes.push(TimelineFieldOutcome {
                stage: source.stage_name(),
                rule: comparison.rule,
                field,
                logged,
                line: comparison
                    .place
                    .filter(|place| place.file == crate::store::LOG)
                    .map(|place| place.line),
                outcome: ruling.clone(),
            });
        }
    }
}
