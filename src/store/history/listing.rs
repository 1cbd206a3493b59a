//! Lists the saved runs in a folder, and selects runs from such a list.
//!
//! A `history` parameter is the list that [`list_runs`] returns, with the newest run first. A batch
//! is all the runs that one command started.

use std::collections::{BTreeSet, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rayon::prelude::*;

use super::entry::{RunHistoryEntry, SavedRunStatus};
use crate::base::error::{ErrorContext, Result};
use crate::store::verdict::VerdictOutcome;

/// Returns the runs that are directly in `runs_dir`, newest first. Symbolic links are not followed,
/// and a folder that does not exist has no runs.
pub fn list_runs(runs_dir: &Path) -> Result<Vec<RunHistoryEntry>> {
    let entries = match runs_dir.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        result => result.context(format!("cannot list {}", runs_dir.display()))?,
    };
    let folders: Vec<PathBuf> = entries
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|file_type| file_type.is_dir()))
        .map(|entry| entry.path())
        .collect();

    let mut runs: Vec<RunHistoryEntry> = folders
        .par_iter()
        .filter_map(|dir| RunHistoryEntry::read(dir))
        .collect();
    runs.sort_unstable_by(|left, right| start_order(right).cmp(&start_order(left)));
    Ok(runs)
}

/// Returns a key that sorts runs from oldest to newest, and by name if they started together.
fn start_order(run: &RunHistoryEntry) -> (Timestamp, &str) {
    (run.started, &run.name)
}

/// Returns the runs of a batch, sorted by scenario id and then oldest first. If a run was retried,
/// only the retry is included.
pub fn runs_in_batch<'a>(
    history: &'a [RunHistoryEntry],
    batch_name: &str,
) -> Vec<&'a RunHistoryEntry> {
    let mut runs: Vec<&RunHistoryEntry> = history
        .iter()
        .rev()
        .filter(|run| run.batch.as_deref() == Some(batch_name))
        .collect();

    let replaced_names: HashSet<&String> = runs
        .iter()
        .filter_map(|run| run.retry_of.as_ref())
        .collect();
    runs.retain(|run| !replaced_names.contains(&run.name));
    runs.sort_by(|left, right| left.scenario.cmp(&right.scenario));
    runs
}

/// Returns the scenario ids of the [`last_failed_runs`], sorted and without repeats.
pub fn last_failed_scenario_ids(history: &[RunHistoryEntry]) -> Vec<String> {
    let scenario_ids: BTreeSet<&String> = last_failed_runs(history)
        .into_iter()
        .map(|run| &run.scenario)
        .collect();
    scenario_ids.into_iter().cloned().collect()
}

/// Returns the runs of the latest batch that have ended and did not pass. `run --failed` plays
/// their scenarios again.
///
/// The latest batch is the one with the newest run that has ended. Replays, which resend an earlier
/// run's telemetry with no agent, are ignored when choosing it.
pub fn last_failed_runs(history: &[RunHistoryEntry]) -> Vec<&RunHistoryEntry> {
    let latest_batch = history
        .iter()
        .filter(|run| run.replay_of.is_none() && run.status != SavedRunStatus::InProgress)
        .find_map(|run| run.batch.as_deref());
    let Some(batch_name) = latest_batch else {
        return Vec::new();
    };

    let mut runs = runs_in_batch(history, batch_name);
    runs.retain(|run| {
        run.status != SavedRunStatus::InProgress && run.outcome() != Some(VerdictOutcome::Pass)
    });
    runs
}

/// Returns the earlier run to compare `run` with when the user names none. It is the newest one
/// with the same scenario, agent and collection mode (`--via`), and an outcome other than ERROR.
pub fn previous_comparable_run<'a>(
    history: &'a [RunHistoryEntry],
    run: &RunHistoryEntry,
) -> Option<&'a RunHistoryEntry> {
    history.iter().find(|candidate| {
        start_order(candidate) < start_order(run)
            && candidate.scenario == run.scenario
            && candidate.tested.via == run.tested.via
            && candidate.tested.agent.name == run.tested.agent.name
            && candidate
                .outcome()
                .is_some_and(|outcome| outcome != VerdictOutcome::Error)
    })
}
