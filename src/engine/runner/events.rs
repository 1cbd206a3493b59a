//! The one stream that every front reads.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::mpsc;

use super::live_log::LiveLog;
use crate::agent::Release;
use crate::analysis::judge::Tally;
use crate::analysis::report::RunDocument;
use crate::base::problem::Problem;
use crate::base::progress::Update;
use crate::format::record::Via;
use crate::format::record::user::Answer;
use crate::guest::provider::ProviderKind;
use crate::store::{Judged, Skipped};

/// How many events may wait before news of progress is dropped.
const BACKLOG: usize = 4096;

/// One run of a batch, numbered from 0 in the order queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct JobId(pub usize);

/// In order. Only a run with an install has `Install` and `Probes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Start,
    Setup,
    Install,
    Session,
    Settle,
    Probes,
    Judge,
}

/// One thing that happened in the agent's session. Its text is one short, printable line.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Activity {
    Prompted {
        text: String,
        resumed: bool,
    },
    Thought {
        text: String,
    },
    Said {
        text: String,
    },
    Called {
        tool: String,
        subject: String,
        by_subagent: bool,
    },
    Asked {
        tool: String,
        subject: String,
    },
    Answered {
        answer: Answer,
    },
    Interrupted,
    Compacted,
    Returned {
        failed: bool,
        text: String,
    },
    Retried {
        attempt: u64,
        status: Option<u64>,
    },
    Ended,
}

/// The session so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    pub turns: u64,
    pub calls: u64,
    pub tokens: u64,
    /// Money really spent, so none with the scripted model.
    pub cost_usd: Option<f64>,
}

/// Every job is `Queued`, and ends as `Finished`, `Skipped`, `Cancelled` or `Lost`. Those, `Started`
/// and `Kept` always arrive. The others are dropped while the reader is far behind, and carry
/// totals, so that no count is lost with them.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum RunEvent {
    Queued {
        job: JobId,
        scenario: String,
        #[serde(flatten)]
        agent: Release,
        via: Via,
    },
    Started {
        job: JobId,
        dir: PathBuf,
    },
    /// `step` names an install step or a probe.
    Phase {
        job: JobId,
        phase: Phase,
        step: Option<&'static str>,
    },
    /// The provider is building an image or sending a file.
    Provider {
        job: JobId,
        update: Update,
    },
    Agent {
        job: JobId,
        activity: Activity,
        totals: Totals,
    },
    /// How many events the agent's exports should become.
    Sent {
        job: JobId,
        events: u64,
    },
    Logged {
        job: JobId,
        tally: Tally,
        /// `None` where only the count has changed.
        #[serde(skip)]
        log: Option<LiveLog>,
    },
    Kept {
        job: JobId,
        provider: ProviderKind,
        sandbox: String,
        until: Timestamp,
    },
    Finished {
        job: JobId,
        #[serde(serialize_with = "as_in_report")]
        run: Box<Judged>,
    },
    /// `--max-cost` was reached first, or the build turned out to be too old for the scenario.
    Skipped {
        job: JobId,
        skipped: Skipped,
    },
    /// Before it started. One that had started is `Finished`, as interrupted.
    Cancelled {
        job: JobId,
    },
    /// The run could not even be saved.
    Lost {
        job: JobId,
        problem: Problem,
    },
    /// The last event. A problem means that guests may be left.
    Ended {
        problem: Option<Problem>,
    },
}

/// As in the `runs` of `--json`: the directory, and the keys of `verdict.json`.
fn as_in_report<S: serde::Serializer>(run: &Judged, serializer: S) -> Result<S::Ok, S::Error> {
    RunDocument::of(run).serialize(serializer)
}

/// Sends without ever waiting for the reader.
#[derive(Clone)]
pub(super) struct EventSender(mpsc::Sender<RunEvent>);

impl EventSender {
    pub fn new(most_jobs: usize) -> (Self, mpsc::Receiver<RunEvent>) {
        // Room for each job's four sure events, and for progress that raced past the backlog.
        let (sender, receiver) = mpsc::channel(2 * BACKLOG + 4 * most_jobs);
        (Self(sender), receiver)
    }

    pub fn announce(&self, event: RunEvent) {
        let _ = self.0.try_send(event);
    }

    pub fn offer(&self, event: RunEvent) {
        if self.0.max_capacity() - self.0.capacity() < BACKLOG {
            self.announce(event);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_sleeps_through_a_flood_still_learns_how_each_job_ended() {
        let (event_sender, mut events) = EventSender::new(2);
        for job in [JobId(0), JobId(1)] {
            (0..20_000).for_each(|events| event_sender.offer(RunEvent::Sent { job, events }));
            event_sender.announce(RunEvent::Cancelled { job });
        }
        let received: Vec<RunEvent> = std::iter::from_fn(|| events.try_recv().ok()).collect();
        assert_eq!(received.len(), BACKLOG + 2);
        assert!(matches!(
            received.last(),
            Some(RunEvent::Cancelled { job: JobId(1) })
        ));
    }
}
