//! The promoted fields of one event, kept apart from its line.

use jiff::Timestamp;

use crate::event::log::Event;
use crate::judge::ledger::{Ledger, Trial};
use crate::judge::timeline::Cell;
use crate::scenario::Rule;
use crate::store::LOG;

#[rustfmt::skip]
const COMPARED: &[&str] = &[
    "timestamp", "message", "event.action", "event.category", "session.id", "harness.name", "model", "prompt.text",
    "tool.name", "tool.command", "tool.path", "command.command", "command.duration_ms", "command.exit_code",
    "file.path", "file.operation", "approval.decision", "approval.reason", "approval.required", "mcp.server", "mcp.tool", "error.type",
    "gen_ai.tool.name", "gen_ai.tool.call.id", "gen_ai.token.type", "gen_ai.usage.input_tokens",
    "gen_ai.usage.output_tokens", "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cost_usd", "raw.metric_name",
];

pub struct Logged {
    pub line: usize,
    pub time: Option<Timestamp>,
    fields: Vec<(&'static str, String)>,
}

impl Logged {
    pub fn of(line: usize, event: &Event<'_>) -> Self {
        let populated = |path| Some((path, event.at(path).filter(|value| value.is_populated())?.plain().into_owned()));
        Self { line, time: event.time(), fields: COMPARED.iter().copied().filter_map(populated).collect() }
    }

    pub fn get(&self, path: &str) -> Option<&str> {
        debug_assert!(COMPARED.contains(&path), "{path} is not kept");
        self.fields.iter().find(|(name, _)| *name == path).map(|(_, value)| value.as_str())
    }

    pub fn text(&self, path: &str) -> &str {
        self.get(path).unwrap_or_default()
    }

    pub fn number(&self, path: &str) -> Option<f64> {
        self.get(path)?.parse().ok()
    }

    pub fn action(&self) -> &str {
        self.text("event.action")
    }

    /// A comparison of one of its fields.
    pub fn trial<'a>(&'a self, about: Trial<'a>, field: &'a str) -> Trial<'a> {
        Trial { place: Some((LOG, self.line)), field, logged: self.get(field), ..about }
    }

    pub fn cell(&self, prefix: &str) -> Cell {
        let detail = ["command.command", "file.path", "prompt.text", "mcp.tool", "tool.name"]
            .iter()
            .find_map(|path| self.get(path));
        Cell {
            label: format!("{prefix}{}", self.action()),
            detail: detail.unwrap_or_default().chars().take(400).collect(),
            line: self.line,
        }
    }

    pub fn invented(&self, ledger: &mut Ledger<'_>) {
        let cell = self.cell("");
        let claim = format!("{} {}", cell.label, cell.detail);
        let trial = Trial {
            subject: self.action(),
            place: Some((LOG, self.line)),
            logged: Some(claim.trim_end()),
            ..Trial::of(Rule::Invented)
        };
        ledger.record(false, trial);
    }
}
