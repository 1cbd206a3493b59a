//! What a run has observed. It stays in memory until the real key has been masked in it, so that
//! not even a killed run leaves the key on disk.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use crate::base::problem::{Context, Result};
use crate::base::secret::Finder;
use crate::format::record::lines::to_lines;
use crate::store::NewRun;
use crate::store::meta::{Meta, RunState};

/// What the tap has recorded so far.
#[derive(Default)]
pub(super) struct Tapped {
    pub lines: Vec<u8>,
    /// How many events the exports should become.
    pub events: u64,
    pub latest: Option<Instant>,
}

/// The files and the facts of one run.
#[derive(Default)]
pub(super) struct Observations {
    pub meta: Meta,
    pub files: Vec<(&'static str, Vec<u8>)>,
    /// These two grow during the session, so an interrupted run keeps their beginning.
    pub transcript: Vec<u8>,
    pub otlp: Arc<Mutex<Tapped>>,
}

impl Observations {
    /// With no record there is no file.
    pub fn add_records<T: serde::Serialize>(&mut self, file: &'static str, records: &[T]) {
        self.files
            .extend((!records.is_empty()).then(|| (file, to_lines(records))));
    }

    /// `meta.json` comes last: until then the run reads as unfinished.
    pub fn save(mut self, run: &NewRun, key: &Finder) -> Result<()> {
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
                .extend(key.finds(content).then(|| (*name).to_owned()));
            if let Err(problem) = run.write(name, key.mask(content)) {
                self.meta.run.state = Some(RunState::Aborted);
                self.meta.run.error = Some(problem.what);
                self.meta.run.error_fix =
                    Some("free some space, or give --out another folder".into());
            }
        }
        let text =
            serde_json::to_string(&self.meta.to_strings()).context("cannot encode meta.json")?;
        if key.finds(text.as_bytes()) {
            self.meta = Meta::parse(&key.mask_text(&text))?;
            self.meta.safety.key_found_in.push(META.to_owned());
        }
        run.write_meta(&self.meta)
    }
}
