//! An answer that is on its way.

use crate::base::error::Result;

/// `None` until the answer comes.
pub type PendingResult<T> = Option<Result<T>>;
