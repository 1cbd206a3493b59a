//! Prints one run's verdict on the terminal. [`VerdictView`] decides what there is to say.
//!
//! A finding is one thing that is wrong (FAIL), could not be checked (WARN) or is worth knowing
//! (INFO). A known gap is a confirmed fault that does not fail a run.

use std::fmt::Display;
use std::time::Duration;

use anstyle::Style;

use super::style::{PLAIN, display_path, tone_style};
use crate::analysis::report::{
    DisplayProminence, FindingView, GapView, PassedCheckView, VerdictView,
};
use crate::base::text::{format_duration, one_line, printable};
use crate::cli::console::{BOLD, DIM, paint, print};
use crate::store::JudgedRun;

/// How much of a verdict to print.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum VerdictDetailLevel {
    /// Leaves out most INFO findings, as suits one passing run among many.
    Brief,
    /// Prints every finding.
    Findings,
    /// Also prints the checks that passed and the evidence for known gaps.
    Everything,
}

impl VerdictDetailLevel {
    /// Whether an item of this prominence is printed.
    fn includes(self, prominence: DisplayProminence) -> bool {
        let threshold = match self {
            Self::Brief => DisplayProminence::Notable,
            Self::Findings => DisplayProminence::Supporting,
            Self::Everything => DisplayProminence::OnRequest,
        };
        prominence >= threshold
    }
}

/// Prints a run's headline and, under it, its reason, notes, findings, gaps and passed checks.
pub fn print_run(run: &JudgedRun, detail: VerdictDetailLevel) {
    print_run_overview(run, detail);

    let view = VerdictView::new(run);
    for finding in view.findings() {
        if detail.includes(finding.prominence()) {
            print_finding(finding);
        }
    }
    for gap in view.known_gaps().chain(view.fixed_gaps()) {
        print_gap(gap, detail);
    }
    if detail.includes(PassedCheckView::PROMINENCE) {
        for check in view.passed_checks() {
            print_passed_check(check);
        }
    }
}

/// Prints a run's headline and, under it, its reason and its notes, such as the count of its events.
pub(super) fn print_run_overview(run: &JudgedRun, detail: VerdictDetailLevel) {
    let view = VerdictView::new(run);
    print_headline(run, view);
    if let Some(reason) = view.standalone_reason() {
        for line in printable(reason).lines() {
            print(format!("  {line}"));
        }
    }
    for note in view.notes() {
        if detail.includes(note.prominence) {
            print(format!("  {}", paint(DIM, note.text)));
        }
    }
}

/// Prints the outcome and the scenario, followed by the agent, the duration and the run's folder.
fn print_headline(run: &JudgedRun, view: VerdictView<'_>) {
    let mut facts = Vec::new();
    if let Some(agent_and_mode) = view.non_default_agent_and_mode() {
        facts.push(agent_and_mode);
    }
    if let Some(milliseconds) = run.meta.run.duration_ms {
        facts.push(format_duration(Duration::from_millis(milliseconds)));
    }
    facts.push(display_path(&run.dir));

    print(format!(
        "{} {}  {}",
        paint(tone_style(view.tone()), view.headline()),
        paint(BOLD, &run.verdict.scenario),
        paint(DIM, facts.join("  "))
    ));
}

fn print_finding(finding: FindingView<'_>) {
    print(format!(
        "  {} {}  {}",
        paint(tone_style(finding.tone()), finding.label()),
        paint(BOLD, finding.check_name()),
        one_line(finding.summary())
    ));
    let style = if finding.is_essential() { PLAIN } else { DIM };
    for line in finding.detail_lines() {
        print_detail_line(style, line);
    }
}

pub(super) fn print_gap(gap: GapView<'_>, detail: VerdictDetailLevel) {
    print(format!(
        "  {} {}  {}",
        paint(tone_style(gap.tone()), gap.label()),
        paint(BOLD, gap.id()),
        gap.inline_summary()
    ));
    if detail.includes(GapView::EVIDENCE_PROMINENCE) {
        for citation in gap.evidence() {
            print_detail_line(DIM, citation);
        }
    }
}

fn print_passed_check(check: PassedCheckView<'_>) {
    print(format!(
        "  {}   {}  {}",
        paint(tone_style(PassedCheckView::TONE), PassedCheckView::LABEL),
        printable(check.name),
        paint(DIM, one_line(check.summary))
    ));
}

/// Prints a line under a finding or a gap, aligned with its name.
fn print_detail_line(style: Style, line: impl Display) {
    print(format!("       {}", paint(style, line)));
}
