//! The handle with which the user stops a request to the engine, or one run of it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;

use crate::engine::events::JobId;
use crate::engine::runner::BatchCanceller;

/// Lets the command line or the dashboard interrupt a request. Clones control the same request.
#[derive(Clone, Default)]
pub struct RequestControl {
    /// Cancelled by [`Self::stop`].
    pub(super) stop_token: CancellationToken,
    /// Cancelled by [`Self::abandon`].
    pub(super) abandon_token: CancellationToken,
    /// The canceller of the batch that started last.
    current_batch: Arc<Mutex<Option<BatchCanceller>>>,
}

impl RequestControl {
    /// Stops the request. It still removes its guests (the runs' disposable machines), and reports
    /// what it had found.
    pub fn stop(&self) {
        self.stop_token.cancel();
    }

    /// Stops the request without waiting for its guests to be removed.
    pub fn abandon(&self) {
        self.stop();
        self.abandon_token.cancel();
    }

    /// Cancels one run of the current batch, and lets the others continue.
    pub fn cancel_run(&self, job: JobId) {
        if let Some(batch) = self.lock_current_batch().as_ref() {
            batch.cancel(job);
        }
    }

    /// Makes [`Self::cancel_run`] apply to the batch that has just started.
    pub(super) fn set_current_batch(&self, canceller: BatchCanceller) {
        *self.lock_current_batch() = Some(canceller);
    }

    fn lock_current_batch(&self) -> MutexGuard<'_, Option<BatchCanceller>> {
        self.current_batch
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
