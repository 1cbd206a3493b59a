//! Counts the runs that are using a core, so that one which only waits does not keep another from starting.

use std::sync::Arc;

use tokio::sync::watch;

/// How many of a batch's runs are waiting. Each run holds a clone.
#[derive(Clone, Default)]
pub struct Cores(Arc<watch::Sender<usize>>);

/// While this lives, its run is counted as waiting.
pub struct Rest(Cores);

impl Cores {
    pub fn rest(&self) -> Rest {
        self.0.send_modify(|resting| *resting += 1);
        Rest(self.clone())
    }

    /// Does something that is mostly waiting.
    pub async fn resting<T>(&self, wait: impl Future<Output = T>) -> T {
        let _rest = self.rest();
        wait.await
    }

    pub fn watch(&self) -> watch::Receiver<usize> {
        self.0.subscribe()
    }
}

impl Drop for Rest {
    fn drop(&mut self) {
        self.0.0.send_modify(|resting| *resting -= 1);
    }
}
