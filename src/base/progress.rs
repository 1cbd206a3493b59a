//! Progress reports from slow work, such as a download or a build, which the command line or the
//! dashboard shows to the user.

use std::sync::Arc;

use serde::Serialize;

/// One progress report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ProgressUpdate {
    /// A line of a build's output, or a status message.
    Line { text: String },
    /// The state of a file transfer.
    Transfer {
        /// The name of what is being transferred, such as `Beacon v1.2.3`.
        what: String,
        /// The number of bytes transferred so far.
        done: u64,
        /// The full size in bytes, if it is known.
        total: Option<u64>,
    },
}

/// A cloneable handle that passes progress reports to a callback.
#[derive(Clone)]
pub struct ProgressReporter(Arc<dyn Fn(ProgressUpdate) + Send + Sync>);

impl ProgressReporter {
    /// Creates a reporter that calls `on_update` for each report. The callback must not block.
    pub fn new(on_update: impl Fn(ProgressUpdate) + Send + Sync + 'static) -> Self {
        Self(Arc::new(on_update))
    }

    /// Creates a reporter that discards every report.
    pub fn silent() -> Self {
        Self::new(|_update| {})
    }

    /// Reports a line of a build's output, or a status message.
    pub fn report_line(&self, text: impl Into<String>) {
        self.report(ProgressUpdate::Line { text: text.into() });
    }

    /// Reports how many bytes of the item called `name` have been transferred so far.
    pub fn report_transfer(&self, name: &str, done_bytes: u64, total_bytes: Option<u64>) {
        self.report(ProgressUpdate::Transfer {
            what: name.to_owned(),
            done: done_bytes,
            total: total_bytes,
        });
    }

    fn report(&self, update: ProgressUpdate) {
        (self.0)(update);
    }
}
