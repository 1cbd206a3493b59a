//! Runs the jobs of a planned batch: several at a time, within the batch's cost limit, retrying
//! inconclusive runs and honouring cancellation.
//!
//! A batch is all the runs of one command, and a job is one planned run. A run is inconclusive if
//! it shows nothing about Beacon, for example because the live model was unavailable.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::batch_context::BatchContext;
use super::event_sender::RunEventSender;
use super::execute::{ExecutedRun, JobEnding, execute_run};
use super::plan::PlannedBatch;
use super::planned_job::{PlannedJob, skipped_scenario};
use super::run::ActiveRun;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::host::cpu_count;
use crate::engine::events::{JobId, RunEvent};
use crate::store::history::run_name;
use crate::store::verdict::VerdictOutcome;
use crate::store::{ActiveRunDirectory, JudgedRun};

/// The smallest useful model budget. With less, a session cannot make even one call.
const MIN_MODEL_BUDGET_USD: f64 = 0.05;
/// The most runs for each CPU core. This includes idle runs, which are only waiting and use no CPU,
/// because they still use memory.
const MAX_RUNS_PER_CORE: usize = 6;

/// A handle that cancels a whole batch, or one of its jobs.
#[derive(Clone, Default)]
pub struct BatchCanceller {
    batch_token: CancellationToken,
    /// A child of `batch_token` for each job, created on first use.
    job_tokens: Arc<Mutex<HashMap<JobId, CancellationToken>>>,
}

impl BatchCanceller {
    /// Cancels one job, whether it is queued or running.
    pub fn cancel(&self, job: JobId) {
        self.job_token(job).cancel();
    }

    fn job_token(&self, job: JobId) -> CancellationToken {
        self.job_tokens
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(job)
            .or_insert_with(|| self.batch_token.child_token())
            .clone()
    }
}

/// A batch that is running in the background.
pub struct RunningBatch {
    /// The batch's events. Read them up to [`RunEvent::Ended`], even after cancelling, because
    /// guests may still exist until then.
    pub events: mpsc::Receiver<RunEvent>,
    pub canceller: BatchCanceller,
}

impl PlannedBatch {
    /// Queues every job, and starts running them in a background task.
    pub fn start(self) -> RunningBatch {
        // Each retry is queued as a new job, in addition to the first attempt.
        let max_jobs = self
            .jobs
            .iter()
            .map(|job| 1 + usize::from(job.retries_left))
            .sum();
        let (event_sender, events) = RunEventSender::new(max_jobs);
        let canceller = BatchCanceller {
            batch_token: self.context.options.cancel.child_token(),
            ..BatchCanceller::default()
        };

        let mut dispatcher = JobDispatcher {
            available_usd: self.context.options.max_cost_usd.unwrap_or(f64::INFINITY),
            context: Arc::new(self.context),
            event_sender,
            canceller: canceller.clone(),
            queue: VecDeque::new(),
            next_job_number: 0,
        };
        for job in self.jobs {
            dispatcher.enqueue(job);
        }
        tokio::spawn(dispatcher.run());

        RunningBatch { events, canceller }
    }
}

/// Owns a batch's queue, and starts its jobs as CPU cores and money become available.
struct JobDispatcher {
    context: Arc<BatchContext>,
    event_sender: RunEventSender,
    canceller: BatchCanceller,
    queue: VecDeque<(JobId, PlannedJob)>,
    /// The number in the [`JobId`] of the next job to be queued.
    next_job_number: usize,
    /// The part of `--max-cost` that is neither spent nor reserved for a running job.
    available_usd: f64,
}

/// The money that is set aside for a job while it runs.
#[derive(Clone, Copy)]
struct CostReservation {
    /// The most that the job may spend on the model.
    model_usd: f64,
    /// The cost of the job's guest if it lives for its whole lifetime.
    guest_usd: f64,
}

impl CostReservation {
    fn total_usd(self) -> f64 {
        self.model_usd + self.guest_usd
    }
}

/// A job that has ended, as it is handed back to the dispatcher.
struct CompletedJob {
    id: JobId,
    job: PlannedJob,
    ending: JobEnding,
    /// The part of the job's reservation that it did not spend.
    unspent_usd: f64,
}

impl JobDispatcher {
    fn enqueue(&mut self, job: PlannedJob) {
        let id = JobId(self.next_job_number);
        self.next_job_number += 1;
        self.event_sender.send(RunEvent::Queued {
            job: id,
            scenario: job.entry.scenario.id.clone(),
            agent: job.agent_release(),
            via: job.mode,
        });
        self.queue.push_back((id, job));
    }

    /// Runs jobs until none is left, waits for the provider of the guests to clean up, and sends
    /// the last event.
    async fn run(mut self) {
        let mut running_jobs = FuturesUnordered::new();
        let mut idle_count = self.context.idle_runs.subscribe();
        loop {
            while running_jobs.len() < self.concurrency_limit(*idle_count.borrow_and_update())
                && let Some(job) = self.start_next_job(!running_jobs.is_empty())
            {
                running_jobs.push(job);
            }

            tokio::select! {
                completed = running_jobs.next() => match completed {
                    Some(completed) => self.finish_job(completed),
                    None => break,
                },
                // A run that becomes idle may leave room for another.
                _ = idle_count.changed() => {}
            }
        }

        let cleanup = self.context.environment.provider().finish_cleanup().await;
        self.event_sender.send(RunEvent::Ended {
            problem: cleanup.err(),
        });
    }

    /// Returns how many runs may be under way at once. Unless the user set a limit, that is three
    /// for every two CPU cores, in addition to those that are idle. A busy run also has short waits,
    /// so one for each core would leave the cores partly unused.
    fn concurrency_limit(&self, idle_count: usize) -> usize {
        if let Some(limit) = self.context.options.max_parallel_jobs {
            return limit.get();
        }
        let cores = cpu_count().get();
        (cores + cores / 2 + idle_count).min(cores * MAX_RUNS_PER_CORE)
    }

    /// Starts the first queued job that can run, and returns a future for its completion. Jobs
    /// ahead of it that were cancelled or cannot be afforded are reported and removed.
    ///
    /// Returns `None` if the queue is empty, or if the next job should wait for running jobs to
    /// release the money that they do not spend. With no job running, it starts on a reduced model
    /// budget instead.
    fn start_next_job(
        &mut self,
        has_running_jobs: bool,
    ) -> Option<impl Future<Output = CompletedJob> + use<>> {
        loop {
            let (id, job) = self.queue.pop_front()?;
            if self.canceller.job_token(id).is_cancelled() {
                self.event_sender.send(RunEvent::Cancelled { job: id });
                continue;
            }

            let wanted_model_usd = self.context.model_budget_usd(&job);
            let guest_usd = self.context.max_guest_cost_usd(&job);
            let model_usd = wanted_model_usd.min(self.available_usd - guest_usd);
            if model_usd < wanted_model_usd && has_running_jobs {
                self.queue.push_front((id, job));
                return None;
            }

            let costs_money = wanted_model_usd + guest_usd > 0.0;
            if costs_money && model_usd < wanted_model_usd.min(MIN_MODEL_BUDGET_USD) {
                let error = UserError::new("not enough of --max-cost is left for this run")
                    .with_fix("raise --max-cost, or run fewer scenarios");
                self.report_skipped(id, &job, error);
                continue;
            }

            let reservation = CostReservation {
                model_usd,
                guest_usd,
            };
            self.available_usd -= reservation.total_usd();
            return Some(self.start_job(id, job, reservation));
        }
    }

    /// Starts a job at once. The returned future waits for it, and works out what it cost.
    fn start_job(
        &self,
        id: JobId,
        job: PlannedJob,
        reservation: CostReservation,
    ) -> impl Future<Output = CompletedJob> + use<> {
        let context = self.context.clone();
        let started_at = Instant::now();
        let task = self.spawn_run(id, &job, reservation.model_usd);

        async move {
            let executed = match task {
                Ok(task) => match task
                    .await
                    .unexpected("the run crashed, which is a bug in beacon-sandbox")
                {
                    Ok(executed) => executed,
                    // What a crashed run spent is unknown, so assume its whole budget.
                    Err(error) => ExecutedRun::lost(error, reservation.model_usd),
                },
                // The run never started, so it spent nothing on the model.
                Err(error) => ExecutedRun::lost(error, 0.0),
            };
            // A kept guest goes on costing money after its run, so its whole reservation is spent.
            let guest_cost_usd = if context.options.keep_sandbox {
                reservation.guest_usd
            } else {
                context.guest_cost_usd(&job, started_at.elapsed())
            };
            CompletedJob {
                id,
                job,
                ending: executed.ending,
                unspent_usd: reservation.total_usd() - executed.model_cost_usd - guest_cost_usd,
            }
        }
    }

    /// Creates the directory for a job's run, and spawns the task that executes the run.
    fn spawn_run(
        &self,
        id: JobId,
        job: &PlannedJob,
        budget_usd: f64,
    ) -> Result<JoinHandle<ExecutedRun>> {
        let output_dir = &self.context.options.output_dir;
        let directory = ActiveRunDirectory::create(output_dir, &job.entry.scenario.id)?;
        let span = tracing::info_span!("run", name = run_name(directory.path()));
        let run = ActiveRun::new(
            self.context.clone(),
            id,
            job.clone(),
            budget_usd,
            self.event_sender.clone(),
            directory.canary(),
        )?;

        let execution = execute_run(run, directory, self.canceller.job_token(id));
        Ok(tokio::spawn(execution.instrument(span)))
    }

    /// Releases the money that a job did not spend, and reports how the job ended.
    fn finish_job(&mut self, completed: CompletedJob) {
        let CompletedJob {
            id,
            job,
            ending,
            unspent_usd,
        } = completed;
        self.available_usd += unspent_usd;

        match ending {
            JobEnding::Judged(run) => self.report_verdict_and_retry(id, job, run),
            JobEnding::Skipped(error) => self.report_skipped(id, &job, error),
            JobEnding::Lost(error) => self.event_sender.send(RunEvent::Lost {
                job: id,
                problem: error,
            }),
        }
    }

    /// Reports a judged run, and queues its job again if it was inconclusive and has retries left.
    fn report_verdict_and_retry(&mut self, id: JobId, job: PlannedJob, run: Box<JudgedRun>) {
        tracing::info!(run = run.name(), outcome = %run.verdict.outcome, "judged");
        let name = run.name();
        let is_inconclusive = run.verdict.outcome == VerdictOutcome::Inconclusive;
        self.event_sender.send(RunEvent::Finished { job: id, run });

        if is_inconclusive && job.retries_left > 0 {
            self.enqueue(PlannedJob {
                retries_left: job.retries_left - 1,
                retry_of: Some(name),
                ..job
            });
        }
    }

    fn report_skipped(&self, id: JobId, job: &PlannedJob, reason: UserError) {
        self.event_sender.send(RunEvent::Skipped {
            job: id,
            skipped: skipped_scenario(&job.entry, reason),
        });
    }
}
