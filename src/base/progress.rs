//! News from slow work, such as a download or a build, for whichever front is showing it.

use std::sync::Arc;

use serde::Serialize;

/// One piece of news.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Update {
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
pub struct Progress(Arc<dyn Fn(Update) + Send + Sync>);

impl Progress {
    pub fn new(sink: impl Fn(Update) + Send + Sync + 'static) -> Self {
        Self(Arc::new(sink))
    }

    pub fn silent() -> Self {
        Self::new(drop)
    }

    pub fn line(&self, text: impl Into<String>) {
        (self.0)(Update::Line { text: text.into() });
    }

    pub fn transfer(&self, what: &str, done: u64, total: Option<u64>) {
        (self.0)(Update::Transfer {
            what: what.to_owned(),
            done,
            total,
        });
    }
}
