//! The type of the values that the dashboard loads in the background.

use crate::base::error::Result;

/// The result of some background work, or `None` while the work has not finished.
pub type PendingResult<T> = Option<Result<T>>;
