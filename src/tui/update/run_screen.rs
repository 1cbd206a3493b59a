//! Keys on the Run screen.

use super::context::UpdateContext;
use super::{batch, dialog, doctor, pages, picker};
use crate::engine::events::JobId;
use crate::store::verdict::EvidenceCitation;
use crate::store::{self, history};
use crate::tui::keys::{CursorMotion, KeyAction};
use crate::tui::message::{BackgroundWork, BatchControl};
use crate::tui::state::DashboardRunRequest;
use crate::tui::state::{
    JobDisplayState, LogJumpTarget, LogPageQuery, MAX_REPEATS, OverlayPage, PagerState,
    RunScreenPane, ScenarioPickerItem, VerdictNodeSegment, cycle_value,
};

pub(super) fn on_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    let state = &mut *update.state;
    match (action, state.focus) {
        (KeyAction::Next | KeyAction::Previous, pane) => {
            state.focus = cycle_value(&RunScreenPane::ALL, pane, action == KeyAction::Next)
        }
        (KeyAction::Left | KeyAction::Right, RunScreenPane::Verdict) => on_tree(update, action),
        (KeyAction::Left, _) => state.focus = RunScreenPane::Scenarios,
        (KeyAction::Right, _) => state.focus = RunScreenPane::Verdict,
        (KeyAction::Zoom, _) => state.zoomed = !state.zoomed,
        (KeyAction::Back, _) => step_back(update),
        (KeyAction::Fix, _) => doctor::fix_most_severe(update),
        (KeyAction::RepeatMore, _) => {
            state.options.repeat = (state.options.repeat + 1).min(MAX_REPEATS)
        }
        (KeyAction::RepeatLess, _) => {
            state.options.repeat = state.options.repeat.saturating_sub(1).max(1)
        }
        (KeyAction::RunAll, _) => {
            let ids = state
                .picker
                .visible_items()
                .into_iter()
                .map(ScenarioPickerItem::id)
                .map(String::from)
                .collect();
            batch::run_scenarios(update, ids);
        }
        (KeyAction::RunFailed, _) => {
            match history::last_failed_scenario_ids(state.history.all_runs()) {
                ids if ids.is_empty() => update.show_toast("Nothing failed in the last batch."),
                ids => {
                    let runs = history::last_failed_runs(state.history.all_runs())
                        .iter()
                        .map(|run| run.dir.clone())
                        .collect();
                    batch::submit_request(update, DashboardRunRequest::RunAgain(ids, runs));
                }
            }
        }
        (KeyAction::CancelAll, _) => batch::cancel_all(update),
        (_, RunScreenPane::Doctor) => doctor::on_action(update, action),
        (_, RunScreenPane::Scenarios) => picker::on_action(update, action),
        (_, RunScreenPane::Progress) => on_progress(update, action),
        (_, RunScreenPane::Events) => on_histogram(update, action),
        (_, RunScreenPane::Verdict) => on_tree(update, action),
    }
}

fn step_back(update: &mut UpdateContext<'_>) {
    let state = &mut *update.state;
    if state.zoomed {
        state.zoomed = false;
    } else if let Some(visit) = state.opened_runs.take() {
        (state.screen, state.focus) = (visit.return_screen, RunScreenPane::Scenarios);
    } else if state.focus == RunScreenPane::Scenarios {
        state.picker.marked.clear();
    } else {
        state.focus = RunScreenPane::Scenarios;
    }
}

fn on_progress(update: &mut UpdateContext<'_>, action: KeyAction) {
    let is_live = update.state.opened_runs.is_none();
    if action == KeyAction::Cancel && !update.state.is_batch_running() {
        return batch::cancel_all(update);
    }
    let board = update.state.shown_runs_mut();
    let (index, length) = (board.cursor.index, board.jobs.len());
    let Some(job) = board.jobs.get_mut(index) else {
        return;
    };
    match action {
        KeyAction::Move(motion) => {
            board.cursor.move_by(motion, length);
            board.select_job(board.cursor.index);
            board.is_selection_pinned = true;
        }
        KeyAction::SessionBack | KeyAction::SessionForward => {
            job.session_output
                .scroll_by(if action == KeyAction::SessionBack {
                    CursorMotion::Up
                } else {
                    CursorMotion::Down
                });
            board.is_selection_pinned = true;
        }
        KeyAction::Enter => {
            let (title, text) = (
                format!("Session of {}", job.scenario),
                PagerState::new(job.session_output.all_rows()),
            );
            update.state.pages.push(OverlayPage::Text { title, text });
        }
        KeyAction::Cancel if is_live && !job.has_ended() => {
            let news = format!("Cancelling {}.", job.scenario);
            update.show_toast(news);
            update.start_work(BackgroundWork::ControlBatch(BatchControl::Cancel(JobId(
                index,
            ))));
        }
        _ => {}
    }
}

fn on_histogram(update: &mut UpdateContext<'_>, action: KeyAction) {
    let board = update.state.shown_runs_mut();
    let bars = board.histogram_bars();
    board.histogram_cursor.index = board.selected_bar_index(&bars);
    match action {
        KeyAction::Move(motion) => {
            board.histogram_cursor.move_by(motion, bars.len());
            board.selected_action = bars
                .get(board.histogram_cursor.index)
                .map(|bar| bar.action.clone());
            board.is_selection_pinned = true;
        }
        KeyAction::OverTime => board.histogram_by_time = !board.histogram_by_time,
        KeyAction::WholeBatch => board.histogram_counts_all_jobs = !board.histogram_counts_all_jobs,
        KeyAction::Enter => {
            let Some(bar) = bars.get(board.histogram_cursor.index) else {
                return;
            };
            let runs: Vec<_> = board
                .histogram_jobs()
                .iter()
                .filter_map(JobDisplayState::judged_run)
                .map(|run| run.dir.clone())
                .collect();
            // With none of this action, what was logged instead is the next thing to read.
            let action = Some(bar.action.clone()).filter(|_| bar.logged > 0);
            let action = action.filter(|_| !board.histogram_by_time);
            if !runs.is_empty() {
                pages::open_log(
                    update,
                    LogPageQuery {
                        action,
                        ..LogPageQuery::new(runs, store::LOG)
                    },
                );
            } else if !pages::try_open_live_log(update, action) {
                update.show_toast("Nothing has been logged yet.");
            }
        }
        _ => {}
    }
}

fn on_tree(update: &mut UpdateContext<'_>, action: KeyAction) {
    let board = update.state.shown_runs_mut();
    let nodes = board.verdict_nodes();
    board.tree_cursor.index = board.selected_node_index(&nodes);
    let Some(node) = nodes.get(board.tree_cursor.index) else {
        return update.state.focus = if action == KeyAction::Left {
            RunScreenPane::Scenarios
        } else {
            RunScreenPane::Verdict
        };
    };
    (board.selected_node, board.is_selection_pinned) = (node.path.clone(), true);
    match (action, node.expanded) {
        (KeyAction::Move(motion), _) => {
            board.tree_cursor.move_by(motion, nodes.len());
            board
                .selected_node
                .clone_from(&nodes[board.tree_cursor.index].path);
            if let Some(VerdictNodeSegment::Job(job)) = board.selected_node.first() {
                board.cursor.index = *job;
            }
        }
        (KeyAction::Enter, Some(unfolded)) => {
            board.expanded_nodes.insert(node.path.clone(), !unfolded);
        }
        (KeyAction::Left, Some(true)) | (KeyAction::Right, Some(false)) => {
            board
                .expanded_nodes
                .insert(node.path.clone(), action == KeyAction::Right);
        }
        (KeyAction::Left, _) if node.path.len() > 1 => drop(board.selected_node.pop()),
        (KeyAction::Left, _) => update.state.focus = RunScreenPane::Scenarios,
        (KeyAction::Enter, None) => {
            // On a finding's summary or reason, its first evidence is what the user is after.
            let parent = &node.path[..node.path.len() - 1];
            let siblings = nodes
                .iter()
                .filter(|other| parent.len() > 1 && other.path.starts_with(parent));
            let Some(cited) = [node]
                .into_iter()
                .chain(siblings)
                .find(|node| node.evidence.is_some())
            else {
                return;
            };
            let Some(EvidenceCitation {
                place: Some((name, line)),
                field,
                ..
            }) = cited.evidence.clone()
            else {
                return;
            };
            // A verdict may come from someone else's archive, and must not name a file elsewhere.
            let file = store::ALL_RUN_FILES
                .into_iter()
                .find(|file| *file == name)
                .unwrap_or(store::LOG);
            let target = LogJumpTarget {
                field,
                ..LogJumpTarget::at_line(line)
            };
            let target = cited
                .evidence_value
                .iter()
                .filter(|_| file != store::LOG)
                .fold(target, |target, value| target.with_search_text(value));
            let runs = board
                .selected_job()
                .and_then(|job| job.dir.clone())
                .into_iter()
                .collect();
            pages::open_log(
                update,
                LogPageQuery {
                    target: Some(target),
                    ..LogPageQuery::new(runs, file)
                },
            );
        }
        (KeyAction::Copy, _) => board
            .selected_node_text()
            .into_iter()
            .for_each(|text| dialog::copy_and_show(update, text)),
        _ => {}
    }
}
