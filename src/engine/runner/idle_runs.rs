//! Counts the runs that are using a core, so that one which only waits does not keep another from starting.

use std::sync::Arc;

use tokio::sync::watch;

/// How many of a batch's runs are waiting. Each run holds a clone.
#[derive(Clone, Default)]
pub struct IdleRunCounter(Arc<watch::Sender<usize>>);

/// While this lives, its run is counted as waiting.
pub struct IdleRunGuard(IdleRunCounter);

impl IdleRunCounter {
    pub fn mark_idle(&self) -> IdleRunGuard {
        self.0.send_modify(|resting| *resting += 1);
        IdleRunGuard(self.clone())
    }

    /// Does something that is mostly waiting.
    pub async fn idle_while<T>(&self, wait: impl Future<Output = T>) -> T {
        let _rest = self.mark_idle();
        wait.await
    }

    pub fn subscribe(&self) -> watch::Receiver<usize> {
        self.0.subscribe()
    }
}

impl Drop for IdleRunGuard {
    fn drop(&mut self) {
        self.0.0.send_modify(|resting| *resting -= 1);
    }
}
