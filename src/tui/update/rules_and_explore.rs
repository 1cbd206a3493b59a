//! Keys and news on the Rules and Explore screens.

use super::context::UpdateContext;
use super::saved_runs;
use crate::base::error::Result;
use crate::base::progress;
use crate::engine::events::ExploreProgress;
use crate::engine::jobs::request::ExplorePlan;
use crate::engine::rules::{FixtureResult, ThreatRulesReport};
use crate::tui::keys::KeyAction;
use crate::tui::message::{BackgroundWork, DashboardEffect, ExternalCommand};
use crate::tui::state::{DashboardScreen, ListCursor, OverlayPage};

/// The numbers of sessions that the keys step through.
const SIZES: [u64; 7] = [10, 30, 100, 300, 1000, 3000, 10_000];

pub(super) fn on_rules_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    let table = &mut update.state.rules;
    let (rows, columns) = table.report.as_ref().map_or((0, 0), |report| {
        (report.summary().rules, report.columns().len())
    });
    match action {
        KeyAction::Back => update.show_screen(DashboardScreen::Run),
        KeyAction::Move(motion) => table.row.move_by(motion, rows),
        KeyAction::Left => table.column = table.column.saturating_sub(1),
        KeyAction::Right => table.column = (table.column + 1).min(columns.saturating_sub(1)),
        KeyAction::Cancel if table.progress_message.is_some() => {
            update.start_work(BackgroundWork::StopGeneratedSessions)
        }
        KeyAction::RunAll => act_out(update),
        KeyAction::Enter => match table.selected() {
            Some(cell) => {
                let mut cursor = ListCursor::default();
                let is_telling = |fixture_result: &FixtureResult| {
                    cell.representative_result()
                        .is_some_and(|telling| std::ptr::eq(telling, fixture_result))
                };
                cursor.index = cell.0.iter().position(is_telling).unwrap_or(0);
                let page = OverlayPage::Fixtures {
                    fixture_results: cell.0.to_vec(),
                    cursor,
                };
                update.state.pages.push(page);
            }
            None => act_out(update),
        },
        KeyAction::OpenLast => {
            let failed = table
                .report
                .iter()
                .flat_map(ThreatRulesReport::runs_not_passed)
                .map(|run| run.dir.clone());
            let own = table
                .selected()
                .and_then(|cell| cell.representative_result())
                .map(|fixture_result| fixture_result.runs.clone());
            match failed.chain(own.into_iter().flatten()).collect::<Vec<_>>() {
                runs if runs.is_empty() => update.show_toast("No run has acted this out."),
                runs => saved_runs::open_runs(update, BackgroundWork::OpenRuns(runs)),
            }
        }
        _ => {}
    }
}

/// One at a time, since each fills the cores.
fn may_generate(update: &mut UpdateContext<'_>) -> bool {
    if update.state.is_running_generated_sessions() {
        update.show_toast("Generated sessions are running already.");
    }
    !update.state.is_running_generated_sessions()
}

fn act_out(update: &mut UpdateContext<'_>) {
    if may_generate(update) {
        update.state.rules.progress_message = Some("Reading the rules".to_owned());
        update.start_work(BackgroundWork::RunRuleFixtures);
    }
}

pub(super) fn on_rule_fixtures_progress(
    update: &mut UpdateContext<'_>,
    news: progress::ProgressUpdate,
) {
    let (progress::ProgressUpdate::Line { text }
    | progress::ProgressUpdate::Transfer { what: text, .. }) = news;
    update
        .state
        .rules
        .progress_message
        .iter_mut()
        .for_each(|shown| shown.clone_from(&text));
}

/// The cursor goes to the first cell that fails.
pub(super) fn on_rule_fixtures_finished(
    update: &mut UpdateContext<'_>,
    report: Result<Option<ThreatRulesReport>>,
) {
    let table = &mut update.state.rules;
    table.progress_message = None;
    match report {
        Ok(Some(report)) => {
            let failing = report
                .columns()
                .iter()
                .enumerate()
                .find_map(|(column, (.., cells))| {
                    Some((
                        column,
                        cells.iter().position(|cell| cell.has_unexcused_failure())?,
                    ))
                });
            (table.column, table.row.index) = failing.unwrap_or_default();
            table.report = Some(report);
        }
        Ok(None) => update.show_toast("Cancelled."),
        Err(problem) => {
            // The last table must not stand as that of a build which has just failed.
            table.report = None;
            update.show_error("The fixtures cannot be acted out", &problem);
        }
    }
}

pub(super) fn on_explore_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    let exploration = &mut update.state.exploration;
    let (size, find) = (
        exploration.session_count,
        exploration
            .selected()
            .map(|find| (find.run.dir.clone(), find.scenario.clone())),
    );
    match (action, find) {
        (KeyAction::Back, _) => update.show_screen(DashboardScreen::Run),
        (KeyAction::Move(motion), _) => exploration
            .cursor
            .move_by(motion, exploration.log.findings.len()),
        (KeyAction::RepeatMore, _) => {
            exploration.session_count = SIZES.into_iter().find(|next| *next > size).unwrap_or(size)
        }
        (KeyAction::RepeatLess, _) => {
            exploration.session_count = SIZES.into_iter().rfind(|next| *next < size).unwrap_or(size)
        }
        (KeyAction::Cancel, _) if exploration.is_running => {
            update.start_work(BackgroundWork::StopGeneratedSessions)
        }
        (KeyAction::Enter, Some((run, _))) => {
            saved_runs::open_runs(update, BackgroundWork::OpenRuns(vec![run]))
        }
        (KeyAction::Edit, Some((_, scenario))) => {
            update
                .effects
                .push(DashboardEffect::RunExternalCommand(ExternalCommand::Edit(
                    scenario,
                )))
        }
        (KeyAction::RunAll | KeyAction::Enter, _) => explore(update),
        _ => {}
    }
}

fn explore(update: &mut UpdateContext<'_>) {
    if may_generate(update) {
        // From the clock, since nothing here may draw a random number.
        let (seed, exploration) = (
            update.state.now.as_millisecond().unsigned_abs() % 1_000_000,
            &mut update.state.exploration,
        );
        let plan = ExplorePlan {
            seed,
            session_count: exploration.session_count,
            time_limit: None,
            should_shrink: true,
        };
        (exploration.plan, exploration.log, exploration.cursor) = (
            Some(plan),
            ExploreProgress::default(),
            ListCursor::default(),
        );
        exploration.is_running = true;
        update.start_work(BackgroundWork::Explore(plan));
    }
}

pub(super) fn on_exploration_preparing(
    update: &mut UpdateContext<'_>,
    news: progress::ProgressUpdate,
) {
    let (progress::ProgressUpdate::Line { text }
    | progress::ProgressUpdate::Transfer { what: text, .. }) = news;
    update.state.exploration.preparation_message = Some(text);
}

pub(super) fn on_exploration_progress(update: &mut UpdateContext<'_>, log: ExploreProgress) {
    update.state.exploration.preparation_message = None;
    update.state.exploration.log = log;
}

pub(super) fn on_exploration_finished(
    update: &mut UpdateContext<'_>,
    log: Result<ExploreProgress>,
) {
    let log = log.unwrap_or_else(|problem| ExploreProgress {
        error: Some(problem),
        ..ExploreProgress::default()
    });
    log.error
        .iter()
        .for_each(|problem| update.show_error("Exploring cannot go on", problem));
    update.state.exploration.is_running = false;
    on_exploration_progress(update, log);
}
