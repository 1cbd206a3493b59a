//! One saved run, ours or the Go tool's, in a directory or an archive.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::meta::{FORMAT_VERSION, Meta};
use super::verdict::Verdict;
use super::{META, VERDICT, archive};
use crate::problem::{Advise, Context, Problem, Result};
use crate::scenario::file::read_text_up_to;

/// The largest JSON file of a run. `scan.json` holds whole events, so it can be big.
const MAX_JSON_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct SavedRun {
    /// What the user named: a directory or an archive.
    pub path: PathBuf,
    pub meta: Meta,
    unpacked: Option<Arc<TempDir>>,
}

impl SavedRun {
    pub fn open(path: &Path) -> Result<Self> {
        let unpacked = path.is_file().then(|| archive::unpack(path).map(Arc::new)).transpose()?;
        let meta = read_meta(unpacked.as_deref().map_or(path, TempDir::path));
        let meta = if unpacked.is_some() { meta.map_err(|problem| problem.during(path.display())) } else { meta }?;
        Ok(Self { path: path.to_owned(), meta, unpacked })
    }

    /// Where one of the run's files can be read, for as long as this value lives.
    pub fn file(&self, name: &str) -> PathBuf {
        self.unpacked.as_deref().map_or(self.path.as_path(), TempDir::path).join(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.file(name).exists()
    }

    pub fn is_archive(&self) -> bool {
        self.unpacked.is_some()
    }

    pub fn in_progress(&self) -> bool {
        super::new_run::in_progress(&self.path)
    }

    pub fn scenario_id(&self) -> &str {
        self.meta.scenario.as_deref().unwrap_or_default()
    }

    /// One of the run's JSON files; `None` if it has no such file.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        read_json(&self.file(name))
    }

    /// The saved verdict, if the run was ever judged.
    pub fn verdict(&self) -> Result<Option<Verdict>> {
        self.read(VERDICT).advise("judge the run again with `beacon-sandbox verify`")
    }
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let text = match read_text_up_to(path, MAX_JSON_BYTES) {
        Ok(text) => text,
        Err(_) if !path.exists() => return Ok(None),
        Err(flaw) => return Err(flaw.into()),
    };
    serde_json::from_str(&crate::event::json::mend_surrogates(&text))
        .map(Some)
        .context(format!("{} is damaged", path.display()))
}

pub(super) fn read_meta(dir: &Path) -> Result<Meta> {
    let path = dir.join(META);
    let damaged = |problem: Problem| problem.during(format!("{} is damaged", path.display()));
    let read = || {
        let meta = Meta::parse(&read_text_up_to(&path, MAX_JSON_BYTES)?).map_err(damaged)?;
        if meta.format_version.is_some_and(|version| version > FORMAT_VERSION) {
            let what = format!("{} is of a newer run format than this release reads", path.display());
            return Err(Problem::new(what).fix("upgrade beacon-sandbox"));
        }
        if meta.scenario.is_none() { Err(damaged(Problem::new("it names no scenario"))) } else { Ok(meta) }
    };
    read().advise("nothing else says what was run, so restore the file or run the scenario again")
}
