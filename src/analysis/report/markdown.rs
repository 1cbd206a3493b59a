//! Writes the result of a set of runs as Markdown, for a pull request or a CI job's summary.
//!
//! A document is a list of blocks (headings, paragraphs and tables) with blank lines between them.

use std::collections::{BTreeMap, BTreeSet};

use super::gap_view::GapView;
use super::markdown_escape::{code_block, escape_inline, markdown_table};
use super::outcome_grid::OutcomeGrid;
use super::runs_report::RunsReport;
use super::shared_findings::{SharedFinding, SharedFindings};
use super::verdict_view::VerdictView;
use crate::base::text::pluralize;
use crate::store::verdict::MappingsFit;
use crate::store::{JudgedRun, SkippedScenario};

/// What the report says if the mappings were written for another build than the one tested.
const OTHER_BUILD_NOTE: &str = "**The mappings describe another commit of Beacon.** \
    Facts were checked, but a difference in a convention is only a warning \
    until `beacon-sandbox accept` has recorded this build's own.";

/// Returns the document that `--markdown` writes. The most severe runs come first.
pub fn render_runs(report: &RunsReport) -> String {
    let mut blocks = overview_blocks(report);
    blocks.extend(report.summary.exercise.markdown_sections());
    blocks.extend(outcome_tables(report));

    let shared = SharedFindings::from_runs(&report.runs);
    blocks.extend(shared.iter().map(shared_finding_section));
    // The runs are stored with the least severe first.
    for run in report.runs.iter().rev() {
        blocks.extend(findings_section(run, &shared));
    }

    let closing_sections = [
        unchecked_fields_section(&report.runs),
        gap_section("Fixed gaps", &report.runs, VerdictView::fixed_gaps),
        gap_section("Known gaps", &report.runs, VerdictView::known_gaps),
        skipped_section(&report.skipped),
    ];
    blocks.extend(closing_sections.into_iter().flatten());
    blocks.join("\n\n") + "\n"
}

/// Returns the document for a bisection (a search through Beacon's commits) that found the first
/// bad commit. `report` has the runs that fail at that commit, and `doubt` is a reason why that
/// commit may be the wrong one.
pub fn render_bisection(commit: &str, doubt: Option<&str>, report: &RunsReport) -> String {
    let mut document = format!("## The first bad commit is {}\n\n", escape_inline(commit));
    if let Some(doubt) = doubt {
        document.push_str(&escape_inline(doubt));
        document.push_str("\n\n");
    }
    // One more `#` makes the report's title a subheading.
    document.push('#');
    document + &render_runs(report)
}

/// Returns the document for a bisection that was stopped. `progress` says how far it got.
pub fn render_stopped_bisection(progress: &str) -> String {
    format!(
        "## The bisection was stopped\n\n{}.\n",
        escape_inline(progress)
    )
}

/// Returns the title, what was and was not tested, the requirements that failed, and the cost.
fn overview_blocks(report: &RunsReport) -> Vec<String> {
    let summary = &report.summary;
    let result = if summary.ok { "passed" } else { "failed" };
    let mut blocks = vec![format!(
        "## beacon-sandbox {result}: {}",
        report.totals_line()
    )];

    for setup in report.tested_setups() {
        blocks.push(format!("Tested: {}", escape_inline(&setup)));
    }
    if report.has_run_without_beacon() {
        let warning =
            "**Beacon was not tested:** the built-in reference collector was used in its place.";
        blocks.push(warning.to_owned());
    }
    let is_other_build = |run: &JudgedRun| run.verdict.conventions == Some(MappingsFit::OtherBuild);
    if report.runs.iter().any(is_other_build) {
        blocks.push(OTHER_BUILD_NOTE.to_owned());
    }
    if let Some(line) = report.not_tested_line() {
        blocks.push(escape_inline(&line));
    }
    for upgrade in &summary.upgrades {
        blocks.push(escape_inline(&upgrade.to_string()));
    }
    blocks.extend(report.replacement_lines().map(|line| escape_inline(&line)));

    if !summary.strict_failures.is_empty() {
        let reasons = summary.strict_failures.join(", ");
        blocks.push(format!("**`--strict` fails for:** {reasons}."));
    }
    for requirement in &summary.unmet {
        blocks.push(format!("**{}**", escape_inline(requirement)));
    }
    if summary.cost_usd > 0.0 {
        blocks.push(format!("Cost: {:.4} USD", summary.cost_usd));
    }
    blocks
}

/// Returns the grid of outcomes, if the report has one, and a table of the runs outside the grid.
fn outcome_tables(report: &RunsReport) -> Vec<String> {
    let mut tables = Vec::new();
    let grid = report.outcome_grid();
    if let Some(grid) = &grid {
        tables.push(render_outcome_grid(grid));
    }

    let mut rows = Vec::new();
    for run in report.runs.iter().rev() {
        // The grid has a column for each real agent, and no place for the other runs.
        let is_in_grid = grid.is_some() && run.meta.agent_version().is_some();
        if !is_in_grid {
            rows.push(vec![
                run.verdict.scenario.clone(),
                VerdictView::new(run).headline(),
                run.verdict.event_count.to_string(),
                run.name(),
            ]);
        }
    }
    if !rows.is_empty() {
        tables.push(markdown_table(
            &["Scenario", "Outcome", "Events", "Run"],
            rows,
        ));
    }
    tables
}

fn render_outcome_grid(grid: &OutcomeGrid) -> String {
    let mut header = vec!["Scenario"];
    header.extend(grid.columns.iter().map(String::as_str));

    let rows = grid.rows.iter().map(|(scenario, outcomes)| {
        let mut cells = vec![scenario.clone()];
        for column in &grid.columns {
            let text = outcomes.get(column).map(ToString::to_string);
            cells.push(text.unwrap_or_default());
        }
        cells
    });
    markdown_table(&header, rows)
}

/// Returns a section with a failure or a warning that several runs have.
fn shared_finding_section(finding: &SharedFinding<'_>) -> String {
    format!(
        "### {} in {}\n\n{}",
        finding.example().label(),
        pluralize(finding.run_count(), "run"),
        code_block("text", &finding.plain_text())
    )
}

/// Returns a section with a run's reason and the failures and warnings that no other run has, or
/// `None` if there are none.
fn findings_section(run: &JudgedRun, shared: &SharedFindings<'_>) -> Option<String> {
    let view = VerdictView::new(run);
    let mut lines = Vec::new();
    if let Some(reason) = view.standalone_reason() {
        lines.push(reason.to_owned());
    }
    for finding in view.findings() {
        if finding.is_essential() && !shared.contains(finding) {
            lines.push(finding.plain_text());
        }
    }
    if lines.is_empty() {
        return None;
    }

    let title = match view.non_default_agent_and_mode() {
        Some(agent_and_mode) => format!("{} {agent_and_mode}", run.name()),
        None => run.name(),
    };
    Some(format!(
        "### {} {}\n\n{}",
        run.verdict.outcome,
        escape_inline(&title),
        code_block("text", &lines.join("\n"))
    ))
}

/// Returns a section on the logged fields that were not checked, or `None` if all were.
fn unchecked_fields_section(runs: &[JudgedRun]) -> Option<String> {
    let fields: BTreeSet<String> = runs
        .iter()
        .flat_map(|run| VerdictView::new(run).unchecked_fields())
        .map(escape_inline)
        .collect();
    if fields.is_empty() {
        return None;
    }

    let fields = Vec::from_iter(fields).join(", ");
    Some(format!(
        "### Unchecked fields\n\nNothing was known to hold these to: {fields}."
    ))
}

/// Returns a table of gaps (known faults that do not fail a run), with the scenarios that list each
/// one. `select_gaps` picks either the known or the fixed gaps of a verdict. Returns `None` if
/// there are none.
fn gap_section<'a, Gaps: Iterator<Item = GapView<'a>>>(
    title: &str,
    runs: &'a [JudgedRun],
    select_gaps: impl Fn(VerdictView<'a>) -> Gaps,
) -> Option<String> {
    let mut scenarios_by_gap: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for run in runs {
        for gap in select_gaps(VerdictView::new(run)) {
            let scenarios = scenarios_by_gap
                .entry((gap.id(), gap.reason()))
                .or_default();
            scenarios.insert(&run.verdict.scenario);
        }
    }
    if scenarios_by_gap.is_empty() {
        return None;
    }

    let rows = scenarios_by_gap
        .into_iter()
        .map(|((id, reason), scenarios)| {
            let scenarios = Vec::from_iter(scenarios).join(", ");
            vec![id.to_owned(), reason.to_owned(), scenarios]
        });
    let table = markdown_table(&["Gap", "What goes wrong", "Scenarios"], rows);
    Some(format!("### {title}\n\n{table}"))
}

/// Returns a section with a row for each reason to skip scenarios, or `None` if none was skipped.
fn skipped_section(skipped: &[SkippedScenario]) -> Option<String> {
    if skipped.is_empty() {
        return None;
    }

    let rows = SkippedScenario::merge_by_reason(skipped, usize::MAX)
        .into_iter()
        .map(|group| vec![group.scenario, group.reason, group.fix.unwrap_or_default()]);
    let table = markdown_table(&["Scenario", "Reason", "Fix"], rows);
    Some(format!("### Skipped\n\n{table}"))
}
