//! Starts the right task for each kind of background work that the dashboard asks for, and stops
//! those tasks when the dashboard exits.

use std::mem::discriminant;

use tokio_util::task::AbortOnDropHandle;

use super::generated_sessions::{self, GeneratedSessionsHandle};
use super::request_worker::{RequestWorkerHandle, WorkerAssignment, WorkerCommand};
use super::task_pool::{LatestTaskPool, spawn_abort_on_drop, spawn_blocking_to_completion};
use super::{
    DashboardSender, doctor, engine_requests, file_watching, file_writes, log, saved_runs,
};
use crate::base::error::Result;
use crate::engine::jobs::review::ReviewAssessment;
use crate::engine::jobs::saved_runs::diff_runs;
use crate::store::history::{self, RunHistoryEntry};
use crate::tui::message::{BackgroundWork, DashboardMessage};
use crate::tui::settings::{DashboardSettings, LaunchConfigLoader};
use crate::tui::state::DashboardState;
use crate::tui::styling::Theme;

/// The owner of the dashboard's background tasks.
pub struct BackgroundWorkers {
    config_loader: LaunchConfigLoader,
    sender: DashboardSender,
    /// The tasks that a newer task of the same kind replaces.
    tasks: LatestTaskPool,
    /// The task of the latest automatic fix for a check of the Doctor pane.
    repair: Option<AbortOnDropHandle<()>>,
    /// The worker of the latest request to run scenarios. It may have finished.
    request_worker: Option<RequestWorkerHandle>,
    /// The latest work of the Rules or Explore screen. It may have finished.
    generated_sessions: Option<GeneratedSessionsHandle>,
}

impl BackgroundWorkers {
    pub fn new(sender: DashboardSender, config_loader: LaunchConfigLoader) -> Self {
        Self {
            config_loader,
            tasks: LatestTaskPool::new(sender.clone()),
            sender,
            repair: None,
            request_worker: None,
            generated_sessions: None,
        }
    }

    /// Starts `work` with a copy of the settings in `state`, and returns without waiting for it.
    pub fn start_work(&mut self, work: BackgroundWork, state: &DashboardState) {
        use BackgroundWork as Work;
        use DashboardMessage as Message;

        let kind = discriminant(&work);
        let sender = self.sender.clone();
        let environment = state.environment.clone();
        let options = state.options.clone();
        let tasks = &mut self.tasks;

        match work {
            // Async tasks that report as they go.
            Work::RunDoctor => tasks.replace_async(kind, doctor::run_checks(environment, sender)),
            Work::WatchDisk => {
                tasks.replace_async(kind, file_watching::watch_for_changes(environment, sender));
            }
            Work::RunRepair(repair) => {
                let task = doctor::apply_repair(repair, environment, sender);
                self.repair = Some(spawn_abort_on_drop(task));
            }
            Work::StopRepair => self.repair = None,

            // Requests to the engine, which builds Beacon and runs scenarios.
            Work::StartRequest(request) => {
                let assignment = WorkerAssignment {
                    request,
                    environment,
                    options,
                };
                self.start_request(assignment, state.watch.is_some());
            }
            Work::ControlBatch(control) => {
                if let Some(worker) = &self.request_worker {
                    worker.send(WorkerCommand::Control(control));
                }
            }
            Work::RunRuleFixtures => {
                let sessions = generated_sessions::start_rules(environment, options, sender);
                self.generated_sessions = Some(sessions);
            }
            Work::Explore(plan) => {
                let sessions =
                    generated_sessions::start_exploring(plan, environment, options, sender);
                self.generated_sessions = Some(sessions);
            }
            Work::StopGeneratedSessions => {
                if let Some(sessions) = &self.generated_sessions {
                    sessions.request_stop();
                }
            }
            Work::VerifyRuns(dirs) => {
                tokio::spawn(engine_requests::verify_runs(
                    dirs,
                    environment,
                    options,
                    sender,
                ));
            }

            // Blocking work that must always be finished, even if more of its kind follows.
            Work::WriteFile(request) => spawn_blocking_to_completion(sender, move || {
                let outcome = file_writes::write_requested_file(request, &environment);
                Some(Message::FileWritten(outcome))
            }),
            Work::UndoWrite(step) => spawn_blocking_to_completion(sender, move || {
                let result = step.write.undo();
                Some(Message::WriteUndone(step, result))
            }),
            Work::DeleteRuns(dirs) => {
                spawn_blocking_to_completion(sender, move || Some(saved_runs::delete_runs(&dirs)));
            }
            Work::LoadHistoryEntry(dir) => spawn_blocking_to_completion(sender, move || {
                let entry = RunHistoryEntry::read(&dir)?;
                Some(Message::HistoryEntryLoaded(Box::new(entry)))
            }),

            // Blocking work that newer work of the same kind replaces.
            Work::ReadSettings => {
                let config_loader = self.config_loader.clone();
                tasks.replace_blocking(kind, move || {
                    Message::SettingsLoaded(DashboardSettings::load(&config_loader).map(Box::new))
                });
            }
            Work::LoadNextTheme(current_name) => tasks.replace_blocking(kind, move || {
                let name = Theme::next_theme_name(&current_name, &environment.directories);
                let theme = Theme::find(&name, &environment.directories);
                Message::ThemeLoaded(name, theme)
            }),
            Work::LoadSuite => {
                tasks
                    .replace_blocking(kind, move || Message::SuiteLoaded(environment.load_suite()));
            }
            Work::LoadGaps => tasks.replace_blocking(kind, move || {
                Message::GapsLoaded(saved_runs::list_gaps(&environment))
            }),
            Work::BuildBugReport(id) => tasks.replace_blocking(kind, move || {
                Message::BugReportBuilt(saved_runs::bug_report(&id, &environment, options.judge))
            }),
            Work::FindFixedGaps => tasks.replace_blocking(kind, move || {
                Message::FixedGapsFound(saved_runs::find_fixed_gap_ids(&environment))
            }),
            Work::PlanAcceptance(dirs, scope) => tasks.replace_blocking(kind, move || {
                Message::AcceptancePlanned(saved_runs::plan_acceptance(&dirs, &scope, &environment))
            }),
            Work::AssessReview(dirs) => tasks.replace_blocking(kind, move || {
                let assessment = ReviewAssessment::of_runs(&environment, &dirs);
                Message::ReviewAssessed(dirs, assessment)
            }),
            Work::LoadExampleEvent(query) => tasks.replace_blocking(kind, move || {
                let fields = query.read_fields(&environment);
                Message::ExampleEventLoaded(query, fields)
            }),
            Work::LoadHistory => tasks.replace_blocking(kind, move || {
                Message::HistoryLoaded(history::list_runs(&environment.runs_dir))
            }),
            Work::LoadVerdictPreview(dir) => tasks.replace_blocking(kind, move || {
                Message::VerdictPreviewLoaded(Box::new(saved_runs::load_job(&dir)))
            }),
            Work::OpenRuns(dirs) => tasks.replace_blocking(kind, move || {
                Message::RunsOpened(Ok(saved_runs::load_jobs_with_sessions(&dirs)))
            }),
            Work::OpenRunsByName(name) => tasks.replace_blocking(kind, move || {
                Message::RunsOpened(saved_runs::load_jobs_by_name(&name, &environment))
            }),
            Work::MutateRun(dir) => tasks.replace_blocking(kind, move || {
                Message::MutationsFinished(saved_runs::mutate_run(
                    &dir,
                    &environment,
                    options.judge,
                ))
            }),
            Work::LoadTimeline(dir) => tasks.replace_blocking(kind, move || {
                Message::TimelineLoaded(saved_runs::load_timeline(
                    &dir,
                    &environment,
                    options.judge,
                ))
            }),
            Work::LoadMatrix => tasks.replace_blocking(kind, move || {
                Message::MatrixLoaded(saved_runs::build_matrix(&environment, options.judge))
            }),
            Work::DiffRuns { before, after } => tasks.replace_blocking(kind, move || {
                Message::DiffLoaded(diff_runs(
                    &before,
                    &after,
                    &environment.directories,
                    environment.suite_path.as_deref(),
                ))
            }),
            Work::IndexLog(query) => tasks.replace_blocking(kind, move || {
                Message::LogIndexed(log::build_line_index(&query))
            }),
            Work::ReadLogLine(request) => tasks.replace_blocking(kind, move || {
                Message::LogLineLoaded(log::read_line_for_viewer(&request))
            }),
        }
    }

    /// Starts a worker for a request, and stops the previous worker by dropping its handle.
    ///
    /// Watch mode does a round of building and running after each save, and must survive other
    /// requests. While it is on, those are queued to run between its rounds. Only a new watch
    /// replaces it.
    fn start_request(&mut self, assignment: WorkerAssignment, is_watching: bool) {
        let starts_new_watch = assignment.request.is_watch();
        if is_watching
            && !starts_new_watch
            && let Some(watch_worker) = &self.request_worker
        {
            watch_worker.send(WorkerCommand::RunBetweenRounds(Box::new(assignment)));
        } else {
            self.request_worker = Some(RequestWorkerHandle::start(assignment, self.sender.clone()));
        }
    }

    /// Cancels all work, and waits until the runs' guests (disposable machines) have been removed.
    pub async fn shut_down(mut self) -> Result<()> {
        let request_worker = self.request_worker.take();
        let generated_sessions = self.generated_sessions.take();
        // This aborts the tasks that have no guests to clean up.
        drop(self);

        if let Some(sessions) = generated_sessions {
            sessions.stop_and_wait().await?;
        }
        if let Some(worker) = request_worker {
            worker.stop_and_wait().await?;
        }
        Ok(())
    }
}
