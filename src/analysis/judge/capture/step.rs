//! One event that a hook, or Beacon's installer, should or may write.

use crate::analysis::judge::source::Source;

/// Its source, and how much is asked of it.
pub struct Step<'a> {
    pub source: Source<'a>,
    pub required: bool,
    /// Its place in its session, where that is certain. Steps that may come in any order share one.
    pub rank: Option<usize>,
}
