//! Opens the Log page and handles its keys. The page lists the lines of a run's file, usually
//! Beacon's log, and shows the selected line in a JSON viewer. The list and each selected line are
//! loaded in the background.

use std::path::PathBuf;

use super::context::UpdateContext;
use super::dialog;
use crate::base::error::Result;
use crate::engine::events::LiveLogBuffer;
use crate::store;
use crate::tui::keys::{CursorMotion, KeyAction};
use crate::tui::message::{BackgroundWork, ReadLineRequest};
use crate::tui::state::{
    DashboardScreen, DashboardState, JsonViewerState, LogJumpTarget, LogPageIndex, LogPageQuery,
    LogPageState, OverlayPage, PromptKind,
};

/// Opens a Log page, and starts listing the lines that `query` asks for.
pub(super) fn open_log(context: &mut UpdateContext<'_>, query: LogPageQuery) {
    let page = LogPageState::new(query.clone());
    context.state.pages.push(OverlayPage::Log(Box::new(page)));
    context.start_work(BackgroundWork::IndexLog(query));
}

/// Opens a Log page with one line of a run's file in the viewer.
pub(super) fn open_log_at(
    context: &mut UpdateContext<'_>,
    run_dirs: Vec<PathBuf>,
    file: &'static str,
    target: LogJumpTarget,
) {
    let query = LogPageQuery {
        target: Some(target),
        ..LogPageQuery::new(run_dirs, file)
    };
    open_log(context, query);
}

/// Opens the log so far of the selected run, limited to one type of event if `event_action` is
/// given. Returns `false` and does nothing unless that run is in progress and has logged something.
pub(super) fn try_open_live_log(
    context: &mut UpdateContext<'_>,
    event_action: Option<String>,
) -> bool {
    let state = &*context.state;
    if state.screen == DashboardScreen::Run
        && state.is_shown_run_selected()
        && let Some(job) = state.shown_runs().selected_job()
        && let Some(dir) = &job.dir
        && let Some(live_log) = &job.live_log
    {
        let query = LogPageQuery {
            action: event_action,
            live_log: Some(live_log.clone()),
            ..LogPageQuery::new(vec![dir.clone()], store::LOG)
        };
        open_log(context, query);
        return true;
    }
    false
}

/// Returns the top page, if it is a Log page.
fn top_log_page(state: &mut DashboardState) -> Option<&mut LogPageState> {
    match state.pages.last_mut() {
        Some(OverlayPage::Log(log)) => Some(log),
        _ => None,
    }
}

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let Some(log) = top_log_page(context.state) else {
        return;
    };
    match (action, &mut log.viewer) {
        (KeyAction::Move(motion), _) if !log.is_viewer_focused => move_selection(context, motion),
        (KeyAction::Next, _) => move_selection(context, CursorMotion::Down),
        (KeyAction::Previous, _) => move_selection(context, CursorMotion::Up),
        (KeyAction::Enter, _) => log.is_viewer_focused = log.visible_count() > 0,
        // Once the user has visited the list, Back returns there instead of closing the page.
        (KeyAction::Left, _) => {
            log.is_viewer_focused = false;
            log.returns_to_list = true;
        }
        (KeyAction::Expect, _) => offer_expectation(context),

        (KeyAction::Move(motion), Some(Ok(viewer))) => viewer.pager.scroll_by(motion),
        (KeyAction::NextMatch | KeyAction::PreviousMatch, Some(Ok(viewer))) => {
            viewer.go_to_next_match(log.search.text(), action == KeyAction::NextMatch);
        }
        (KeyAction::Copy, Some(Ok(viewer))) => {
            let raw_line = viewer.raw_line.clone();
            dialog::copy_and_show(context, raw_line);
        }
        _ => {}
    }
}

/// Selects another line of the list, and starts loading it into the viewer.
fn move_selection(context: &mut UpdateContext<'_>, motion: CursorMotion) {
    if let Some(log) = top_log_page(context.state) {
        log.cursor.move_by(motion, log.visible_count());
        request_selected_line(context);
    }
}

/// Offers to add an expectation, so that the run's scenario requires the event in the viewer from
/// now on. It asks for the reason, and `prompts::on_answer` then has the expectation written.
fn offer_expectation(context: &mut UpdateContext<'_>) {
    let Some(log) = top_log_page(context.state).filter(|log| log.query.file == store::LOG) else {
        context.show_toast("An expectation can only be added for an event in Beacon's log.");
        return;
    };
    let (Some(run), Some(Ok(viewer))) = (log.selected_run(), &log.viewer) else {
        return;
    };

    let help = format!(
        "An expectation for this event is added to {}. Say why it matters that the event is logged.",
        run.scenario_id()
    );
    let prompt = PromptKind::ExpectationReason {
        run: Box::new(run.clone()),
        event_line: viewer.raw_line.clone(),
    };
    dialog::open_prompt(context, "Why does it matter?", &[&help], prompt, "");
}

/// Lists the lines again, if the top page shows the live log that has just grown.
pub(super) fn on_live_log_grew(context: &mut UpdateContext<'_>, grown_log: &LiveLogBuffer) {
    if let Some(log) = top_log_page(context.state)
        && log.query.live_log.as_ref() == Some(grown_log)
    {
        let query = log.query.clone();
        context.start_work(BackgroundWork::IndexLog(query));
    }
}

pub(super) fn on_log_indexed(context: &mut UpdateContext<'_>, index: Result<LogPageIndex>) {
    let Some(log) = top_log_page(context.state) else {
        return;
    };
    let old_line_number = log.selected().map(|entry| entry.line_number);
    log.load(index);
    let new_line_number = log.selected().map(|entry| entry.line_number);

    // Loading the same line again would lose the user's place in it whenever a live log grows.
    if old_line_number.is_none() || old_line_number != new_line_number {
        request_selected_line(context);
    }
}

/// Starts loading the selected line into the viewer, or empties the viewer if none is selected.
pub(super) fn request_selected_line(context: &mut UpdateContext<'_>) {
    let Some(log) = top_log_page(context.state) else {
        return;
    };
    let (Some(entry), Some(run)) = (log.selected(), log.selected_run()) else {
        log.viewer = None;
        return;
    };

    // The page may have been opened to highlight a field. That applies only to the line it was
    // opened at.
    let target = match &log.query.target {
        Some(target) if target.line == entry.line_number => target.clone(),
        _ => LogJumpTarget::at_line(entry.line_number),
    };
    let request = ReadLineRequest {
        run: run.clone(),
        file: log.query.file,
        live_log: log.query.live_log.clone(),
        target,
    };
    context.start_work(BackgroundWork::ReadLogLine(Box::new(request)));
}

pub(super) fn on_log_line_loaded(context: &mut UpdateContext<'_>, viewer: Result<JsonViewerState>) {
    if let Some(log) = top_log_page(context.state) {
        log.viewer = Some(viewer);
        log.go_to_first_search_match();
    }
}
