//! The engine's side of a request: sending events to the command line or the dashboard (the
//! "front"), running batches while the front watches, and noticing that the user asked to stop.
//!
//! A job is the code that carries out one request, such as `run` or `bisect`. It runs scenarios in
//! batches, and each run of a batch has a guest, which is a disposable Linux machine.

use std::collections::HashMap;
use std::path::Path;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::control::RequestControl;
use crate::base::error::{Result, UserError};
use crate::base::progress::{ProgressReporter, ProgressUpdate};
use crate::engine::events::{
    BatchPlanSummary, EngineEvent, FinishedBatch, RunEvent, StartApproval, WatchEvent,
};
use crate::engine::runner::PlannedBatch;
use crate::store::history::run_name;
use crate::store::meta::RunState;
use crate::store::{JudgedRun, clean};

/// Why a job ended early.
pub enum JobError {
    /// The user asked to stop.
    Stopped,
    Failed(UserError),
}

impl From<UserError> for JobError {
    fn from(error: UserError) -> Self {
        Self::Failed(error)
    }
}

/// The result of a step of a job, so that `?` passes on a stop as well as an error.
pub type JobResult<T> = Result<T, JobError>;

/// A job's connection to the front that requested it.
#[derive(Clone)]
pub struct FrontLink {
    /// The channel that the front reads.
    pub events: mpsc::Sender<EngineEvent>,
    pub control: RequestControl,
    /// Whether [`Self::run_whole_batch`] leaves the runs that a stop cuts short in the history.
    pub keeps_interrupted_runs: bool,
}

impl FrontLink {
    /// Returns the link for one round of a watch, to which `cancel` is a stop. A run that a save cuts
    /// short proves nothing, so it is not kept.
    pub fn for_round(&self, cancel: &CancellationToken) -> Self {
        let mut link = self.clone();
        link.control.stop_token = cancel.clone();
        link.keeps_interrupted_runs = false;
        link
    }

    /// Sends an event, waiting if the front is far behind.
    pub async fn send(&self, event: EngineEvent) {
        // Sending fails only if the front is gone. That has already stopped the request, and the
        // job must go on to remove its guests, so the error is ignored.
        let _ = self.events.send(event).await;
    }

    /// Sends an event that only reports progress, or drops it if the front is far behind.
    pub fn send_if_room(&self, event: EngineEvent) {
        let _ = self.events.try_send(event);
    }

    /// Sends each note as a message for the user.
    pub async fn send_notes(&self, notes: &[String]) {
        for note in notes {
            self.send(EngineEvent::Note(note.clone())).await;
        }
    }

    pub async fn send_watch_event(&self, event: WatchEvent) {
        self.send(EngineEvent::Watch(event)).await;
    }

    /// Returns a reporter that turns the progress of builds and downloads into events.
    pub fn progress(&self) -> ProgressReporter {
        let link = self.clone();
        ProgressReporter::new(move |update| {
            // A download reports every chunk. Those reports are dropped once the channel is half
            // full, to leave room for the lines that a build prints.
            let is_half_full = link.events.capacity() < link.events.max_capacity() / 2;
            let is_transfer = matches!(update, ProgressUpdate::Transfer { .. });
            if !(is_transfer && is_half_full) {
                link.send_if_room(EngineEvent::Preparing(update));
            }
        })
    }

    /// Whether the user has asked to stop the request.
    pub fn is_stopped(&self) -> bool {
        self.control.stop_token.is_cancelled()
    }

    /// Runs `work` unless the user stops the request. A stop drops `work`, which kills any
    /// processes that it started.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> JobResult<T> {
        tokio::select! {
            biased;
            () = self.control.stop_token.cancelled() => Err(JobError::Stopped),
            output = work => Ok(output),
        }
    }

    /// Sends an event that asks for approval, and waits until the front grants it.
    pub async fn wait_for_approval(
        &self,
        make_event: impl FnOnce(StartApproval) -> EngineEvent,
    ) -> JobResult<()> {
        let (approval, answer) = StartApproval::new();
        self.send(make_event(approval)).await;
        let is_granted = self.unless_stopped(answer).await?;
        if is_granted {
            Ok(())
        } else {
            Err(JobError::Stopped)
        }
    }

    /// Asks the front to approve a batch, and runs it while the front shows its progress. A batch
    /// that the user stops midway is still returned, with the runs that had ended.
    pub async fn run_batch(&self, batch: PlannedBatch) -> JobResult<FinishedBatch> {
        let plan = summarize_plan(&batch);
        self.wait_for_approval(|approval| EngineEvent::BatchPlanned { plan, approval })
            .await?;
        let forward_event = async |event| self.send(EngineEvent::Run(event)).await;
        Ok(self.drive_batch(batch, forward_event).await)
    }

    /// Plans and runs a batch that is one step of a longer job, such as a bisection. The job cannot
    /// go on after a batch that was stopped or may have left a guest up, so both are errors here.
    pub async fn run_whole_batch(
        &self,
        planning: impl Future<Output = Result<PlannedBatch>>,
    ) -> JobResult<FinishedBatch> {
        let planned = self.unless_stopped(planning).await??;
        let mut batch = self.run_batch(planned).await?;
        if batch.was_stopped {
            if !self.keeps_interrupted_runs {
                delete_interrupted_runs(&mut batch);
            }
            return Err(JobError::Stopped);
        }
        // The cause is not repeated here, because the front got it in `RunEvent::Ended`.
        if batch.cleanup_error.is_some() {
            let error =
                UserError::new("a guest may be left").with_fix("see `beacon-sandbox sandboxes`");
            return Err(error.into());
        }
        Ok(batch)
    }

    /// Starts a batch and collects its results, passing each of its events to `on_event`. It asks
    /// for no approval. From now on, [`RequestControl::cancel_run`] applies to this batch.
    pub async fn drive_batch(
        &self,
        batch: PlannedBatch,
        mut on_event: impl AsyncFnMut(RunEvent),
    ) -> FinishedBatch {
        let mut finished = FinishedBatch {
            skipped: batch.skipped.clone(),
            coverage_instrumentation: batch.environment().instrumented_build.clone(),
            ..FinishedBatch::default()
        };
        let mut scenario_of_job = HashMap::new();
        let mut running = batch.start();
        self.control.set_current_batch(running.canceller);

        // After a stop the events are still read to the end, since only then are the guests gone.
        let abandon_token = &self.control.abandon_token;
        while let Some(received) = abandon_token
            .run_until_cancelled(running.events.recv())
            .await
        {
            let event = received.unwrap_or_else(|| RunEvent::Ended {
                problem: Some(UserError::unexpected("the batch crashed, which is a bug")),
            });
            match &event {
                RunEvent::Queued { job, scenario, .. } => {
                    scenario_of_job.insert(*job, scenario.clone());
                }
                RunEvent::Finished { run, .. } => finished.runs.push(JudgedRun::clone(run)),
                RunEvent::Skipped { skipped, .. } => finished.skipped.push(skipped.clone()),
                RunEvent::Lost { job, problem } => {
                    // A lost run has no directory, so it is reported with an empty path.
                    let scenario = scenario_of_job.remove(job).unwrap_or_default();
                    finished
                        .runs
                        .push(JudgedRun::from_error(Path::new(""), &scenario, problem));
                }
                RunEvent::Ended { problem } => finished.cleanup_error.clone_from(problem),
                _ => {}
            }

            let is_last_event = matches!(event, RunEvent::Ended { .. });
            on_event(event).await;
            if is_last_event {
                break;
            }
        }
        finished.was_stopped = self.is_stopped();
        finished
    }
}

/// Takes the runs that were cut short out of a batch, and out of the history.
pub fn delete_interrupted_runs(batch: &mut FinishedBatch) {
    let is_interrupted = |run: &mut JudgedRun| run.meta.run.state == Some(RunState::Interrupted);
    for run in batch.runs.extract_if(.., is_interrupted) {
        let _ = clean::delete_run(&run.dir);
    }
}

/// Returns what the front shows about a batch before approving it.
fn summarize_plan(batch: &PlannedBatch) -> BatchPlanSummary {
    let environment = batch.environment();
    BatchPlanSummary {
        name: batch.name().to_owned(),
        setup_description: environment.to_string(),
        // A build may be named by a path, and `run_name` returns a path's last component.
        beacon_label: run_name(environment.build.to_string().as_ref()),
        is_replay: batch.is_replay(),
        run_count: batch.run_count(),
        has_several_agents: environment.has_several_agents(),
        has_several_modes: environment.has_several_modes(),
        max_cost_usd: batch.max_cost_usd(),
        notes: batch.notes.clone(),
        skipped: batch.skipped.clone(),
    }
}
