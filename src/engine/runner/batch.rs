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

use super::events::{EventSender, JobId, RunEvent};
use super::execute::{Ending, execute};
use super::plan::{Batch, Common, Job, skip};
use super::run::Run;
use crate::base::host::cores;
use crate::base::problem::{Context, Problem};
use crate::store::NewRun;
use crate::store::verdict::Outcome;

/// A session cannot make even one call with less.
const LEAST_BUDGET: f64 = 0.05;
/// A run that waits still takes memory.
const MOST_PER_CORE: usize = 4;

/// Cancels a batch, or one of its runs.
#[derive(Clone, Default)]
pub struct Control {
    all: CancellationToken,
    jobs: Arc<Mutex<HashMap<JobId, CancellationToken>>>,
}

impl Control {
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
pub struct Running {
    pub events: mpsc::Receiver<RunEvent>,
    pub control: Control,
}

impl Batch {
    pub fn start(self) -> Running {
        let (event_sender, events) = EventSender::new(
            self.jobs
                .iter()
                .map(|job| 1 + usize::from(job.retries_left))
                .sum(),
        );
        let control = Control {
            all: self.common.options.cancel.child_token(),
            ..Control::default()
        };
        let purse = self.common.options.max_cost.unwrap_or(f64::INFINITY);
        let mut dispatcher = Dispatcher {
            common: Arc::new(self.common),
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
        Running { events, control }
    }
}

/// Starts the jobs of a batch as cores and money allow, and owns their queue.
struct Dispatcher {
    common: Arc<Common>,
    event_sender: EventSender,
    control: Control,
    queue: VecDeque<(JobId, Job)>,
    queued: usize,
    /// Dollars neither spent nor set aside for a running job.
    purse: f64,
}

/// A job that has ended.
struct Done {
    id: JobId,
    job: Job,
    ending: Ending,
    /// What was set aside and not spent.
    change: f64,
}

impl Dispatcher {
    fn enqueue(&mut self, job: Job) {
        let id = JobId(self.queued);
        self.queued += 1;
        self.event_sender.announce(RunEvent::Queued {
            job: id,
            scenario: job.entry.scenario.id.clone(),
            agent: job.release(),
            via: job.via,
        });
        self.queue.push_back((id, job));
    }

    async fn run(mut self) {
        let (mut running, mut resting) = (FuturesUnordered::new(), self.common.cores.watch());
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
        self.event_sender.announce(RunEvent::Ended {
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
        let cores = cores().get();
        self.common.options.jobs.map_or(
            (cores + resting).min(cores * MOST_PER_CORE),
            NonZeroUsize::get,
        )
    }

    /// `None` when nothing is queued, or when the next job should wait for the change of others.
    fn next(&mut self, idle: bool) -> Option<impl Future<Output = Done> + use<>> {
        loop {
            let (id, job) = self.queue.pop_front()?;
            let (wanted, rent) = (
                self.common.budget(&job),
                self.common.rent(&job, self.common.lifetime(&job)),
            );
            let budget = wanted.min(self.purse - rent);
            if self.control.token(id).is_cancelled() {
                self.event_sender.announce(RunEvent::Cancelled { job: id });
            } else if budget < wanted && !idle {
                self.queue.push_front((id, job));
                return None;
            } else if budget < wanted.min(LEAST_BUDGET) && wanted + rent > 0.0 {
                let problem = Problem::new("too little of --max-cost is left")
                    .fix("raise it, or run fewer scenarios");
                self.event_sender.announce(RunEvent::Skipped {
                    job: id,
                    skipped: skip(&job.entry, problem),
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
        job: Job,
        budget: f64,
        rent: f64,
    ) -> impl Future<Output = Done> + use<> {
        let (common, started) = (self.common.clone(), Instant::now());
        let (event_sender, cancel) = (self.event_sender.clone(), self.control.token(id));
        let begin = || {
            let directory = NewRun::create(&common.options.out, &job.entry.scenario.id)?;
            let span = tracing::info_span!(
                "run",
                name = crate::store::history::name_of(directory.path())
            );
            let run = Run::new(
                common.clone(),
                id,
                job.clone(),
                budget,
                event_sender,
                directory.canary(),
            )?;
            Ok(tokio::spawn(
                execute(run, directory, cancel).instrument(span),
            ))
        };
        let task = begin();
        async move {
            let (ending, spent) = match task {
                Ok(task) => task
                    .await
                    .context("the run crashed, which is a bug")
                    .unwrap_or_else(|problem| (Ending::Lost(problem), budget)),
                Err(problem) => (Ending::Lost(problem), 0.0),
            };
            let rent_paid = if common.options.keep_sandbox {
                rent
            } else {
                common.rent(&job, started.elapsed())
            };
            Done {
                id,
                change: budget + rent - spent - rent_paid,
                job,
                ending,
            }
        }
    }

    fn finish(
        &mut self,
        Done {
            id,
            job,
            ending,
            change,
        }: Done,
    ) {
        self.purse += change;
        match ending {
            Ending::Judged(judged) => {
                tracing::info!(run = judged.name(), outcome = %judged.verdict.outcome, "judged");
                let retry = job
                    .retries_left
                    .checked_sub(1)
                    .filter(|_| judged.verdict.outcome == Outcome::Inconclusive);
                let retry_of = Some(judged.name());
                self.event_sender.announce(RunEvent::Finished {
                    job: id,
                    run: judged,
                });
                if let Some(retries_left) = retry {
                    self.enqueue(Job {
                        retries_left,
                        retry_of,
                        ..job
                    });
                }
            }
            Ending::Skipped(problem) => self.event_sender.announce(RunEvent::Skipped {
                job: id,
                skipped: skip(&job.entry, problem),
            }),
            Ending::Lost(problem) => self
                .event_sender
                .announce(RunEvent::Lost { job: id, problem }),
        }
    }
}
