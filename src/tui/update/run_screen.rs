//! Handles the keys of the Run screen as a whole, and those of its Progress and Events panes. The
//! other three panes have their own modules.

use super::context::UpdateContext;
use super::{batch, doctor, log_page, picker, verdict_pane};
use crate::engine::events::JobId;
use crate::store::{self, history};
use crate::tui::keys::{CursorMotion, KeyAction};
use crate::tui::message::BatchControl;
use crate::tui::state::{
    DashboardRunRequest, DashboardState, HistogramBar, JobDisplayState, LogPageQuery, MAX_REPEATS,
    OverlayPage, PagerState, RunScreenPane, cycle_value,
};

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let state = &mut *context.state;
    // In the Verdict pane, the left and right arrows collapse and expand the tree instead.
    let do_arrows_move_focus = state.focus != RunScreenPane::Verdict;
    match action {
        KeyAction::Next | KeyAction::Previous => {
            state.focus = cycle_value(&RunScreenPane::ALL, state.focus, action == KeyAction::Next);
        }
        KeyAction::Left if do_arrows_move_focus => state.focus = RunScreenPane::Scenarios,
        KeyAction::Right if do_arrows_move_focus => state.focus = RunScreenPane::Verdict,
        KeyAction::Zoom => state.is_zoomed = !state.is_zoomed,
        KeyAction::Back => go_back(state),

        KeyAction::Fix => doctor::fix_most_severe(context),
        KeyAction::RepeatMore => state.options.repeat = (state.options.repeat + 1).min(MAX_REPEATS),
        KeyAction::RepeatLess => {
            state.options.repeat = state.options.repeat.saturating_sub(1).max(1)
        }
        KeyAction::RunAll => {
            let ids = state.picker.visible_ids();
            batch::run_scenarios(context, ids);
        }
        KeyAction::RunFailed => run_failed_again(context),
        KeyAction::CancelAll => batch::cancel_all(context),

        _ => match state.focus {
            RunScreenPane::Doctor => doctor::on_action(context, action),
            RunScreenPane::Scenarios => picker::on_action(context, action),
            RunScreenPane::Progress => on_progress_pane_action(context, action),
            RunScreenPane::Events => on_events_pane_action(context, action),
            RunScreenPane::Verdict => verdict_pane::on_action(context, action),
        },
    }
}

/// Does the first of these that applies: ends the zoom, closes the opened saved runs, moves the
/// focus to the Scenarios pane, or clears the marks in that pane.
fn go_back(state: &mut DashboardState) {
    if state.is_zoomed {
        state.is_zoomed = false;
    } else if let Some(opened) = state.opened_runs.take() {
        state.screen = opened.return_screen;
        state.focus = RunScreenPane::Scenarios;
    } else if state.focus != RunScreenPane::Scenarios {
        state.focus = RunScreenPane::Scenarios;
    } else {
        state.picker.marked_ids.clear();
    }
}

/// Reruns the scenarios that did not pass in the latest saved batch.
fn run_failed_again(context: &mut UpdateContext<'_>) {
    let all_runs = context.state.history.all_runs();
    let scenario_ids = history::last_failed_scenario_ids(all_runs);
    if scenario_ids.is_empty() {
        context.show_toast("Nothing failed in the last batch.");
        return;
    }
    let run_dirs = history::last_failed_runs(all_runs)
        .iter()
        .map(|run| run.dir.clone())
        .collect();
    batch::submit_request(
        context,
        DashboardRunRequest::RunAgain {
            scenario_ids,
            run_dirs,
        },
    );
}

/// Handles a key in the pane that lists the runs and shows the selected run's session.
fn on_progress_pane_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    // While a batch is being prepared it has no runs, so Cancel stops the preparation.
    if action == KeyAction::Cancel && !context.state.is_batch_running() {
        batch::cancel_all(context);
        return;
    }

    let shows_live_runs = context.state.opened_runs.is_none();
    let run_list = context.state.shown_runs_mut();
    let job_index = run_list.cursor.index;
    let Some(job) = run_list.jobs.get_mut(job_index) else {
        return;
    };
    match action {
        KeyAction::Move(motion) => {
            run_list.cursor.move_by(motion, run_list.jobs.len());
            run_list.select_job(run_list.cursor.index);
            run_list.is_selection_pinned = true;
        }
        KeyAction::SessionBack => {
            job.session_output.scroll_by(CursorMotion::Up);
            run_list.is_selection_pinned = true;
        }
        KeyAction::SessionForward => {
            job.session_output.scroll_by(CursorMotion::Down);
            run_list.is_selection_pinned = true;
        }
        KeyAction::Enter => {
            let page = OverlayPage::Text {
                title: format!("Session of {}", job.scenario),
                text: PagerState::new(job.session_output.all_rows()),
            };
            context.state.pages.push(page);
        }
        KeyAction::Cancel if shows_live_runs && !job.has_ended() => {
            let notice = format!("Cancelling {}.", job.scenario);
            context.show_toast(notice);
            context.control_batch(BatchControl::Cancel(JobId(job_index)));
        }
        _ => {}
    }
}

/// Handles a key in the pane that shows the histogram of logged events.
fn on_events_pane_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let run_list = context.state.shown_runs_mut();
    let bars = run_list.histogram_bars();
    // The bars change order as events arrive, so the selected one must be found again.
    run_list.histogram_cursor.index = run_list.selected_bar_index(&bars);

    match action {
        KeyAction::Move(motion) => {
            run_list.histogram_cursor.move_by(motion, bars.len());
            let selected_bar = bars.get(run_list.histogram_cursor.index);
            run_list.selected_action = selected_bar.map(|bar| bar.action.clone());
            run_list.is_selection_pinned = true;
        }
        KeyAction::OverTime => run_list.histogram_by_time = !run_list.histogram_by_time,
        KeyAction::WholeBatch => {
            run_list.histogram_counts_all_jobs = !run_list.histogram_counts_all_jobs;
        }
        KeyAction::Enter => {
            if let Some(bar) = bars.get(run_list.histogram_cursor.index) {
                open_events_of_bar(context, bar);
            }
        }
        _ => {}
    }
}

/// Opens the Log page on the events that a bar of the histogram counts.
fn open_events_of_bar(context: &mut UpdateContext<'_>, bar: &HistogramBar) {
    let run_list = context.state.shown_runs();
    // If no such event was logged, the user needs to see what was logged instead.
    let lists_all_events = bar.logged == 0 || run_list.histogram_by_time;
    let event_action = if lists_all_events {
        None
    } else {
        Some(bar.action.clone())
    };
    let run_dirs: Vec<_> = run_list
        .histogram_jobs()
        .iter()
        .filter_map(JobDisplayState::judged_run)
        .map(|run| run.dir.clone())
        .collect();

    if !run_dirs.is_empty() {
        let query = LogPageQuery {
            action: event_action,
            ..LogPageQuery::new(run_dirs, store::LOG)
        };
        log_page::open_log(context, query);
    } else if !log_page::try_open_live_log(context, event_action) {
        context.show_toast("Nothing has been logged yet.");
    }
}
