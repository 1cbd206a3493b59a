//! Runs a planned batch: several jobs at a time, within its cost, with retries and cancelling.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::event_sender::RunEventSender;
use super::execute::{JobEnding, execute_run};
use super::plan::{BatchContext, PlannedBatch, PlannedJob, skipped_scenario};
use super::run::ActiveRun;
use crate::base::error::{ErrorContext, UserError};
use crate::base::host::cpu_count;
use crate::engine::events::{JobId, RunEvent};
use crate::store::ActiveRunDirectory;
use crate::store::verdict::VerdictOutcome;

/// A session cannot make even one call with less.
const LEAST_BUDGET: f64 = 0.05;
/// A run that waits still takes memory.
const MOST_PER_CORE: usize = 4;

/// Cancels a batch, or one of its runs.
#[derive(Clone, Default)]
pub struct BatchCanceller {
    all: CancellationToken,
    jobs: Arc<Mutex<HashMap<JobId, CancellationToken>>>,
}

impl BatchCanceller {
    fn token(&self, job: JobId) -> CancellationToken {
        self.jobs
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(job)
            .or_insert_with(|| self.all.child_token())
            .clone()
    }

    pub fn cancel(&self, job: JobId) {
        self.token(job).cancel();
    }

    pub fn cancel_all(&self) {
        self.all.cancel();
    }
}

/// Read `events` up to [`RunEvent::Ended`], also after cancelling: only then is every guest gone.
pub struct RunningBatch {
    pub events: mpsc::Receiver<RunEvent>,
    pub canceller: BatchCanceller,
}

impl PlannedBatch {
    pub fn start(self) -> RunningBatch {
        let (event_sender, events) = RunEventSender::new(
            self.jobs
                .iter()
                .map(|job| 1 + usize::from(job.retries_left))
                .sum(),
        );
        let control = BatchCanceller {
            all: self.context.options.cancel.child_token(),
            ..BatchCanceller::default()
        };
        let purse = self.context.options.max_cost.unwrap_or(f64::INFINITY);
        let mut dispatcher = JobDispatcher {
            common: Arc::new(self.context),
            event_sender,
            control: control.clone(),
            queue: VecDeque::new(),
            queued: 0,
            purse,
        };
        self.jobs
            .into_iter()
            .for_each(|job| dispatcher.enqueue(job));
        tokio::spawn(dispatcher.run());
        RunningBatch {
            events,
            canceller: control,
        }
    }
}

/// Starts the jobs of a batch as cores and money allow, and owns their queue.
struct JobDispatcher {
    common: Arc<BatchContext>,
    event_sender: RunEventSender,
    control: BatchCanceller,
    queue: VecDeque<(JobId, PlannedJob)>,
    queued: usize,
    /// Dollars neither spent nor set aside for a running job.
    purse: f64,
}

/// A job that has ended.
struct CompletedJob {
    id: JobId,
    job: PlannedJob,
    ending: JobEnding,
    /// What was set aside and not spent.
    change: f64,
}

impl JobDispatcher {
    fn enqueue(&mut self, job: PlannedJob) {
        let id = JobId(self.queued);
        self.queued += 1;
        self.event_sender.send(RunEvent::Queued {
            job: id,
            scenario: job.entry.scenario.id.clone(),
            agent: job.agent_release(),
            via: job.via,
        });
        self.queue.push_back((id, job));
    }

    async fn run(mut self) {
        let (mut running, mut resting) =
            (FuturesUnordered::new(), self.common.idle_runs.subscribe());
        loop {
            while running.len() < self.room(*resting.borrow_and_update())
                && let Some(job) = self.next(running.is_empty())
            {
                running.push(job);
            }
            tokio::select! {
                done = running.next() => match done {
                    Some(done) => self.finish(done),
                    None => break,
                },
                _ = resting.changed() => {}
            }
        }
        self.event_sender.send(RunEvent::Ended {
            problem: self
                .common
                .testbed
                .chosen_provider
                .provider
                .finish_cleanup()
                .await
                .err(),
        });
    }

    /// How many runs may be under way. Unless the user has said, it is one for each core, besides those that only wait.
    fn room(&self, resting: usize) -> usize {
        let cores = cpu_count().get();
        self.common.options.max_parallel_jobs.map_or(
            (cores + resting).min(cores * MOST_PER_CORE),
            NonZeroUsize::get,
        )
    }

    /// `None` when nothing is queued, or when the next job should wait for the change of others.
    fn next(&mut self, idle: bool) -> Option<impl Future<Output = CompletedJob> + use<>> {
        loop {
            let (id, job) = self.queue.pop_front()?;
            let (wanted, rent) = (
                self.common.model_budget_usd(&job),
                self.common
                    .guest_cost_usd(&job, self.common.guest_lifetime(&job)),
            );
            let budget = wanted.min(self.purse - rent);
            if self.control.token(id).is_cancelled() {
                self.event_sender.send(RunEvent::Cancelled { job: id });
            } else if budget < wanted && !idle {
                self.queue.push_front((id, job));
                return None;
            } else if budget < wanted.min(LEAST_BUDGET) && wanted + rent > 0.0 {
                let problem = UserError::new("too little of --max-cost is left")
                    .with_fix("raise it, or run fewer scenarios");
                self.event_sender.send(RunEvent::Skipped {
                    job: id,
                    skipped: skipped_scenario(&job.entry, problem),
                });
            } else {
                self.purse -= budget + rent;
                return Some(self.launch(id, job, budget, rent));
            }
        }
    }

    fn launch(
        &self,
        id: JobId,
        job: PlannedJob,
        budget: f64,
        rent: f64,
    ) -> impl Future<Output = CompletedJob> + use<> {
        let (common, started) = (self.common.clone(), Instant::now());
        let (event_sender, cancel) = (self.event_sender.clone(), self.control.token(id));
        let begin = || {
            let directory =
                ActiveRunDirectory::create(&common.options.output_dir, &job.entry.scenario.id)?;
            let span = tracing::info_span!(
                "run",
                name = crate::store::history::run_name(directory.path())
            );
            let run = ActiveRun::new(
                common.clone(),
                id,
                job.clone(),
                budget,
                event_sender,
                directory.canary(),
            )?;
            Ok(tokio::spawn(
                execute_run(run, directory, cancel).instrument(span),
            ))
        };
        let task = begin();
        async move {
            let (ending, spent) = match task {
                Ok(task) => task
                    .await
                    .context("the run crashed, which is a bug")
                    .unwrap_or_else(|problem| (JobEnding::Lost(problem), budget)),
                Err(problem) => (JobEnding::Lost(problem), 0.0),
            };
            let rent_paid = if common.options.keep_sandbox {
                rent
            } else {
                common.guest_cost_usd(&job, started.elapsed())
            };
            CompletedJob {
                id,
                change: budget + rent - spent - rent_paid,
                job,
                ending,
            }
        }
    }

    fn finish(
        &mut self,
        CompletedJob {
            id,
            job,
            ending,
            change,
        }: CompletedJob,
    ) {
        self.purse += change;
        match ending {
            JobEnding::Judged(judged) => {
                tracing::info!(run = judged.name(), outcome = %judged.verdict.outcome, "judged");
                let retry = job
                    .retries_left
                    .checked_sub(1)
                    .filter(|_| judged.verdict.outcome == VerdictOutcome::Inconclusive);
                let retry_of = Some(judged.name());
                self.event_sender.send(RunEvent::Finished {
                    job: id,
                    run: judged,
                });
                if let Some(retries_left) = retry {
                    self.enqueue(PlannedJob {
                        retries_left,
                        retry_of,
                        ..job
                    });
                }
            }
            JobEnding::Skipped(problem) => self.event_sender.send(RunEvent::Skipped {
                job: id,
                skipped: skipped_scenario(&job.entry, problem),
            }),
            JobEnding::Lost(problem) => self.event_sender.send(RunEvent::Lost { job: id, problem }),
        }
    }
}
