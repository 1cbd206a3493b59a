//! Decides what is shown of one run's verdict, for the terminal, the dashboard, Markdown and JUnit.
//!
//! The view chooses the words, the tone (good, bad and so on) and the prominence (importance) of
//! each item. An output then chooses which sections to show, where to put them and how much detail
//! it has room for.
//!
//! A *finding* is a failure, a warning or a note from one check. A *gap* is a known fault, which is
//! reported but does not fail the run.

use std::collections::BTreeMap;

use super::emphasis::{DisplayProminence, DisplayTone};
use super::finding_view::FindingView;
use super::gap_view::GapView;
use crate::base::text::{one_line, pluralize};
use crate::format::record::CollectionMode;
use crate::store::JudgedRun;
use crate::store::verdict::{
    FindingSeverity, PassedCheck, Verdict, VerdictOutcome, sorted_by_count,
};

/// How the names of the checks on installing and removing Beacon start.
const INSTALL_CHECK_PREFIXES: [&str; 4] = ["install.", "reinstall.", "rollback.", "uninstall."];

/// Beacon's log calls the program behind an event its harness. These harnesses are not agents.
const NON_AGENT_HARNESSES: [&str; 4] = ["endpoint", "beacon", "test_harness", ""];

/// The most names that a note lists with their counts.
const MAX_COUNTED_NAMES: usize = 20;

/// A run's verdict, ready to be laid out.
///
/// The view only borrows the run and builds each item when it is asked for, so the dashboard pays
/// nothing for the parts that are folded.
#[derive(Clone, Copy)]
pub struct VerdictView<'a> {
    run: &'a JudgedRun,
    verdict: &'a Verdict,
}

/// One line of background on a run, such as how many events its log has.
pub struct VerdictNote {
    pub text: String,
    pub prominence: DisplayProminence,
}

/// A check that ran and found nothing wrong.
#[derive(Clone, Copy)]
pub struct PassedCheckView<'a> {
    pub name: &'a str,
    pub summary: &'a str,
}

impl<'a> VerdictView<'a> {
    /// The words that go before [`Self::fired_rules`].
    pub const FIRED_RULES_LABEL: &'static str = "threat rules fired";

    pub fn new(run: &'a JudgedRun) -> Self {
        Self {
            run,
            verdict: &run.verdict,
        }
    }

    /// Returns the outcome with its caveats, such as `PASS (2 known gaps)`.
    pub fn headline(self) -> String {
        self.verdict.headline()
    }

    /// Returns the tone of the outcome.
    pub fn tone(self) -> DisplayTone {
        self.verdict.outcome.into()
    }

    /// Returns the part of the headline after the outcome, such as ` (2 known gaps)`. It is empty
    /// if nothing qualifies the outcome.
    pub fn caveats(self) -> String {
        self.verdict.caveats()
    }

    /// Returns the tone of [`Self::caveats`]. A warning takes precedence over a known gap.
    pub fn caveats_tone(self) -> DisplayTone {
        let mut warnings = self.verdict.findings_with_severity(FindingSeverity::Warn);
        if warnings.next().is_some() {
            DisplayTone::Caution
        } else {
            DisplayTone::KnownGap
        }
    }

    /// Returns the agent and the collection mode (`--via`), such as `codex via user`, leaving out
    /// whichever is the default. It is `None` for the default agent under `beacon ci exec`, and for a
    /// snapshot.
    pub fn non_default_agent_and_mode(self) -> Option<String> {
        let release = self.run.meta.agent_release();
        let mode = self.run.meta.collection_mode();
        if release.is_snapshot() {
            return None;
        }
        match (release.label_unless_default(), mode) {
            (None, CollectionMode::Ci) => None,
            (None, mode) => Some(format!("via {mode}")),
            (Some(agent), CollectionMode::Ci) => Some(agent.to_owned()),
            (Some(agent), mode) => Some(format!("{agent} via {mode}")),
        }
    }

    /// Returns the reason for the outcome, or `None` if it has none or a failing finding gives it.
    pub fn standalone_reason(self) -> Option<&'a str> {
        self.verdict.standalone_reason()
    }

    /// Returns the reason for an outcome other than FAIL, or `None` if there is no such reason.
    pub fn reason_unless_failed(self) -> Option<&'a str> {
        if self.verdict.outcome == VerdictOutcome::Fail {
            return None;
        }
        self.verdict.reason.as_deref()
    }

    /// Returns a message that stands without the findings, such as `FAIL: a command is missing`.
    pub fn outcome_with_reason(self) -> String {
        let reason = self.verdict.reason.as_deref().unwrap_or_default();
        format!("{}: {reason}", self.verdict.outcome)
    }

    /// Returns every finding: the failures first, then the warnings, then the notes.
    pub fn findings(self) -> impl Iterator<Item = FindingView<'a>> {
        let findings = self.verdict.findings.iter();
        findings.map(move |finding| FindingView::new(finding, self.verdict))
    }

    /// Returns each finding as plain text, except those that are listed under their cause.
    pub(super) fn finding_texts(self) -> impl Iterator<Item = String> {
        self.findings()
            .filter(|finding| !finding.is_consequence())
            .map(FindingView::plain_text)
    }

    /// Returns the gaps that occurred in this run.
    pub fn known_gaps(self) -> impl Iterator<Item = GapView<'a>> {
        self.verdict.known_gaps.iter().map(GapView::known)
    }

    /// Returns the gaps that could have occurred in this run and did not.
    pub fn fixed_gaps(self) -> impl Iterator<Item = GapView<'a>> {
        self.verdict.fixed_gaps.iter().map(GapView::fixed)
    }

    pub fn passed_checks(self) -> impl Iterator<Item = PassedCheckView<'a>> {
        self.verdict.passed.iter().map(PassedCheckView::new)
    }

    /// Returns the fields in Beacon's log that had no known value to be checked against.
    pub fn unchecked_fields(self) -> impl Iterator<Item = &'a str> {
        self.verdict.unchecked.iter().map(String::as_str)
    }

    /// Returns the action of each item in the scenario's `expect` list that failed, such as
    /// `command.executed`.
    pub fn failed_expectation_actions(self) -> impl Iterator<Item = &'a str> {
        let failures = self.verdict.findings_with_severity(FindingSeverity::Fail);
        failures.filter_map(|finding| {
            // The check of an expectation is named like `expect[1].command.executed`.
            let (_index, action) = finding.check.strip_prefix("expect[")?.split_once("].")?;
            Some(action)
        })
    }

    /// Returns a list of the threat rules that `beacon scan` reported, or `None` if it reported
    /// none or did not run.
    pub fn fired_rules(self) -> Option<String> {
        match &self.verdict.rules_fired {
            // A snapshot makes every rule fire.
            Some(rules) if !rules.is_empty() && !self.run.meta.is_snapshot() => {
                Some(rules.join(", "))
            }
            _ => None,
        }
    }

    /// Returns a line on which copy of the scenario `verify` used, or `None` if the verdict does
    /// not come from `verify`.
    pub fn scenario_source_line(self) -> Option<String> {
        let source = self.run.scenario_source.as_ref()?;
        Some(format!("checked against {source}"))
    }

    /// Returns the scenario's reason for replacing a shipped one, or `None` if it gives none.
    pub fn replacement_line(self) -> Option<String> {
        let reason = self.run.meta.run.replaces_shipped.as_ref()?;
        Some(format!("replaces the shipped scenario: {reason}"))
    }

    /// Returns the background on the run: the scenario's source, the events, the harnesses that
    /// reported them and the threat rules that fired.
    pub fn notes(self) -> Vec<VerdictNote> {
        let mut notes = Vec::new();
        if let Some(line) = self.scenario_source_line() {
            notes.push(VerdictNote::notable(line));
        }
        notes.extend(self.replacement_line().map(VerdictNote::notable));
        if self.verdict.event_count > 0 {
            let total = pluralize(self.verdict.event_count as usize, "event");
            let by_action = format_counts(&self.verdict.action_histogram);
            notes.push(VerdictNote::notable(format!("{total}: {by_action}")));
        }
        if let Some(note) = self.harness_note() {
            notes.push(note);
        }
        if let Some(rules) = self.fired_rules() {
            let label = Self::FIRED_RULES_LABEL;
            notes.push(VerdictNote::notable(format!("{label}: {rules}")));
        }
        notes
    }

    /// Returns a note on the harnesses, which are the programs that Beacon attributed the events
    /// to. It is more prominent if they include several agents, and `None` if the log names no
    /// harness.
    fn harness_note(self) -> Option<VerdictNote> {
        let harnesses = &self.verdict.harness_names;
        if harnesses.is_empty() {
            return None;
        }

        let counts = format_counts(harnesses);
        let agent_count = harnesses
            .keys()
            .filter(|name| !NON_AGENT_HARNESSES.contains(&name.as_str()))
            .count();
        if agent_count > 1 {
            let text =
                format!("more than one harness (agent name) is on this session's events: {counts}");
            return Some(VerdictNote::notable(text));
        }
        Some(VerdictNote {
            text: format!("events by harness (agent name): {counts}"),
            prominence: DisplayProminence::Supporting,
        })
    }

    /// Returns the headline, the reason, the findings and the known gaps as plain text.
    pub fn clipboard_text(self) -> String {
        let scenario = &self.verdict.scenario;
        let mut lines = vec![format!(
            "{} {scenario} ({})",
            self.headline(),
            self.run.name()
        )];
        if let Some(reason) = self.reason_unless_failed() {
            lines.push(reason.to_owned());
        }
        lines.extend(self.finding_texts());
        lines.extend(self.known_gaps().map(GapView::clipboard_text));
        lines.join("\n")
    }
}

impl VerdictNote {
    fn notable(text: String) -> Self {
        Self {
            text,
            prominence: DisplayProminence::Notable,
        }
    }
}

impl<'a> PassedCheckView<'a> {
    /// The word that marks a passed check.
    pub const LABEL: &'static str = "ok";
    pub const TONE: DisplayTone = DisplayTone::Good;
    pub const PROMINENCE: DisplayProminence = DisplayProminence::OnRequest;

    fn new(passed: &'a PassedCheck) -> Self {
        Self {
            name: &passed.check,
            summary: &passed.summary,
        }
    }

    /// Whether the check is about installing, reinstalling, rolling back or uninstalling Beacon.
    pub fn is_install_check(&self) -> bool {
        INSTALL_CHECK_PREFIXES
            .iter()
            .any(|prefix| self.name.starts_with(prefix))
    }
}

/// Lists the most frequent names with their counts, such as `file.read 3, prompt.submitted 1`.
fn format_counts(counts: &BTreeMap<String, u64>) -> String {
    let mut entries = Vec::new();
    for (name, count) in sorted_by_count(counts).into_iter().take(MAX_COUNTED_NAMES) {
        let name = if name.is_empty() { "(none)" } else { name };
        entries.push(format!("{name} {count}"));
    }
    one_line(&entries.join(", "))
}
