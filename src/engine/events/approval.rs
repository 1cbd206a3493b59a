//! The handshake by which the command line or the dashboard lets the engine continue.

use tokio::sync::oneshot;

/// The engine's question whether it may start a batch, or a round of a watch. The engine waits
/// until it is granted. Dropping it without granting it stops the request, so that nothing which
/// costs money starts by accident.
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
