//! Keys on the pages that cover a screen.

use std::cmp::Reverse;

use super::context::Update;
use super::dialog;
use crate::analysis::judge::Ruling;
use crate::analysis::judge::timeline::{Row, Timeline};
use crate::base::problem::Result;
use crate::engine::runner::LiveLog;
use crate::store;
use crate::tui::keys::{Action, Motion};
use crate::tui::message::{Reading, Work};
use crate::tui::state::{Excerpt, Index, LogPage, Page, Question, Record, Screen, Target};

pub(super) fn on_page(update: &mut Update<'_>, action: Action) {
    let Some(page) = update.state.pages.last_mut() else {
        return;
    };
    match (action, page) {
        (Action::Back, Page::Log(log)) if log.reading && log.from_list => log.reading = false,
        (Action::Back, _) => drop(update.state.pages.pop()),
        (Action::Expect, Page::Log(_)) => offer_expectation(update),
        (_, Page::Log(_)) => on_log(update, action),
        (
            Action::Move(motion),
            Page::Reader { text, .. }
            | Page::Mutants {
                text: Some(Ok(text)),
                ..
            },
        ) => {
            text.step(motion);
        }
        (
            Action::Move(motion),
            Page::Timeline {
                timeline: Some(Ok(timeline)),
                cursor,
                ..
            },
        ) => {
            cursor.step(motion, timeline.rows.len());
        }
        (
            Action::Move(motion),
            Page::Fixtures {
                fixture_results,
                cursor,
            },
        ) => cursor.step(motion, fixture_results.len()),
        (
            _,
            Page::Timeline {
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
                    Excerpt {
                        target: Some(target),
                        ..Excerpt::of(runs, file)
                    },
                ),
                None => update.tell("This row has nothing in that column."),
            }
        }
        _ => {}
    }
}

/// The cursor starts on the first of the worst rows.
pub(super) fn timeline_read(update: &mut Update<'_>, read: Result<Timeline>) {
    if let Some(Page::Timeline {
        timeline, cursor, ..
    }) = update.state.pages.last_mut()
    {
        let rows = read.iter().flat_map(|timeline| &timeline.rows).enumerate();
        cursor.index = rows
            .min_by_key(|(_, row)| Reverse(row.ruling()))
            .map_or(0, |(index, _)| index);
        *timeline = Some(read);
    }
}

pub(super) fn open_log(update: &mut Update<'_>, excerpt: Excerpt) {
    update
        .state
        .pages
        .push(Page::Log(Box::new(LogPage::new(excerpt.clone()))));
    update.ask_for(Work::Index(excerpt));
}

/// Whether the selected run is going on, and has logged something to list.
pub(super) fn open_live_log(update: &mut Update<'_>, action: Option<String>) -> bool {
    let job = update
        .state
        .board()
        .selected()
        .filter(|_| update.state.screen == Screen::Run && update.state.is_on_board());
    let Some((dir, live)) = job.and_then(|job| job.dir.clone().zip(job.live.clone())) else {
        return false;
    };
    open_log(
        update,
        Excerpt {
            action,
            live: Some(live),
            ..Excerpt::of(vec![dir], store::LOG)
        },
    );
    true
}

pub(super) fn live_log_grew(update: &mut Update<'_>, grown: &LiveLog) {
    if let Some(excerpt) = log(update)
        .map(|log| log.excerpt.clone())
        .filter(|excerpt| excerpt.live.as_ref() == Some(grown))
    {
        update.ask_for(Work::Index(excerpt));
    }
}

fn offer_expectation(update: &mut Update<'_>) {
    let Some(log) = log(update).filter(|log| log.excerpt.file == store::LOG) else {
        return update.tell("Only an event of Beacon's log can be expected.");
    };
    let run = log
        .selected()
        .zip(log.index())
        .map(|(line, index)| Box::new(index.runs[line.run].clone()));
    if let Some((run, line)) = run.zip(log.record_mut().map(|record| record.line.clone())) {
        let help = format!(
            "An expectation for this event is added to {}. Say what a miss would mean.",
            run.scenario_id()
        );
        dialog::prompt(
            update,
            "Why does it matter?",
            &[&help],
            Question::Why(run, line),
            "",
        );
    }
}

fn log<'a>(update: &'a mut Update<'_>) -> Option<&'a mut LogPage> {
    if let Some(Page::Log(log)) = update.state.pages.last_mut() {
        Some(log)
    } else {
        None
    }
}

fn on_log(update: &mut Update<'_>, action: Action) {
    let Some(log) = log(update) else { return };
    let needle = log.search.text().to_owned();
    let motion = match (action, log.reading, log.record_mut()) {
        (Action::Move(motion), false, _) => motion,
        (Action::Next, ..) => Motion::Down,
        (Action::Previous, ..) => Motion::Up,
        (Action::Enter, ..) => return log.reading = log.count() > 0,
        (Action::Left, ..) => return (log.reading, log.from_list) = (false, true),
        (Action::Move(motion), _, Some(record)) => return record.text.step(motion),
        (Action::NextMatch | Action::PreviousMatch, _, Some(record)) => {
            return record.find_next(&needle, action == Action::NextMatch);
        }
        (Action::Copy, _, Some(record)) => {
            let line = record.line.clone();
            return dialog::copy(update, line);
        }
        _ => return,
    };
    log.cursor.step(motion, log.count());
    read_selected(update);
}

pub(super) fn indexed(update: &mut Update<'_>, index: Result<Index>) {
    let Some(log) = log(update) else { return };
    let was_reading = log.selected().map(|line| line.number);
    log.load(index);
    // A log that grows leaves the reader where they are.
    if was_reading.is_none() || was_reading != log.selected().map(|line| line.number) {
        read_selected(update);
    }
}

pub(super) fn read_selected(update: &mut Update<'_>) {
    let Some(log) = log(update) else { return };
    let Some((line, index)) = log.selected().zip(log.index()) else {
        return log.record = None;
    };
    let target = log
        .excerpt
        .target
        .clone()
        .filter(|target| target.line == line.number);
    let (run, Excerpt { file, live, .. }) = (index.runs[line.run].clone(), log.excerpt.clone());
    let reading = Reading {
        run,
        file,
        live,
        target: target.unwrap_or(Target::at(line.number)),
    };
    update.ask_for(Work::Read(reading.into()));
}

pub(super) fn read(update: &mut Update<'_>, mut record: Result<Record>) {
    if let Some(log) = log(update) {
        record
            .iter_mut()
            .for_each(|record| record.find_first(log.search.text()));
        log.record = Some(record);
    }
}

/// The line behind a column of the timeline. In the log it is the event that is wrong. Otherwise it is the last, since a
/// call's result says more than its approval.
fn place_of(row: &Row, action: Action) -> Option<(&'static str, Target)> {
    let worst = row
        .marks
        .iter()
        .filter(|mark| mark.ruling != Ruling::Kept)
        .max_by_key(|mark| &mark.ruling);
    let (file, line) = match action {
        Action::OpenDid => row.did.map(|place| (place.file, place.line))?,
        Action::OpenSent if !row.sent.is_empty() => (store::OTLP, row.sent.last()?.line),
        Action::OpenSent | Action::OpenHook => (store::HOOKS, row.hooks.last()?.line),
        Action::OpenForwarded => (store::FORWARDED, row.forwarded.last()?.line),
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
    let target = Target {
        field,
        position,
        ..Target::at(line)
    };
    Some((
        file,
        if file == store::LOG {
            target
        } else {
            target.showing(&row.subject)
        },
    ))
}
