//! Sends a saved run's OTLP through another build, with no Claude Code and no model.

use std::path::Path;
use std::sync::Arc;

use super::events::Phase;
use super::evidence::Evidence;
use super::run::Run;
use super::watchers::LogWatcher;
use crate::beacon::scan::Scan;
use crate::beacon::{Fault, SCRATCH, ci, log, reference};
use crate::event::otlp::{Export, LOGS_PATH, METRICS_PATH};
use crate::judge::Verifier;
use crate::problem::{Advise, Context, Problem, Result};
use crate::sandbox::{Guest, RELAY_COMMAND, User};
use crate::scenario::Entry;
use crate::store;
use crate::store::meta::{Meta, RunState};

/// What a saved run did and sent.
pub struct Recording {
    name: String,
    pub(super) meta: Meta,
    pub(super) entry: Arc<Entry>,
    exports: Vec<Export>,
    /// Copied into the replay as they are.
    files: Vec<(&'static str, Vec<u8>)>,
}

impl Recording {
    /// Its replay is judged by the scenario that `verify` would use.
    pub fn load(dir: &Path, verifier: &Verifier) -> Result<Self> {
        let (name, brief) = (store::history::name_of(dir), verifier.brief(dir)?);
        let run = brief.run;
        let (meta, otlp) = (run.meta.clone(), run.file(store::OTLP));
        if meta.run_state.is_some_and(|state| state != RunState::Finished) || !otlp.is_file() {
            return Err(Problem::new(format!("{name} has no recording of what Claude Code sent"))
                .fix("replay a finished run of `beacon-sandbox run`, made without --no-tap"));
        }
        let mut exports = Vec::new();
        let mut damage = None;
        crate::event::lines::each_line(&otlp, crate::event::lines::MAX_RECORD_LINE, |line| {
            match Export::parse(&line.text) {
                Ok(export) if [LOGS_PATH, METRICS_PATH].contains(&export.path.as_str()) => exports.push(export),
                Ok(_) => {
                    damage = damage.take().or(Some(Problem::new(format!(
                        "{}:{}: unknown `path`",
                        otlp.display(),
                        line.number
                    ))))
                }
                Err(problem) => {
                    damage = damage.take().or(Some(problem.during(format!("{}:{}", otlp.display(), line.number))))
                }
            }
        })?;
        damage.map_or(Ok(()), Err).advise("run the scenario again")?;
        let present = [store::OTLP, store::TRANSCRIPT, store::CLAUDE_RESULT].into_iter().filter(|file| run.has(file));
        let read = |file| Ok((file, std::fs::read(run.file(file)).context(format!("cannot read {file} of {name}"))?));
        let files = present.map(read).collect::<Result<_>>()?;
        Ok(Self { name, meta, entry: Arc::new(brief.entry), exports, files })
    }

    /// The facts about the agent's session, which no collector can change.
    pub(super) fn inherited_meta(&self) -> Meta {
        let original = self.meta.clone();
        Meta {
            replay_of: Some(self.name.clone()),
            model: original.model,
            timed_out: original.timed_out,
            budget_spent: original.budget_spent,
            sentinel_probed: original.sentinel_probed,
            sentinel_present: original.sentinel_present,
            sentinel_detail: original.sentinel_detail,
            session_known: original.session_known,
            session_ok: original.session_ok,
            tap: original.tap,
            tap_error: original.tap_error,
            credential_source: original.credential_source,
            credential_secret_name: original.credential_secret_name,
            credential_fingerprint: original.credential_fingerprint,
            key_searched: original.key_searched,
            key_found_in: original.key_found_in,
            ..Meta::default()
        }
    }
}

impl Run {
    pub async fn replay(&self, guest: &Guest, recording: &Recording, evidence: &mut Evidence) -> Result<(), Fault> {
        evidence.files.extend(recording.files.clone());
        self.phase(Phase::Session, None);
        let Some(binaries) = self.common.rig.build.binaries() else {
            let log: String = recording.exports.iter().map(reference::log_lines).collect();
            LogWatcher::recount(self, log.as_bytes());
            evidence.files.push((store::LOG, log.into_bytes()));
            return Ok(());
        };
        let posts: String =
            recording.exports.iter().map(|export| format!("{}\n{}\n", export.path, export.body)).collect();
        let path = format!("{SCRATCH}/recording");
        guest.put(&path, posts.as_bytes(), 0o644, User::Agent).await?;
        let scan = Scan::start(guest, binaries.rules.as_ref()).await?;
        let output = guest.run(&ci::exec(RELAY_COMMAND).args(["-c", include_str!("post.py"), &path])).await?;
        self.phase(Phase::Settle, None);
        let log = log::collect(guest, ci::LOG).await?;
        self.keep_log(log, scan, evidence).await;
        if output.succeeded() {
            return Ok(());
        }
        evidence.files.push((store::CI_EXEC_OUTPUT, output.text().into_bytes()));
        Err(Fault::Beacon(format!(
            "the collector did not take the recording (exit {}): {}",
            output.code,
            output.summary()
        )))
    }
}
