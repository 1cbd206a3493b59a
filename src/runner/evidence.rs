//! What a run has observed. It stays in memory until the real key has been masked in it, so that
//! not even a killed run leaves the key on disk.

use super::leaks::KeyFinder;
use crate::problem::{Context, Result};
use crate::store::NewRun;
use crate::store::meta::{Meta, RunState};

#[derive(Default)]
pub(super) struct Evidence {
    pub meta: Meta,
    pub files: Vec<(&'static str, Vec<u8>)>,
    /// These two grow during the session, so an interrupted run keeps their beginning.
    pub transcript: Vec<u8>,
    pub otlp: Vec<u8>,
}

impl Evidence {
    /// `meta.json` comes last: until then the run reads as unfinished.
    pub fn save(mut self, run: &NewRun, key: &KeyFinder) -> Result<()> {
        use crate::store::{META, OTLP, TRANSCRIPT};
        self.files.extend((!self.transcript.is_empty()).then_some((TRANSCRIPT, self.transcript)));
        self.files.extend((!self.otlp.is_empty()).then_some((OTLP, self.otlp)));
        for (name, content) in &self.files {
            self.meta.key_found_in.extend(key.finds(content).then(|| (*name).to_owned()));
            if let Err(problem) = run.write(name, key.mask(content)) {
                self.meta.run_state = Some(RunState::Aborted);
                self.meta.error = Some(problem.what);
                self.meta.error_fix = Some("free some space, or give --out another folder".into());
            }
        }
        let text = serde_json::to_string(&self.meta.to_strings()).context("cannot encode meta.json")?;
        if key.finds(text.as_bytes()) {
            self.meta = Meta::parse(&key.mask_text(&text))?;
            self.meta.key_found_in.push(META.to_owned());
        }
        run.write_meta(&self.meta)
    }
}
