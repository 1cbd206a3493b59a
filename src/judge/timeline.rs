//! A run call by call: what was done, what was sent and what was logged.

use super::comparison::{Comparison, Ruling};
use super::source::Source;
use crate::record::did::{Place, SUBJECT_CHARS};
use crate::record::logged::Event;
use crate::record::{Did, Fate};
use crate::scenario::Rule;

/// The rows of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timeline {
    /// The prompts, then the calls in the order they were made.
    pub rows: Vec<Row>,
    /// Why a column is empty, if one is.
    pub note: Option<String>,
}

/// One prompt or call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// The tool's name, or `prompt`.
    pub tool: String,
    /// The command, the path or the prompt.
    pub subject: String,
    /// A prompt has none.
    pub fate: Option<Fate>,
    pub in_subagent: bool,
    pub did: Option<Place>,
    /// Their lines are in `otlp.jsonl`.
    pub sent: Vec<Cell>,
    /// Their lines are in `runtime.jsonl`.
    pub logged: Vec<Cell>,
    pub marks: Vec<Mark>,
}

/// One record or event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    /// Such as `tool_result`, `command.executed` or `hook tool.invoked`.
    pub label: String,
    pub detail: String,
    pub line: usize,
}

/// How one field of a row fared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Such as `tool_result` or `hook before`.
    pub stage: String,
    pub rule: Rule,
    pub field: String,
    pub logged: Option<String>,
    pub ruling: Ruling,
}

fn shortened(text: &str) -> String {
    text.chars().take(SUBJECT_CHARS).collect()
}

impl Row {
    /// The worst of its marks.
    pub fn ruling(&self) -> Ruling {
        self.marks.iter().map(|mark| &mark.ruling).max().cloned().unwrap_or_default()
    }
}

impl Timeline {
    /// With only what was done.
    pub(super) fn of(did: &Did) -> Self {
        let prompts = did.prompts.iter().map(|prompt| Row {
            tool: "prompt".to_owned(),
            subject: shortened(prompt.text.as_deref().unwrap_or_default()),
            ..Row::default()
        });
        let calls = did.calls.iter().map(|call| Row {
            tool: call.tool.name.clone(),
            subject: call.subject.clone(),
            fate: Some(call.fate),
            in_subagent: call.in_subagent,
            did: Some(call.place),
            ..Row::default()
        });
        Self { rows: prompts.chain(calls).collect(), note: None }
    }

    fn row(&mut self, source: &Source<'_>) -> Option<&mut Row> {
        let prompts = self.rows.partition_point(|row| row.fate.is_none());
        let of_call = source.call.map(|call| prompts + call.number - 1);
        self.rows.get_mut(of_call.or(source.prompt.map(|(index, _)| index))?)
    }

    pub(super) fn add_sent(&mut self, source: &Source<'_>) {
        if let Some((row, record)) = self.row(source).zip(source.record) {
            row.sent.push(Cell { label: source.stage(), detail: shortened(record.detail()), line: record.line });
        }
    }

    pub(super) fn add_logged(&mut self, source: &Source<'_>, line: usize, event: &Event<'_>) {
        let Some(row) = self.row(source) else { return };
        let label = format!("{}{}", if source.kind.is_hook() { "hook " } else { "" }, event.action());
        let at = row.logged.partition_point(|cell| cell.line < line);
        row.logged.insert(at, Cell { label, detail: shortened(event.subject()), line });
    }

    /// A right value is kept only where two runs would have the same one.
    pub(super) fn mark(&mut self, comparison: &Comparison<'_>, ruling: &Ruling) {
        use Rule::{Action, Command, Decision, Failure, Mcp, Path, Prompt};
        let is_steady = matches!(comparison.rule, Action | Command | Decision | Failure | Mcp | Path | Prompt);
        let Some(source) = comparison.source() else { return };
        if let Some(row) =
            self.row(source).filter(|_| *ruling != Ruling::Kept || (is_steady && comparison.logged.is_some()))
        {
            let (field, logged) = (comparison.field.to_owned(), comparison.logged.map(str::to_owned));
            row.marks.push(Mark {
                stage: source.stage(),
                rule: comparison.rule,
                field,
                logged,
                ruling: ruling.clone(),
            });
        }
    }
}
