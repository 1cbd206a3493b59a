//! A shared buffer of the lines that Beacon has logged so far in a run, so that they can be shown
//! while the run is still going.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The most lines that are buffered. Later lines can be read from the saved log after the run.
const MAX_BUFFERED_LINES: usize = 20_000;

/// The first lines of a running Beacon's log. Clones share the same lines, so a reader that misses
/// a progress event still sees every line.
#[derive(Clone, Default)]
pub struct LiveLogBuffer(Arc<Mutex<Vec<Arc<str>>>>);

impl LiveLogBuffer {
    /// Appends the line that `make_line` returns. If the buffer is full, `make_line` is not called.
    pub fn push(&self, make_line: impl FnOnce() -> String) {
        let mut lines = self.lock();
        if lines.len() < MAX_BUFFERED_LINES {
            lines.push(make_line().into());
        }
    }

    /// Returns a snapshot of the lines so far.
    pub fn lines(&self) -> Vec<Arc<str>> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Arc<str>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Two buffers are equal if one is a clone of the other. Their lines are not compared.
impl PartialEq for LiveLogBuffer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for LiveLogBuffer {}

impl fmt::Debug for LiveLogBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LiveLog({} lines)", self.lock().len())
    }
}
