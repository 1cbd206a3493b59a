//! Counts the runs of a batch that are only waiting.
//!
//! By default a batch has about as many runs under way as there are CPU cores. A run that is waiting uses no core,
//! so the batch can start another one beside it.

use std::sync::Arc;

use tokio::sync::watch;

/// The number of runs in a batch that are only waiting. Clones share one count.
#[derive(Clone, Default)]
pub struct IdleRunCounter {
    count: Arc<watch::Sender<usize>>,
}

/// Keeps one run counted as idle until it is dropped.
pub struct IdleRunGuard {
    counter: IdleRunCounter,
}

impl IdleRunCounter {
    /// Counts the calling run as idle until the returned guard is dropped.
    pub fn mark_idle(&self) -> IdleRunGuard {
        self.count.send_modify(|count| *count += 1);
        IdleRunGuard {
            counter: self.clone(),
        }
    }

    /// Awaits a future that mostly waits, and counts the calling run as idle meanwhile.
    pub async fn idle_while<T>(&self, future: impl Future<Output = T>) -> T {
        let _idle_guard = self.mark_idle();
        future.await
    }

    /// Returns a receiver that is notified whenever the count changes.
    pub fn subscribe(&self) -> watch::Receiver<usize> {
        self.count.subscribe()
    }
}

impl Drop for IdleRunGuard {
    fn drop(&mut self) {
        self.counter.count.send_modify(|count| *count -= 1);
    }
}
