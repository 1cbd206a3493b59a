//! Opens one saved run, from a directory or an archive, and gives access to its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::files::{FINGERPRINT, META, ORIGINAL_VERDICT, SCENARIO, VERDICT};
use super::fingerprint::RunFingerprint;
use super::json_file::{MAX_JSON_BYTES, read_json, write_json};
use super::meta::RunMeta;
use super::upgrade::upgrade_meta;
use super::verdict::Verdict;
use super::{archive, new_run};
use crate::agent::ScriptedCalls;
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::file::{read_text, read_text_up_to};
use crate::base::temp_folder::TempFolder;
use crate::base::user_file;
use crate::format::scenario::{Scenario, yaml};

const DAMAGED_META_FIX: &str =
    "only this file records what was run, so restore it or run the scenario again";

/// A saved run whose `meta.json` has been read. Its other files are read on demand.
#[derive(Clone, Debug)]
pub struct SavedRun {
    /// The path that the user named: a directory, an archive or `ARCHIVE/RUN_NAME`.
    pub path: PathBuf,
    pub meta: RunMeta,
    /// For an archive, the folder that it was unpacked to, which is deleted with the last clone.
    unpacked_folder: Option<Arc<TempFolder>>,
}

impl SavedRun {
    /// Opens the run at `path`, unpacking it first if it is in an archive. Fails if the archive or
    /// the run's `meta.json` cannot be read.
    pub fn open(path: &Path) -> Result<Self> {
        let unpacked_folder = archive::unpack_if_archive(path)?;
        let meta = match &unpacked_folder {
            // The error names only the temporary folder, so the archive's path is added.
            Some(folder) => {
                read_meta(folder.path()).map_err(|error| error.with_context(path.display()))?
            }
            None => read_meta(path)?,
        };
        Ok(Self {
            path: path.to_owned(),
            meta,
            unpacked_folder: unpacked_folder.map(Arc::new),
        })
    }

    /// Returns a run that has this run's `meta`, but reads its other files from `dir`.
    /// `verify --mutate` uses this to read a damaged copy of the run.
    #[must_use]
    pub fn with_directory(&self, dir: &Path) -> Self {
        Self {
            path: dir.to_owned(),
            meta: self.meta.clone(),
            unpacked_folder: None,
        }
    }

    /// Returns the path of one of the run's files, which may not exist. For an archive, the path is
    /// valid only while this value or a clone of it lives.
    pub fn file_path(&self, file_name: &str) -> PathBuf {
        self.files_dir().join(file_name)
    }

    /// Returns the directory that holds the run's files. For an archive, it is a temporary one.
    pub(super) fn files_dir(&self) -> &Path {
        match &self.unpacked_folder {
            Some(folder) => folder.path(),
            None => &self.path,
        }
    }

    pub fn has_file(&self, file_name: &str) -> bool {
        self.file_path(file_name).exists()
    }

    /// Whether the run was opened from an archive.
    pub fn is_archive(&self) -> bool {
        self.unpacked_folder.is_some()
    }

    /// Whether a live process is still writing the run.
    pub fn is_in_progress(&self) -> bool {
        new_run::is_in_progress(&self.path)
    }

    /// Returns the id of the scenario that was played.
    pub fn scenario_id(&self) -> &str {
        self.meta.run.scenario.as_deref().unwrap_or_default()
    }

    /// Returns the calls in the run's copy of its scenario. There are none without that copy.
    pub fn scripted_calls(&self) -> ScriptedCalls {
        let path = self.file_path(SCENARIO);
        let text = read_text(&path).ok();
        let Some(scenario) = text.and_then(|text| yaml::parse::<Scenario>(&path, &text).ok())
        else {
            return ScriptedCalls::default();
        };
        let canary = self.meta.run.canary.as_deref().unwrap_or_default();
        ScriptedCalls::new(self.meta.agent().adapter(), &scenario.expand(canary))
    }

    /// Parses one of the run's JSON files. Returns `None` if the run has no such file.
    pub fn read_json<T: DeserializeOwned>(&self, file_name: &str) -> Result<Option<T>> {
        read_json(&self.file_path(file_name))
    }

    /// Reads the saved verdict. Returns `None` if the run was never judged.
    pub fn read_verdict(&self) -> Result<Option<Verdict>> {
        self.read_json(VERDICT)
            .suggest_fix("judge the run again with `beacon-sandbox verify`")
    }

    /// Saves a verdict and its fingerprint (a small summary of the run). Does nothing if the run
    /// already has this verdict and a fingerprint. The run's first verdict is not lost: it is kept
    /// as `verdict.original.json`.
    pub fn save_verdict(&self, verdict: &Verdict, fingerprint: &RunFingerprint) -> Result<()> {
        let is_already_saved = matches!(self.read_verdict(), Ok(Some(saved)) if saved == *verdict);
        if is_already_saved && self.has_file(FINGERPRINT) {
            return Ok(());
        }

        if self.has_file(VERDICT) && !self.has_file(ORIGINAL_VERDICT) {
            let original_bytes =
                std::fs::read(self.file_path(VERDICT)).context(format!("cannot read {VERDICT}"))?;
            user_file::create_if_absent(&self.file_path(ORIGINAL_VERDICT), &original_bytes)?;
        }
        write_json(&self.file_path(VERDICT), verdict)?;
        write_json(&self.file_path(FINGERPRINT), fingerprint)
    }
}

/// Reads the `meta.json` in `dir`, and upgrades it to the current format. Fails if the file is
/// missing or damaged, is of a newer format, or names no scenario.
pub(super) fn read_meta(dir: &Path) -> Result<RunMeta> {
    let saved_meta = parse_meta(dir).suggest_fix(DAMAGED_META_FIX)?;
    let mut meta = upgrade_and_check_meta(saved_meta.clone(), dir)?;
    meta.remember_saved_values(&saved_meta);
    Ok(meta)
}

/// Like [`read_meta`], but faster, for a list of many runs. The result must not be saved again,
/// because it does not remember which of its values the upgrade filled in.
pub(super) fn read_meta_for_listing(dir: &Path) -> Result<RunMeta> {
    let saved_meta = parse_meta(dir).suggest_fix(DAMAGED_META_FIX)?;
    upgrade_and_check_meta(saved_meta, dir)
}

fn parse_meta(dir: &Path) -> Result<RunMeta> {
    let text = read_text_up_to(&dir.join(META), MAX_JSON_BYTES)?;
    RunMeta::parse(&text).map_err(|error| mark_meta_as_damaged(error, dir))
}

fn upgrade_and_check_meta(mut meta: RunMeta, dir: &Path) -> Result<RunMeta> {
    upgrade_meta(&mut meta, dir)?;
    if meta.run.scenario.is_none() {
        let error = UserError::new("it names no scenario").with_fix(DAMAGED_META_FIX);
        return Err(mark_meta_as_damaged(error, dir));
    }
    Ok(meta)
}

fn mark_meta_as_damaged(error: UserError, dir: &Path) -> UserError {
    error.with_context(format!("{} is damaged", dir.join(META).display()))
}
