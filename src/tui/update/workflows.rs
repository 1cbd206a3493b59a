//! The commands about the user's change: build, watch, coverage, compare, bisect, Markdown and new files.

use std::path::PathBuf;

use super::context::UpdateContext;
use super::{batch, dialog};
use crate::analysis::diff::{ChangeDirection, RunSetDiff};
use crate::analysis::report::diff::DiffReportContext;
use crate::analysis::report::{self, RunsReport};
use crate::base::error::{Result, UserError};
use crate::engine::events::UncoveredSource;
use crate::engine::events::{BisectProgress, FirstBadCommit};
use crate::format::coverage::CoverageSummary;
use crate::store::JudgedRun;
use crate::tui::keys::KeyAction;
use crate::tui::message::{
    BackgroundWork, BatchConclusion, BatchControl, DashboardEffect, ExternalCommand,
    WriteFileOutcome, WriteFileRequest,
};
use crate::tui::state::DashboardRunRequest;
use crate::tui::state::{
    DashboardBatchStatus, DashboardScreen, DialogKind, DialogState, DiffScreenState,
    JobDisplayState, OpenedRunsState, OverlayPage, PagerState, PromptKind, RunListState,
    RunScreenPane, ScrollState,
};
use crate::tui::styling::{StyleRole, StyledLine};

pub(super) fn on_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    let ids = update.state.picker.marked_or_filtered_ids();
    match action {
        KeyAction::BuildAndRun => build_and_run(update),
        KeyAction::Watch if update.state.watch.is_some() => stop_watching(update),
        KeyAction::Watch | KeyAction::Coverage | KeyAction::Compare | KeyAction::Bisect
            if ids.is_empty() && !update.state.picker.filter.is_empty() =>
        {
            update.show_toast("The filter matches no scenario.")
        }
        KeyAction::Watch => batch::submit_request(update, DashboardRunRequest::Watch(ids)),
        KeyAction::RunChanged => {
            batch::submit_request(update, DashboardRunRequest::ChangedScenarios)
        }
        KeyAction::Coverage => batch::submit_request(update, DashboardRunRequest::Coverage(ids)),
        KeyAction::Compare => {
            let help = "A git ref, a release or a folder. Empty means the point where your branch left the main one.";
            dialog::open_prompt(
                update,
                "Compare your work tree with",
                &[help, &scope_of(&ids)],
                PromptKind::CompareWith,
                "",
            );
        }
        KeyAction::Bisect => {
            let help = "A commit at which the scenarios pass, and a later one at which they fail. Your work tree stays as it is.";
            dialog::open_prompt(
                update,
                "Bisect between",
                &[help, &scope_of(&ids)],
                PromptKind::BisectBetween,
                "main HEAD",
            );
        }
        KeyAction::NewScenario => dialog::open_prompt(
            update,
            "The new scenario's id",
            &["It also names the file."],
            PromptKind::ScenarioId(None),
            "",
        ),
        KeyAction::CopyMarkdown | KeyAction::SaveMarkdown => match markdown(update) {
            Some(text) if action == KeyAction::CopyMarkdown => dialog::copy_and_show(update, text),
            Some(text) => dialog::open_prompt(
                update,
                "Save the Markdown as",
                &[],
                PromptKind::MarkdownFile(text),
                "evidence.md",
            ),
            None => update.show_toast("That needs a batch that has ended, or a diff."),
        },
        _ => {}
    }
}

pub(super) fn on_prompt_answered(
    update: &mut UpdateContext<'_>,
    question: PromptKind,
    answer: &str,
) {
    let (text, ids) = (
        answer.trim().to_owned(),
        update.state.picker.marked_or_filtered_ids(),
    );
    let writing = match question {
        PromptKind::CollectorCommand(request) => {
            return take_collector_command(update, text, request);
        }
        PromptKind::CompareWith => {
            return batch::submit_request(
                update,
                DashboardRunRequest::Compare {
                    base: (!text.is_empty()).then_some(text),
                    ids,
                },
            );
        }
        _ if text.is_empty() => {
            return update.show_toast("Nothing was typed, so nothing was done.");
        }
        PromptKind::BisectBetween => {
            let (good, bad) = text.split_once(' ').unwrap_or((&text, "HEAD"));
            return batch::submit_request(
                update,
                DashboardRunRequest::Bisect {
                    good: good.to_owned(),
                    bad: bad.trim().to_owned(),
                    ids,
                },
            );
        }
        PromptKind::ScenarioId(from) => WriteFileRequest::NewScenario { id: text, from },
        PromptKind::ExpectationReason(run, line) => WriteFileRequest::Expectation {
            run,
            line,
            why: text,
        },
        PromptKind::MarkdownFile(markdown) => WriteFileRequest::Markdown {
            path: text,
            text: markdown,
        },
        PromptKind::ArchiveFile(runs) => WriteFileRequest::Export { runs, path: text },
    };
    update.start_work(BackgroundWork::WriteFile(writing));
}

pub(super) fn on_file_written(update: &mut UpdateContext<'_>, written: Result<WriteFileOutcome>) {
    match written {
        Ok(WriteFileOutcome {
            message: news,
            path_to_edit: to_edit,
        }) => {
            update.show_toast(news);
            update.effects.extend(
                to_edit
                    .map(|path| DashboardEffect::RunExternalCommand(ExternalCommand::Edit(path))),
            );
            update.start_work(BackgroundWork::LoadSuite);
            update.start_work(BackgroundWork::ReadSettings);
        }
        Err(problem) => {
            update.state.pending_request = None;
            update.show_error("It cannot be written", &problem);
        }
    }
}

/// Runs the marked scenarios, or the selected one, or else the last batch again.
fn build_and_run(update: &mut UpdateContext<'_>) {
    let state = &*update.state;
    let is_picking =
        state.screen == DashboardScreen::Run && state.focus == RunScreenPane::Scenarios;
    let request = match (&state.last_run_request, state.picker.selected()) {
        _ if !state.picker.marked.is_empty() => {
            DashboardRunRequest::Scenarios(state.picker.marked_or_filtered_ids())
        }
        (Some(last), _) if !is_picking => last.clone(),
        (_, Some(item)) => DashboardRunRequest::Scenarios(vec![item.id().into_owned()]),
        (_, None) => return update.show_toast("There is no scenario to run."),
    };
    batch::submit_request(update, DashboardRunRequest::BuildThenRun(request.into()));
}

fn stop_watching(update: &mut UpdateContext<'_>) {
    update.start_work(BackgroundWork::ControlBatch(BatchControl::StopWatching));
    if update.state.is_busy() {
        update.state.batch_status = DashboardBatchStatus::Cancelling;
    }
}

pub(super) fn on_watch_ended(update: &mut UpdateContext<'_>, problem: Option<UserError>) {
    if update.state.watch.take().is_some() {
        update.show_toast("Watch is off.");
    }
    batch::become_idle(update, "It cannot watch", problem);
}

pub(super) fn on_batch_concluded(
    update: &mut UpdateContext<'_>,
    BatchConclusion {
        notes,
        change_coverage: exercise,
        uncovered_sources: sources,
        changes_since_last_run: changes,
    }: BatchConclusion,
) {
    let board = &mut update.state.live_runs;
    board.notes.extend(notes);
    for one in changes.iter().flat_map(|diff| &diff.scenarios) {
        let is_its = |job: &&mut JobDisplayState| {
            job.dir
                .as_ref()
                .is_some_and(|dir| dir.file_name() == PathBuf::from(&one.after.dir).file_name())
        };
        let telling = one
            .changes
            .iter()
            .filter(|change| change.direction != ChangeDirection::Neutral);
        board
            .jobs
            .iter_mut()
            .find(is_its)
            .into_iter()
            .for_each(|job| job.changes = telling.clone().cloned().collect());
    }
    let page = exercise
        .coverage
        .as_ref()
        .map(|summary| PagerState::new(coverage_rows(summary, &sources)));
    board.change_coverage = exercise;
    if !board.is_selection_pinned {
        board.select_most_severe();
    }
    if update.state.task.is_some() {
        batch::focus_verdict_or_notify(update);
    }
    update
        .state
        .pages
        .extend(page.map(|text| OverlayPage::Text {
            title: "Coverage".to_owned(),
            text,
        }));
}

pub(super) fn on_comparison_finished(
    update: &mut UpdateContext<'_>,
    diff: RunSetDiff,
    around: DiffReportContext,
) {
    let (before, after) = diff
        .scenarios
        .iter()
        .map(|one| {
            (
                PathBuf::from(&one.before.dir),
                PathBuf::from(&one.after.dir),
            )
        })
        .unzip();
    let (sides, diff, scroll) = ([before, after], Some(Ok(diff)), ScrollState::default());
    update.state.diff = Some(DiffScreenState {
        context: around,
        sides,
        diff,
        show_unchanged: false,
        scroll,
        return_screen: DashboardScreen::Run,
    });
    update.state.focus = RunScreenPane::Verdict;
    update.show_screen(DashboardScreen::Diff);
}

pub(super) fn on_bisection_finished(update: &mut UpdateContext<'_>, culprit: FirstBadCommit) {
    let (headline, doubt) = (culprit.headline(), culprit.untested_commits_note());
    let report = RunsReport::new(culprit.runs.clone(), Vec::new(), false);
    let markdown = report::markdown::render_bisection(&headline, doubt.as_deref(), &report);
    let body = [StyledLine::new(StyleRole::Strong, headline)]
        .into_iter()
        .chain(doubt.map(|doubt| StyledLine::new(StyleRole::Warn, doubt)));
    let board = RunListState::from_saved_jobs(
        culprit
            .runs
            .into_iter()
            .map(JobDisplayState::from_saved_run)
            .collect(),
    );
    (update.state.opened_runs, update.state.focus) = (
        Some(OpenedRunsState {
            board,
            return_screen: DashboardScreen::Run,
        }),
        RunScreenPane::Verdict,
    );
    update.show_screen(DashboardScreen::Run);
    update.state.dialogs.push_back(DialogState::new(
        StyleRole::Fail,
        "The first bad commit",
        body.collect(),
        DialogKind::Message(Some(markdown)),
    ));
}

pub(super) fn on_bisection_stopped(update: &mut UpdateContext<'_>, narrowed: &BisectProgress) {
    let headline = narrowed.headline();
    let markdown = report::markdown::render_stopped_bisection(&headline);
    let body = vec![
        StyledLine::new(StyleRole::Strong, headline),
        StyledLine::new(StyleRole::Muted, "The same bisection goes on from here."),
    ];
    update.state.dialogs.push_back(DialogState::new(
        StyleRole::Warn,
        "The bisection was stopped",
        body,
        DialogKind::Message(Some(markdown)),
    ));
}

/// Of the diff on the screen, or else of the runs.
fn markdown(update: &UpdateContext<'_>) -> Option<String> {
    if let (
        DashboardScreen::Diff,
        Some(DiffScreenState {
            diff: Some(Ok(diff)),
            context: around,
            ..
        }),
    ) = (update.state.screen, &update.state.diff)
    {
        return Some(report::diff::to_markdown(diff, around));
    }
    let board = update.state.shown_runs();
    // Half a batch must not read as a whole one, nor the last round as that of the present build.
    let runs: Vec<JudgedRun> = board
        .jobs
        .iter()
        .filter_map(JobDisplayState::judged_run)
        .cloned()
        .collect();
    let is_superseded = update.state.opened_runs.is_none() && update.state.is_busy();
    let is_whole = !is_superseded
        && !runs.is_empty()
        && board
            .jobs
            .iter()
            .all(|job| job.judged_run().is_some() || job.skipped().is_some());
    let skipped = board
        .skipped
        .iter()
        .chain(board.jobs.iter().filter_map(JobDisplayState::skipped))
        .cloned()
        .collect();
    let mut report = is_whole.then(|| RunsReport::new(runs, skipped, false))?;
    report.summary.exercise = board.change_coverage.clone();
    Some(report::markdown::render_runs(&report))
}

fn take_collector_command(
    update: &mut UpdateContext<'_>,
    command: String,
    request: Option<DashboardRunRequest>,
) {
    if command.is_empty() {
        update.state.has_declined_collector_command = true;
        return request
            .into_iter()
            .for_each(|request| batch::submit_request(update, request));
    }
    update.state.pending_request = request;
    update.start_work(BackgroundWork::WriteFile(
        WriteFileRequest::CollectorCommand(command),
    ));
}

fn scope_of(ids: &[String]) -> String {
    match ids {
        [] => "It takes all scenarios. Mark or filter some to take only those.".to_owned(),
        _ => format!(
            "It takes {}.",
            crate::base::text::excerpt(&ids.join(", "), 120)
        ),
    }
}

fn coverage_rows(summary: &CoverageSummary, sources: &[UncoveredSource]) -> Vec<StyledLine> {
    let mut rows = vec![StyledLine::new(
        if summary.is_all_exercised() {
            StyleRole::Pass
        } else {
            StyleRole::Warn
        },
        summary.headline(),
    )];
    rows.extend(summary.missing.iter().map(|loss| {
        StyledLine::new(StyleRole::Warn, "missing counters: ")
            .indent_wrapped_here()
            .append(StyleRole::Text, loss)
    }));
    for (title, stretches) in summary
        .unconfirmed_change_lists()
        .into_iter()
        .filter(|(_, stretches)| !stretches.is_empty())
    {
        rows.extend([
            StyledLine::default(),
            StyledLine::new(StyleRole::Strong, title),
        ]);
        for stretch in stretches {
            rows.push(StyledLine::new(StyleRole::Accent, stretch));
            let lines = sources
                .iter()
                .filter(|source| source.range == *stretch)
                .flat_map(|source| &source.lines);
            let numbered = lines.zip(stretch.lines.map_or(1, |[first, _]| first)..);
            rows.extend(numbered.map(|(line, number)| {
                StyledLine::new(StyleRole::Muted, format!("{number:>6}  "))
                    .indent_wrapped_here()
                    .append(StyleRole::Text, line.replace('\t', "  "))
            }));
        }
    }
    rows.extend([
        StyledLine::default(),
        StyledLine::new(StyleRole::Strong, "Statements that ran"),
    ]);
    rows.extend(summary.coverage_by_folder().map(|(package, share)| {
        StyledLine::new(StyleRole::Text, format!("{:>7}  ", share.to_string()))
            .indent_wrapped_here()
            .append(StyleRole::Muted, package)
    }));
    rows
}
