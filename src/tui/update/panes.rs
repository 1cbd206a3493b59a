//! Keys on the Run screen.

use super::context::Update;
use super::{batch, dialog, doctor, pages, picker};
use crate::engine::runner::JobId;
use crate::store::verdict::Citation;
use crate::store::{self, history};
use crate::tui::keys::{Action, Motion};
use crate::tui::message::{Order, Request, Work};
use crate::tui::state::{
    Excerpt, Item, Job, MOST_REPEATS, Page, Pager, Pane, Step, Target, turned,
};

pub(super) fn on_run_screen(update: &mut Update<'_>, action: Action) {
    let state = &mut *update.state;
    match (action, state.focus) {
        (Action::Next | Action::Previous, pane) => {
            state.focus = turned(&Pane::ALL, pane, action == Action::Next)
        }
        (Action::Left | Action::Right, Pane::Verdict) => on_tree(update, action),
        (Action::Left, _) => state.focus = Pane::Scenarios,
        (Action::Right, _) => state.focus = Pane::Verdict,
        (Action::Zoom, _) => state.zoomed = !state.zoomed,
        (Action::Back, _) => step_back(update),
        (Action::Fix, _) => doctor::fix_gravest(update),
        (Action::RepeatMore, _) => {
            state.options.repeat = (state.options.repeat + 1).min(MOST_REPEATS)
        }
        (Action::RepeatLess, _) => {
            state.options.repeat = state.options.repeat.saturating_sub(1).max(1)
        }
        (Action::RunAll, _) => {
            let ids = state
                .picker
                .items()
                .into_iter()
                .map(Item::id)
                .map(String::from)
                .collect();
            batch::run(update, ids);
        }
        (Action::RunFailed, _) => match history::last_failures(state.history.all()) {
            ids if ids.is_empty() => update.tell("Nothing failed in the last batch."),
            ids => {
                let runs = history::last_failed_runs(state.history.all())
                    .iter()
                    .map(|run| run.dir.clone())
                    .collect();
                batch::request(update, Request::Again(ids, runs));
            }
        },
        (Action::CancelAll, _) => batch::cancel_all(update),
        (_, Pane::Doctor) => doctor::on_action(update, action),
        (_, Pane::Scenarios) => picker::on_action(update, action),
        (_, Pane::Progress) => on_progress(update, action),
        (_, Pane::Events) => on_histogram(update, action),
        (_, Pane::Verdict) => on_tree(update, action),
    }
}

fn step_back(update: &mut Update<'_>) {
    let state = &mut *update.state;
    if state.zoomed {
        state.zoomed = false;
    } else if let Some(visit) = state.visit.take() {
        (state.screen, state.focus) = (visit.from, Pane::Scenarios);
    } else if state.focus == Pane::Scenarios {
        state.picker.marked.clear();
    } else {
        state.focus = Pane::Scenarios;
    }
}

fn on_progress(update: &mut Update<'_>, action: Action) {
    let is_live = update.state.visit.is_none();
    if action == Action::Cancel && !update.state.is_running() {
        return batch::cancel_all(update);
    }
    let board = update.state.board_mut();
    let (index, length) = (board.cursor.index, board.jobs.len());
    let Some(job) = board.jobs.get_mut(index) else {
        return;
    };
    match action {
        Action::Move(motion) => {
            board.cursor.step(motion, length);
            board.select(board.cursor.index);
            board.pinned = true;
        }
        Action::SessionBack | Action::SessionForward => {
            job.session.step(if action == Action::SessionBack {
                Motion::Up
            } else {
                Motion::Down
            });
            board.pinned = true;
        }
        Action::Enter => {
            let (title, text) = (
                format!("Session of {}", job.scenario),
                Pager::new(job.session.all()),
            );
            update.state.pages.push(Page::Reader { title, text });
        }
        Action::Cancel if is_live && !job.has_ended() => {
            let news = format!("Cancelling {}.", job.scenario);
            update.tell(news);
            update.ask_for(Work::Order(Order::Cancel(JobId(index))));
        }
        _ => {}
    }
}

fn on_histogram(update: &mut Update<'_>, action: Action) {
    let board = update.state.board_mut();
    let bars = board.bars();
    board.bars_cursor.index = board.bar_index(&bars);
    match action {
        Action::Move(motion) => {
            board.bars_cursor.step(motion, bars.len());
            board.action = bars
                .get(board.bars_cursor.index)
                .map(|bar| bar.action.clone());
            board.pinned = true;
        }
        Action::OverTime => board.over_time = !board.over_time,
        Action::WholeBatch => board.whole_batch = !board.whole_batch,
        Action::Enter => {
            let Some(bar) = bars.get(board.bars_cursor.index) else {
                return;
            };
            let runs: Vec<_> = board
                .counted()
                .iter()
                .filter_map(Job::judged)
                .map(|run| run.dir.clone())
                .collect();
            // With none of this action, what was logged instead is the next thing to read.
            let action = Some(bar.action.clone()).filter(|_| bar.logged > 0);
            let action = action.filter(|_| !board.over_time);
            if !runs.is_empty() {
                pages::open_log(
                    update,
                    Excerpt {
                        action,
                        ..Excerpt::of(runs, store::LOG)
                    },
                );
            } else if !pages::open_live_log(update, action) {
                update.tell("Nothing has been logged yet.");
            }
        }
        _ => {}
    }
}

fn on_tree(update: &mut Update<'_>, action: Action) {
    let board = update.state.board_mut();
    let nodes = board.nodes();
    board.tree_cursor.index = board.node_index(&nodes);
    let Some(node) = nodes.get(board.tree_cursor.index) else {
        return update.state.focus = if action == Action::Left {
            Pane::Scenarios
        } else {
            Pane::Verdict
        };
    };
    (board.node, board.pinned) = (node.id.clone(), true);
    match (action, node.unfolded) {
        (Action::Move(motion), _) => {
            board.tree_cursor.step(motion, nodes.len());
            board.node.clone_from(&nodes[board.tree_cursor.index].id);
            if let Some(Step::Job(job)) = board.node.first() {
                board.cursor.index = *job;
            }
        }
        (Action::Enter, Some(unfolded)) => drop(board.unfolded.insert(node.id.clone(), !unfolded)),
        (Action::Left, Some(true)) | (Action::Right, Some(false)) => {
            board
                .unfolded
                .insert(node.id.clone(), action == Action::Right);
        }
        (Action::Left, _) if node.id.len() > 1 => drop(board.node.pop()),
        (Action::Left, _) => update.state.focus = Pane::Scenarios,
        (Action::Enter, None) => {
            // On a finding's summary or reason, its first evidence is what the user is after.
            let parent = &node.id[..node.id.len() - 1];
            let siblings = nodes
                .iter()
                .filter(|other| parent.len() > 1 && other.id.starts_with(parent));
            let Some(cited) = [node]
                .into_iter()
                .chain(siblings)
                .find(|node| node.evidence.is_some())
            else {
                return;
            };
            let Some(Citation {
                place: Some((name, line)),
                field,
                ..
            }) = cited.evidence.clone()
            else {
                return;
            };
            // A verdict may come from someone else's archive, and must not name a file elsewhere.
            let file = store::FILES
                .into_iter()
                .find(|file| *file == name)
                .unwrap_or(store::LOG);
            let target = Target {
                field,
                ..Target::at(line)
            };
            let target = cited
                .value
                .iter()
                .filter(|_| file != store::LOG)
                .fold(target, |target, value| target.showing(value));
            let runs = board
                .selected()
                .and_then(|job| job.dir.clone())
                .into_iter()
                .collect();
            pages::open_log(
                update,
                Excerpt {
                    target: Some(target),
                    ..Excerpt::of(runs, file)
                },
            );
        }
        (Action::Copy, _) => board
            .node_text()
            .into_iter()
            .for_each(|text| dialog::copy(update, text)),
        _ => {}
    }
}
