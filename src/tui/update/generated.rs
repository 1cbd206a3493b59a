//! Keys and news on the Rules and Explore screens.

use super::context::Update;
use super::saved;
use crate::base::problem::Result;
use crate::base::progress;
use crate::engine::jobs::explore::{Log, Plan};
use crate::engine::rules::{FixtureResult, Report};
use crate::tui::keys::Action;
use crate::tui::message::{Effect, ExternalCommand, Work};
use crate::tui::state::{Cursor, Page, Screen};

/// The numbers of sessions that the keys step through.
const SIZES: [u64; 7] = [10, 30, 100, 300, 1000, 3000, 10_000];

pub(super) fn on_rules(update: &mut Update<'_>, action: Action) {
    let table = &mut update.state.rules;
    let (rows, columns) = table.report.as_ref().map_or((0, 0), |report| {
        (report.summary().rules, report.columns().len())
    });
    match action {
        Action::Back => update.show(Screen::Run),
        Action::Move(motion) => table.row.step(motion, rows),
        Action::Left => table.column = table.column.saturating_sub(1),
        Action::Right => table.column = (table.column + 1).min(columns.saturating_sub(1)),
        Action::Cancel if table.news.is_some() => update.ask_for(Work::StopGenerating),
        Action::RunAll => act_out(update),
        Action::Enter => match table.selected() {
            Some(cell) => {
                let mut cursor = Cursor::default();
                let is_telling = |fixture_result: &FixtureResult| {
                    cell.telling()
                        .is_some_and(|telling| std::ptr::eq(telling, fixture_result))
                };
                cursor.index = cell.0.iter().position(is_telling).unwrap_or(0);
                let page = Page::Fixtures {
                    fixture_results: cell.0.to_vec(),
                    cursor,
                };
                update.state.pages.push(page);
            }
            None => act_out(update),
        },
        Action::OpenLast => {
            let failed = table
                .report
                .iter()
                .flat_map(Report::runs_not_passed)
                .map(|run| run.dir.clone());
            let own = table
                .selected()
                .and_then(|cell| cell.telling())
                .map(|fixture_result| fixture_result.runs.clone());
            match failed.chain(own.into_iter().flatten()).collect::<Vec<_>>() {
                runs if runs.is_empty() => update.tell("No run has acted this out."),
                runs => saved::visit(update, Work::Open(runs)),
            }
        }
        _ => {}
    }
}

/// One at a time, since each fills the cores.
fn may_generate(update: &mut Update<'_>) -> bool {
    if update.state.is_generating() {
        update.tell("Generated sessions are running already.");
    }
    !update.state.is_generating()
}

fn act_out(update: &mut Update<'_>) {
    if may_generate(update) {
        update.state.rules.news = Some("Reading the rules".to_owned());
        update.ask_for(Work::ActOut);
    }
}

pub(super) fn acting_out(update: &mut Update<'_>, news: progress::Update) {
    let (progress::Update::Line { text } | progress::Update::Transfer { what: text, .. }) = news;
    update
        .state
        .rules
        .news
        .iter_mut()
        .for_each(|shown| shown.clone_from(&text));
}

/// The cursor goes to the first cell that fails.
pub(super) fn acted_out(update: &mut Update<'_>, report: Result<Option<Report>>) {
    let table = &mut update.state.rules;
    table.news = None;
    match report {
        Ok(Some(report)) => {
            let failing = report
                .columns()
                .iter()
                .enumerate()
                .find_map(|(column, (.., cells))| {
                    Some((column, cells.iter().position(|cell| cell.fails())?))
                });
            (table.column, table.row.index) = failing.unwrap_or_default();
            table.report = Some(report);
        }
        Ok(None) => update.tell("Cancelled."),
        Err(problem) => {
            // The last table must not stand as that of a build which has just failed.
            table.report = None;
            update.complain("The fixtures cannot be acted out", &problem);
        }
    }
}

pub(super) fn on_explore(update: &mut Update<'_>, action: Action) {
    let exploration = &mut update.state.exploration;
    let (size, find) = (
        exploration.size,
        exploration
            .selected()
            .map(|find| (find.run.dir.clone(), find.scenario.clone())),
    );
    match (action, find) {
        (Action::Back, _) => update.show(Screen::Run),
        (Action::Move(motion), _) => exploration.cursor.step(motion, exploration.log.finds.len()),
        (Action::RepeatMore, _) => {
            exploration.size = SIZES.into_iter().find(|next| *next > size).unwrap_or(size)
        }
        (Action::RepeatLess, _) => {
            exploration.size = SIZES.into_iter().rfind(|next| *next < size).unwrap_or(size)
        }
        (Action::Cancel, _) if exploration.is_running => update.ask_for(Work::StopGenerating),
        (Action::Enter, Some((run, _))) => saved::visit(update, Work::Open(vec![run])),
        (Action::Edit, Some((_, scenario))) => update
            .effects
            .push(Effect::HandOver(ExternalCommand::Edit(scenario))),
        (Action::RunAll | Action::Enter, _) => explore(update),
        _ => {}
    }
}

fn explore(update: &mut Update<'_>) {
    if may_generate(update) {
        // From the clock, since nothing here may draw a random number.
        let (seed, exploration) = (
            update.state.now.as_millisecond().unsigned_abs() % 1_000_000,
            &mut update.state.exploration,
        );
        let plan = Plan {
            seed,
            sessions: exploration.size,
            time_limit: None,
            shrinks: true,
        };
        (exploration.plan, exploration.log, exploration.cursor) =
            (Some(plan), Log::default(), Cursor::default());
        exploration.is_running = true;
        update.ask_for(Work::Explore(plan));
    }
}

pub(super) fn preparing_to_explore(update: &mut Update<'_>, news: progress::Update) {
    let (progress::Update::Line { text } | progress::Update::Transfer { what: text, .. }) = news;
    update.state.exploration.preparing = Some(text);
}

pub(super) fn exploring(update: &mut Update<'_>, log: Log) {
    update.state.exploration.preparing = None;
    update.state.exploration.log = log;
}

pub(super) fn explored(update: &mut Update<'_>, log: Result<Log>) {
    let log = log.unwrap_or_else(|problem| Log {
        problem: Some(problem),
        ..Log::default()
    });
    log.problem
        .iter()
        .for_each(|problem| update.complain("Exploring cannot go on", problem));
    update.state.exploration.is_running = false;
    exploring(update, log);
}
