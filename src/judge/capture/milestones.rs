//! Hook events that belong to no call or prompt. They have nothing to be joined by, so they are counted.

use super::logged::Logged;
use super::sent::{Record, Sent};
use crate::judge::Hop;
use crate::judge::ledger::{Ledger, Trial};
use crate::scenario::Rule;
use crate::store::LOG;
use crate::text::count;

/// Claude Code's name for the hook, the action that Beacon logs for it, and how often every session has it.
const KINDS: [(&str, &str, usize); 5] = [
    ("SessionStart", "session.started", 1),
    ("Stop", "tool.completed", 0),
    ("SubagentStart", "subagent.started", 0),
    ("SubagentStop", "subagent.stopped", 0),
    // It runs after Claude Code's last export.
    ("SessionEnd", "session.ended", 1),
];

/// The lines of the events of each kind.
#[derive(Default)]
pub struct Milestones([Vec<usize>; KINDS.len()]);

impl Milestones {
    pub fn event(&mut self, logged: &Logged) {
        if let Some(kind) = KINDS.iter().position(|(_, action, _)| *action == logged.action()) {
            self.0[kind].push(logged.line);
        }
    }

    /// Holds them against the runs of hooks that Claude Code reported.
    pub fn finish(&self, sent: &Sent, required: bool, tap_is_whole: bool, ledger: &mut Ledger<'_>) {
        let runs: Vec<&Record> = sent.records.iter().filter(|record| record.name == "hook_execution_start").collect();
        for ((hook, subject, least), lines) in KINDS.into_iter().zip(&self.0) {
            let ran = runs.iter().filter(|record| record.get("hook_event") == Some(hook)).count().max(least);
            let (did, logged) = (format!("{hook}, {}", count(ran, "time")), count(lines.len(), "time"));
            let trial = Trial { subject, did: Some(&did), logged: Some(&logged), ..Trial::of(Rule::Hooks) };
            if required && ran > 0 {
                ledger.record(lines.len() >= ran, trial);
            }
            // A Claude Code that reports no hook at all gives no number to stay within.
            if tap_is_whole && !runs.is_empty() && !lines.is_empty() {
                let rule = if ran == 0 { Rule::Invented } else { Rule::Once };
                let place = lines.get(ran).map(|line| (LOG, *line));
                ledger.record(place.is_none(), Trial { rule, hop: Hop::DidToLogged, place, ..trial });
            }
        }
    }
}
