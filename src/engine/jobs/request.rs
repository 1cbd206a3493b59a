//! The requests that the command line and the dashboard can make of the engine.

use std::path::PathBuf;
use std::time::Duration;

use super::select::{ScenarioQuery, ScenarioSelection};
use crate::base::error::UserError;
use crate::beacon::origin::BeaconChoice;
use crate::format::record::CollectionMode;

/// One job for the engine. The build, the agents and the limits to use are separate arguments of
/// `engine::start`.
pub enum EngineRequest {
    Run(RunRequest),
    Replay(ReplayRequest),
    Compare(CompareRequest),
    Bisect(BisectRequest),
    /// Tests these threat rules of Beacon, or all of them if the list is empty. An agent does what
    /// each rule's fixtures (its example events) describe.
    Rules {
        rule_ids: Vec<String>,
    },
    Explore(ExplorePlan),
    Watch(WatchRequest),
    /// Makes the comparison again on every save, until the user stops it.
    WatchComparison(CompareRequest),
    /// Judges saved runs again, and saves the new verdicts.
    Verify(Vec<RunArgument>),
}

/// Runs scenarios with real agents, as one batch.
pub struct RunRequest {
    pub selection: RunSelection,
    /// When to build the checkout.
    pub build: BuildStep,
    /// Whether to build with Go's coverage counters, and report which changed lines ran.
    pub measure_coverage: bool,
    /// Whether to report how each run differs from the previous saved run with the same scenario,
    /// agent and collection mode.
    pub diff_against_previous: bool,
}

/// Which scenarios a [`RunRequest`] runs.
pub enum RunSelection {
    /// All of the selected scenarios.
    Scenarios(ScenarioSelection),
    /// Those of the scenarios that the changes on the user's branch can affect.
    Changed {
        scenarios: ScenarioSelection,
        /// Whether to stop once the runs are chosen.
        is_plan_only: bool,
    },
    /// The scenarios that did not pass in the last batch.
    LastFailures,
    /// These scenarios, with the agents and collection modes (the ways in which Beacon collects)
    /// that the saved runs in `run_dirs` had.
    Again {
        scenario_ids: Vec<String>,
        run_dirs: Vec<PathBuf>,
    },
}

/// When the checkout's binaries are built before they are tested.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BuildStep {
    /// If they are stale (older than their sources), unless the user passed `--no-build`.
    Automatic,
    /// If they are stale, even with `--no-build`.
    IfStale,
    /// Even if they are fresh.
    Always,
}

/// Gives a build of Beacon what the agent sent in some saved runs. It needs no agent and no model.
pub struct ReplayRequest {
    /// The directories or archives of the saved runs.
    pub run_dirs: Vec<PathBuf>,
    /// When to build the checkout.
    pub build: BuildStep,
    /// Whether to build and replay again on every save, until the user stops it.
    pub watch: bool,
}

/// Makes the same runs with two builds, and reports what differs.
pub struct CompareRequest {
    /// The build before, then the build after. A missing second build is the work tree, and a
    /// missing first one is the commit where the user's branch left the main one.
    pub builds: Vec<BeaconChoice>,
    pub input: CompareInput,
    /// Whether to rebuild any checkout among the builds, even if it is fresh.
    pub rebuild: bool,
    /// Whether to measure which changed lines ran.
    pub measure_coverage: bool,
    /// The collection modes to compare in. If empty, the change or each scenario decides.
    pub modes: Vec<CollectionMode>,
    /// Whether to stop once the runs are chosen.
    pub is_plan_only: bool,
}

/// The input that both builds of a comparison get.
pub enum CompareInput {
    /// The directories of saved runs, whose recorded input is replayed.
    SavedRuns(Vec<PathBuf>),
    /// Scenarios, which real agents play with each build.
    Scenarios(ScenarioSelection),
}

/// Finds the first commit at which scenarios fail.
pub struct BisectRequest {
    /// A git ref at which the scenarios pass.
    pub good: String,
    /// A later git ref at which they fail.
    pub bad: String,
    pub scenarios: ScenarioSelection,
}

/// Generates random sessions, and reduces each that fails to a small scenario.
#[derive(Clone, Copy, Debug)]
pub struct ExplorePlan {
    /// The same seed generates the same sessions.
    pub seed: u64,
    /// How many sessions to generate.
    pub session_count: u64,
    /// No further batch starts after this long.
    pub time_limit: Option<Duration>,
    /// Whether to make failing sessions smaller. Otherwise the first session that fails in each way
    /// is kept as it is.
    pub should_shrink: bool,
}

impl ExplorePlan {
    pub const DEFAULT_SESSION_COUNT: u64 = 100;

    /// Returns a random seed that is short enough to type.
    pub fn new_seed() -> u64 {
        fastrand::u64(..1_000_000)
    }
}

/// Builds and runs scenarios again on every save, until the user stops it.
pub struct WatchRequest {
    /// The scenarios to watch. They are looked up again in each round.
    pub query: ScenarioQuery,
    /// Whether the first round runs only the scenarios that the branch's changes can affect.
    pub first_round_changed_only: bool,
}

/// A saved run that the user named.
#[derive(Clone)]
pub enum RunArgument {
    /// The run's directory or archive.
    Found(PathBuf),
    /// A name that matches no run. It is reported as an ERROR, and does not stop the others.
    Unknown { name: PathBuf, error: UserError },
}
