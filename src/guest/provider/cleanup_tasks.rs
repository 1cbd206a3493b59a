//! Clean-up that must finish even when whoever asked for it was cancelled.

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use crate::base::error::{ErrorContext, Result};

type GuestCleanupTask = Shared<BoxFuture<'static, Result<()>>>;

/// The clean-up tasks that are under way.
#[derive(Clone, Default)]
pub struct GuestCleanupTasks(Arc<Mutex<Vec<GuestCleanupTask>>>);

impl GuestCleanupTasks {
    /// Starts it now. Awaiting the result is optional. Outside a runtime nothing can be done.
    pub fn start(
        &self,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) -> GuestCleanupTask {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return async { Ok(()) }.boxed().shared();
        };
        let cleanup = runtime
            .spawn(work)
            .map(|ended| ended.context("cannot clean up")?)
            .boxed()
            .shared();
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(cleanup.clone());
        cleanup
    }

    /// Waits for all, those started meanwhile included, and returns the first failure.
    pub async fn wait_for_all(&self) -> Result<()> {
        let mut outcome = Ok(());
        loop {
            let first = self
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .first()
                .cloned();
            let Some(cleanup) = first else { return outcome };
            outcome = outcome.and(cleanup.clone().await);
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .retain(|other| !other.ptr_eq(&cleanup));
        }
    }
}
