//! The way from a task back to the screen's thread.

use crate::base::progress::{ProgressReporter, ProgressUpdate};
use crate::tui::message::DashboardMessage;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

/// How background work sends its news to the loop.
#[derive(Clone)]
pub struct DashboardSender(pub mpsc::Sender<DashboardMessage>);

impl DashboardSender {
    /// Once the screen is gone nobody needs to know, and the work goes on to its end.
    pub async fn send(&self, message: DashboardMessage) {
        let _ = self.0.send(message).await;
    }

    /// For news that may be dropped while the screen is far behind.
    pub(super) fn progress_reporter(
        &self,
        wrap: fn(ProgressUpdate) -> DashboardMessage,
    ) -> ProgressReporter {
        let sender = self.0.clone();
        ProgressReporter::new(move |update| drop(sender.try_send(wrap(update))))
    }
}

pub(super) fn spawn_abort_on_drop(
    task: impl Future<Output = ()> + Send + 'static,
) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}
