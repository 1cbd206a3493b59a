//! A run call by call: what was done, what was sent and what was logged.

use super::did::{DidCall, Fate};
use super::ledger::{Ruling, Trial};
use crate::scenario::Rule;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timeline {
    /// The prompts, then the calls in the order they were made.
    pub rows: Vec<Row>,
    /// Why the sent and logged columns are empty, if they are.
    pub note: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// The tool's name, or `prompt`.
    pub tool: String,
    /// The command, the path or the prompt.
    pub subject: String,
    /// A prompt has none.
    pub fate: Option<Fate>,
    pub in_subagent: bool,
    /// In `transcript.jsonl`.
    pub did_line: Option<usize>,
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

impl Row {
    /// The worst of its marks.
    pub fn ruling(&self) -> Ruling {
        self.marks.iter().map(|mark| &mark.ruling).max().cloned().unwrap_or_default()
    }

    /// A right value is kept only where two runs would have the same one.
    pub(super) fn mark(&mut self, stage: &str, trial: &Trial<'_>, ruling: Ruling) {
        use Rule::{Action, Command, Decision, Failure, Mcp, Path, Prompt};
        if ruling != Ruling::Kept || matches!(trial.rule, Action | Command | Decision | Failure | Mcp | Path | Prompt) {
            let (stage, field, logged) = (stage.to_owned(), trial.field.to_owned(), trial.logged.map(str::to_owned));
            self.marks.push(Mark { stage, rule: trial.rule, field, logged, ruling });
        }
    }
}

impl Timeline {
    pub(super) fn add_call(&mut self, call: &DidCall) {
        self.rows.push(Row {
            tool: call.tool.clone(),
            subject: call.subject.clone(),
            fate: Some(call.fate),
            in_subagent: call.in_subagent,
            did_line: Some(call.line),
            ..Row::default()
        });
    }

    /// Returns its row.
    pub(super) fn add_prompt(&mut self, text: &str) -> usize {
        self.rows.push(Row { tool: "prompt".to_owned(), subject: text.chars().take(400).collect(), ..Row::default() });
        self.rows.len() - 1
    }

    /// Rows are known by their index until the join is over; then the prompts go first.
    pub(super) fn close(&mut self) {
        self.rows.sort_by_key(|row| row.did_line);
    }
}
