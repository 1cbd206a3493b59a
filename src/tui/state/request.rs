//! What the user can ask the dashboard to run.

use std::path::PathBuf;

use super::DashboardTask;

/// What to run. Where there are ids, they are of scenarios, and none means all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DashboardRunRequest {
    /// Builds what is stale, and then does this.
    BuildThenRun(Box<DashboardRunRequest>),
    Watch(Vec<String>),
    ChangedScenarios,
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
    RunAgain(Vec<String>, Vec<PathBuf>),
    Replays(Vec<PathBuf>),
}

impl DashboardRunRequest {
    /// `None` for a single batch.
    pub fn task(&self) -> Option<DashboardTask> {
        Some(match self {
            Self::BuildThenRun(_) => DashboardTask::Build,
            Self::Watch(_) => DashboardTask::Round(1),
            Self::ChangedScenarios => DashboardTask::Changed,
            Self::Coverage(_) => DashboardTask::Coverage,
            Self::Compare { .. } => DashboardTask::Compare,
            Self::Bisect { .. } => DashboardTask::Bisect,
            Self::Scenarios(_) | Self::RunAgain(..) | Self::Replays(_) => return None,
        })
    }
}
