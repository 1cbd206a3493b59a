//! Clean-up that must finish even when whoever asked for it was cancelled.

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use crate::base::problem::{Context, Result};

type Cleanup = Shared<BoxFuture<'static, Result<()>>>;

/// The clean-up tasks that are under way.
#[derive(Clone, Default)]
pub struct Cleanups(Arc<Mutex<Vec<Cleanup>>>);

impl Cleanups {
    /// Starts it now. Awaiting the result is optional. Outside a runtime nothing can be done.
    pub fn start(&self, work: impl Future<Output = Result<()>> + Send + 'static) -> Cleanup {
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
    pub async fn finish(&self) -> Result<()> {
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
