//! Runs the removal of guests in background tasks, so that a removal finishes even when the code
//! that asked for it is cancelled. Docker and Modal use this, and wait for the tasks in
//! `Provider::finish_cleanup`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use crate::base::error::{ErrorContext, Result};

/// The result of one background clean-up. Any number of callers may await it, and dropping it does
/// not cancel the work.
pub type GuestCleanupTask = Shared<BoxFuture<'static, Result<()>>>;

/// The clean-up tasks that a provider has started and not yet waited for. Clones share one list.
#[derive(Clone, Default)]
pub struct GuestCleanupTasks {
    pending: Arc<Mutex<Vec<GuestCleanupTask>>>,
}

impl GuestCleanupTasks {
    /// Spawns `work` at once, and returns its result for callers that want to await it.
    ///
    /// Outside a Tokio runtime nothing can be spawned, so the work is skipped and counts as done.
    pub fn start(
        &self,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) -> GuestCleanupTask {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return async { Ok(()) }.boxed().shared();
        };
        let task = runtime
            .spawn(work)
            .map(|joined| joined.context("cannot clean up")?)
            .boxed()
            .shared();
        self.lock_pending().push(task.clone());
        task
    }

    /// Waits for every task, including those started during the wait, and returns the first error.
    pub async fn wait_for_all(&self) -> Result<()> {
        let mut overall_result = Ok(());
        while let Some(task) = self.oldest_pending() {
            let result = task.clone().await;
            overall_result = overall_result.and(result);
            self.lock_pending().retain(|other| !other.ptr_eq(&task));
        }
        overall_result
    }

    fn oldest_pending(&self) -> Option<GuestCleanupTask> {
        self.lock_pending().first().cloned()
    }

    fn lock_pending(&self) -> MutexGuard<'_, Vec<GuestCleanupTask>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
