//! Small things that are done with one saved run.

use std::path::{Path, PathBuf};

use super::session_runner::GENERATING_COMMANDS;
use crate::analysis::diff::RunSetDiff;
use crate::analysis::judge::{self, judge};
use crate::base::error::{Result, UserError};
use crate::base::secret::SecretKey;
use crate::engine::events::{SessionActivity, SessionTotals};
use crate::engine::runner::ActivityTracker;
use crate::format::record::json_lines::{MAX_RECORD_LINE_BYTES, for_each_file_line};
use crate::format::scenario::{GapsAndMappings, ScenarioEntry, is_safe_id};
use crate::guest::model::credential::API_KEY_VARIABLE;
use crate::store::clean::{self, RetentionPolicy};
use crate::store::history::RunHistoryEntry;
use crate::store::verdict::VerdictOutcome;
use crate::store::{self, JudgedRun, RunEvidence, SavedRun, history};

/// Packs runs to share. Gives the archive, and how many secrets were masked in it.
pub fn export(
    paths: &[PathBuf],
    archive: Option<&Path>,
    standards: &GapsAndMappings,
) -> Result<(PathBuf, usize)> {
    let open = |path: &PathBuf| {
        Ok((
            history::run_name(path)
                .trim_end_matches(".tar.gz")
                .to_owned(),
            SavedRun::open(path)?,
        ))
    };
    let runs: Vec<(String, SavedRun)> = paths.iter().map(open).collect::<Result<_>>()?;
    let batch = runs
        .first()
        .and_then(|(_, run)| run.meta.run.batch.as_deref())
        .filter(|name| is_safe_id(name));
    let name = match runs.as_slice() {
        [(name, _)] => name,
        _ => batch
            .filter(|_| {
                runs.iter()
                    .all(|(_, run)| run.meta.run.batch.as_deref() == batch)
            })
            .unwrap_or("runs"),
    };
    let archive = archive.map_or_else(|| format!("{name}.tar.gz").into(), Path::to_owned);
    if archive.symlink_metadata().is_ok() {
        return Err(UserError::new(format!("{} exists", archive.display()))
            .with_fix("remove it, or name another file"));
    }
    let check = |run: &SavedRun, copy: &SavedRun| require_same_outcome(run, copy, standards);
    let masked = store::export::export(
        &runs,
        &archive,
        SecretKey::from_env(API_KEY_VARIABLE).as_ref(),
        check,
    )?;
    Ok((archive, masked))
}

/// Masking can hit more than a secret, as when a planted value has a word of the log in it.
fn require_same_outcome(
    run: &SavedRun,
    copy: &SavedRun,
    standards: &GapsAndMappings,
) -> Result<()> {
    let outcome_of = |run: &SavedRun, is_masked: bool| -> Result<VerdictOutcome> {
        let scenario =
            ScenarioEntry::read_or_first_error(&run.file_path(store::SCENARIO))?.scenario;
        let evidence = RunEvidence {
            is_masked,
            ..RunEvidence::read(run)?
        };
        Ok(judge(
            &evidence,
            &scenario,
            standards,
            &judge::JudgeOptions::default(),
        )?
        .verdict
        .outcome)
    };
    // A run that cannot be judged by its own files has no outcome to keep.
    let Ok(original) = outcome_of(run, run.is_archive()) else {
        return Ok(());
    };
    let masked = outcome_of(copy, true).unwrap_or(VerdictOutcome::Error);
    if masked == original {
        return Ok(());
    }
    let what = format!(
        "nothing was written: masking turns {} from {original} to {masked}",
        history::run_name(&run.path)
    );
    Err(UserError::new(what)
        .with_fix("plant values that share no word with the log, and run the scenario again"))
}

/// What `clean` would do in a folder of runs.
#[derive(Default)]
pub struct CleanupPlan {
    pub runs: Vec<RunHistoryEntry>,
    /// Those of the runs that may go.
    pub deletable_runs: Vec<RunHistoryEntry>,
    /// Folders that are not runs, and stay.
    pub non_run_folders: Vec<PathBuf>,
    /// The folders of `rules` and `explore`.
    pub generated_run_folders: Vec<PathBuf>,
}

/// Each folder keeps its own newest runs, so that generated sessions never push out the user's.
pub fn plan_cleanup(runs_folder: &Path, keep: RetentionPolicy) -> Result<CleanupPlan> {
    let mut subfolders = GENERATING_COMMANDS
        .map(|command| runs_folder.join(command))
        .to_vec();
    subfolders.retain(|folder| {
        folder.is_dir() && !folder.is_symlink() && RunHistoryEntry::read(folder).is_none()
    });
    let mut cleanup = CleanupPlan::default();
    for folder in [runs_folder]
        .into_iter()
        .chain(subfolders.iter().map(PathBuf::as_path))
    {
        let runs = history::list_runs(folder)?;
        cleanup.deletable_runs.extend(
            clean::deletable_runs(&runs, keep, jiff::Timestamp::now())
                .into_iter()
                .cloned(),
        );
        cleanup.non_run_folders.extend(
            clean::non_run_folders(folder, &runs)
                .into_iter()
                .filter(|path| !subfolders.contains(path)),
        );
        cleanup.runs.extend(runs);
    }
    Ok(CleanupPlan {
        generated_run_folders: subfolders,
        ..cleanup
    })
}

/// How these runs differ from the runs of the same kind before them.
pub fn diff_against_previous_runs(runs: &[JudgedRun], runs_folder: &Path) -> RunSetDiff {
    let all = history::list_runs(runs_folder).unwrap_or_default();
    let with_previous = |run: &JudgedRun| {
        let before = history::previous_comparable_run(
            &all,
            all.iter().find(|listed| listed.name == run.name())?,
        )?;
        RunSetDiff::between(
            std::slice::from_ref(&before.dir),
            std::slice::from_ref(&run.dir),
        )
        .ok()
    };
    RunSetDiff {
        scenarios: runs
            .iter()
            .filter_map(with_previous)
            .flat_map(|diff| diff.scenarios)
            .collect(),
        ..RunSetDiff::default()
    }
}

/// Tells of a saved session as a running one is told. The Go tool keeps no transcript, so its runs have none.
pub fn read_activities(
    path: &Path,
    mut hear: impl FnMut(SessionActivity),
) -> Result<SessionTotals> {
    let (run, mut narrator) = (SavedRun::open(path)?, ActivityTracker::default());
    for_each_file_line(
        &run.file_path(store::TRANSCRIPT),
        MAX_RECORD_LINE_BYTES,
        |line| {
            let said = run
                .meta
                .agent()
                .adapter()
                .parse_transcript_line(&line.text)
                .unwrap_or_default();
            said.items
                .iter()
                .filter_map(|item| narrator.track_item(&said, item, str::to_owned))
                .for_each(&mut hear);
        },
    )?;
    Ok(narrator.totals)
}
