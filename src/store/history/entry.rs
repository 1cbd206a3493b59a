//! Reads the summary of one saved run, for display in a list of runs. The run's large files, such
//! as Beacon's log, are not parsed.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::tested_configuration::TestedConfiguration;
use crate::base::error::UserError;
use crate::store::files::{FINGERPRINT, META, VERDICT};
use crate::store::json_file::read_json;
use crate::store::meta::{RunMeta, RunState};
use crate::store::new_run::is_in_progress;
use crate::store::run_detection::is_run;
use crate::store::saved_run::read_meta_for_listing;
use crate::store::verdict::VerdictOutcome;

/// The outcome of a saved run, or the reason why it has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SavedRunStatus {
    /// The run has ended with this outcome. A run whose process was killed counts as an ERROR.
    Judged(VerdictOutcome),
    /// A live process is still writing the run.
    InProgress,
    /// The run has ended but has no readable verdict. The `verify` command gives it one.
    Unjudged,
    /// The run's `meta.json` cannot be read, for this reason.
    Damaged(UserError),
}

/// The summary of one saved run.
#[derive(Clone, Debug, PartialEq)]
pub struct RunHistoryEntry {
    /// The run's directory.
    pub dir: PathBuf,
    /// The name of that directory.
    pub name: String,
    /// The id of the scenario that was played. Empty if `meta.json` is damaged.
    pub scenario: String,
    /// When the run started or, if that was not recorded, when it was last modified.
    pub started: Timestamp,
    /// How long the run took, or `None` if that was not recorded.
    pub duration_ms: Option<u64>,
    pub status: SavedRunStatus,
    /// How many known gaps (faults that are excused) the run's verdict lists.
    pub known_gap_count: usize,
    /// The name shared by all the runs that one command started.
    pub batch: Option<String>,
    /// For a replay, the name of the original run. A replay gives that run's recorded telemetry to
    /// a build of Beacon, with no agent.
    pub replay_of: Option<String>,
    /// For a retry, the name of the inconclusive run that it replaces in its batch.
    pub retry_of: Option<String>,
    pub tested: TestedConfiguration,
}

/// The part of `verdict.json` that a summary needs. `fingerprint.json` also fits this shape.
#[derive(Deserialize)]
struct VerdictSummaryFile {
    outcome: VerdictOutcome,
    #[serde(default)]
    known_gaps: Vec<IgnoredAny>,
}

impl RunHistoryEntry {
    /// Reads the summary of the run in `dir`. Returns `None` unless `dir` is certainly a run.
    pub fn read(dir: &Path) -> Option<Self> {
        let meta = read_meta_for_listing(dir);
        if !is_run(dir, meta.as_ref().ok()) {
            return None;
        }
        let meta = match meta {
            Ok(meta) => meta,
            Err(error) => {
                let status = SavedRunStatus::Damaged(error);
                return Some(Self::new(dir, RunMeta::default(), status));
            }
        };

        if meta.run.state == Some(RunState::Running) {
            let status = if is_in_progress(dir) {
                SavedRunStatus::InProgress
            } else {
                SavedRunStatus::Judged(VerdictOutcome::Error)
            };
            return Some(Self::new(dir, meta, status));
        }

        let Some(verdict) = read_verdict_summary(dir) else {
            return Some(Self::new(dir, meta, SavedRunStatus::Unjudged));
        };
        let mut entry = Self::new(dir, meta, SavedRunStatus::Judged(verdict.outcome));
        entry.known_gap_count = verdict.known_gaps.len();
        Some(entry)
    }

    /// Creates a summary with no known gaps.
    fn new(dir: &Path, meta: RunMeta, status: SavedRunStatus) -> Self {
        let started = meta.run.started_at.or_else(|| last_modified_time(dir));
        Self {
            dir: dir.to_owned(),
            name: run_name(dir),
            tested: TestedConfiguration::from_meta(&meta),
            scenario: meta.run.scenario.unwrap_or_default(),
            started: started.unwrap_or_default(),
            duration_ms: meta.run.duration_ms,
            status,
            known_gap_count: 0,
            batch: meta.run.batch,
            replay_of: meta.run.replay_of,
            retry_of: meta.run.retry_of,
        }
    }

    /// Returns the run's outcome, or `None` if it is in progress, unjudged or damaged.
    pub fn outcome(&self) -> Option<VerdictOutcome> {
        match self.status {
            SavedRunStatus::Judged(outcome) => Some(outcome),
            _ => None,
        }
    }
}

/// Reads the verdict or, if that cannot be read, `fingerprint.json`, a smaller summary that also
/// has the outcome.
fn read_verdict_summary(dir: &Path) -> Option<VerdictSummaryFile> {
    [VERDICT, FINGERPRINT]
        .into_iter()
        .find_map(|file_name| read_json(&dir.join(file_name)).ok().flatten())
}

/// Returns when the run's `meta.json` was last modified, or its directory if it has no such file.
fn last_modified_time(dir: &Path) -> Option<Timestamp> {
    let metadata = dir.join(META).metadata().or_else(|_| dir.metadata()).ok()?;
    Timestamp::try_from(metadata.modified().ok()?).ok()
}

/// Returns the name of the run at `path`, which is the name of its directory or archive.
pub fn run_name(path: &Path) -> String {
    if let Some(name) = path.file_name() {
        return name.to_string_lossy().into_owned();
    }
    // A path such as `.` or `..` has a name only once it is resolved.
    let resolved_path = path.canonicalize().unwrap_or_default();
    let name = resolved_path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
