//! What the user can ask the dashboard to run.

use std::path::PathBuf;

use super::Task;

/// What to run. Where there are ids, they are of scenarios, and none means all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Builds what is stale, and then does this.
    Build(Box<Request>),
    Watch(Vec<String>),
    Changed,
    Coverage(Vec<String>),
    /// Without a `base`, with the point where the branch left the main one.
    Compare {
        base: Option<String>,
        ids: Vec<String>,
    },
    Bisect {
        good: String,
        bad: String,
        ids: Vec<String>,
    },
    Scenarios(Vec<String>),
    /// The scenarios of these runs, with their agents and by their paths.
    Again(Vec<String>, Vec<PathBuf>),
    Replays(Vec<PathBuf>),
}

impl Request {
    /// `None` for a single batch.
    pub fn task(&self) -> Option<Task> {
        Some(match self {
            Self::Build(_) => Task::Build,
            Self::Watch(_) => Task::Round(1),
            Self::Changed => Task::Changed,
            Self::Coverage(_) => Task::Coverage,
            Self::Compare { .. } => Task::Compare,
            Self::Bisect { .. } => Task::Bisect,
            Self::Scenarios(_) | Self::Again(..) | Self::Replays(_) => return None,
        })
    }
}
