//! The options of a batch of runs.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use crate::agent::AgentName;
use crate::analysis::judge::JudgeOptions;
use crate::format::record::CollectionMode;

/// How a batch is run and judged.
#[derive(Clone, Debug)]
pub struct BatchOptions {
    pub output_dir: PathBuf,
    /// `None` means one for each core, besides those that only wait.
    pub max_parallel_jobs: Option<NonZeroUsize>,
    pub repeat: usize,
    pub retry_inconclusive: u8,
    /// In US dollars, for the whole batch.
    pub max_cost: Option<f64>,
    pub tap: bool,
    pub keep_sandbox: bool,
    pub judge: JudgeOptions,
    /// The sessions that are not wanted, though the choices make them.
    pub excluded_combinations: BTreeSet<RunCombination>,
    /// Cancels every batch that has these options.
    pub cancel: CancellationToken,
}

/// A scenario's id, an agent and a path.
pub type RunCombination = (String, AgentName, CollectionMode);

impl BatchOptions {
    pub fn new(out: PathBuf) -> Self {
        Self {
            output_dir: out,
            max_parallel_jobs: None,
            repeat: 1,
            retry_inconclusive: 0,
            max_cost: None,
            tap: true,
            keep_sandbox: false,
            judge: JudgeOptions::default(),
            excluded_combinations: BTreeSet::new(),
            cancel: CancellationToken::new(),
        }
    }
}
