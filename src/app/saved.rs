//! Small things that are done with one saved run.

use std::path::{Path, PathBuf};

use crate::model::credential::KEY_VARIABLE;
use crate::problem::{Problem, Result};
use crate::record::lines::{MAX_RECORD_LINE, each_line};
use crate::runner::{Activity, Narrator, Totals};
use crate::secret::Secret;
use crate::store::{self, SavedRun, history};

/// Packs a run to share. Gives the archive, and how many secrets were masked in it.
pub fn export(path: &Path, archive: Option<&Path>) -> Result<(PathBuf, usize)> {
    let run = SavedRun::open(path)?;
    let name = history::name_of(path);
    let name = name.trim_end_matches(".tar.gz");
    let archive = archive.map_or_else(|| format!("{name}.tar.gz").into(), Path::to_owned);
    if archive.symlink_metadata().is_ok() {
        return Err(
            Problem::new(format!("{} exists", archive.display())).fix("remove it, or name another file with --output")
        );
    }
    let masked = store::export::export(&run, name, &archive, Secret::from_env(KEY_VARIABLE).as_ref())?;
    Ok((archive, masked))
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
