//! Small things that are done with one saved run.

use std::path::{Path, PathBuf};

use super::generated::GENERATING_COMMANDS;
use crate::analysis::diff::Diff;
use crate::analysis::judge::{self, judge};
use crate::base::problem::{Problem, Result};
use crate::base::secret::Secret;
use crate::engine::runner::{Activity, Narrator, Totals};
use crate::format::record::lines::{MAX_RECORD_LINE, each_line};
use crate::format::scenario::{Entry, Standards, is_safe_id};
use crate::guest::model::credential::KEY_VARIABLE;
use crate::store::clean::{self, Retention};
use crate::store::history::Listed;
use crate::store::verdict::Outcome;
use crate::store::{self, Evidence, Judged, SavedRun, history};

/// Packs runs to share. Gives the archive, and how many secrets were masked in it.
pub fn export(
    paths: &[PathBuf],
    archive: Option<&Path>,
    standards: &Standards,
) -> Result<(PathBuf, usize)> {
    let open = |path: &PathBuf| {
        Ok((
            history::name_of(path)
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
        return Err(Problem::new(format!("{} exists", archive.display()))
            .fix("remove it, or name another file"));
    }
    let check = |run: &SavedRun, copy: &SavedRun| require_same_outcome(run, copy, standards);
    let masked = store::export::export(
        &runs,
        &archive,
        Secret::from_env(KEY_VARIABLE).as_ref(),
        check,
    )?;
    Ok((archive, masked))
}

/// Masking can hit more than a secret, as when a planted value has a word of the log in it.
fn require_same_outcome(run: &SavedRun, copy: &SavedRun, standards: &Standards) -> Result<()> {
    let outcome_of = |run: &SavedRun, is_masked: bool| -> Result<Outcome> {
        let scenario = Entry::read_one(&run.file(store::SCENARIO))?.scenario;
        let evidence = Evidence {
            is_masked,
            ..Evidence::read(run)?
        };
        Ok(
            judge(&evidence, &scenario, standards, &judge::Options::default())?
                .verdict
                .outcome,
        )
    };
    // A run that cannot be judged by its own files has no outcome to keep.
    let Ok(original) = outcome_of(run, run.is_archive()) else {
        return Ok(());
    };
    let masked = outcome_of(copy, true).unwrap_or(Outcome::Error);
    if masked == original {
        return Ok(());
    }
    let what = format!(
        "nothing was written: masking turns {} from {original} to {masked}",
        history::name_of(&run.path)
    );
    Err(Problem::new(what)
        .fix("plant values that share no word with the log, and run the scenario again"))
}

/// What `clean` would do in a folder of runs.
#[derive(Default)]
pub struct Cleanup {
    pub runs: Vec<Listed>,
    /// Those of the runs that may go.
    pub surplus: Vec<Listed>,
    /// Folders that are not runs, and stay.
    pub foreign: Vec<PathBuf>,
    /// The folders of `rules` and `explore`.
    pub subfolders: Vec<PathBuf>,
}

/// Each folder keeps its own newest runs, so that generated sessions never push out the user's.
pub fn plan_cleanup(runs_folder: &Path, keep: Retention) -> Result<Cleanup> {
    let mut subfolders = GENERATING_COMMANDS
        .map(|command| runs_folder.join(command))
        .to_vec();
    subfolders
        .retain(|folder| folder.is_dir() && !folder.is_symlink() && Listed::read(folder).is_none());
    let mut cleanup = Cleanup::default();
    for folder in [runs_folder]
        .into_iter()
        .chain(subfolders.iter().map(PathBuf::as_path))
    {
        let runs = history::list(folder)?;
        cleanup.surplus.extend(
            clean::surplus(&runs, keep, jiff::Timestamp::now())
                .into_iter()
                .cloned(),
        );
        cleanup.foreign.extend(
            clean::other_folders(folder, &runs)
                .into_iter()
                .filter(|path| !subfolders.contains(path)),
        );
        cleanup.runs.extend(runs);
    }
    Ok(Cleanup {
        subfolders,
        ..cleanup
    })
}

/// How these runs differ from the runs of the same kind before them.
pub fn since_last_time(runs: &[Judged], runs_folder: &Path) -> Diff {
    let all = history::list(runs_folder).unwrap_or_default();
    let with_previous = |run: &Judged| {
        let before = history::previous(&all, all.iter().find(|listed| listed.name == run.name())?)?;
        Diff::between(
            std::slice::from_ref(&before.dir),
            std::slice::from_ref(&run.dir),
        )
        .ok()
    };
    Diff {
        scenarios: runs
            .iter()
            .filter_map(with_previous)
            .flat_map(|diff| diff.scenarios)
            .collect(),
        ..Diff::default()
    }
}

/// Tells of a saved session as a running one is told. The Go tool keeps no transcript, so its runs have none.
pub fn narrate(path: &Path, mut hear: impl FnMut(Activity)) -> Result<Totals> {
    let (run, mut narrator) = (SavedRun::open(path)?, Narrator::default());
    each_line(&run.file(store::TRANSCRIPT), MAX_RECORD_LINE, |line| {
        let said = run
            .meta
            .agent()
            .get()
            .read_line(&line.text)
            .unwrap_or_default();
        said.items
            .iter()
            .filter_map(|item| narrator.tell(&said, item, str::to_owned))
            .for_each(&mut hear);
    })?;
    Ok(narrator.totals)
}
