//! The dashboard's logic: how each message changes the state, and which effects it asks for.
//!
//! Nothing here touches the terminal, the disk or the clock, so tests can drive it directly. This
//! file routes each message to the module for its part of the dashboard, and `input` does the same
//! for each key.

mod accept;
mod batch;
mod context;
mod dialog;
mod dialog_input;
mod diff;
mod doctor;
mod exit;
mod explore;
mod gaps;
mod help;
mod history;
mod input;
mod log_page;
mod matrix;
mod mouse;
mod mutations;
mod pages;
mod picker;
mod prompts;
mod review;
mod review_status;
mod rules;
mod run_screen;
mod saved_runs;
mod settings;
mod timeline;
mod undo;
mod verdict_pane;
mod workflow_results;
mod workflows;

use self::context::UpdateContext;
use super::message::{BackgroundWork, DashboardEffect, DashboardMessage, ExternalCommand};
use super::state::{DashboardState, ReviewFreshness};
use crate::base::error::Result;

/// Returns the work that loads the dashboard's contents, to start once the first frame is drawn.
/// `run_to_open` names a saved run or batch to show first.
pub fn initial_effects(
    state: &mut DashboardState,
    run_to_open: Option<String>,
) -> Vec<DashboardEffect> {
    let mut context = UpdateContext::new(state);
    context.start_work(BackgroundWork::LoadSuite);
    if let Some(name) = run_to_open {
        saved_runs::open_runs_by_name(&mut context, name);
    }
    context.start_work(BackgroundWork::RunDoctor);
    context.start_work(BackgroundWork::WatchDisk);
    context.start_work(BackgroundWork::LoadHistory);
    context.effects
}

/// Applies a message to the state, and returns the effects that the caller must perform in order.
pub fn update(state: &mut DashboardState, message: DashboardMessage) -> Vec<DashboardEffect> {
    let mut context = UpdateContext::new(state);
    route_message(&mut context, message);
    context.state.sync_selections();
    context.effects
}

fn route_message(context: &mut UpdateContext<'_>, message: DashboardMessage) {
    use DashboardMessage as Message;

    match message {
        // From the event loop.
        Message::ClockTick(now) => context.state.now = now,
        Message::Key(event) => input::on_key(context, event),
        Message::Mouse(event) => mouse::on_event(context, event),
        Message::Paste(text) => input::on_paste(context, &text),
        Message::Terminate(exit_code) => exit::terminate(context, exit_code),
        Message::ExternalCommandEnded(command, result) => {
            on_external_command_ended(context, &command, result);
        }
        Message::BackgroundError(error) => context.show_error("Something went wrong", &error),

        // The doctor, which checks that everything a run needs is in place.
        Message::SetupResolved(setup) => settings::on_setup_resolved(context, setup),
        Message::DoctorStarted(names) => context.state.doctor.start_checks(names),
        Message::DoctorCheckFinished(check) => context.state.doctor.record_result(check),
        Message::DoctorFinished => context.state.doctor.finish_checks(),
        Message::RepairProgress(progress) => doctor::on_repair_progress(context, progress),
        Message::RepairFinished(result) => doctor::on_repair_finished(context, result),

        // Settings, scenarios and other files.
        Message::ConfigChanged => context.start_work(BackgroundWork::ReadSettings),
        Message::SettingsLoaded(result) => settings::on_settings_loaded(context, result),
        Message::ThemeLoaded(name, theme) => settings::on_theme_loaded(context, name, theme),
        Message::BuildChanged => {
            review::on_files_changed(context.state, ReviewFreshness::Outdated);
            context.start_work(BackgroundWork::RunDoctor);
        }
        Message::RunsChanged(run_dirs) => history::on_runs_changed(context, run_dirs),
        Message::SuiteChanged => {
            review::on_files_changed(context.state, ReviewFreshness::SuiteChanged);
            context.start_work(BackgroundWork::LoadSuite);
        }
        Message::SuiteLoaded(suite) => picker::on_suite_loaded(context, suite),
        Message::FileWritten(outcome) => prompts::on_file_written(context, outcome),
        Message::WriteUndone(step, result) => undo::on_undone(context, &step, result),
        Message::GapsLoaded(gaps) => context.state.gaps.load(gaps),
        Message::BugReportBuilt(markdown) => gaps::on_bug_report_built(context, markdown),
        Message::FixedGapsFound(ids) => gaps::on_fixed_gaps_found(context, ids),
        Message::AcceptancePlanned(plan) => accept::on_planned(context, plan),

        // A request to run scenarios.
        Message::RequestStarted(task) => batch::on_request_started(context, task),
        Message::PreparationProgress(progress) => batch::on_preparation_progress(context, progress),
        Message::BatchPlanned(plan) => batch::on_batch_planned(context, plan),
        Message::RunProgress(event) => batch::on_run_event(context, event),
        Message::BatchConcluded(conclusion) => {
            workflow_results::on_batch_concluded(context, *conclusion);
        }
        Message::ComparisonFinished(comparison) => {
            review::on_comparison_finished(context, *comparison);
        }
        Message::ReviewAssessed(run_dirs, result) => {
            review::on_assessed(context, &run_dirs, result)
        }
        Message::ExampleEventLoaded(query, fields) => {
            context.state.review.example_event = Some((*query, fields));
        }
        Message::BisectionFinished(first_bad) => {
            workflow_results::on_bisection_finished(context, *first_bad);
        }
        Message::BisectionStopped(progress) => {
            workflow_results::on_bisection_stopped(context, &progress);
        }
        Message::RequestFinished(error) => batch::on_request_finished(context, error),
        Message::WatchEnded(error) => batch::on_watch_ended(context, error),

        // Saved runs.
        Message::HistoryLoaded(runs) => history::on_history_loaded(context, runs),
        Message::HistoryEntryLoaded(run) => history::on_entry_loaded(context, *run),
        Message::VerdictPreviewLoaded(job) => context.state.history.set_verdict_preview(*job),
        Message::RunsOpened(jobs) => saved_runs::on_runs_opened(context, jobs),
        Message::RunsVerified(runs) => saved_runs::on_runs_verified(context, runs),
        Message::MutationsFinished(results) => mutations::on_mutations_finished(context, results),
        Message::RunsDeleted {
            deleted_count,
            error,
        } => {
            history::on_runs_deleted(context, deleted_count, error);
        }
        Message::LogIndexed(index) => log_page::on_log_indexed(context, index),
        Message::LogLineLoaded(viewer) => log_page::on_log_line_loaded(context, viewer),
        Message::TimelineLoaded(result) => timeline::on_timeline_loaded(context, result),
        Message::DiffLoaded(result) => diff::on_diff_loaded(context, result),
        Message::MatrixLoaded(matrix) => context.state.matrix.matrix = Some(matrix),

        // The Rules and Explore screens.
        Message::RuleFixturesProgress(progress) => rules::on_progress(context, progress),
        Message::RuleFixturesFinished(report) => rules::on_finished(context, report),
        Message::ExplorationPreparing(progress) => explore::on_preparing(context, progress),
        Message::ExplorationProgress(progress) => explore::on_progress(context, progress),
        Message::ExplorationFinished(result) => explore::on_finished(context, result),
    }
}

/// Reports a failure of the editor or of a shell command, and reloads what it may have changed.
fn on_external_command_ended(
    context: &mut UpdateContext<'_>,
    command: &ExternalCommand,
    result: Result<()>,
) {
    let (error_title, reload) = match command {
        ExternalCommand::Edit(_) => ("The editor failed", BackgroundWork::LoadSuite),
        ExternalCommand::Shell(_) => ("The fix failed", BackgroundWork::RunDoctor),
    };
    if let Err(error) = result {
        context.show_error(error_title, &error);
    }
    context.start_work(reload);
}
