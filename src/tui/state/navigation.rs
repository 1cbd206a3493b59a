//! The places that the user can be in the dashboard. One *screen* is shown at a time. The Run
//! screen is divided into *panes*, and any screen can be covered by a stack of *pages*.

use std::path::PathBuf;

use super::{ListCursor, LogPageState, PagerState, PendingResult};
use crate::analysis::judge::timeline::RunTimeline;
use crate::engine::rules::FixtureResult;

/// A top-level screen. The number keys switch between these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum DashboardScreen {
    /// Runs scenarios, and shows their progress and verdicts.
    Run,
    /// Lists the saved runs.
    History,
    /// Compares two runs or batches.
    Diff,
    /// Shows what Beacon captures of each agent.
    Matrix,
    /// Tests Beacon's threat rules, which detect dangerous activity in its log.
    Rules,
    /// Runs randomly generated sessions in search of failures.
    Explore,
    /// Lists the known gaps, which are the known faults of Beacon and of the agents.
    Gaps,
    /// Lists what the user's change to Beacon does, compared with its base.
    Review,
}

/// A pane of the Run screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunScreenPane {
    /// The checks that everything a run needs is in place.
    Doctor,
    /// The scenarios to choose from.
    Scenarios,
    /// The runs of the batch, and the selected run's session.
    Progress,
    /// The histogram of the events in Beacon's log.
    Events,
    /// The tree of verdicts and findings.
    Verdict,
}

impl RunScreenPane {
    /// The panes in the order in which the focus cycles through them.
    pub const ALL: [Self; 5] = [
        Self::Doctor,
        Self::Scenarios,
        Self::Progress,
        Self::Events,
        Self::Verdict,
    ];
}

/// A page that covers the current screen until the user goes back.
pub enum OverlayPage {
    /// Scrollable text, such as a scenario's preview or an agent's session.
    Text { title: String, text: PagerState },
    /// The lines of a run's file, with a JSON viewer for the selected one.
    Log(Box<LogPageState>),
    /// The results of one threat rule's test fixtures, for one agent and one way of setting Beacon
    /// up.
    Fixtures {
        fixture_results: Vec<FixtureResult>,
        cursor: ListCursor,
    },
    /// A test of the judge, which checks saved runs. Copies of a run are damaged on purpose, and
    /// the page lists which kinds of damage the judge noticed.
    Mutants {
        /// The name of the run.
        name: String,
        text: PendingResult<PagerState>,
    },
    /// Each tool call of a run as the agent did it, as it sent it, and as Beacon logged it.
    Timeline {
        /// The run's folder.
        run: PathBuf,
        timeline: PendingResult<RunTimeline>,
        cursor: ListCursor,
    },
}
