//! Quick operations on saved runs: exporting them, planning which to delete, comparing them with
//! earlier runs, and reading what the agent did.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::compare::BASE_RUNS_FOLDER;
use super::session_runner::GENERATING_COMMANDS;
use super::verifier::RunVerifier;
use crate::analysis::diff::RunSetDiff;
use crate::analysis::judge::{JudgeOptions, judge};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::secret::SecretKey;
use crate::engine::events::{SessionActivity, SessionTotals};
use crate::engine::runner::ActivityTracker;
use crate::format::record::json_lines::{MAX_RECORD_LINE_BYTES, for_each_file_line};
use crate::format::scenario::{GapsAndMappings, ScenarioEntry, is_safe_id};
use crate::guest::model::credential::API_KEY_VARIABLE;
use crate::store::clean::{self, RetentionPolicy};
use crate::store::history::{self, RunHistoryEntry};
use crate::store::verdict::VerdictOutcome;
use crate::store::{self, JudgedRun, RunEvidence, SavedRun};

/// Packs runs into an archive for sharing, with their secrets masked. Returns the archive's path
/// and the number of secrets that were masked.
///
/// Without an `archive_path`, the archive is written to the working directory. Fails if the file
/// exists, or if masking would change the outcome of a run.
pub fn export(
    run_paths: &[PathBuf],
    archive_path: Option<&Path>,
    gaps_and_mappings: &GapsAndMappings,
) -> Result<(PathBuf, usize)> {
    let mut named_runs = Vec::new();
    for path in run_paths {
        let name = history::run_name(path);
        let name = name.trim_end_matches(".tar.gz").to_owned();
        named_runs.push((name, SavedRun::open(path)?));
    }

    let archive_path = match archive_path {
        Some(path) => path.to_owned(),
        None => PathBuf::from(format!("{}.tar.gz", default_archive_name(&named_runs))),
    };
    if archive_path.symlink_metadata().is_ok() {
        return Err(
            UserError::new(format!("{} already exists", archive_path.display()))
                .with_fix("remove it, or name another file"),
        );
    }

    let api_key = SecretKey::from_env(API_KEY_VARIABLE);
    let check_copy = |run: &SavedRun, masked_copy: &SavedRun| {
        require_same_outcome(run, masked_copy, gaps_and_mappings)
    };
    let masked_count =
        store::export::export(&named_runs, &archive_path, api_key.as_ref(), check_copy)?;
    Ok((archive_path, masked_count))
}

/// Returns the name of the only run, or of the batch that all the runs belong to, or else `runs`. A
/// batch's name comes from saved files, so it is used only if it is a safe file name.
fn default_archive_name(named_runs: &[(String, SavedRun)]) -> &str {
    if let [(only_name, _)] = named_runs {
        return only_name;
    }
    let mut batches = named_runs
        .iter()
        .map(|(_, run)| run.meta.run.batch.as_deref());
    if let Some(Some(first_batch)) = batches.next()
        && is_safe_id(first_batch)
        && batches.all(|batch| batch == Some(first_batch))
    {
        return first_batch;
    }
    "runs"
}

/// Fails if the masked copy of a run has another outcome than the run itself. Masking can replace
/// more than a secret, for example when a fake secret that the scenario planted contains a word
/// that the log also uses.
fn require_same_outcome(
    run: &SavedRun,
    masked_copy: &SavedRun,
    gaps_and_mappings: &GapsAndMappings,
) -> Result<()> {
    // A run that cannot be judged by its own files has no outcome to preserve.
    let Ok(original_outcome) = judge_by_saved_scenario(run, run.is_archive(), gaps_and_mappings)
    else {
        return Ok(());
    };
    let masked_outcome = judge_by_saved_scenario(masked_copy, true, gaps_and_mappings)
        .unwrap_or(VerdictOutcome::Error);
    if masked_outcome == original_outcome {
        return Ok(());
    }

    let message = format!(
        "nothing was exported: masking the secrets would change the result of {} from \
         {original_outcome} to {masked_outcome}",
        history::run_name(&run.path)
    );
    Err(UserError::new(message).with_fix(
        "choose `never_logged` values that share no word with the rest of the log, and run \
            the scenario again",
    ))
}

/// Returns the outcome of judging a run by the copy of the scenario that was saved with it.
/// `is_masked` says whether the secrets in its files have been masked.
fn judge_by_saved_scenario(
    run: &SavedRun,
    is_masked: bool,
    gaps_and_mappings: &GapsAndMappings,
) -> Result<VerdictOutcome> {
    let entry = ScenarioEntry::read_or_first_error(&run.file_path(store::SCENARIO))?;
    let evidence = RunEvidence {
        is_masked,
        ..RunEvidence::read(run)?
    };
    let options = JudgeOptions::default();
    let judgement = judge(&evidence, &entry.scenario, gaps_and_mappings, &options)?;
    Ok(judgement.verdict.outcome)
}

/// What the `clean` command would do in a folder of runs.
#[derive(Default)]
pub struct CleanupPlan {
    /// Every run in the folder and in its `generated_run_folders`.
    pub runs: Vec<RunHistoryEntry>,
    /// Those of the runs that the retention policy does not keep.
    pub deletable_runs: Vec<RunHistoryEntry>,
    /// The folders that are not runs, and are left alone.
    pub non_run_folders: Vec<PathBuf>,
    /// The subfolders in which `rules` and `explore` save their runs, and `compare` those of its base.
    pub generated_run_folders: Vec<PathBuf>,
}

/// Works out which runs may be deleted, without deleting any. The policy applies to each folder
/// separately, so that the many runs of `rules` and `explore` never push out the user's own.
pub fn plan_cleanup(runs_dir: &Path, policy: RetentionPolicy) -> Result<CleanupPlan> {
    let mut plan = CleanupPlan::default();
    for name in GENERATING_COMMANDS.into_iter().chain([BASE_RUNS_FOLDER]) {
        let folder = runs_dir.join(name);
        // A folder with that name may itself be a saved run, and is then treated like any other.
        if folder.is_dir() && !folder.is_symlink() && RunHistoryEntry::read(&folder).is_none() {
            plan.generated_run_folders.push(folder);
        }
    }

    let mut folders = vec![runs_dir];
    folders.extend(plan.generated_run_folders.iter().map(PathBuf::as_path));
    for folder in folders {
        let runs = history::list_runs(folder)?;
        for run in clean::deletable_runs(&runs, policy, Timestamp::now()) {
            plan.deletable_runs.push(run.clone());
        }
        for subfolder in clean::non_run_folders(folder, &runs) {
            if !plan.generated_run_folders.contains(&subfolder) {
                plan.non_run_folders.push(subfolder);
            }
        }
        plan.runs.extend(runs);
    }
    Ok(plan)
}

/// Compares two sets of saved runs, by the gaps and mappings that `verify` would use for the later set.
pub fn diff_runs(
    before: &[PathBuf],
    after: &[PathBuf],
    directories: &AppDirectories,
    suite_path: Option<&Path>,
) -> Result<RunSetDiff> {
    let verifier = RunVerifier::new(directories, suite_path, JudgeOptions::default())?;
    let gaps_and_mappings = match after.first().map(|path| verifier.open_with_scenario(path)) {
        Some(Ok(opened)) => opened.gaps_and_mappings,
        // A run whose scenario cannot be found can still be compared.
        _ => verifier.into_gaps_and_mappings()?,
    };
    RunSetDiff::between(before, after, &gaps_and_mappings)
}

/// Returns how each of `runs` differs from the previous comparable run in `runs_dir`. A run is left
/// out if there is no such run, or if the two cannot be compared.
pub fn diff_against_previous_runs(
    runs: &[JudgedRun],
    runs_dir: &Path,
    gaps_and_mappings: &GapsAndMappings,
) -> RunSetDiff {
    let all_runs = history::list_runs(runs_dir).unwrap_or_default();
    let mut combined_diff = RunSetDiff::default();
    for run in runs {
        if let Some(entry) = all_runs.iter().find(|entry| entry.name == run.name())
            && let Some(previous) = history::previous_comparable_run(&all_runs, entry)
            && let Ok(pair) = RunSetDiff::of_one_pair(&previous.dir, &run.dir, gaps_and_mappings)
        {
            combined_diff.scenarios.push(pair);
        }
    }
    combined_diff
}

/// Reads a saved run's transcript, and passes `on_activity` the same activities that a session
/// reports while it runs. Returns the session's totals.
///
/// Fails if the run has no transcript, as with runs saved by the Go program that this one replaced.
pub fn read_activities(
    run_path: &Path,
    mut on_activity: impl FnMut(SessionActivity),
) -> Result<SessionTotals> {
    let run = SavedRun::open(run_path)?;
    let agent = run.meta.agent().adapter();
    let transcript_path = run.file_path(store::TRANSCRIPT);
    let mut tracker = ActivityTracker::default();
    for_each_file_line(&transcript_path, MAX_RECORD_LINE_BYTES, |line| {
        let output = agent.parse_transcript_line(&line.text).unwrap_or_default();
        for item in &output.items {
            // The last argument would mask secrets. `str::to_owned` leaves each text as it was
            // saved.
            if let Some(activity) = tracker.track_item(&output, item, str::to_owned) {
                on_activity(activity);
            }
        }
    })?;
    Ok(tracker.totals)
}
