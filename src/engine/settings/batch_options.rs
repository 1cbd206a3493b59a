//! The options that control how a batch, the runs of one command, is executed and judged.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::partition::BatchPartition;
use crate::agent::AgentName;
use crate::analysis::judge::JudgeOptions;
use crate::engine::snapshot::SnapshotTask;
use crate::format::record::CollectionMode;

/// Identifies one way of running a scenario: the scenario's id, the agent and the collection mode
/// (how Beacon is run: under `beacon ci exec`, or installed).
pub type RunCombination = (String, AgentName, CollectionMode);

/// How a batch is executed and judged.
#[derive(Clone, Debug)]
pub struct BatchOptions {
    /// The folder in which each run gets a directory.
    pub output_dir: PathBuf,
    /// The most runs that may be under way at once. `None` means one for each CPU core, in addition
    /// to runs that are only waiting.
    pub max_parallel_jobs: Option<NonZeroUsize>,
    /// How many times each scenario is run with each agent and collection mode.
    pub repeat: usize,
    /// How many times a run with an inconclusive verdict is tried again.
    pub retry_inconclusive: u8,
    /// The most that the whole batch may cost, in US dollars. `None` means no limit.
    pub max_cost_usd: Option<f64>,
    /// Whether to record the telemetry and hook calls that the agent sends to Beacon.
    pub tap: bool,
    /// Whether each guest is left running after its run, for the user to inspect.
    pub keep_sandbox: bool,
    /// The options of the judge, which checks each saved run and gives its verdict.
    pub judge: JudgeOptions,
    /// The only combinations to run, such as those that reach the changed code. `None` means all
    /// that the user's choices include.
    pub only_combinations: Option<BTreeSet<RunCombination>>,
    /// The share of the runs to make on this machine. `None` means all of them.
    pub partition: Option<BatchPartition>,
    /// What the runs of snapshot scenarios do.
    pub snapshot_task: SnapshotTask,
    /// The name to save with each run. `None` gives each batch a new one.
    pub batch_name: Option<String>,
    /// A token that cancels every batch which uses these options or a clone of them.
    pub cancel: CancellationToken,
}

impl BatchOptions {
    /// Returns the default options: one run of each scenario, with recording (`tap`) on and no cost
    /// limit.
    pub fn new(output_dir: PathBuf) -> Self {
        Self {
            output_dir,
            max_parallel_jobs: None,
            repeat: 1,
            retry_inconclusive: 0,
            max_cost_usd: None,
            tap: true,
            keep_sandbox: false,
            judge: JudgeOptions::default(),
            only_combinations: None,
            partition: None,
            snapshot_task: SnapshotTask::default(),
            batch_name: None,
            cancel: CancellationToken::new(),
        }
    }
}
