//! Opens the Timeline page and handles its keys. The page has a row for each tool call of a run,
//! and columns for what the agent did, what it sent to Beacon, what Beacon logged, and what it
//! forwarded to a destination such as Splunk. From each column, the user can jump to the line of
//! the file behind it.

use std::cmp::Reverse;
use std::path::PathBuf;

use super::context::UpdateContext;
use super::log_page;
use crate::analysis::judge::ComparisonOutcome;
use crate::analysis::judge::timeline::{RunTimeline, RunTimelineRow};
use crate::base::error::Result;
use crate::store;
use crate::tui::keys::KeyAction;
use crate::tui::message::BackgroundWork;
use crate::tui::state::{ListCursor, LogJumpTarget, OverlayPage};

/// The line of a run's file that a cell of the timeline comes from.
struct TimelineCellSource {
    file: &'static str,
    target: LogJumpTarget,
}

/// Opens the Timeline page, and starts building the timeline of the run in `run_dir`.
pub(super) fn open_timeline(context: &mut UpdateContext<'_>, run_dir: PathBuf) {
    context.state.pages.push(OverlayPage::Timeline {
        run: run_dir.clone(),
        timeline: None,
        cursor: ListCursor::default(),
    });
    context.start_work(BackgroundWork::LoadTimeline(run_dir));
}

/// Shows the timeline, with the cursor on the first of the rows that have the worst outcome.
pub(super) fn on_timeline_loaded(context: &mut UpdateContext<'_>, result: Result<RunTimeline>) {
    if let Some(OverlayPage::Timeline {
        timeline, cursor, ..
    }) = context.state.pages.last_mut()
    {
        cursor.index = result.as_ref().map_or(0, first_worst_row_index);
        *timeline = Some(result);
    }
}

fn first_worst_row_index(timeline: &RunTimeline) -> usize {
    // Among equals, `min_by_key` returns the first, whereas `max_by_key` would return the last.
    (0..timeline.rows.len())
        .min_by_key(|index| Reverse(timeline.rows[*index].worst_outcome()))
        .unwrap_or(0)
}

/// Moves the cursor, or opens the line behind the column that `action` names.
pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let Some(OverlayPage::Timeline {
        run: run_dir,
        timeline: Some(Ok(timeline)),
        cursor,
    }) = context.state.pages.last_mut()
    else {
        return;
    };
    if let KeyAction::Move(motion) = action {
        cursor.move_by(motion, timeline.rows.len());
        return;
    }

    let selected_row = timeline.rows.get(cursor.index);
    match selected_row.and_then(|row| find_cell_source(row, action)) {
        Some(source) => {
            let run_dirs = vec![run_dir.clone()];
            log_page::open_log_at(context, run_dirs, source.file, source.target);
        }
        None => context.show_toast("This row has nothing in that column."),
    }
}

/// Returns the line behind the column that `action` names, or `None` if that cell is empty. An
/// action that names no column opens Beacon's log.
///
/// The agent sends Beacon both telemetry and the input of its hooks (programs that it calls around
/// each step). The "sent" column prefers the telemetry. If a cell has several lines, the last is
/// used, because a call's result says more than its approval.
fn find_cell_source(row: &RunTimelineRow, action: KeyAction) -> Option<TimelineCellSource> {
    let (file, line) = match action {
        KeyAction::OpenDid => row.did.map(|source| (source.file, source.line))?,
        KeyAction::OpenSent if !row.sent.is_empty() => (store::OTLP, row.sent.last()?.line),
        KeyAction::OpenSent | KeyAction::OpenHook => (store::HOOKS, row.hooks.last()?.line),
        KeyAction::OpenForwarded => (store::FORWARDED, row.forwarded.last()?.line),
        _ => return find_logged_source(row),
    };

    // These files do not use the log's field names, so the call is found by its text.
    let mut target = LogJumpTarget::at_line(line).with_search_text(&row.subject);
    if file == store::OTLP {
        target.position_in_export = row.sent.last().and_then(|entry| entry.index_in_export);
    }
    Some(TimelineCellSource { file, target })
}

/// Returns the line of Beacon's log for a row. If the comparison of some field did not pass, it
/// points at the worst such field. Otherwise it points at the row's last event.
fn find_logged_source(row: &RunTimelineRow) -> Option<TimelineCellSource> {
    // A greater outcome is a worse one.
    let worst_field = row
        .field_outcomes
        .iter()
        .filter(|field| field.outcome != ComparisonOutcome::Passed)
        .max_by_key(|field| &field.outcome);
    let line = match worst_field.and_then(|field| field.line) {
        Some(line) => line,
        None => row.logged.last()?.line,
    };

    let mut target = LogJumpTarget::at_line(line);
    if let Some(worst) = worst_field
        // The path is empty if a whole event was compared.
        && !worst.field.is_empty()
    {
        target.field = Some(worst.field.clone());
    }
    Some(TimelineCellSource {
        file: store::LOG,
        target,
    })
}
