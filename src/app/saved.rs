//! Small things that are done with one saved run.

use std::path::{Path, PathBuf};

use crate::base::problem::{Problem, Result};
use crate::diff::Diff;
use crate::model::credential::KEY_VARIABLE;
use crate::record::lines::{MAX_RECORD_LINE, each_line};
use crate::runner::{Activity, Narrator, Totals};
use crate::scenario::is_safe_id;
use crate::secret::Secret;
use crate::store::{self, Judged, SavedRun, history};

/// Packs runs to share. Gives the archive, and how many secrets were masked in it.
pub fn export(paths: &[PathBuf], archive: Option<&Path>) -> Result<(PathBuf, usize)> {
    let open =
        |path: &PathBuf| Ok((history::name_of(path).trim_end_matches(".tar.gz").to_owned(), SavedRun::open(path)?));
    let runs: Vec<(String, SavedRun)> = paths.iter().map(open).collect::<Result<_>>()?;
    let batch = runs.first().and_then(|(_, run)| run.meta.run.batch.as_deref()).filter(|name| is_safe_id(name));
    let name = match runs.as_slice() {
        [(name, _)] => name,
        _ => batch.filter(|_| runs.iter().all(|(_, run)| run.meta.run.batch.as_deref() == batch)).unwrap_or("runs"),
    };
    let archive = archive.map_or_else(|| format!("{name}.tar.gz").into(), Path::to_owned);
    if archive.symlink_metadata().is_ok() {
        return Err(Problem::new(format!("{} exists", archive.display())).fix("remove it, or name another file"));
    }
    let masked = store::export::export(&runs, &archive, Secret::from_env(KEY_VARIABLE).as_ref())?;
    Ok((archive, masked))
}

/// How these runs differ from the runs of the same kind before them.
pub fn since_last_time(runs: &[Judged], runs_folder: &Path) -> Diff {
    let all = history::list(runs_folder).unwrap_or_default();
    let with_previous = |run: &Judged| {
        let before = history::previous(&all, all.iter().find(|listed| listed.name == run.name())?)?;
        Diff::between(std::slice::from_ref(&before.dir), std::slice::from_ref(&run.dir)).ok()
    };
    Diff {
        scenarios: runs.iter().filter_map(with_previous).flat_map(|diff| diff.scenarios).collect(),
        ..Diff::default()
    }
}

/// Tells of a saved session as a running one is told. The Go tool keeps no transcript, so its runs have none.
pub fn narrate(path: &Path, mut hear: impl FnMut(Activity)) -> Result<Totals> {
    let (run, mut narrator) = (SavedRun::open(path)?, Narrator::default());
    each_line(&run.file(store::TRANSCRIPT), MAX_RECORD_LINE, |line| {
        let said = run.meta.agent().get().read_line(&line.text).unwrap_or_default();
        said.items.iter().filter_map(|item| narrator.tell(&said, item, str::to_owned)).for_each(&mut hear);
    })?;
    Ok(narrator.totals)
}
