//! How each message changes the state, and what it asks to have done. Nothing here touches the
//! terminal, the disk or the clock.

mod batch;
mod context;
mod dialog;
mod dialog_input;
mod diff;
mod doctor;
mod gaps;
mod history;
mod input;
mod matrix;
mod mouse;
mod pages;
mod picker;
mod rules_and_explore;
mod run_screen;
mod saved_runs;
mod settings;
mod workflows;

use self::context::UpdateContext;
use super::message::{BackgroundWork, DashboardEffect, DashboardMessage};
use super::state::{DashboardBatchStatus, DashboardState};
use super::styling::{StyleRole, StyledLine};
use crate::base::text::pluralize;

/// What is done once the first frame is on the screen. `open` names a run to show.
pub fn initial_effects(state: &mut DashboardState, open: Option<String>) -> Vec<DashboardEffect> {
    let mut update = UpdateContext {
        state,
        effects: Vec::new(),
    };
    update.start_work(BackgroundWork::LoadSuite);
    if let Some(name) = open {
        saved_runs::open_runs(&mut update, BackgroundWork::OpenRunsByName(name));
    }
    update.start_work(BackgroundWork::RunDoctor);
    update.start_work(BackgroundWork::WatchDisk);
    update.start_work(BackgroundWork::LoadHistory);
    update.effects
}

pub fn update(state: &mut DashboardState, message: DashboardMessage) -> Vec<DashboardEffect> {
    let mut update = UpdateContext {
        state,
        effects: Vec::new(),
    };
    take(&mut update, message);
    update.state.sync_selections();
    update.effects
}

fn take(update: &mut UpdateContext<'_>, message: DashboardMessage) {
    let state = &mut *update.state;
    match message {
        DashboardMessage::ClockTick(now) => state.now = now,
        DashboardMessage::Key(key) => input::on_key(update, key),
        DashboardMessage::Mouse(event) => mouse::on_event(update, event),
        DashboardMessage::Paste(text) => input::on_paste(update, &text),
        DashboardMessage::Terminate(code) => batch::terminate(update, code),
        DashboardMessage::ExternalCommandEnded(external, result) => {
            doctor::on_external_command_ended(update, &external, result)
        }
        DashboardMessage::BackgroundError(problem) => {
            update.show_error("Something went wrong", &problem)
        }
        DashboardMessage::ThemeLoaded(name, theme) => {
            state.last_tried_theme = name;
            match theme {
                Ok(theme) => {
                    state.toast = Some(
                        StyledLine::new(StyleRole::Text, "Theme: ")
                            .append(StyleRole::Strong, &theme.name),
                    );
                    state.theme = theme;
                }
                Err(problem) => update.show_error("This theme cannot be used", &problem),
            }
        }

        DashboardMessage::SetupResolved(setup) => {
            let is_first = !std::mem::replace(&mut state.has_inspected_checkout, true);
            state.setup = setup;
            state
                .pending_request
                .take_if(|_| is_first)
                .into_iter()
                .for_each(|request| batch::submit_request(update, request));
        }
        DashboardMessage::DoctorStarted(names) => {
            state.doctor.is_running = true;
            // What was found last time stays until it is known anew, so that a save makes nothing flicker.
            state.doctor.update_checks(|checks| {
                *checks = names
                    .into_iter()
                    .map(|name| (name, checks.remove(&name).flatten()))
                    .collect()
            });
            state.doctor.finished_checks.clear();
        }
        DashboardMessage::DoctorCheckFinished(check) => {
            state.doctor.finished_checks.push(check.name);
            state
                .doctor
                .checks
                .entry(check.name)
                .and_modify(|known| *known = Some(check));
        }
        DashboardMessage::DoctorFinished => {
            state.doctor.is_running = false;
            let answered = std::mem::take(&mut state.doctor.finished_checks);
            state
                .doctor
                .update_checks(|checks| checks.retain(|name, _| answered.contains(name)));
        }
        DashboardMessage::RepairProgress(news) => doctor::on_repair_progress(update, news),
        DashboardMessage::RepairFinished(result) => doctor::on_repair_finished(update, result),

        DashboardMessage::ConfigChanged => update.start_work(BackgroundWork::ReadSettings),
        DashboardMessage::SettingsLoaded(settings) => {
            settings::on_settings_loaded(update, settings)
        }
        DashboardMessage::BuildChanged => update.start_work(BackgroundWork::RunDoctor),
        DashboardMessage::RunsChanged(None) => update.start_work(BackgroundWork::LoadHistory),
        DashboardMessage::RunsChanged(Some(dirs)) => dirs
            .into_iter()
            .for_each(|dir| update.start_work(BackgroundWork::LoadHistoryEntry(dir))),
        DashboardMessage::SuiteChanged => update.start_work(BackgroundWork::LoadSuite),
        DashboardMessage::SuiteLoaded(suite) => picker::on_suite_loaded(update, suite),
        DashboardMessage::FileWritten(written) => workflows::on_file_written(update, written),
        DashboardMessage::GapsLoaded(listings) => gaps::on_gaps_loaded(update, listings),
        DashboardMessage::FixedGapsFound(ids) => gaps::offer_to_drop(update, ids),

        DashboardMessage::RequestStarted(task) => batch::on_request_started(update, task),
        DashboardMessage::BatchConcluded(conclusion) => {
            workflows::on_batch_concluded(update, *conclusion)
        }
        DashboardMessage::ComparisonFinished(compared) => {
            workflows::on_comparison_finished(update, compared.diff, compared.context)
        }
        DashboardMessage::BisectionFinished(culprit) => {
            workflows::on_bisection_finished(update, *culprit)
        }
        DashboardMessage::BisectionStopped(narrowed) => {
            workflows::on_bisection_stopped(update, &narrowed)
        }
        DashboardMessage::RequestFinished(problem) => batch::on_request_finished(update, problem),
        DashboardMessage::WatchEnded(problem) => workflows::on_watch_ended(update, problem),

        DashboardMessage::PreparationProgress(news) => {
            if let DashboardBatchStatus::Preparing { output, .. } = &mut state.batch_status {
                output.apply_progress(news);
            }
        }
        DashboardMessage::BatchPlanned(plan) => batch::on_batch_planned(update, plan),
        DashboardMessage::RunProgress(event) => batch::on_run_event(update, event),

        DashboardMessage::HistoryLoaded(runs) => {
            state.history.load(runs);
            follow_history(update);
        }
        DashboardMessage::HistoryEntryLoaded(run) => {
            state.history.insert_or_replace(*run);
            follow_history(update);
        }
        DashboardMessage::VerdictPreviewLoaded(job) => state.history.set_verdict_preview(*job),
        DashboardMessage::RunsOpened(jobs) => saved_runs::on_runs_opened(update, jobs),
        DashboardMessage::RunsVerified(runs) => saved_runs::on_runs_verified(update, runs),
        DashboardMessage::MutationsFinished(mutants) => {
            saved_runs::on_mutations_finished(update, mutants)
        }
        DashboardMessage::RunsDeleted(runs, problem) => {
            update.show_toast(format!("Deleted {}.", pluralize(runs, "run")));
            problem
                .iter()
                .for_each(|problem| update.show_error("Not all could be deleted", problem));
            update.start_work(BackgroundWork::LoadHistory);
        }
        DashboardMessage::LogIndexed(index) => pages::on_log_indexed(update, index),
        DashboardMessage::LogLineLoaded(record) => pages::on_log_line_loaded(update, record),
        DashboardMessage::TimelineLoaded(timeline) => pages::on_timeline_loaded(update, timeline),
        DashboardMessage::MatrixLoaded(matrix) => state.matrix.matrix = Some(matrix),
        DashboardMessage::RuleFixturesProgress(news) => {
            rules_and_explore::on_rule_fixtures_progress(update, news)
        }
        DashboardMessage::RuleFixturesFinished(report) => {
            rules_and_explore::on_rule_fixtures_finished(update, report)
        }
        DashboardMessage::ExplorationPreparing(news) => {
            rules_and_explore::on_exploration_preparing(update, news)
        }
        DashboardMessage::ExplorationProgress(log) => {
            rules_and_explore::on_exploration_progress(update, log)
        }
        DashboardMessage::ExplorationFinished(log) => {
            rules_and_explore::on_exploration_finished(update, log)
        }
        DashboardMessage::DiffLoaded(diff) => {
            if let Some(comparison) = &mut state.diff {
                comparison.diff = Some(diff);
            }
        }
    }
}

/// Renews whichever screen is made from the saved runs.
fn follow_history(update: &mut UpdateContext<'_>) {
    history::request_verdict_preview(update);
    matrix::refresh(update);
    gaps::refresh(update);
}
