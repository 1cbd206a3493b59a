//! An answer that is on its way.

use crate::base::problem::Result;

/// `None` until the answer comes.
pub type Awaited<T> = Option<Result<T>>;
