//! One saved run, in a directory or an archive.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::archive;
use super::files::{FINGERPRINT, META, ORIGINAL_VERDICT, VERDICT};
use super::fingerprint::RunFingerprint;
use super::json_file::{MAX_JSON_BYTES, read_json, write_json};
use super::meta::RunMeta;
use super::upgrade::upgrade_meta;
use super::verdict::Verdict;
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::file::read_text_up_to;
use crate::base::temp_folder::TempFolder;
use crate::base::user_file;

/// A run that has been opened.
#[derive(Clone, Debug)]
pub struct SavedRun {
    /// What the user named: a directory or an archive.
    pub path: PathBuf,
    pub meta: RunMeta,
    unpacked: Option<Arc<TempFolder>>,
}

impl SavedRun {
    pub fn open(path: &Path) -> Result<Self> {
        let unpacked = archive::unpack_if_archive(path)?.map(Arc::new);
        let meta = read_meta(unpacked.as_deref().map_or(path, TempFolder::path));
        let meta = if unpacked.is_some() {
            meta.map_err(|problem| problem.with_context(path.display()))
        } else {
            meta
        }?;
        Ok(Self {
            path: path.to_owned(),
            meta,
            unpacked,
        })
    }

    /// The same run, with its files in another directory.
    #[must_use]
    pub fn with_directory(&self, dir: &Path) -> Self {
        Self {
            path: dir.to_owned(),
            meta: self.meta.clone(),
            unpacked: None,
        }
    }

    /// Where one of the run's files can be read, for as long as this value lives.
    pub fn file_path(&self, name: &str) -> PathBuf {
        self.files_dir().join(name)
    }

    /// Returns the directory that holds the run's files. For an archive, it is a temporary one.
    pub(super) fn files_dir(&self) -> &Path {
        self.unpacked
            .as_deref()
            .map_or(self.path.as_path(), TempFolder::path)
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.file_path(name).exists()
    }

    pub fn is_archive(&self) -> bool {
        self.unpacked.is_some()
    }

    pub fn is_in_progress(&self) -> bool {
        super::new_run::is_in_progress(&self.path)
    }

    pub fn scenario_id(&self) -> &str {
        self.meta.run.scenario.as_deref().unwrap_or_default()
    }

    /// One of the run's JSON files; `None` if it has no such file.
    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        read_json(&self.file_path(name))
    }

    /// The saved verdict, if the run was ever judged.
    pub fn read_verdict(&self) -> Result<Option<Verdict>> {
        self.read_json(VERDICT)
            .suggest_fix("judge the run again with `beacon-sandbox verify`")
    }

    /// Saves a verdict. The first is kept under another name before a different one is written.
    pub fn save_verdict(&self, verdict: &Verdict, fingerprint: &RunFingerprint) -> Result<()> {
        if self
            .read_verdict()
            .is_ok_and(|saved| saved.as_ref() == Some(verdict))
            && self.has_file(FINGERPRINT)
        {
            return Ok(());
        }
        if self.has_file(VERDICT) && !self.has_file(ORIGINAL_VERDICT) {
            let first =
                std::fs::read(self.file_path(VERDICT)).context(format!("cannot read {VERDICT}"))?;
            user_file::create_if_absent(&self.file_path(ORIGINAL_VERDICT), &first)?;
        }
        write_json(&self.file_path(VERDICT), verdict)?;
        write_json(&self.file_path(FINGERPRINT), fingerprint)
    }
}

pub(super) fn read_meta(dir: &Path) -> Result<RunMeta> {
    let path = dir.join(META);
    let damaged =
        |problem: UserError| problem.with_context(format!("{} is damaged", path.display()));
    let read = || {
        let saved = RunMeta::parse(&read_text_up_to(&path, MAX_JSON_BYTES)?).map_err(damaged)?;
        let meta = upgrade_meta(&saved, dir)?;
        if meta.run.scenario.is_none() {
            Err(damaged(UserError::new("it names no scenario")))
        } else {
            Ok(meta)
        }
    };
    read().suggest_fix(
        "nothing else says what was run, so restore the file or run the scenario again",
    )
}
