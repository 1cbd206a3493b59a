//! A run call by call: what was done, what was sent and what was logged.

use std::collections::BTreeMap;

use super::comparison::{Comparison, Ruling};
use super::source::Source;
use crate::format::record::did::{Place, SUBJECT_CHARS};
use crate::format::record::forwarded::Destination;
use crate::format::record::hook::HookCall;
use crate::format::record::logged::Event;
use crate::format::record::user::Answer;
use crate::format::record::{Did, Fate};
use crate::format::scenario::Rule;
use crate::store::TRANSCRIPT;

/// The rows of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timeline {
    /// In the order of the session.
    pub rows: Vec<Row>,
    /// Why a column is empty, if one is.
    pub note: Option<String>,
}

/// One prompt or call, or a moment of the session that only a hook sees.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// The tool's name, `prompt`, or a moment such as `start`.
    pub tool: String,
    /// The command, the path or the prompt.
    pub subject: String,
    /// A prompt has none.
    pub fate: Option<Fate>,
    /// What the user said, if they were asked.
    pub consent: Option<Answer>,
    pub in_subagent: bool,
    pub did: Option<Place>,
    /// Their lines are in `otlp.jsonl`.
    pub sent: Vec<Cell>,
    /// Their lines are in `hooks.jsonl`.
    pub hooks: Vec<Cell>,
    /// Their lines are in `runtime.jsonl`.
    pub logged: Vec<Cell>,
    /// One for each destination that got an event of it. Their lines are in `forwarded.jsonl`.
    pub forwarded: Vec<Cell>,
    pub marks: Vec<Mark>,
}

/// One record or event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    /// Such as `tool_result`, `command.executed` or `hook tool.invoked`.
    pub label: String,
    pub detail: String,
    pub line: usize,
    /// Of a sent record, its position among the entries of its export.
    pub position: Option<usize>,
}

/// How one field of a row fared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Such as `tool_result` or `hook before`.
    pub stage: String,
    pub rule: Rule,
    pub field: String,
    pub logged: Option<String>,
    /// The line of the log that was compared.
    pub line: Option<usize>,
    pub ruling: Ruling,
}

fn shortened(text: &str) -> String {
    text.chars().take(SUBJECT_CHARS).collect()
}

impl Row {
    /// The worst of its marks.
    pub fn ruling(&self) -> Ruling {
        self.marks
            .iter()
            .map(|mark| &mark.ruling)
            .max()
            .cloned()
            .unwrap_or_default()
    }
}

/// A timeline while the judge fills it.
pub(super) struct Chronicle {
    /// The prompts, then the calls, then the moments of hooks.
    rows: Vec<Row>,
    prompts: usize,
    /// The row of each hook call, by its line.
    row_of_hook: BTreeMap<usize, usize>,
    pub note: Option<String>,
}

impl Chronicle {
    /// With only what was done.
    pub(super) fn of(did: &Did) -> Self {
        let prompts = did.prompts.iter().map(|prompt| Row {
            tool: "prompt".to_owned(),
            subject: shortened(prompt.text.as_deref().unwrap_or_default()),
            did: prompt.place,
            ..Row::default()
        });
        let calls = did.calls.iter().map(|call| Row {
            tool: call.tool.name.clone(),
            subject: call.subject.clone(),
            fate: Some(call.fate),
            consent: call.consent,
            in_subagent: call.in_subagent,
            did: Some(call.place),
            ..Row::default()
        });
        Self {
            rows: prompts.chain(calls).collect(),
            prompts: did.prompts.len(),
            row_of_hook: BTreeMap::new(),
            note: None,
        }
    }

    fn index(&self, source: &Source<'_>) -> Option<usize> {
        let of_call = source.call.map(|call| self.prompts + call.number - 1);
        let of_hook = || self.row_of_hook.get(&source.hook?.line).copied();
        of_call
            .or(source.prompt.map(|(index, _)| index))
            .or_else(of_hook)
    }

    fn row(&mut self, source: &Source<'_>) -> Option<&mut Row> {
        let index = self.index(source)?;
        self.rows.get_mut(index)
    }

    pub(super) fn add_hook_call(&mut self, source: &Source<'_>) {
        let Some(HookCall { line, run, meaning }) = source.hook else {
            return;
        };
        let index = self.index(source).unwrap_or_else(|| {
            let tool = source
                .kind
                .to_string()
                .replace("hook-", "")
                .replace('-', " ");
            self.rows.push(Row {
                tool,
                ..Row::default()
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
            Cell {
                label: format!("hook {}", meaning.name),
                detail,
                line: *line,
                position: None,
            },
        );
    }

    /// Puts the rows in the order of the transcript, with what only the journal has after them. A hook's own row
    /// follows the last that had a hook call before it.
    pub(super) fn finish(self) -> Timeline {
        let position = |row: &Row| {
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
        Timeline {
            rows: keyed.into_iter().map(|(_, row)| row).collect(),
            note: self.note,
        }
    }

    pub(super) fn add_sent(&mut self, source: &Source<'_>) {
        if let Some((row, record)) = self.row(source).zip(source.record) {
            row.sent.push(Cell {
                label: source.stage(),
                detail: shortened(record.detail()),
                line: record.line,
                position: Some(record.position),
            });
        }
    }

    pub(super) fn add_logged(&mut self, source: &Source<'_>, line: usize, event: &Event<'_>) {
        let Some(row) = self.row(source) else { return };
        let label = format!(
            "{}{}",
            if source.kind.is_hook() { "hook " } else { "" },
            event.action()
        );
        let at = row.logged.partition_point(|cell| cell.line < line);
        row.logged.insert(
            at,
            Cell {
                label,
                detail: shortened(event.subject()),
                line,
                position: None,
            },
        );
    }

    fn row_of_logged(&mut self, line: usize) -> Option<&mut Row> {
        self.rows
            .iter_mut()
            .find(|row| row.logged.iter().any(|cell| cell.line == line))
    }

    /// Notes the request that took a line of the log to a destination.
    pub(super) fn add_forwarded(
        &mut self,
        logged: usize,
        destination: Destination,
        request: usize,
    ) {
        let Some(row) = self.row_of_logged(logged) else {
            return;
        };
        let label = format!("→ {destination}");
        row.forwarded.retain(|cell| cell.label != label);
        row.forwarded.push(Cell {
            label,
            detail: String::new(),
            line: request,
            position: None,
        });
    }

    pub(super) fn mark_forwarded(
        &mut self,
        logged: usize,
        to: Destination,
        comparison: &Comparison<'_>,
        ruling: Ruling,
    ) {
        let (stage, rule, field) = (
            format!("forwarded to {to}"),
            comparison.rule,
            comparison.field.to_owned(),
        );
        let mark = Mark {
            stage,
            rule,
            field,
            logged: comparison.forwarded.map(str::to_owned),
            line: Some(logged),
            ruling,
        };
        self.row_of_logged(logged)
            .into_iter()
            .for_each(|row| row.marks.push(mark.clone()));
    }

    /// A right value is kept only where two runs would have the same one.
    pub(super) fn mark(&mut self, comparison: &Comparison<'_>, ruling: &Ruling) {
        use Rule::{Action, Command, Decision, Failure, Mcp, Path, Prompt};
        let is_steady = matches!(
            comparison.rule,
            Action | Command | Decision | Failure | Mcp | Path | Prompt
        );
        let Some(source) = comparison.source() else {
            return;
        };
        if let Some(row) = self
            .row(source)
            .filter(|_| *ruling != Ruling::Kept || (is_steady && comparison.logged.is_some()))
        {
            let (field, logged) = (
                comparison.field.to_owned(),
                comparison.logged.map(str::to_owned),
            );
            row.marks.push(Mark {
                stage: source.stage(),
                rule: comparison.rule,
                field,
                logged,
                line: comparison
                    .place
                    .filter(|place| place.file == crate::store::LOG)
                    .map(|place| place.line),
                ruling: ruling.clone(),
            });
        }
    }
}
