//! The task that connects the Run screen to the engine. It starts a request, turns the engine's
//! events into dashboard messages, and passes on the user's commands to start and to cancel.
//!
//! The engine is the code that runs scenarios, in batches. Each batch waits for an *approval*, so
//! that the user can first be asked about its cost. A *watch* is a request that stays alive, and
//! does a *round* of building and running whenever the user saves a source file.

use std::collections::VecDeque;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::DashboardSender;
use super::engine_requests::to_engine_request;
use crate::analysis::report::UntestedCombinations;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::progress::ProgressUpdate;
use crate::engine::events::{
    BisectOutcome, EngineEvent, FinishedBatch, RequestOutcome, RunEvent, StartApproval, WatchEvent,
};
use crate::engine::jobs::missing_checkout_error;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::environment::RunEnvironment;
use crate::engine::{self, RunningRequest};
use crate::tui::message::{BatchConclusion, BatchControl, DashboardMessage};
use crate::tui::state::{DashboardRunRequest, DashboardTask};

/// A request, with the settings that the dashboard had when the user made it.
pub struct WorkerAssignment {
    pub request: DashboardRunRequest,
    pub environment: RunEnvironment,
    pub options: BatchOptions,
}

/// What the dashboard's event loop sends to the worker.
pub enum WorkerCommand {
    Control(BatchControl),
    /// Another request, to be carried out while the watch waits for a save.
    RunBetweenRounds(Box<WorkerAssignment>),
}

/// The event loop's side of the worker. Dropping it stops the work.
pub struct RequestWorkerHandle {
    commands: mpsc::UnboundedSender<WorkerCommand>,
    task: JoinHandle<()>,
}

impl RequestWorkerHandle {
    pub fn start(assignment: WorkerAssignment, sender: DashboardSender) -> Self {
        let (command_sender, commands) = mpsc::unbounded_channel();
        let mut worker = RequestWorker {
            commands,
            sender,
            queued_assignments: VecDeque::new(),
            is_ending: false,
        };
        let task = tokio::spawn(async move { worker.carry_out(assignment).await });
        Self {
            commands: command_sender,
            task,
        }
    }

    pub fn send(&self, command: WorkerCommand) {
        // A worker that has finished has nothing left to start or to cancel.
        let _ = self.commands.send(command);
    }

    /// Stops the work, and waits until its guests (the runs' disposable machines) are gone.
    pub async fn stop_and_wait(self) -> Result<()> {
        drop(self.commands);
        self.task
            .await
            .unexpected("the batch crashed, which is a bug")
    }
}

/// The worker's side of the dashboard's command channel.
struct RequestWorker {
    commands: mpsc::UnboundedReceiver<WorkerCommand>,
    sender: DashboardSender,
    /// Requests that wait for the watch to finish its round.
    queued_assignments: VecDeque<WorkerAssignment>,
    /// Whether all work is to stop, including a watch that is paused for another request.
    is_ending: bool,
}

/// One request that the worker is carrying out.
struct ActiveRequest {
    running: RunningRequest,
    /// Held while the user is asked whether a planned batch may start.
    pending_approval: Option<StartApproval>,
    /// How the scenarios were selected, which is shown with the batch's results.
    selection_notes: Vec<String>,
    is_comparison: bool,
    /// Whether this is a watch between two rounds.
    is_waiting_for_save: bool,
    /// The error to show when the request, or the watch's current round, ends. A failure to remove
    /// a guest takes precedence over any other error.
    pending_error: Option<UserError>,
}

impl RequestWorker {
    /// Runs a request to its end. The dashboard is told when it starts, what its result is, and
    /// when it has ended, with any error.
    async fn carry_out(&mut self, assignment: WorkerAssignment) {
        let is_watch = assignment.request.is_watch();
        let is_comparison = assignment.request.task() == Some(DashboardTask::Compare);
        self.send(DashboardMessage::RequestStarted(assignment.request.task()))
            .await;
        let request = to_engine_request(assignment.request);
        let mut active = ActiveRequest {
            running: engine::start(request, assignment.environment, assignment.options),
            pending_approval: None,
            selection_notes: Vec::new(),
            is_comparison,
            is_waiting_for_save: false,
            pending_error: None,
        };

        let error = match self.follow_to_end(&mut active).await {
            Ok(outcome) => self
                .report_outcome(outcome, active.selection_notes)
                .await
                .err(),
            Err(error) => Some(error),
        };
        let error = active.pending_error.or(error);
        if is_watch {
            self.send(DashboardMessage::WatchEnded(error)).await;
        } else {
            self.send(DashboardMessage::RequestFinished(error)).await;
        }
    }

    /// Relays events and commands until the request has finished. While a watch waits for a save,
    /// this also carries out the queued requests.
    async fn follow_to_end(&mut self, active: &mut ActiveRequest) -> Result<RequestOutcome> {
        loop {
            if self.is_ending {
                active.running.control.stop();
            } else if active.is_waiting_for_save
                && let Some(assignment) = self.queued_assignments.pop_front()
            {
                // The watch is paused meanwhile. Its next round needs an approval, and we grant
                // none until this request has ended.
                Box::pin(self.carry_out(assignment)).await;
                continue;
            }

            tokio::select! {
                biased;
                command = self.commands.recv(), if !self.is_ending => self.apply_command(command, active),
                event = active.running.next_event() => match event {
                    EngineEvent::Finished(result) => return result,
                    event => self.relay_event(event, active).await,
                },
            }
        }
    }

    /// Applies a command from the dashboard. `None` means that the dashboard has dropped this
    /// worker's handle, which stops the work.
    fn apply_command(&mut self, command: Option<WorkerCommand>, active: &mut ActiveRequest) {
        match command {
            None | Some(WorkerCommand::Control(BatchControl::StopWatching)) => {
                self.is_ending = true
            }
            Some(WorkerCommand::RunBetweenRounds(assignment)) => {
                self.queued_assignments.push_back(*assignment)
            }
            Some(WorkerCommand::Control(BatchControl::Start)) => {
                if let Some(approval) = active.pending_approval.take() {
                    approval.grant();
                }
            }
            Some(WorkerCommand::Control(BatchControl::Cancel(job))) => {
                active.running.control.cancel_run(job)
            }
            Some(WorkerCommand::Control(BatchControl::CancelAll)) => {
                // Between rounds there is nothing to cancel. The user meant a round that has just
                // ended, and stopping now would end the whole watch.
                if !active.is_waiting_for_save {
                    active.running.control.stop();
                }
            }
        }
    }

    async fn relay_event(&self, event: EngineEvent, active: &mut ActiveRequest) {
        match event {
            EngineEvent::Note(note) => active.selection_notes.push(note),
            EngineEvent::Planned(plan) => {
                active.selection_notes.push(plan.headline());
                for line in plan.lines() {
                    self.send_progress_line(line).await;
                }
            }
            EngineEvent::Preparing(update) => {
                self.send(DashboardMessage::PreparationProgress(update))
                    .await
            }
            EngineEvent::BatchPlanned { plan, approval } => {
                active.pending_approval = Some(approval);
                self.send(DashboardMessage::BatchPlanned(plan)).await;
            }
            EngineEvent::Run(event) => {
                // A guest that could not be removed is reported even if the user stopped the batch.
                if let RunEvent::Ended {
                    problem: Some(error),
                } = &event
                {
                    active.pending_error = Some(error.clone());
                }
                self.send(DashboardMessage::RunProgress(event)).await;
            }
            EngineEvent::Watch(event) => self.relay_watch_event(event, active).await,
            EngineEvent::Exploring(_) | EngineEvent::Finished(_) => {}
        }
    }

    /// Presents each round of a watch to the dashboard as a request of its own, which starts with
    /// the round and finishes when the watch waits for the next save.
    async fn relay_watch_event(&self, event: WatchEvent, active: &mut ActiveRequest) {
        active.is_waiting_for_save = matches!(event, WatchEvent::WaitingForSave);
        match event {
            WatchEvent::RoundStarting {
                number,
                saved_files,
                approval,
            } => {
                active.pending_error = None;
                let task = if active.is_comparison {
                    DashboardTask::Compare
                } else {
                    DashboardTask::Round(number)
                };
                self.send(DashboardMessage::RequestStarted(Some(task)))
                    .await;
                for file in saved_files {
                    self.send_progress_line(format!("saved {file}")).await;
                }
                approval.grant();
            }
            WatchEvent::SelectionNote(note) => self.send_progress_line(note).await,
            WatchEvent::StageFinished { batch, changes, .. } => {
                let conclusion = BatchConclusion {
                    notes: batch_notes(&batch),
                    changes_since_last_run: Some(changes),
                    ..BatchConclusion::default()
                };
                self.send(DashboardMessage::BatchConcluded(conclusion.into()))
                    .await;
            }
            WatchEvent::Compared(result) => {
                self.send(DashboardMessage::ComparisonFinished(result))
                    .await;
            }
            // A newer save cancelled the round, which is not an error.
            WatchEvent::Superseded => {}
            WatchEvent::Failed(error) => {
                active.pending_error.get_or_insert(error);
            }
            WatchEvent::WaitingForSave => {
                self.send(DashboardMessage::RequestFinished(
                    active.pending_error.take(),
                ))
                .await
            }
        }
    }

    /// Sends a request's result to the dashboard. Fails if the result amounts to an error.
    ///
    /// Nothing is sent for a batch that was stopped or could not remove its guests. The dashboard
    /// already has its runs, and `relay_event` has kept any error.
    async fn report_outcome(&self, outcome: RequestOutcome, mut notes: Vec<String>) -> Result<()> {
        let message = match outcome {
            RequestOutcome::Batch(result) => {
                if result.batch.was_stopped || result.batch.cleanup_error.is_some() {
                    return Ok(());
                }
                notes.extend(batch_notes(&result.batch));
                DashboardMessage::BatchConcluded(Box::new(BatchConclusion {
                    notes,
                    change_coverage: result.change_coverage,
                    uncovered_sources: result.uncovered_sources,
                    changes_since_last_run: result.changes_since_last_run,
                }))
            }
            RequestOutcome::Compared(result) => DashboardMessage::ComparisonFinished(result),
            RequestOutcome::MissingBuildToCompare => return Err(missing_checkout_error()),
            RequestOutcome::Bisected(BisectOutcome::Found(first_bad)) => {
                DashboardMessage::BisectionFinished(first_bad.into())
            }
            RequestOutcome::Bisected(BisectOutcome::Stopped(Some(progress))) => {
                DashboardMessage::BisectionStopped(progress)
            }
            _ => return Ok(()),
        };
        self.send(message).await;
        Ok(())
    }

    async fn send_progress_line(&self, text: String) {
        self.send(DashboardMessage::PreparationProgress(
            ProgressUpdate::Line { text },
        ))
        .await;
    }

    /// Sends a message, unless a newer worker has replaced this one or the dashboard is exiting.
    async fn send(&self, message: DashboardMessage) {
        if !self.commands.is_closed() {
            self.sender.send(message).await;
        }
    }
}

/// Lists why scenarios could not run at all, and which agents and collection modes (ways of setting
/// Beacon up) the batch did not test.
fn batch_notes(batch: &FinishedBatch) -> Vec<String> {
    let mut notes = Vec::new();
    for run in &batch.runs {
        let never_started = run.meta.run.state.is_none();
        if never_started && let Some(reason) = &run.verdict.reason {
            notes.push(reason.clone());
        }
    }
    if let Some(untested) = UntestedCombinations::from_runs(&batch.runs)
        && !untested.is_empty()
    {
        notes.push(format!("not tested: {untested}"));
    }
    notes
}
