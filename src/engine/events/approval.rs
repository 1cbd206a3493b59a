//! The handshake by which the command line or the dashboard lets the engine continue.

use tokio::sync::oneshot;

/// A question from the engine, which waits until it is answered. Dropping it unanswered stops the
/// request, so that nothing which costs money starts by accident.
pub struct StartApproval(oneshot::Sender<()>);

impl StartApproval {
    /// Returns the question, and a future that resolves to whether it was granted.
    pub fn new() -> (Self, impl Future<Output = bool>) {
        let (sender, receiver) = oneshot::channel();
        (Self(sender), async { receiver.await.is_ok() })
    }

    /// Lets the engine continue.
    pub fn grant(self) {
        // The engine no longer listens if the request was stopped in the meantime.
        let _ = self.0.send(());
    }
}
