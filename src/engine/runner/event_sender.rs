//! The sending side of a batch's event channel.

use tokio::sync::mpsc;

use crate::engine::events::RunEvent;

/// How many events may wait before news of progress is dropped.
const BACKLOG: usize = 4096;

/// Sends without ever waiting for the reader.
#[derive(Clone)]
pub(super) struct RunEventSender(mpsc::Sender<RunEvent>);

impl RunEventSender {
    pub fn new(most_jobs: usize) -> (Self, mpsc::Receiver<RunEvent>) {
        // Room for each job's four sure events, and for progress that raced past the backlog.
        let (sender, receiver) = mpsc::channel(2 * BACKLOG + 4 * most_jobs);
        (Self(sender), receiver)
    }

    pub fn send(&self, event: RunEvent) {
        let _ = self.0.try_send(event);
    }

    pub fn send_unless_backlogged(&self, event: RunEvent) {
        if self.0.max_capacity() - self.0.capacity() < BACKLOG {
            self.send(event);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::events::JobId;

    #[test]
    fn a_reader_that_sleeps_through_a_flood_still_learns_how_each_job_ended() {
        let (event_sender, mut events) = RunEventSender::new(2);
        for job in [JobId(0), JobId(1)] {
            (0..20_000).for_each(|events| {
                event_sender.send_unless_backlogged(RunEvent::Sent { job, events })
            });
            event_sender.send(RunEvent::Cancelled { job });
        }
        let received: Vec<RunEvent> = std::iter::from_fn(|| events.try_recv().ok()).collect();
        assert_eq!(received.len(), BACKLOG + 2);
        assert!(matches!(
            received.last(),
            Some(RunEvent::Cancelled { job: JobId(1) })
        ));
    }
}
