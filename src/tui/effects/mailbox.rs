//! The way from a task back to the screen's thread.

use crate::base::progress::{Progress, Update};
use crate::tui::message::Message;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

/// How background work sends its news to the loop.
#[derive(Clone)]
pub struct Mailbox(pub mpsc::Sender<Message>);

impl Mailbox {
    /// Once the screen is gone nobody needs to know, and the work goes on to its end.
    pub async fn send(&self, message: Message) {
        let _ = self.0.send(message).await;
    }

    /// For news that may be dropped while the screen is far behind.
    pub(super) fn progress(&self, wrap: fn(Update) -> Message) -> Progress {
        let sender = self.0.clone();
        Progress::new(move |update| drop(sender.try_send(wrap(update))))
    }
}

pub(super) fn spawn(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}
