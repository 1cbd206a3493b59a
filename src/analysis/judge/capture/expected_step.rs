//! One event that a hook, or Beacon's installer, should or may write.

use crate::analysis::judge::event_source::EventSource;

/// Its source, and how much is asked of it.
pub struct ExpectedHookStep<'a> {
    pub source: EventSource<'a>,
    pub required: bool,
    /// Its place in its session, where that is certain. Steps that may come in any order share one.
    pub order_in_session: Option<usize>,
}
