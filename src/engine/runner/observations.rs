//! What a run has observed. It stays in memory until the real key has been masked in it, so that
//! not even a killed run leaves the key on disk.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use crate::base::error::{ErrorContext, Result};
use crate::base::secret::SecretFinder;
use crate::format::record::json_lines::to_json_lines;
use crate::store::ActiveRunDirectory;
use crate::store::meta::{RunMeta, RunState};

/// What the tap has recorded so far.
#[derive(Default)]
pub(super) struct TappedExports {
    pub lines: Vec<u8>,
    /// How many events the exports should become.
    pub expected_events: u64,
    pub last_export_at: Option<Instant>,
}

/// The files and the facts of one run.
#[derive(Default)]
pub(super) struct RunObservations {
    pub meta: RunMeta,
    pub files: Vec<(&'static str, Vec<u8>)>,
    /// These two grow during the session, so an interrupted run keeps their beginning.
    pub transcript: Vec<u8>,
    pub otlp: Arc<Mutex<TappedExports>>,
}

impl RunObservations {
    /// With no record there is no file.
    pub fn add_records<T: serde::Serialize>(&mut self, file: &'static str, records: &[T]) {
        self.files
            .extend((!records.is_empty()).then(|| (file, to_json_lines(records))));
    }

    /// `meta.json` comes last: until then the run reads as unfinished.
    pub fn save(mut self, run: &ActiveRunDirectory, key: &SecretFinder) -> Result<()> {
        use crate::store::{META, OTLP, TRANSCRIPT};
        self.files
            .extend((!self.transcript.is_empty()).then_some((TRANSCRIPT, self.transcript)));
        let otlp = std::mem::take(
            &mut self
                .otlp
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .lines,
        );
        self.files
            .extend((!otlp.is_empty()).then_some((OTLP, otlp)));
        self.meta.run.evidence = self
            .files
            .iter()
            .map(|(name, _)| (*name).to_owned())
            .collect();
        for (name, content) in &self.files {
            self.meta
                .safety
                .key_found_in
                .extend(key.has_match(content).then(|| (*name).to_owned()));
            if let Err(problem) = run.write(name, key.mask(content)) {
                self.meta.run.state = Some(RunState::Aborted);
                self.meta.run.error = Some(problem.what);
                self.meta.run.error_fix =
                    Some("free some space, or give --out another folder".into());
            }
        }
        let text =
            serde_json::to_string(&self.meta.to_strings()).context("cannot encode meta.json")?;
        if key.has_match(text.as_bytes()) {
            self.meta = RunMeta::parse(&key.mask_text(&text))?;
            self.meta.safety.key_found_in.push(META.to_owned());
        }
        run.write_meta(&self.meta)
    }
}
