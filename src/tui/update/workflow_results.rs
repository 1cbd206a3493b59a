//! Shows the results that go beyond the verdicts of single runs: what has changed since the last
//! run, which changed lines of Beacon were covered, and what a bisection found.

use std::path::Path;

use super::batch;
use super::context::UpdateContext;
use crate::analysis::diff::{ChangeDirection, RunSetDiff};
use crate::analysis::report::{RunsReport, markdown};
use crate::engine::events::{BisectProgress, FirstBadCommit, UncoveredSource};
use crate::format::coverage::{ChangedLineRange, CoverageSummary};
use crate::tui::message::BatchConclusion;
use crate::tui::state::{
    DashboardScreen, DialogKind, DialogState, JobDisplayState, OpenedRunsState, OverlayPage,
    PagerState, RunListState, RunScreenPane,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// Adds a finished batch's notes and changes to its runs. If coverage was measured, it also opens a
/// page that shows it.
pub(super) fn on_batch_concluded(context: &mut UpdateContext<'_>, conclusion: BatchConclusion) {
    let run_list = &mut context.state.live_runs;
    run_list.notes.extend(conclusion.notes);
    run_list.change_coverage = conclusion.change_coverage;
    if let Some(diff) = &conclusion.changes_since_last_run {
        attach_changes(&mut run_list.jobs, diff);
    }
    if !run_list.is_selection_pinned {
        run_list.select_most_severe();
    }

    // A request with no task is a single batch, and `batch::on_batch_ended` has already done this.
    if context.state.task.is_some() {
        batch::focus_verdict_or_notify(context);
    }

    if let Some(coverage) = &context.state.live_runs.change_coverage.coverage {
        context.state.pages.push(OverlayPage::Text {
            title: "Coverage".to_owned(),
            text: PagerState::new(coverage_rows(coverage, &conclusion.uncovered_sources)),
        });
    }
}

/// Gives each job (run on the screen) the regressions and improvements that `diff` found in its
/// run.
fn attach_changes(jobs: &mut [JobDisplayState], diff: &RunSetDiff) {
    for pair in &diff.scenarios {
        let run_name = Path::new(&pair.after.dir).file_name();
        let matching_job = jobs.iter_mut().find(|job| {
            job.dir
                .as_ref()
                .is_some_and(|dir| dir.file_name() == run_name)
        });
        if let Some(job) = matching_job {
            job.changes = pair
                .changes
                .iter()
                .filter(|change| change.key.direction != ChangeDirection::Neutral)
                .cloned()
                .collect();
        }
    }
}

/// Returns the text of the Coverage page: a headline, the changed lines that are not known to have
/// run, and the share of statements that ran in each folder.
fn coverage_rows(coverage: &CoverageSummary, sources: &[UncoveredSource]) -> Vec<StyledLine> {
    let headline_role = if coverage.is_all_exercised() {
        StyleRole::Pass
    } else {
        StyleRole::Warn
    };
    let mut rows = vec![StyledLine::new(headline_role, coverage.headline())];
    for missing_counters in &coverage.missing {
        let label =
            StyledLine::new(StyleRole::Warn, "missing coverage data: ").indent_wrapped_here();
        rows.push(label.append(StyleRole::Text, missing_counters));
    }

    for (title, ranges) in coverage.unconfirmed_change_lists() {
        if ranges.is_empty() {
            continue;
        }
        rows.push(StyledLine::default());
        rows.push(StyledLine::new(StyleRole::Strong, title));
        for range in ranges {
            add_source_listing(&mut rows, range, sources);
        }
    }

    rows.push(StyledLine::default());
    rows.push(StyledLine::new(StyleRole::Strong, "Statements that ran"));
    for (folder, share) in coverage.coverage_by_folder() {
        let share = StyledLine::new(StyleRole::Text, format!("{:>7}  ", share.to_string()));
        rows.push(share.indent_wrapped_here().append(StyleRole::Muted, folder));
    }
    rows
}

/// Adds the location of some changed lines, and then their source code with line numbers.
fn add_source_listing(
    rows: &mut Vec<StyledLine>,
    range: &ChangedLineRange,
    sources: &[UncoveredSource],
) {
    rows.push(StyledLine::new(StyleRole::Accent, range));

    // A range without line numbers stands for the whole file.
    let first_line_number = range.lines.map_or(1, |[first, _last]| first);
    let source_lines = sources
        .iter()
        .filter(|source| source.range == *range)
        .flat_map(|source| &source.lines);
    for (line_number, line) in (first_line_number..).zip(source_lines) {
        let margin = StyledLine::new(StyleRole::Muted, format!("{line_number:>6}  "));
        rows.push(
            margin
                .indent_wrapped_here()
                .append(StyleRole::Text, line.replace('\t', "  ")),
        );
    }
}

/// Names the first bad commit in a dialog, and shows that commit's runs on the Run screen.
pub(super) fn on_bisection_finished(context: &mut UpdateContext<'_>, first_bad: FirstBadCommit) {
    let headline = first_bad.headline();
    let untested_note = first_bad.untested_commits_note();
    // The dashboard has no `--strict`, which would count warnings and skips as failures.
    let is_strict = false;
    let report = RunsReport::new(first_bad.runs.clone(), Vec::new(), is_strict);
    let text_to_copy = markdown::render_bisection(&headline, untested_note.as_deref(), &report);

    let jobs = first_bad
        .runs
        .into_iter()
        .map(JobDisplayState::from_saved_run)
        .collect();
    context.state.opened_runs = Some(OpenedRunsState {
        run_list: RunListState::from_saved_jobs(jobs),
        return_screen: DashboardScreen::Run,
    });
    context.state.focus = RunScreenPane::Verdict;
    context.show_screen(DashboardScreen::Run);

    let mut body = vec![StyledLine::new(StyleRole::Strong, headline)];
    if let Some(note) = untested_note {
        body.push(StyledLine::new(StyleRole::Warn, note));
    }
    let kind = DialogKind::Message(Some(text_to_copy));
    context.queue_dialog(DialogState::new(
        StyleRole::Fail,
        "The first bad commit",
        body,
        kind,
    ));
}

/// Shows in a dialog how far a bisection had got when it was stopped.
pub(super) fn on_bisection_stopped(context: &mut UpdateContext<'_>, progress: &BisectProgress) {
    let headline = progress.headline();
    let kind = DialogKind::Message(Some(markdown::render_stopped_bisection(&headline)));
    let body = vec![
        StyledLine::new(StyleRole::Strong, headline),
        StyledLine::new(
            StyleRole::Muted,
            "Start the same bisection again to continue from here.",
        ),
    ];
    context.queue_dialog(DialogState::new(
        StyleRole::Warn,
        "The bisection was stopped",
        body,
        kind,
    ));
}
