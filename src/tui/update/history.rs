//! Keys on the History screen.

use std::path::PathBuf;

use clap::ValueEnum;

use super::context::UpdateContext;
use super::{dialog, diff, saved_runs};
use crate::base::text::pluralize;
use crate::store::history::RunHistoryEntry;
use crate::store::verdict::VerdictOutcome;
use crate::tui::keys::{CursorMotion, KeyAction};
use crate::tui::message::BackgroundWork;
use crate::tui::state::{ActionToConfirm, DashboardScreen, HistoryMark, cycle_value};
use crate::tui::styling::{StyleRole, StyledLine};

/// How many runs the question before deleting names.
const NAMED: usize = 200;

fn dirs(runs: &[&RunHistoryEntry]) -> Vec<PathBuf> {
    runs.iter().map(|run| run.dir.clone()).collect()
}

/// A run of the Go tool has no batch, and stands for itself.
fn batch_of(run: &RunHistoryEntry) -> HistoryMark {
    run.batch
        .clone()
        .map_or_else(|| HistoryMark::Run(run.name.clone()), HistoryMark::Batch)
}

pub(super) fn on_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    let history = &mut update.state.history;
    match (action, history.selected().cloned()) {
        (KeyAction::Back, _) if !history.marks.is_empty() => history.marks.clear(),
        (KeyAction::Back, _) if history.outcome_filter.is_none() => {
            update.show_screen(DashboardScreen::Run)
        }
        (KeyAction::Back | KeyAction::Outcomes, _) => {
            let outcomes = VerdictOutcome::value_variants()
                .iter()
                .rev()
                .copied()
                .map(Some);
            let next = cycle_value(
                &[None].into_iter().chain(outcomes).collect::<Vec<_>>(),
                history.outcome_filter,
                true,
            );
            history.outcome_filter = next.filter(|_| action == KeyAction::Outcomes);
            history.refilter();
        }
        (KeyAction::Move(motion), _) => history.cursor.move_by(motion, history.visible_count()),
        (KeyAction::Mark, Some(run)) => {
            history.toggle_mark(HistoryMark::Run(run.name));
            history
                .cursor
                .move_by(CursorMotion::Down, history.visible_count());
        }
        (KeyAction::MarkBatch, Some(run)) => history.toggle_mark(batch_of(&run)),
        (KeyAction::Enter, Some(run)) => {
            saved_runs::open_runs(update, BackgroundWork::OpenRuns(vec![run.dir]))
        }
        (KeyAction::WholeBatch, Some(run)) => {
            let runs = dirs(&history.runs_for_mark(&batch_of(&run)));
            saved_runs::open_runs(update, BackgroundWork::OpenRuns(runs));
        }
        (KeyAction::Delete, Some(run)) => offer_to_delete(update, &run),
        _ => {}
    }
    request_verdict_preview(update);
}

/// Asks for the verdict of the run under the cursor.
pub(super) fn request_verdict_preview(update: &mut UpdateContext<'_>) {
    if let Some(run) = update
        .state
        .history
        .selected()
        .filter(|_| update.state.screen == DashboardScreen::History)
    {
        update.start_work(BackgroundWork::LoadVerdictPreview(run.dir.clone()));
    }
}

fn offer_to_delete(update: &mut UpdateContext<'_>, selected: &RunHistoryEntry) {
    let history = &update.state.history;
    let is_marked = |run: &&RunHistoryEntry| history.marks.iter().any(|mark| mark.covers(run));
    let runs = if history.marks.is_empty() {
        vec![selected]
    } else {
        history.all_runs().iter().filter(is_marked).collect()
    };
    let mut body = vec![
        StyledLine::new(
            StyleRole::Text,
            "Logs and verdicts go too, and cannot be brought back.",
        ),
        StyledLine::default(),
    ];
    body.extend(
        runs.iter()
            .take(NAMED)
            .map(|run| StyledLine::new(StyleRole::Strong, &run.name)),
    );
    body.extend(
        (runs.len() > NAMED)
            .then(|| StyledLine::new(StyleRole::Muted, format!("and {} more", runs.len() - NAMED))),
    );
    dialog::open_confirmation(
        update,
        format!("Delete {}?", pluralize(runs.len(), "run")),
        body,
        ActionToConfirm::DeleteRuns(dirs(&runs)),
    );
}

pub(super) fn diff_marked(update: &mut UpdateContext<'_>) {
    let history = &update.state.history;
    let here = history
        .selected()
        .map(|run| match history.marks.as_slice() {
            [HistoryMark::Batch(_)] => batch_of(run),
            _ => HistoryMark::Run(run.name.clone()),
        });
    let marks = match (history.marks.as_slice(), &here) {
        ([one, other], _) => [one, other],
        ([one], Some(here)) if one != here => [one, here],
        ([_], _) => return update.show_toast("Move to the other run, or mark it too."),
        _ => return update.show_toast("A diff takes two marks: two runs, or two batches."),
    };
    let mut sides = marks.map(|mark| history.runs_for_mark(mark));
    sides.sort_by_key(|runs| runs.iter().map(|run| run.started).min());
    diff::open_diff(update, sides.map(|runs| dirs(&runs)));
}
