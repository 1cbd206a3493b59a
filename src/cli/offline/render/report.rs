//! Prints the result of a whole command on the terminal: its runs and then their totals.

use std::collections::HashSet;

use super::style::{PLAIN, outcome_style, success_style};
use super::table::{TerminalTableRow, print_table};
use super::verdict::{VerdictDetailLevel, print_run_in_batch, print_shared_findings};
use crate::analysis::report::{OutcomeGrid, RunsReport, RunsSummary, SharedFindings, VerdictView};
use crate::base::text::{pluralize, printable};
use crate::cli::console::{BAD, BOLD, CAUTION, DIM, paint, print};
use crate::cli::offline::change_coverage::print_change_coverage;
use crate::store::history::TestedConfiguration;
use crate::store::verdict::VerdictOutcome;
use crate::store::{JudgedRun, SkippedScenario};

/// The summary has a line for each setup that was tested, and prints at most this many. That is
/// enough for every agent with each way in which Beacon can collect.
const MAX_SETUP_LINES: usize = 16;

/// Prints the skipped scenarios, the runs, the grid of outcomes if there is one, and the totals.
pub fn print_report(report: &RunsReport) {
    for skipped in SkippedScenario::merge_by_reason(&report.skipped) {
        print_skipped(&skipped);
    }

    let grid = report.outcome_grid();
    print_runs(&report.runs, grid.is_some());
    if let Some(grid) = &grid {
        print_outcome_grid(grid);
    }
    print_summary(report);
}

/// Prints why a scenario does not run, and how to change that if we know.
pub fn print_skipped(skipped: &SkippedScenario) {
    print(format!(
        "{} {}  {}",
        paint(CAUTION, "SKIPPED"),
        paint(BOLD, &skipped.scenario),
        printable(&skipped.reason)
    ));
    if let Some(fix) = &skipped.fix {
        let aligned_fix = printable(fix).replace('\n', "\n       ");
        print(format!("  fix: {aligned_fix}"));
    }
}

/// Prints each run, and then the findings that several have. A failed run is left out if those say
/// all that there is to say of it. With `skip_repeated_passes`, a passing run is left out if an
/// earlier one had the same scenario, headline and setup.
fn print_runs(runs: &[JudgedRun], skip_repeated_passes: bool) {
    let mut printed_passes = HashSet::new();
    let shared = SharedFindings::from_runs(runs);
    for run in runs.iter().filter(|run| !shared.explains_failure_of(run)) {
        let passed = run.verdict.outcome == VerdictOutcome::Pass;
        if passed && skip_repeated_passes {
            let headline = VerdictView::new(run).headline();
            let setup = TestedConfiguration::from_meta(&run.meta).to_string();
            if !printed_passes.insert((&run.verdict.scenario, headline, setup)) {
                continue;
            }
        }

        let detail = if passed && runs.len() > 1 {
            VerdictDetailLevel::Brief
        } else {
            VerdictDetailLevel::Findings
        };
        print_run_in_batch(run, detail, &shared);
        print("");
    }
    print_shared_findings(&shared);
}

/// Prints a table of outcomes, with a row for each scenario. A cell sums up the scenario's repeats
/// with one setup, and has the colour of the worst.
fn print_outcome_grid(grid: &OutcomeGrid) {
    let mut header: TerminalTableRow = vec![(DIM, String::new())];
    header.extend(grid.columns.iter().map(|title| (DIM, title.clone())));

    let mut rows = vec![header];
    for (scenario, outcomes) in &grid.rows {
        let mut row = vec![(PLAIN, scenario.clone())];
        for column in &grid.columns {
            row.push(match outcomes.get(column) {
                Some(repeats) => (outcome_style(repeats.worst()), repeats.to_string()),
                None => (DIM, "-".to_owned()),
            });
        }
        rows.push(row);
    }
    print_table("", &rows);
    print("");
}

/// Prints what was tested, the requirements that failed, the totals, and what was not tested.
fn print_summary(report: &RunsReport) {
    let summary = &report.summary;
    let batch_suffix = match &summary.batch {
        Some(name) => format!(" · batch {name}"),
        None => String::new(),
    };
    for setup in report.tested_setups().iter().take(MAX_SETUP_LINES) {
        print(paint(DIM, format!("{setup}{batch_suffix}")));
    }
    if report.has_run_without_beacon() {
        let advice = "the reference collector stood in. \
                      Run inside a Beacon checkout, or pass --beacon PATH.";
        print(format!(
            "{} {advice}",
            paint(CAUTION, "Beacon was not tested:")
        ));
    }
    for line in report.replacement_lines() {
        print(printable(&line));
    }
    print_change_coverage(&summary.exercise);

    for requirement in &summary.unmet {
        print(paint(BAD, requirement));
    }
    if !summary.strict_failures.is_empty() {
        let reasons = summary.strict_failures.join(", ");
        print(format!("{} {reasons}", paint(BAD, "--strict fails for:")));
    }

    let totals = paint(success_style(summary.ok), report.totals_line());
    print(totals + &totals_suffix(summary));
    if let Some(line) = report.not_tested_line() {
        print(paint(DIM, line));
    }
}

/// Returns what qualifies the totals, such as ` (2 known gaps, 1 flaky)`, or an empty string.
fn totals_suffix(summary: &RunsSummary) -> String {
    let mut parts = Vec::new();
    for (count, noun) in [
        (summary.known_gaps.len(), "known gap"),
        (summary.fixed_gaps.len(), "fixed gap"),
        (summary.warnings, "warning"),
    ] {
        if count > 0 {
            parts.push(pluralize(count, noun));
        }
    }
    if !summary.flaky.is_empty() {
        parts.push(format!("{} flaky", summary.flaky.len()));
    }
    if summary.cost_usd > 0.0 {
        parts.push(format!("${:.4} spent", summary.cost_usd));
    }

    if parts.is_empty() {
        return String::new();
    }
    format!(" ({})", parts.join(", "))
}
