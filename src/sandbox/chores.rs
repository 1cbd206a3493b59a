//! Clean-up that must finish even when whoever asked for it was cancelled.

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use crate::problem::{Context, Result};

type Chore = Shared<BoxFuture<'static, Result<()>>>;

#[derive(Clone, Default)]
pub struct Chores(Arc<Mutex<Vec<Chore>>>);

impl Chores {
    /// Starts it now. Awaiting the result is optional. Outside a runtime nothing can be done.
    pub fn start(&self, work: impl Future<Output = Result<()>> + Send + 'static) -> Chore {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return async { Ok(()) }.boxed().shared() };
        let chore = runtime.spawn(work).map(|ended| ended.context("cannot clean up")?).boxed().shared();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(chore.clone());
        chore
    }

    /// Waits for all, those started meanwhile included, and returns the first failure.
    pub async fn finish(&self) -> Result<()> {
        let mut outcome = Ok(());
        loop {
            let first = self.0.lock().unwrap_or_else(PoisonError::into_inner).first().cloned();
            let Some(chore) = first else { return outcome };
            outcome = outcome.and(chore.clone().await);
            self.0.lock().unwrap_or_else(PoisonError::into_inner).retain(|other| !other.ptr_eq(&chore));
        }
    }
}
