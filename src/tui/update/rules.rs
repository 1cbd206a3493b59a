//! Handles the keys and the results of the Rules screen. That screen has a real agent act out the
//! test fixtures of Beacon's threat rules, to check that each rule can fire on a real log.
//!
//! A threat rule detects dangerous activity in Beacon's log, and its fixtures are examples that it
//! must or must not match. The results form a table, with a row for each rule and a column for each
//! agent and way of setting Beacon up.

use std::path::PathBuf;

use super::context::{UpdateContext, progress_text};
use super::saved_runs;
use crate::base::error::Result;
use crate::base::progress::ProgressUpdate;
use crate::engine::rules::{RuleResultsCell, ThreatRulesReport};
use crate::tui::keys::KeyAction;
use crate::tui::message::BackgroundWork;
use crate::tui::state::{DashboardScreen, ListCursor, OverlayPage, RulesScreenState};

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let screen = &mut context.state.rules;
    match action {
        KeyAction::Back => context.show_screen(DashboardScreen::Run),
        KeyAction::Move(motion) => {
            let row_count = screen
                .report
                .as_ref()
                .map_or(0, |report| report.summary().rules);
            screen.row.move_by(motion, row_count);
        }
        KeyAction::Left => screen.column = screen.column.saturating_sub(1),
        KeyAction::Right => {
            let column_count = screen
                .report
                .as_ref()
                .map_or(0, |report| report.columns().len());
            screen.column = (screen.column + 1).min(column_count.saturating_sub(1));
        }
        KeyAction::Cancel if screen.progress_message.is_some() => {
            context.start_work(BackgroundWork::StopGeneratedSessions);
        }
        KeyAction::RunAll => run_fixtures(context),
        KeyAction::Enter => match screen.selected().map(fixtures_page) {
            Some(page) => context.state.pages.push(page),
            None => run_fixtures(context),
        },
        KeyAction::OpenLast => {
            let run_dirs = runs_to_inspect(screen);
            if run_dirs.is_empty() {
                context.show_toast("No run has reproduced this fixture.");
            } else {
                saved_runs::open_runs(context, run_dirs);
            }
        }
        _ => {}
    }
}

fn run_fixtures(context: &mut UpdateContext<'_>) {
    if context.check_no_generated_sessions_run() {
        context.state.rules.progress_message = Some("Reading the rules".to_owned());
        context.start_work(BackgroundWork::RunRuleFixtures);
    }
}

/// Returns the page that lists a cell's fixtures. The fixture that best explains the cell's status
/// is selected.
fn fixtures_page(cell: RuleResultsCell<'_>) -> OverlayPage {
    let RuleResultsCell(results) = cell;
    let selected_index = cell.representative_result().and_then(|representative| {
        results
            .iter()
            .position(|result| std::ptr::eq(result, representative))
    });
    OverlayPage::Fixtures {
        fixture_results: results.to_vec(),
        cursor: ListCursor {
            index: selected_index.unwrap_or(0),
            ..ListCursor::default()
        },
    }
}

/// Returns the folders of the runs that did not pass, and then of those behind the selected cell.
fn runs_to_inspect(screen: &RulesScreenState) -> Vec<PathBuf> {
    let mut run_dirs = Vec::new();
    if let Some(report) = &screen.report {
        for run in report.runs_not_passed() {
            run_dirs.push(run.dir.clone());
        }
    }
    if let Some(cell) = screen.selected()
        && let Some(result) = cell.representative_result()
    {
        run_dirs.extend_from_slice(&result.runs);
    }
    run_dirs
}

/// Shows the latest progress, unless it arrives after the fixtures have finished.
pub(super) fn on_progress(context: &mut UpdateContext<'_>, progress: ProgressUpdate) {
    if let Some(message) = &mut context.state.rules.progress_message {
        *message = progress_text(progress);
    }
}

/// Shows the results. The report is `None` if the user cancelled before any session had ended.
pub(super) fn on_finished(
    context: &mut UpdateContext<'_>,
    report: Result<Option<ThreatRulesReport>>,
) {
    let screen = &mut context.state.rules;
    screen.progress_message = None;
    match report {
        Ok(Some(report)) => {
            select_first_failure(screen, &report);
            screen.report = Some(report);
        }
        Ok(None) => context.show_toast("Cancelled."),
        Err(error) => {
            // The previous results must not be taken for those of a build that has just failed.
            screen.report = None;
            context.show_error("Cannot test the threat rules", &error);
        }
    }
}

/// Selects the first cell with a failure that is not excused as a known fault (a gap), or else the
/// top left cell.
fn select_first_failure(screen: &mut RulesScreenState, report: &ThreatRulesReport) {
    for (column, (_agent, _mode, cells)) in report.columns().iter().enumerate() {
        if let Some(row) = cells.iter().position(|cell| cell.has_unexcused_failure()) {
            screen.column = column;
            screen.row.index = row;
            return;
        }
    }
    screen.column = 0;
    screen.row.index = 0;
}
