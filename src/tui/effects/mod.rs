//! Does the work that `update` asks for, on other threads, and answers with messages.

mod doctor;
mod engine_requests;
mod file_watching;
mod file_writes;
mod generated_sessions;
mod log;
mod message_sender;
mod request_worker;
mod saved_runs;

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

pub use self::message_sender::DashboardSender;
use self::message_sender::spawn_abort_on_drop;
use self::request_worker::{RequestWorkerHandle, WorkerAssignment, WorkerCommand};
use super::message::{BackgroundWork, DashboardMessage};
use super::settings::{DashboardSettings, LaunchConfigLoader};
use super::state::DashboardState;
use super::styling::Theme;
use crate::analysis::diff::RunSetDiff;
use crate::base::error::Result;
use crate::engine::jobs::{RunVerifier, gaps, matrix};
use crate::store::history::{self, RunHistoryEntry};
use crate::tui::state::DashboardRunRequest;

/// How many messages may wait for the screen.
pub const MESSAGE_QUEUE_CAPACITY: usize = 4096;

/// The one task of a kind that is still wanted.
#[derive(Default)]
struct LatestTaskSlot {
    task: Option<AbortOnDropHandle<()>>,
    /// Blocking work cannot be stopped, so its successor waits for it and a held key piles up no threads.
    turn: Arc<Mutex<()>>,
}

/// The tasks that are under way.
pub struct BackgroundWorkers {
    launch: LaunchConfigLoader,
    mailbox: DashboardSender,
    slots: HashMap<Discriminant<BackgroundWork>, LatestTaskSlot>,
    repair: Option<AbortOnDropHandle<()>>,
    batch: Option<RequestWorkerHandle>,
    generated: Option<generated_sessions::GeneratedSessionsHandle>,
}

impl BackgroundWorkers {
    pub fn new(mailbox: DashboardSender, launch: LaunchConfigLoader) -> Self {
        Self {
            launch,
            mailbox,
            slots: HashMap::new(),
            repair: None,
            batch: None,
            generated: None,
        }
    }

    pub fn start_work(&mut self, work: BackgroundWork, state: &DashboardState) {
        let (kind, mailbox, environment) = (
            discriminant(&work),
            self.mailbox.clone(),
            state.environment.clone(),
        );
        let verifier = {
            let (environment, options) = (environment.clone(), state.options.judge.clone());
            move || {
                RunVerifier::new(
                    &environment.directories,
                    environment.suite_path.as_deref(),
                    options,
                )
            }
        };
        match work {
            BackgroundWork::LoadNextTheme(name) => self.newest(kind, move || {
                let name = Theme::next_theme_name(&name, &environment.directories);
                let theme = Theme::find(&name, &environment.directories);
                DashboardMessage::ThemeLoaded(name, theme)
            }),
            BackgroundWork::RunDoctor => {
                self.slots.entry(kind).or_default().task = Some(spawn_abort_on_drop(
                    doctor::run_checks(environment, mailbox),
                ))
            }
            BackgroundWork::RunRepair(repair) => {
                self.repair = Some(spawn_abort_on_drop(doctor::apply_repair(
                    repair,
                    environment,
                    mailbox,
                )))
            }
            BackgroundWork::StopRepair => self.repair = None,
            BackgroundWork::LoadSuite => self.newest(kind, move || {
                DashboardMessage::SuiteLoaded(environment.load_suite())
            }),
            BackgroundWork::WatchDisk => {
                self.slots.entry(kind).or_default().task = Some(spawn_abort_on_drop(
                    file_watching::watch_for_changes(environment, mailbox),
                ))
            }
            BackgroundWork::ReadSettings => {
                let launch = self.launch.clone();
                self.newest(kind, move || {
                    DashboardMessage::SettingsLoaded(DashboardSettings::load(&launch).map(Box::new))
                });
            }
            BackgroundWork::WriteFile(writing) => self.every(move || {
                Some(DashboardMessage::FileWritten(
                    file_writes::write_requested_file(writing, &environment),
                ))
            }),
            BackgroundWork::LoadGaps => self.newest(kind, move || {
                DashboardMessage::GapsLoaded(gap_listings(&environment))
            }),
            BackgroundWork::FindFixedGaps => self.newest(kind, move || {
                let fixed = |all: Vec<gaps::GapListEntry>| {
                    all.into_iter()
                        .filter(|gap| gap.can_be_dropped())
                        .map(|gap| gap.id)
                        .collect()
                };
                DashboardMessage::FixedGapsFound(gap_listings(&environment).map(fixed))
            }),
            BackgroundWork::PlanBatch(request) => {
                let is_beside_watch =
                    state.watch.is_some() && !matches!(request, DashboardRunRequest::Watch(_));
                let assignment = WorkerAssignment {
                    request,
                    environment,
                    options: state.options.clone(),
                };
                match &self.batch {
                    Some(watch) if is_beside_watch => {
                        watch.send(WorkerCommand::RunBetweenRounds(assignment.into()))
                    }
                    _ => self.batch = Some(RequestWorkerHandle::start(assignment, mailbox)),
                }
            }
            BackgroundWork::ControlBatch(order) => self
                .batch
                .iter()
                .for_each(|batch| batch.send(WorkerCommand::Control(order))),
            BackgroundWork::RunRuleFixtures => {
                self.generated = Some(generated_sessions::start_rules(
                    environment,
                    state.options.clone(),
                    mailbox,
                ));
            }
            BackgroundWork::Explore(plan) => {
                self.generated = Some(generated_sessions::start_exploring(
                    plan,
                    environment,
                    state.options.clone(),
                    mailbox,
                ));
            }
            BackgroundWork::StopGeneratedSessions => self
                .generated
                .iter()
                .for_each(generated_sessions::GeneratedSessionsHandle::request_stop),
            BackgroundWork::LoadHistory => self.newest(kind, move || {
                DashboardMessage::HistoryLoaded(history::list_runs(&environment.runs_dir))
            }),
            BackgroundWork::LoadHistoryEntry(dir) => self.every(move || {
                RunHistoryEntry::read(&dir)
                    .map(Box::new)
                    .map(DashboardMessage::HistoryEntryLoaded)
            }),
            BackgroundWork::LoadVerdictPreview(dir) => self.newest(kind, move || {
                DashboardMessage::VerdictPreviewLoaded(Box::new(saved_runs::load_job(&dir)))
            }),
            BackgroundWork::OpenRuns(dirs) => self.newest(kind, move || {
                DashboardMessage::RunsOpened(Ok(saved_runs::load_jobs_with_sessions(&dirs)))
            }),
            BackgroundWork::OpenRunsByName(name) => self.newest(kind, move || {
                DashboardMessage::RunsOpened(
                    history::resolve(&environment.runs_dir, name.as_ref())
                        .map(|dirs| saved_runs::load_jobs_with_sessions(&dirs)),
                )
            }),
            BackgroundWork::VerifyRuns(dirs) => {
                tokio::spawn(engine_requests::verify_runs(
                    dirs,
                    environment,
                    state.options.clone(),
                    mailbox,
                ));
            }
            BackgroundWork::MutateRun(dir) => {
                self.newest(kind, move || {
                    DashboardMessage::MutationsFinished(
                        verifier().and_then(|verifier| verifier.mutate_all(&dir)),
                    )
                });
            }
            BackgroundWork::LoadTimeline(dir) => {
                self.newest(kind, move || {
                    DashboardMessage::TimelineLoaded(
                        verifier().and_then(|verifier| verifier.timeline(&dir)),
                    )
                });
            }
            BackgroundWork::DeleteRuns(dirs) => {
                self.every(move || Some(saved_runs::delete_runs(&dirs)))
            }
            BackgroundWork::IndexLog(excerpt) => self.newest(kind, move || {
                DashboardMessage::LogIndexed(log::build_line_index(&excerpt))
            }),
            BackgroundWork::ReadLogLine(reading) => self.newest(kind, move || {
                DashboardMessage::LogLineLoaded(log::read_record(&reading))
            }),
            BackgroundWork::LoadMatrix => self.newest(kind, move || {
                DashboardMessage::MatrixLoaded(verifier().and_then(|verifier| {
                    Ok(matrix::build_from_history(
                        &history::list_runs(&environment.runs_dir)?,
                        &verifier,
                    ))
                }))
            }),
            BackgroundWork::DiffRuns([before, after]) => self.newest(kind, move || {
                DashboardMessage::DiffLoaded(RunSetDiff::between(&before, &after))
            }),
        }
    }

    /// Blocking work whose answer is dropped if more of its kind is asked for first.
    fn newest(
        &mut self,
        kind: Discriminant<BackgroundWork>,
        work: impl FnOnce() -> DashboardMessage + Send + 'static,
    ) {
        let slot = self.slots.entry(kind).or_default();
        let (turn, mailbox) = (slot.turn.clone(), self.mailbox.clone());
        slot.task = Some(spawn_abort_on_drop(async move {
            let turn = turn.lock_owned().await;
            let answer = tokio::task::spawn_blocking(move || (work(), turn)).await;
            // The panic hook reports a task that crashed.
            if let Ok((message, _turn)) = answer {
                mailbox.send(message).await;
            }
        }));
    }

    /// Blocking work that always runs to its end.
    fn every(&self, work: impl FnOnce() -> Option<DashboardMessage> + Send + 'static) {
        let DashboardSender(sender) = self.mailbox.clone();
        tokio::task::spawn_blocking(move || {
            work().map(|message| sender.blocking_send(message).is_ok())
        });
    }

    /// Cancels any batch, and waits until its guests are gone.
    pub async fn shut_down(mut self) -> Result<()> {
        let (batch, generated) = (self.batch.take(), self.generated.take());
        drop(self);
        if let Some(generated) = generated {
            generated.stop_and_wait().await?;
        }
        match batch {
            Some(batch) => batch.stop_and_wait().await,
            None => Ok(()),
        }
    }
}

fn gap_listings(
    environment: &crate::engine::settings::environment::RunEnvironment,
) -> Result<Vec<gaps::GapListEntry>> {
    Ok(gaps::list_with_status(
        &environment.load_suite()?.gaps_and_mappings,
        &history::list_runs(&environment.runs_dir)?,
    ))
}
