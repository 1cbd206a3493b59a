//! News from slow work, such as a download or a build, for whichever front is showing it.

use std::sync::Arc;

use serde::Serialize;

/// One piece of news.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ProgressUpdate {
    /// A line of a build's output, or a note.
    Line { text: String },
    Transfer {
        what: String,
        done: u64,
        total: Option<u64>,
    },
}

/// Where updates go. It must not block.
#[derive(Clone)]
pub struct ProgressReporter(Arc<dyn Fn(ProgressUpdate) + Send + Sync>);

impl ProgressReporter {
    pub fn new(sink: impl Fn(ProgressUpdate) + Send + Sync + 'static) -> Self {
        Self(Arc::new(sink))
    }

    pub fn silent() -> Self {
        Self::new(drop)
    }

    pub fn report_line(&self, text: impl Into<String>) {
        (self.0)(ProgressUpdate::Line { text: text.into() });
    }

    pub fn report_transfer(&self, what: &str, done: u64, total: Option<u64>) {
        (self.0)(ProgressUpdate::Transfer {
            what: what.to_owned(),
            done,
            total,
        });
    }
}
