//! Keys on the pages that cover a screen.

use std::cmp::Reverse;

use super::context::UpdateContext;
use super::dialog;
use crate::analysis::judge::ComparisonOutcome;
use crate::analysis::judge::timeline::{RunTimeline, RunTimelineRow};
use crate::base::error::Result;
use crate::engine::events::LiveLogBuffer;
use crate::store;
use crate::tui::keys::{CursorMotion, KeyAction};
use crate::tui::message::{BackgroundWork, ReadLineRequest};
use crate::tui::state::{
    DashboardScreen, JsonViewerState, LogJumpTarget, LogPageIndex, LogPageQuery, LogPageState,
    OverlayPage, PromptKind,
};

pub(super) fn on_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    let Some(page) = update.state.pages.last_mut() else {
        return;
    };
    match (action, page) {
        (KeyAction::Back, OverlayPage::Log(log))
            if log.is_viewer_focused && log.returns_to_list =>
        {
            log.is_viewer_focused = false
        }
        (KeyAction::Back, _) => drop(update.state.pages.pop()),
        (KeyAction::Expect, OverlayPage::Log(_)) => offer_expectation(update),
        (_, OverlayPage::Log(_)) => on_log(update, action),
        (
            KeyAction::Move(motion),
            OverlayPage::Text { text, .. }
            | OverlayPage::Mutants {
                text: Some(Ok(text)),
                ..
            },
        ) => {
            text.scroll_by(motion);
        }
        (
            KeyAction::Move(motion),
            OverlayPage::Timeline {
                timeline: Some(Ok(timeline)),
                cursor,
                ..
            },
        ) => {
            cursor.move_by(motion, timeline.rows.len());
        }
        (
            KeyAction::Move(motion),
            OverlayPage::Fixtures {
                fixture_results,
                cursor,
            },
        ) => cursor.move_by(motion, fixture_results.len()),
        (
            _,
            OverlayPage::Timeline {
                timeline: Some(Ok(timeline)),
                cursor,
                run,
            },
        ) => {
            let runs = vec![run.clone()];
            match timeline
                .rows
                .get(cursor.index)
                .and_then(|row| place_of(row, action))
            {
                Some((file, target)) => open_log(
                    update,
                    LogPageQuery {
                        target: Some(target),
                        ..LogPageQuery::new(runs, file)
                    },
                ),
                None => update.show_toast("This row has nothing in that column."),
            }
        }
        _ => {}
    }
}

/// The cursor starts on the first of the worst rows.
pub(super) fn on_timeline_loaded(update: &mut UpdateContext<'_>, read: Result<RunTimeline>) {
    if let Some(OverlayPage::Timeline {
        timeline, cursor, ..
    }) = update.state.pages.last_mut()
    {
        let rows = read.iter().flat_map(|timeline| &timeline.rows).enumerate();
        cursor.index = rows
            .min_by_key(|(_, row)| Reverse(row.worst_outcome()))
            .map_or(0, |(index, _)| index);
        *timeline = Some(read);
    }
}

pub(super) fn open_log(update: &mut UpdateContext<'_>, excerpt: LogPageQuery) {
    update
        .state
        .pages
        .push(OverlayPage::Log(Box::new(LogPageState::new(
            excerpt.clone(),
        ))));
    update.start_work(BackgroundWork::IndexLog(excerpt));
}

/// Whether the selected run is going on, and has logged something to list.
pub(super) fn try_open_live_log(update: &mut UpdateContext<'_>, action: Option<String>) -> bool {
    let job = update.state.shown_runs().selected_job().filter(|_| {
        update.state.screen == DashboardScreen::Run && update.state.is_shown_run_selected()
    });
    let Some((dir, live)) = job.and_then(|job| job.dir.clone().zip(job.live_log.clone())) else {
        return false;
    };
    open_log(
        update,
        LogPageQuery {
            action,
            live_log: Some(live),
            ..LogPageQuery::new(vec![dir], store::LOG)
        },
    );
    true
}

pub(super) fn on_live_log_grew(update: &mut UpdateContext<'_>, grown: &LiveLogBuffer) {
    if let Some(excerpt) = log(update)
        .map(|log| log.query.clone())
        .filter(|excerpt| excerpt.live_log.as_ref() == Some(grown))
    {
        update.start_work(BackgroundWork::IndexLog(excerpt));
    }
}

fn offer_expectation(update: &mut UpdateContext<'_>) {
    let Some(log) = log(update).filter(|log| log.query.file == store::LOG) else {
        return update.show_toast("Only an event of Beacon's log can be expected.");
    };
    let run = log
        .selected()
        .zip(log.index())
        .map(|(line, index)| Box::new(index.runs[line.run_index].clone()));
    if let Some((run, line)) = run.zip(log.viewer_mut().map(|record| record.raw_line.clone())) {
        let help = format!(
            "An expectation for this event is added to {}. Say what a miss would mean.",
            run.scenario_id()
        );
        dialog::open_prompt(
            update,
            "Why does it matter?",
            &[&help],
            PromptKind::ExpectationReason(run, line),
            "",
        );
    }
}

fn log<'a>(update: &'a mut UpdateContext<'_>) -> Option<&'a mut LogPageState> {
    if let Some(OverlayPage::Log(log)) = update.state.pages.last_mut() {
        Some(log)
    } else {
        None
    }
}

fn on_log(update: &mut UpdateContext<'_>, action: KeyAction) {
    let Some(log) = log(update) else { return };
    let needle = log.search.text().to_owned();
    let motion = match (action, log.is_viewer_focused, log.viewer_mut()) {
        (KeyAction::Move(motion), false, _) => motion,
        (KeyAction::Next, ..) => CursorMotion::Down,
        (KeyAction::Previous, ..) => CursorMotion::Up,
        (KeyAction::Enter, ..) => return log.is_viewer_focused = log.visible_count() > 0,
        (KeyAction::Left, ..) => {
            return (log.is_viewer_focused, log.returns_to_list) = (false, true);
        }
        (KeyAction::Move(motion), _, Some(record)) => return record.pager.scroll_by(motion),
        (KeyAction::NextMatch | KeyAction::PreviousMatch, _, Some(record)) => {
            return record.go_to_next_match(&needle, action == KeyAction::NextMatch);
        }
        (KeyAction::Copy, _, Some(record)) => {
            let line = record.raw_line.clone();
            return dialog::copy_and_show(update, line);
        }
        _ => return,
    };
    log.cursor.move_by(motion, log.visible_count());
    request_selected_line(update);
}

pub(super) fn on_log_indexed(update: &mut UpdateContext<'_>, index: Result<LogPageIndex>) {
    let Some(log) = log(update) else { return };
    let was_reading = log.selected().map(|line| line.line_number);
    log.load(index);
    // A log that grows leaves the reader where they are.
    if was_reading.is_none() || was_reading != log.selected().map(|line| line.line_number) {
        request_selected_line(update);
    }
}

pub(super) fn request_selected_line(update: &mut UpdateContext<'_>) {
    let Some(log) = log(update) else { return };
    let Some((line, index)) = log.selected().zip(log.index()) else {
        return log.viewer = None;
    };
    let target = log
        .query
        .target
        .clone()
        .filter(|target| target.line == line.line_number);
    let (
        run,
        LogPageQuery {
            file,
            live_log: live,
            ..
        },
    ) = (index.runs[line.run_index].clone(), log.query.clone());
    let reading = ReadLineRequest {
        run,
        file,
        live_log: live,
        target: target.unwrap_or(LogJumpTarget::at_line(line.line_number)),
    };
    update.start_work(BackgroundWork::ReadLogLine(reading.into()));
}

pub(super) fn on_log_line_loaded(
    update: &mut UpdateContext<'_>,
    mut record: Result<JsonViewerState>,
) {
    if let Some(log) = log(update) {
        record
            .iter_mut()
            .for_each(|record| record.go_to_first_match(log.search.text()));
        log.viewer = Some(record);
    }
}

/// The line behind a column of the timeline. In the log it is the event that is wrong. Otherwise it is the last, since a
/// call's result says more than its approval.
fn place_of(row: &RunTimelineRow, action: KeyAction) -> Option<(&'static str, LogJumpTarget)> {
    let worst = row
        .field_outcomes
        .iter()
        .filter(|mark| mark.outcome != ComparisonOutcome::Passed)
        .max_by_key(|mark| &mark.outcome);
    let (file, line) = match action {
        KeyAction::OpenDid => row.did.map(|place| (place.file, place.line))?,
        KeyAction::OpenSent if !row.sent.is_empty() => (store::OTLP, row.sent.last()?.line),
        KeyAction::OpenSent | KeyAction::OpenHook => (store::HOOKS, row.hooks.last()?.line),
        KeyAction::OpenForwarded => (store::FORWARDED, row.forwarded.last()?.line),
        _ => (
            store::LOG,
            worst
                .and_then(|mark| mark.line)
                .or_else(|| Some(row.logged.last()?.line))?,
        ),
    };
    let field = worst
        .map(|mark| mark.field.clone())
        .filter(|field| file == store::LOG && !field.is_empty());
    let position = row
        .sent
        .last()
        .and_then(|cell| cell.position)
        .filter(|_| file == store::OTLP);
    let target = LogJumpTarget {
        field,
        position_in_export: position,
        ..LogJumpTarget::at_line(line)
    };
    Some((
        file,
        if file == store::LOG {
            target
        } else {
            target.with_search_text(&row.subject)
        },
    ))
}
