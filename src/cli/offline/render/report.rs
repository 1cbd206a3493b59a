//! Prints the result of a whole command on the terminal: what went wrong, and then the totals.

use std::collections::HashSet;

use super::style::{PLAIN, outcome_style, success_style, tone_style};
use super::table::{TerminalTableRow, print_table};
use super::verdict::{VerdictDetailLevel, print_gap, print_run, print_run_overview};
use crate::analysis::report::{
    OutcomeGrid, RunsReport, RunsSummary, VerdictView, list_batch_problems,
};
use crate::base::text::{list_first, one_line, pluralize, printable};
use crate::cli::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print};
use crate::cli::offline::change_coverage::print_change_coverage;
use crate::format::scenario::without_shipped_suffix;
use crate::store::history::TestedConfiguration;
use crate::store::{JudgedRun, SkippedScenario};

/// The most builds of Beacon that the summary names.
const MAX_BUILD_LINES: usize = 4;
/// The most scenarios that the table of outcomes has.
const MAX_GRID_ROWS: usize = 6;
/// The most scenarios or gaps that one line names.
const MAX_NAMES_IN_LINE: usize = 3;

/// Prints a report. A single run is shown whole. Of several runs, only the failures and warnings
/// are shown, each once, unless all the runs are of one scenario.
pub fn print_report(report: &RunsReport) {
    print_skipped_scenarios(report);
    if let [run] = report.runs.as_slice() {
        print_run(run, VerdictDetailLevel::Findings);
        print("");
    } else {
        print_events_of_single_scenario(&report.runs);
        print_batch_problems(report);
        if let Some(grid) = report.outcome_grid() {
            print_outcome_grid(grid);
        }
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

/// Prints each reason for a skip once. If there are many scenarios that can never run, such as
/// those with a step that an agent does not support, they share one line.
fn print_skipped_scenarios(report: &RunsReport) {
    let (fixable, impossible): (Vec<_>, Vec<_>) = report
        .skipped
        .iter()
        .cloned()
        .partition(|skipped| skipped.strict);
    let mut groups = SkippedScenario::merge_by_reason(&fixable, MAX_NAMES_IN_LINE);
    let impossible_groups = SkippedScenario::merge_by_reason(&impossible, MAX_NAMES_IN_LINE);
    if impossible_groups.len() <= MAX_NAMES_IN_LINE {
        groups.extend(impossible_groups);
    } else {
        print(format!(
            "{} {} that an agent or this platform does not support; --json lists them",
            paint(CAUTION, "SKIPPED"),
            pluralize(impossible.len(), "scenario")
        ));
    }
    groups.iter().for_each(print_skipped);
}

/// If all the runs are of one scenario, prints the outcome and the events of each. A repeat with the
/// same outcome is left out. Their known gaps follow, once each.
fn print_events_of_single_scenario(runs: &[JudgedRun]) {
    // A checkout's scenario and the shipped one with its id are selected together.
    let scenarios: HashSet<&str> = runs
        .iter()
        .map(|run| without_shipped_suffix(&run.verdict.scenario))
        .collect();
    if scenarios.len() != 1 {
        return;
    }
    let mut printed_results = HashSet::new();
    for run in runs {
        let setup = TestedConfiguration::from_meta(&run.meta).to_string();
        let headline = VerdictView::new(run).headline();
        if printed_results.insert((&run.verdict.scenario, headline, setup)) {
            print_run_overview(run, VerdictDetailLevel::Brief);
        }
    }

    let mut printed_gap_ids = HashSet::new();
    for gap in runs
        .iter()
        .flat_map(|run| VerdictView::new(run).known_gaps())
    {
        if printed_gap_ids.insert(gap.id()) {
            print_gap(gap, VerdictDetailLevel::Brief);
        }
    }
    print("");
}

/// Prints each failure and each warning of the runs once, and then the gaps that seem fixed.
pub fn print_batch_problems(report: &RunsReport) {
    for problem in list_batch_problems(&report.runs) {
        print(format!(
            "{} {}  {}",
            paint(tone_style(problem.tone), &problem.label),
            paint(BOLD, &problem.title),
            one_line(&problem.summary)
        ));
        for line in &problem.detail_lines {
            print(format!("     {}", paint(PLAIN, line)));
        }
        for line in &problem.location_lines {
            print(format!("     {}", paint(DIM, line)));
        }
        if !problem.detail_lines.is_empty() {
            print("");
        }
    }

    let fixed_gaps = Vec::from_iter(report.summary.fixed_gaps.iter().cloned());
    if !fixed_gaps.is_empty() {
        print(format!(
            "{} {}  no longer occurs; drop it with `beacon-sandbox gaps --drop-fixed`",
            paint(GOOD, "FIXED"),
            paint(BOLD, list_first(&fixed_gaps, MAX_NAMES_IN_LINE))
        ));
    }
}

/// Prints a table of outcomes, with a row for each scenario. A cell sums up the scenario's repeats
/// with one setup, and has the colour of the worst. A long table keeps only the scenarios whose
/// outcomes differ.
fn print_outcome_grid(mut grid: OutcomeGrid) {
    if grid.rows.len() > MAX_GRID_ROWS {
        grid.keep_mixed_rows();
    }
    // Many rows that differ have a common cause, which the failures above explain better.
    if grid.rows.is_empty() || grid.rows.len() > MAX_GRID_ROWS {
        return;
    }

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
    for line in report.tested_build_lines().iter().take(MAX_BUILD_LINES) {
        print(paint(DIM, format!("{line}{batch_suffix}")));
    }
    if report.has_run_without_beacon() {
        let advice = "the built-in reference collector was used in its place. \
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
    if report.runs.len() > 1 {
        print_where_to_look(summary);
    }
    if let Some(line) = report.not_tested_line() {
        print(paint(DIM, line));
    }
    for upgrade in &summary.upgrades {
        print(paint(BOLD, upgrade));
    }
}

/// Prints the commands that list what the totals only count.
fn print_where_to_look(summary: &RunsSummary) {
    if !summary.known_gaps.is_empty() {
        let advice = "Known gaps are faults that do not fail a run: beacon-sandbox gaps";
        print(paint(DIM, advice));
    }
    if let Some(batch) = &summary.batch {
        let advice = format!("Each run, with its events: beacon-sandbox show {batch}");
        print(paint(DIM, advice));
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
        let scenarios = Vec::from_iter(summary.flaky.iter().cloned());
        let names = one_line(&list_first(&scenarios, MAX_NAMES_IN_LINE));
        parts.push(format!("{} flaky: {names}", scenarios.len()));
    }
    if summary.cost_usd > 0.0 {
        parts.push(format!("${:.4} spent", summary.cost_usd));
    }

    if parts.is_empty() {
        return String::new();
    }
    format!(" ({})", parts.join(", "))
}
