//! Holds the evidence that a run collects, and saves it when the run ends.
//!
//! The evidence stays in memory until the real API key has been masked in it, so that not even a
//! killed run leaves the key on disk.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde::Serialize;

use crate::base::error::{ErrorContext, Result};
use crate::base::secret::SecretFinder;
use crate::format::record::hook::HookRun;
use crate::format::record::json_lines::to_json_lines;
use crate::guest::tap::hook_recorder::parse_hook_runs;
use crate::store::meta::{RunMeta, RunState};
use crate::store::{self, ActiveRunDirectory};

/// The fix that is suggested when a run's files cannot be written.
pub(super) const CANNOT_SAVE_FIX: &str =
    "free some disk space, or choose another folder with --out";

/// The telemetry that the tap has captured so far. The tap is our recorder of the agent's network
/// requests to Beacon, and an export is one such OTLP request.
#[derive(Default)]
pub(super) struct TappedExports {
    /// The OTLP exports, as one line of JSON each.
    pub json_lines: Vec<u8>,
    /// How many log events Beacon should make from the exports.
    pub expected_events: u64,
    /// When the latest export was captured. `None` if there has been none.
    pub last_export_at: Option<Instant>,
}

/// A file that will be saved in the run's directory.
struct UnsavedEvidenceFile {
    name: &'static str,
    content: Vec<u8>,
}

/// The evidence of one run: its metadata and the content of its files.
#[derive(Default)]
pub(super) struct RunObservations {
    pub meta: RunMeta,
    files: Vec<UnsavedEvidenceFile>,
    /// The agent's output and the user's actions. It grows during the session, so an interrupted
    /// run keeps its beginning.
    pub transcript: Vec<u8>,
    /// The agent's telemetry, which also grows during the session.
    pub tapped_exports: Arc<Mutex<TappedExports>>,
}

impl RunObservations {
    pub fn new(meta: RunMeta) -> Self {
        Self {
            meta,
            ..Self::default()
        }
    }

    /// Adds a file to be saved in the run's directory, even if it is empty. It replaces an earlier
    /// file of that name.
    pub fn add_file(&mut self, name: &'static str, content: Vec<u8>) {
        self.files.retain(|file| file.name != name);
        self.files.push(UnsavedEvidenceFile { name, content });
    }

    /// Returns the content of a file that has been added, or nothing if it has not.
    pub fn file_content(&self, name: &str) -> &[u8] {
        let file = self.files.iter().find(|file| file.name == name);
        file.map_or(&[], |file| &file.content)
    }

    pub fn add_file_unless_empty(&mut self, name: &'static str, content: Vec<u8>) {
        if !content.is_empty() {
            self.add_file(name, content);
        }
    }

    /// Adds a file with one line of JSON for each record. Without records, no file is added.
    pub fn add_records<T: Serialize>(&mut self, name: &'static str, records: &[T]) {
        if !records.is_empty() {
            self.add_file(name, to_json_lines(records));
        }
    }

    /// Returns the agent's recorded calls to Beacon's hooks. There are none until the file
    /// [`store::HOOKS`] has been added.
    pub fn hook_runs(&self) -> impl Iterator<Item = HookRun> {
        self.files
            .iter()
            .filter(|file| file.name == store::HOOKS)
            .flat_map(|file| parse_hook_runs(&file.content))
    }

    /// Writes every file to the run's directory with the real key masked, and records which files
    /// contained the key.
    ///
    /// `meta.json` is written last, so that the run reads as unfinished until then. Only a failure
    /// to write `meta.json` is an error. Any other failed write marks the run as aborted.
    pub fn save(mut self, directory: &ActiveRunDirectory, key_finder: &SecretFinder) -> Result<()> {
        let transcript = std::mem::take(&mut self.transcript);
        self.add_file_unless_empty(store::TRANSCRIPT, transcript);
        let exports = self.take_export_lines();
        self.add_file_unless_empty(store::OTLP, exports);

        let mut meta = self.meta;
        // The names are recorded so that a file which is later lost can be noticed.
        meta.run.evidence = self.files.iter().map(|file| file.name.to_owned()).collect();
        for file in &self.files {
            if key_finder.has_match(&file.content) {
                meta.safety.key_found_in.push(file.name.to_owned());
            }
            if let Err(error) = directory.write(file.name, key_finder.mask(&file.content)) {
                meta.run.state = Some(RunState::Aborted);
                meta.run.error = Some(error.what);
                meta.run.error_fix = Some(CANNOT_SAVE_FIX.into());
            }
        }

        let meta_json =
            serde_json::to_string(&meta.to_strings()).context("cannot encode meta.json")?;
        if key_finder.has_match(meta_json.as_bytes()) {
            meta = RunMeta::parse(&key_finder.mask_text(&meta_json))?;
            meta.safety.key_found_in.push(store::META.to_owned());
        }
        directory.write_meta(&meta)
    }

    fn take_export_lines(&self) -> Vec<u8> {
        let mut exports = self
            .tapped_exports
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut exports.json_lines)
    }
}
