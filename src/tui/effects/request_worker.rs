//! The dashboard as `app` sees it: it is shown each batch, and brings the user's orders back.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::DashboardSender;
use crate::analysis::report::UntestedCombinations;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::progress::{ProgressReporter, ProgressUpdate};
use crate::engine::events::RunEvent;
use crate::engine::jobs::launch::{BatchFrontend, FinishedBatch};
use crate::engine::jobs::watch::{WatchEvent, WatchFrontend};
use crate::engine::runner::{PlannedBatch, RunningBatch};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::environment::RunEnvironment;
use crate::store::history::run_name;
use crate::tui::message::DashboardRunRequest;
use crate::tui::message::{BatchConclusion, BatchControl, DashboardMessage, PendingBatchSummary};
use crate::tui::state::DashboardTask;

/// A request, with the choices of the moment at which it was made.
pub struct WorkerAssignment {
    pub request: DashboardRunRequest,
    pub environment: RunEnvironment,
    pub options: BatchOptions,
}

/// Does what an assignment asks. A watch calls it again for what is asked while it waits.
pub type AssignmentHandler =
    for<'a> fn(WorkerAssignment, &'a mut DashboardPresenter) -> LocalBoxFuture<'a, ()>;

/// Says how far a batch reaches, and which of its files were too broken to run.
pub fn batch_conclusion(ended: &FinishedBatch) -> BatchConclusion {
    let broken = ended
        .runs
        .iter()
        .filter(|run| run.meta.run.state.is_none())
        .filter_map(|run| run.verdict.reason.clone());
    let not_tested = UntestedCombinations::from_runs(&ended.runs)
        .filter(|left| !left.is_empty())
        .map(|left| format!("not tested: {left}"));
    BatchConclusion {
        notes: broken.chain(not_tested).collect(),
        ..BatchConclusion::default()
    }
}

/// What the screen's thread sends.
pub enum WorkerCommand {
    Control(BatchControl),
    /// For a watch to do while it waits.
    RunBetweenRounds(Box<WorkerAssignment>),
}

/// The hold on the thread that carries out a request. Dropping it stops the work.
pub struct RequestWorkerHandle {
    commands: mpsc::UnboundedSender<WorkerCommand>,
    task: JoinHandle<()>,
}

impl RequestWorkerHandle {
    pub fn start(
        assignment: WorkerAssignment,
        mailbox: DashboardSender,
        carry_out: AssignmentHandler,
    ) -> Self {
        let (sender, commands) = mpsc::unbounded_channel();
        let mut presenter = DashboardPresenter {
            commands,
            mailbox,
            carry_out,
            unsent: Vec::new(),
            meanwhile: VecDeque::new(),
            is_waiting: false,
            is_over: false,
            failure: None,
        };
        let runtime = tokio::runtime::Handle::current();
        let work = async move || {
            // The panic hook reports a crash.
            if AssertUnwindSafe(carry_out(assignment, &mut presenter))
                .catch_unwind()
                .await
                .is_err()
            {
                presenter
                    .send_message(DashboardMessage::WatchEnded(None))
                    .await;
            }
        };
        // A thread of its own, since `app` reads files and asks git between its batches.
        Self {
            commands: sender,
            task: tokio::task::spawn_blocking(move || runtime.block_on(work())),
        }
    }

    pub fn send(&self, command: WorkerCommand) {
        let _ = self.commands.send(command);
    }

    /// Waits until its guests are gone.
    pub async fn stop_and_wait(self) -> Result<()> {
        drop(self.commands);
        self.task.await.context("the batch crashed, which is a bug")
    }
}

/// That thread's end of the line.
pub struct DashboardPresenter {
    commands: mpsc::UnboundedReceiver<WorkerCommand>,
    mailbox: DashboardSender,
    carry_out: AssignmentHandler,
    /// News that was heard where nothing could be awaited.
    unsent: Vec<DashboardMessage>,
    meanwhile: VecDeque<WorkerAssignment>,
    /// A watch is between two rounds.
    is_waiting: bool,
    /// The watch is to end, whatever else is being done.
    is_over: bool,
    /// Why the present round could not go on.
    failure: Option<UserError>,
}

impl DashboardPresenter {
    /// Once a newer request has taken its place, it says no more.
    pub async fn send_message(&mut self, message: DashboardMessage) {
        self.unsent.push(message);
        self.flush().await;
    }

    async fn flush(&mut self) {
        for message in self.unsent.drain(..).filter(|_| !self.commands.is_closed()) {
            self.mailbox.send(message).await;
        }
    }

    /// The next order. With the screen gone, it is to stop.
    async fn order(&mut self) -> Option<BatchControl> {
        let order = match self.commands.recv().await {
            Some(WorkerCommand::RunBetweenRounds(assignment)) => {
                self.meanwhile.push_back(*assignment);
                return None;
            }
            Some(WorkerCommand::Control(order)) => order,
            None => BatchControl::StopWatching,
        };
        self.is_over |= order == BatchControl::StopWatching;
        Some(order)
    }

    /// Whether the user lets a planned batch start.
    async fn is_approved(&mut self, batch: &PlannedBatch) -> bool {
        let (name, testbed, notes, skipped) = (
            batch.name().to_owned(),
            batch.testbed(),
            batch.notes.clone(),
            batch.skipped.clone(),
        );
        let (is_replay, runs, ceiling) =
            (batch.is_replay(), batch.run_count(), batch.max_cost_usd());
        let beacon = run_name(testbed.build.to_string().as_ref());
        self.send_message(DashboardMessage::BatchPlanned(PendingBatchSummary {
            name,
            setup_description: testbed.to_string(),
            beacon_label: beacon,
            is_replay,
            run_count: runs,
            max_cost_usd: ceiling,
            notes,
            skipped,
        }))
        .await;
        loop {
            match self.order().await {
                Some(BatchControl::Start) => return true,
                Some(BatchControl::CancelAll | BatchControl::StopWatching) => return false,
                Some(BatchControl::Cancel(_)) | None => {}
            }
        }
    }

    /// `None` if the user cancelled all of it.
    async fn relay(
        &mut self,
        RunningBatch {
            mut events,
            canceller: control,
        }: RunningBatch,
        mut ended: FinishedBatch,
    ) -> Result<Option<FinishedBatch>> {
        let mut is_cancelled = false;
        loop {
            let event = tokio::select! {
                event = events.recv() => event,
                order = self.order(), if !is_cancelled => {
                    match order {
                        Some(BatchControl::Cancel(job)) => control.cancel(job),
                        Some(BatchControl::CancelAll | BatchControl::StopWatching) => {
                            is_cancelled = true;
                            control.cancel_all();
                        }
                        Some(BatchControl::Start) | None => {}
                    }
                    continue;
                }
            };
            let event = event.unwrap_or(RunEvent::Ended {
                problem: Some(UserError::new("the batch crashed, which is a bug")),
            });
            let ending = if let RunEvent::Ended { problem } = &event {
                Some(problem.clone())
            } else {
                None
            };
            match &event {
                RunEvent::Finished { run, .. } => ended.runs.push((**run).clone()),
                RunEvent::Skipped { skipped, .. } => ended.skipped.push(skipped.clone()),
                _ => {}
            }
            self.send_message(DashboardMessage::RunProgress(event))
                .await;
            if let Some(problem) = ending {
                return problem.map_or(Ok((!is_cancelled).then_some(ended)), Err);
            }
        }
    }
}

impl BatchFrontend for DashboardPresenter {
    fn progress(&self) -> ProgressReporter {
        self.mailbox
            .progress_reporter(DashboardMessage::PreparationProgress)
    }

    async fn run_unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        self.flush().await;
        let mut work = pin!(work);
        while !self.is_over {
            if let Some(assignment) = self.meanwhile.pop_front_if(|_| self.is_waiting) {
                self.is_waiting = false;
                (self.carry_out)(assignment, self).await;
                self.is_waiting = true;
                continue;
            }
            tokio::select! {
                done = &mut work => return Some(done),
                order = self.order() => if order == Some(BatchControl::CancelAll) && !self.is_waiting { break },
            }
        }
        None
    }

    async fn run_batch(
        &mut self,
        plan: impl Future<Output = Result<PlannedBatch>>,
    ) -> Result<Option<FinishedBatch>> {
        let Some(batch) = self.run_unless_stopped(plan).await.transpose()? else {
            return Ok(None);
        };
        if !self.is_approved(&batch).await {
            return Ok(None);
        }
        let ended = FinishedBatch {
            runs: Vec::new(),
            skipped: batch.skipped.clone(),
            coverage_instrumentation: batch.testbed().coverage_counters.clone(),
        };
        self.relay(batch.start(), ended).await
    }
}

impl WatchFrontend for DashboardPresenter {
    fn handle_event(&mut self, news: WatchEvent) {
        self.is_waiting = matches!(news, WatchEvent::WaitingForSave);
        let line = |text| DashboardMessage::PreparationProgress(ProgressUpdate::Line { text });
        match news {
            WatchEvent::RoundStarted { number, saved } => {
                self.unsent.push(DashboardMessage::RequestStarted(Some(
                    DashboardTask::Round(number),
                )));
                self.unsent
                    .extend(saved.into_iter().map(|file| line(format!("saved {file}"))));
            }
            WatchEvent::SelectionNote(reason) => self.unsent.push(line(reason)),
            WatchEvent::StageFinished { ended, changes, .. } => {
                let conclusion = BatchConclusion {
                    changes_since_last_run: Some(changes),
                    ..batch_conclusion(&ended)
                };
                self.unsent
                    .push(DashboardMessage::BatchConcluded(conclusion.into()));
            }
            WatchEvent::Superseded => self.failure = None,
            WatchEvent::Failed(problem) => self.failure = Some(problem),
            WatchEvent::WaitingForSave => self
                .unsent
                .push(DashboardMessage::RequestFinished(self.failure.take())),
        }
    }
}
