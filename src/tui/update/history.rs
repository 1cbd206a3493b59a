//! Handles the keys of the History screen, which lists the saved runs, and keeps that list up to
//! date as runs are saved and deleted.

use std::path::PathBuf;

use clap::ValueEnum;

use super::context::UpdateContext;
use super::{dialog, diff, gaps, matrix, saved_runs};
use crate::base::error::{Result, UserError};
use crate::base::text::pluralize;
use crate::store::history::RunHistoryEntry;
use crate::store::verdict::VerdictOutcome;
use crate::tui::keys::{CursorMotion, KeyAction};
use crate::tui::message::BackgroundWork;
use crate::tui::state::{ActionToConfirm, DashboardScreen, HistoryMark, cycle_value};
use crate::tui::styling::{StyleRole, StyledLine};

/// The most runs that the confirmation for deleting lists by name.
const MAX_LISTED_DELETIONS: usize = 200;

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let history = &mut context.state.history;
    match (action, history.selected().cloned()) {
        (KeyAction::Back, _) => go_back(context),
        (KeyAction::Outcomes, _) => {
            history.outcome_filter = next_outcome_filter(history.outcome_filter);
            history.refilter();
        }
        (KeyAction::Move(motion), _) => history.cursor.move_by(motion, history.visible_count()),
        (KeyAction::Mark, Some(run)) => {
            history.toggle_mark(HistoryMark::Run(run.name));
            history
                .cursor
                .move_by(CursorMotion::Down, history.visible_count());
        }
        (KeyAction::MarkBatch, Some(run)) => history.toggle_mark(batch_mark(&run)),
        (KeyAction::Enter, Some(run)) => saved_runs::open_runs(context, vec![run.dir]),
        (KeyAction::WholeBatch, Some(run)) => {
            let dirs = run_dirs(&history.runs_for_mark(&batch_mark(&run)));
            saved_runs::open_runs(context, dirs);
        }
        (KeyAction::Delete, Some(run)) => confirm_deleting(context, &run),
        _ => {}
    }
    request_verdict_preview(context);
}

/// Clears the marks, or else the outcome filter. With neither, it returns to the Run screen.
fn go_back(context: &mut UpdateContext<'_>) {
    let history = &mut context.state.history;
    if !history.marks.is_empty() {
        history.marks.clear();
    } else if history.outcome_filter.is_some() {
        history.outcome_filter = None;
        history.refilter();
    } else {
        context.show_screen(DashboardScreen::Run);
    }
}

/// Cycles from no filter through the outcomes, the most severe first, and back to no filter.
fn next_outcome_filter(current: Option<VerdictOutcome>) -> Option<VerdictOutcome> {
    let mut filters = vec![None];
    filters.extend(
        VerdictOutcome::value_variants()
            .iter()
            .rev()
            .copied()
            .map(Some),
    );
    cycle_value(&filters, current, true)
}

/// Returns the mark for a run's batch. A run that was saved by the earlier Go version of this tool
/// has no batch, and gets a mark of its own.
fn batch_mark(run: &RunHistoryEntry) -> HistoryMark {
    match &run.batch {
        Some(batch_name) => HistoryMark::Batch(batch_name.clone()),
        None => HistoryMark::Run(run.name.clone()),
    }
}

fn run_dirs(runs: &[&RunHistoryEntry]) -> Vec<PathBuf> {
    runs.iter().map(|run| run.dir.clone()).collect()
}

/// Starts loading the verdict of the selected run, if the History screen is shown.
pub(super) fn request_verdict_preview(context: &mut UpdateContext<'_>) {
    if context.state.screen == DashboardScreen::History
        && let Some(run) = context.state.history.selected()
    {
        context.start_work(BackgroundWork::LoadVerdictPreview(run.dir.clone()));
    }
}

/// Asks whether to delete the marked runs, or the selected run if none is marked.
fn confirm_deleting(context: &mut UpdateContext<'_>, selected: &RunHistoryEntry) {
    let history = &context.state.history;
    let runs: Vec<&RunHistoryEntry> = if history.marks.is_empty() {
        vec![selected]
    } else {
        let all_runs = history.all_runs().iter();
        all_runs
            .filter(|run| history.marks.iter().any(|mark| mark.covers(run)))
            .collect()
    };

    let mut body = vec![
        StyledLine::new(
            StyleRole::Text,
            "Their logs and verdicts are deleted too. This cannot be undone.",
        ),
        StyledLine::default(),
    ];
    for run in runs.iter().take(MAX_LISTED_DELETIONS) {
        body.push(StyledLine::new(StyleRole::Strong, &run.name));
    }
    if runs.len() > MAX_LISTED_DELETIONS {
        let unlisted_count = runs.len() - MAX_LISTED_DELETIONS;
        body.push(StyledLine::new(
            StyleRole::Muted,
            format!("and {unlisted_count} more"),
        ));
    }

    let title = format!("Delete {}?", pluralize(runs.len(), "run"));
    let action = ActionToConfirm::DeleteRuns(run_dirs(&runs));
    dialog::open_confirmation(context, title, body, action);
}

/// Compares the two marked runs or batches, with the older one as the "before" side. If there is
/// only one mark, the selected run or its batch is the other side.
pub(super) fn diff_marked(context: &mut UpdateContext<'_>) {
    let history = &context.state.history;
    let mut marks = history.marks.clone();
    if let [only_mark] = history.marks.as_slice() {
        let selection_mark = history.selected().map(|run| match only_mark {
            HistoryMark::Batch(_) => batch_mark(run),
            HistoryMark::Run(_) => HistoryMark::Run(run.name.clone()),
        });
        match selection_mark {
            Some(mark) if mark != *only_mark => marks.push(mark),
            _ => {
                context.show_toast("Move to the other run, or mark it too.");
                return;
            }
        }
    }
    let [first_mark, second_mark] = marks.as_slice() else {
        context.show_toast("To diff, mark exactly two runs or two batches.");
        return;
    };

    let mut sides = [first_mark, second_mark].map(|mark| history.runs_for_mark(mark));
    sides.sort_by_key(|runs| runs.iter().map(|run| run.started).min());
    let [before, after] = sides.map(|runs| run_dirs(&runs));
    diff::open_diff(context, before, after);
}

/// Reloads the runs that have changed on disk, or the whole history if they are not named.
pub(super) fn on_runs_changed(context: &mut UpdateContext<'_>, changed_dirs: Option<Vec<PathBuf>>) {
    let Some(changed_dirs) = changed_dirs else {
        context.start_work(BackgroundWork::LoadHistory);
        return;
    };
    for dir in changed_dirs {
        context.start_work(BackgroundWork::LoadHistoryEntry(dir));
    }
}

pub(super) fn on_history_loaded(
    context: &mut UpdateContext<'_>,
    runs: Result<Vec<RunHistoryEntry>>,
) {
    context.state.history.load(runs);
    reload_dependent_screen(context);
}

pub(super) fn on_entry_loaded(context: &mut UpdateContext<'_>, run: RunHistoryEntry) {
    context.state.history.insert_or_replace(run);
    reload_dependent_screen(context);
}

/// Reloads what the current screen derives from the saved runs, if it derives anything.
fn reload_dependent_screen(context: &mut UpdateContext<'_>) {
    request_verdict_preview(context);
    matrix::reload_if_shown(context);
    gaps::reload_if_shown(context);
}

pub(super) fn on_runs_deleted(
    context: &mut UpdateContext<'_>,
    deleted_count: usize,
    error: Option<UserError>,
) {
    context.show_toast(format!("Deleted {}.", pluralize(deleted_count, "run")));
    if let Some(error) = error {
        context.show_error("Some runs could not be deleted", &error);
    }
    context.start_work(BackgroundWork::LoadHistory);
}
