//! The lines of a run's log so far, for a front that shows them while the run goes on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Later lines can be read once the run has ended.
const MOST_LINES: usize = 20_000;

/// Clones share their lines, so a front that misses an event misses no line.
#[derive(Clone, Default)]
pub struct LiveLogBuffer(Arc<Mutex<Vec<Arc<str>>>>);

impl LiveLogBuffer {
    fn held(&self) -> MutexGuard<'_, Vec<Arc<str>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `line` is called only if there is room.
    pub fn push(&self, line: impl FnOnce() -> String) {
        let mut lines = self.held();
        if lines.len() < MOST_LINES {
            lines.push(line().into());
        }
    }

    pub fn lines(&self) -> Vec<Arc<str>> {
        self.held().clone()
    }
}

impl PartialEq for LiveLogBuffer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for LiveLogBuffer {}

impl std::fmt::Debug for LiveLogBuffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "LiveLog({} lines)", self.held().len())
    }
}
