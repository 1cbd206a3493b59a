//! The sending side of the channel on which a batch reports its progress and results, as
//! [`RunEvent`]s. These are not the events of Beacon's log.
//!
//! A slow reader must never slow a run, so nothing here waits. Progress events are dropped while
//! the reader is far behind, which leaves room for the events that must arrive.

use tokio::sync::mpsc;

use crate::engine::events::RunEvent;

/// The number of unread events at which progress events start to be dropped.
const MAX_BACKLOG: usize = 4096;
/// The number of events that must arrive for one job: `Queued`, `Started`, `Kept`, and the one
/// that says how it ended.
const GUARANTEED_EVENTS_PER_JOB: usize = 4;

/// Sends a batch's events without ever waiting for the reader.
#[derive(Clone)]
pub(super) struct RunEventSender(mpsc::Sender<RunEvent>);

impl RunEventSender {
    /// Creates the channel for a batch of at most `max_jobs` jobs, counting retries.
    pub fn new(max_jobs: usize) -> (Self, mpsc::Receiver<RunEvent>) {
        // Several senders can pass the backlog check at the same moment, and so exceed the limit.
        // Doubling it leaves room for that.
        let capacity = 2 * MAX_BACKLOG + GUARANTEED_EVENTS_PER_JOB * max_jobs;
        let (sender, receiver) = mpsc::channel(capacity);
        (Self(sender), receiver)
    }

    /// Sends an event that must arrive. The channel has room reserved for it, so sending fails only
    /// if the reader has gone, which is ignored.
    pub fn send(&self, event: RunEvent) {
        let _ = self.0.try_send(event);
    }

    /// Sends a progress event, or drops it if the reader is far behind.
    pub fn send_unless_backlogged(&self, event: RunEvent) {
        let unread_count = self.0.max_capacity() - self.0.capacity();
        if unread_count < MAX_BACKLOG {
            self.send(event);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::events::JobId;

    #[test]
    fn a_full_backlog_drops_progress_but_not_the_end_of_a_job() {
        let (sender, mut receiver) = RunEventSender::new(2);
        for job in [JobId(0), JobId(1)] {
            for events in 0..20_000 {
                sender.send_unless_backlogged(RunEvent::Sent { job, events });
            }
            sender.send(RunEvent::Cancelled { job });
        }

        let received: Vec<RunEvent> = std::iter::from_fn(|| receiver.try_recv().ok()).collect();
        assert_eq!(received.len(), MAX_BACKLOG + 2);
        assert!(matches!(
            received.last(),
            Some(RunEvent::Cancelled { job: JobId(1) })
        ));
    }
}
