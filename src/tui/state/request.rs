//! The kinds of work that the user can start on the dashboard's Run screen.

use std::path::PathBuf;

use super::DashboardTask;

/// Something to run. Every list of ids holds scenario ids, and an empty one means all scenarios.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DashboardRunRequest {
    /// Runs these scenarios as one batch.
    Scenarios(Vec<String>),
    /// Runs scenarios again, with the agents and the collection modes (ways of setting Beacon up)
    /// of these saved runs.
    RunAgain {
        scenario_ids: Vec<String>,
        run_dirs: Vec<PathBuf>,
    },
    /// Takes what the agents sent to Beacon in these saved runs, and sends it again to the chosen
    /// Beacon build. No agent runs.
    Replays(Vec<PathBuf>),
    /// Rebuilds the parts of Beacon that are out of date, and then carries out the inner request.
    BuildThenRun(Box<DashboardRunRequest>),
    /// Turns on watch mode, which builds and runs these scenarios whenever a source file is saved.
    Watch(Vec<String>),
    /// Runs the scenarios that cover what the user's git branch has changed.
    ChangedScenarios,
    /// Runs these scenarios, and measures which changed lines of Beacon they execute.
    Coverage(Vec<String>),
    /// Compares the logs of the user's build with those of another build.
    Compare(ComparisonChoice),
    /// Turns on watch mode, which makes this comparison whenever a source file is saved.
    WatchComparison(ComparisonChoice),
    /// Searches between two commits for the first one at which the scenarios fail.
    Bisect {
        good: String,
        bad: String,
        ids: Vec<String>,
    },
}

/// What the work tree is compared with, and on which scenarios.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ComparisonChoice {
    /// The other build as a git ref, a release or a folder. `None` means the commit at which the
    /// user's branch left the main one.
    pub base: Option<String>,
    /// Empty means the scenarios that cover the change.
    pub ids: Vec<String>,
}

impl DashboardRunRequest {
    /// Whether the request stays alive, and does a round of work after each save.
    pub fn is_watch(&self) -> bool {
        matches!(self, Self::Watch(_) | Self::WatchComparison(_))
    }

    /// Returns the task that the dashboard shows when the request starts, or `None` if the request
    /// only runs one batch.
    pub fn task(&self) -> Option<DashboardTask> {
        match self {
            Self::Scenarios(_) | Self::RunAgain { .. } | Self::Replays(_) => None,
            Self::BuildThenRun(_) => Some(DashboardTask::Build),
            Self::Watch(_) => Some(DashboardTask::Round(1)),
            Self::ChangedScenarios => Some(DashboardTask::Changed),
            Self::Coverage(_) => Some(DashboardTask::Coverage),
            Self::Compare(_) | Self::WatchComparison(_) => Some(DashboardTask::Compare),
            Self::Bisect { .. } => Some(DashboardTask::Bisect),
        }
    }
}

/// The state of watch mode, which builds and runs whenever a source file is saved.
#[derive(Clone, Debug)]
pub struct WatchModeState {
    /// The request that started it.
    pub request: DashboardRunRequest,
    /// Whether the settings have changed since watching began. If so, it is restarted with the new
    /// settings as soon as nothing is running.
    pub is_outdated: bool,
}
