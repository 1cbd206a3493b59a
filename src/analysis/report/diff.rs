//! Writes the differences between two sets of runs, "before" and "after", as JSON, JUnit XML and
//! Markdown.

use serde::Serialize;

use super::change_coverage::ChangeCoverageReport;
use super::comparison_context::{DiffReportContext, UncomparedRun};
use super::comparison_view::{ComparisonLine, ComparisonView, describe_counts};
use super::junit::{JunitCaseStatus, render_document, test_case};
use super::markdown_escape::{code_span, escape_inline};
use crate::analysis::diff::{ChangeDirection, DiffChange, RunSetDiff};
use crate::base::error::Result;
use crate::format::coverage::ChangedLineRange;
use crate::store::history::no_build_suffix;

/// The most lines of one section that Markdown folds. This keeps a report within the size of a pull
/// request comment.
const MAX_FOLDED_LINES: usize = 30;

/// Whether the command exits 0. With `fail_on_change`, a behaviour change counts as a regression does.
pub fn is_successful(diff: &RunSetDiff, context: &DiffReportContext, fail_on_change: bool) -> bool {
    diff.count(ChangeDirection::Regression) == 0
        && context.failed_uncompared_count() == 0
        && !(fail_on_change && diff.count(ChangeDirection::Neutral) > 0)
}

/// Returns a line such as `1 regression, 4 improvements`.
pub fn totals_line(diff: &RunSetDiff) -> String {
    let counts = ChangeDirection::ALL.map(|direction| diff.count(direction));
    describe_counts(counts).to_lowercase() + no_build_suffix(diff.is_no_build())
}

#[derive(Serialize)]
struct DiffReportJson<'a> {
    #[serde(flatten)]
    diff: &'a RunSetDiff,
    causes: Vec<CauseJson<'a>>,
    summary: DiffSummaryJson<'a>,
}

/// One cause, with the change that serves as its example.
#[derive(Serialize)]
struct CauseJson<'a> {
    #[serde(flatten)]
    example: &'a DiffChange,
    scenario: &'a str,
    fields: Vec<&'a str>,
    agents: Vec<&'a str>,
    records: usize,
    runs: usize,
}

/// The `summary` of `diff --json` and `compare --json`. `regressions`, `improvements`,
/// `behaviour_changes` and `inherited` count causes, not runs or records.
#[derive(Serialize)]
struct DiffSummaryJson<'a> {
    ok: bool,
    headline: String,
    regressions: usize,
    improvements: usize,
    behaviour_changes: usize,
    inherited: usize,
    /// The number of neutral entries in the `changes` of all runs.
    neutral: usize,
    #[serde(flatten)]
    change_coverage: &'a ChangeCoverageReport,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    no_visible_difference: &'a [ChangedLineRange],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    not_compared: &'a [UncomparedRun],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    no_build: bool,
}

/// Returns the document that `--json` prints.
pub fn to_json(
    diff: &RunSetDiff,
    context: &DiffReportContext,
    fail_on_change: bool,
) -> serde_json::Value {
    let causes = diff.causes().into_iter().map(|cause| CauseJson {
        example: cause.example,
        scenario: &cause.example_pair.scenario,
        records: cause.record_count(),
        runs: cause.run_count(),
        fields: cause.fields.into_iter().collect(),
        agents: cause.agents.into_iter().collect(),
    });
    let all_changes = diff.scenarios.iter().flat_map(|pair| &pair.changes);
    serde_json::json!(DiffReportJson {
        diff,
        causes: causes.collect(),
        summary: DiffSummaryJson {
            ok: is_successful(diff, context, fail_on_change),
            headline: ComparisonView::new(diff, context).headline,
            regressions: diff.count(ChangeDirection::Regression),
            improvements: diff.count(ChangeDirection::Improvement),
            behaviour_changes: diff.count(ChangeDirection::Neutral),
            inherited: diff.inherited().len(),
            neutral: all_changes
                .filter(|change| change.key.direction == ChangeDirection::Neutral)
                .count(),
            change_coverage: &context.change_coverage,
            no_visible_difference: &context.invisible_changes,
            not_compared: &context.uncompared,
            notes: &context.notes,
            no_build: diff.is_no_build(),
        },
    })
}

/// Returns the document that `--junit` writes, in which a run fails if it would fail the command.
pub fn to_junit(
    diff: &RunSetDiff,
    context: &DiffReportContext,
    fail_on_change: bool,
) -> Result<String> {
    let mut cases = Vec::new();
    for pair in &diff.scenarios {
        let regressions = pair.count(ChangeDirection::Regression);
        let behaviour_changes = pair.count(ChangeDirection::Neutral);
        let status = if regressions == 0 && !(fail_on_change && behaviour_changes > 0) {
            JunitCaseStatus::Passed
        } else {
            JunitCaseStatus::Failure
        };
        let lines: Vec<String> = pair
            .changes
            .iter()
            .map(|change| format!("{}: {change}", change.key.direction))
            .collect();
        cases.push(test_case(
            &pair.title(),
            status,
            &describe_counts(ChangeDirection::ALL.map(|direction| pair.count(direction))),
            &lines.join("\n"),
        ));
    }
    for run in context.uncompared.iter().filter(|run| run.is_failure) {
        cases.push(test_case(
            &run.name,
            JunitCaseStatus::Failure,
            &run.reason,
            "",
        ));
    }
    for scenario in diff.only_before.union(&diff.only_after) {
        cases.push(test_case(
            scenario,
            JunitCaseStatus::Skipped,
            "only one side ran it",
            "",
        ));
    }
    render_document(
        &format!("diff{}", no_build_suffix(diff.is_no_build())),
        &cases,
    )
}

/// Returns the document that `--markdown` writes: the first lines of each section, and one fold with
/// everything else.
pub fn to_markdown(diff: &RunSetDiff, context: &DiffReportContext) -> String {
    let view = ComparisonView::new(diff, context);
    let mut blocks = vec![format!(
        "## {}\n{}",
        escape_inline(&view.headline),
        escape_inline(&view.scope)
    )];
    let mut folded_blocks = Vec::new();
    for section in view.sections.iter().chain(&view.details) {
        let title = section.title;
        let (shown, folded) = section.split_lines();
        match (shown.len(), folded.len()) {
            (_, 0) => blocks.push(markdown_section(title, shown)),
            (0, _) => folded_blocks.push(markdown_section(title, folded)),
            (shown_count, folded_count) => {
                let shown_title =
                    format!("{title} ({shown_count} of {})", shown_count + folded_count);
                blocks.push(markdown_section(&shown_title, shown));
                folded_blocks.push(markdown_section(&format!("{title}, continued"), folded));
            }
        }
    }
    if !folded_blocks.is_empty() {
        let content = folded_blocks.join("\n\n");
        blocks.push(format!(
            "<details><summary>Details</summary>\n\n{content}\n\n</details>"
        ));
    }
    blocks.join("\n\n") + "\n"
}

fn markdown_section(title: &str, lines: &[ComparisonLine]) -> String {
    let mut text = format!("**{title}**");
    for line in lines.iter().take(MAX_FOLDED_LINES) {
        text += &format!("\n- {}", escape_inline(&line.text));
        for code in line.details.iter().chain(&line.command) {
            text += &format!("<br>{}", code_span(code));
        }
    }
    if lines.len() > MAX_FOLDED_LINES {
        text += &format!(
            "\n- and {} more, which `--json` lists",
            lines.len() - MAX_FOLDED_LINES
        );
    }
    text
}
