//! The channel through which background work sends messages to the dashboard's event loop.

use tokio::sync::mpsc;

use crate::base::progress::{ProgressReporter, ProgressUpdate};
use crate::tui::message::DashboardMessage;

/// How many messages may wait for the event loop.
pub const MESSAGE_QUEUE_CAPACITY: usize = 4096;

/// The sending side of the event loop's message queue.
#[derive(Clone)]
pub struct DashboardSender(pub mpsc::Sender<DashboardMessage>);

impl DashboardSender {
    /// Sends a message, waiting while the queue is full. Once the event loop has ended, the message
    /// is discarded, so that the work can still run to its end.
    pub async fn send(&self, message: DashboardMessage) {
        let _ = self.0.send(message).await;
    }

    /// Does the same as [`Self::send`], from a thread that is allowed to block.
    pub(super) fn blocking_send(&self, message: DashboardMessage) {
        let _ = self.0.blocking_send(message);
    }

    /// Returns a reporter that sends each progress update as a message. It never waits, and so it
    /// discards updates while the queue is full.
    pub(super) fn progress_reporter(
        &self,
        to_message: fn(ProgressUpdate) -> DashboardMessage,
    ) -> ProgressReporter {
        let sender = self.0.clone();
        ProgressReporter::new(move |update| {
            let _ = sender.try_send(to_message(update));
        })
    }
}
