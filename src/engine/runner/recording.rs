//! What a saved run did and sent, as the input of a replay.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::format::record::hook::{HookRun, ParsedHookCall};
use crate::format::record::json_lines::{MAX_RECORD_LINE_BYTES, for_each_file_line};
use crate::format::record::otlp::{OtlpExport, OtlpSignal};
use crate::format::record::{CollectionMode, EvidenceStatus};
use crate::format::scenario::{ScenarioEntry, initial_git_branch};
use crate::store::meta::{ObservedFlag, RunMeta, RunState, SafetyInfo, SessionInfo, TapInfo};
use crate::store::{self, RunEvidence, SavedRun};

/// Where the agent worked, each with its git branch.
type BranchByDirectory = BTreeMap<String, Option<String>>;

/// The exports and hook calls of one run, and its record of what was done.
pub struct ReplayRecording {
    name: String,
    pub(super) meta: RunMeta,
    pub(super) entry: Arc<ScenarioEntry>,
    pub(super) exports: Vec<OtlpExport>,
    pub(super) hook_calls: Vec<HookRun>,
    pub(super) directories: BranchByDirectory,
    /// Copied into the replay as they are.
    pub(super) files: Vec<(&'static str, Vec<u8>)>,
}

impl ReplayRecording {
    /// Its replay will be judged by `entry`.
    pub fn load(run: &SavedRun, entry: ScenarioEntry) -> Result<Self> {
        let (name, meta, otlp) = (
            store::history::run_name(&run.path),
            run.meta.clone(),
            run.file_path(store::OTLP),
        );
        let needs_no_exports = meta.tap.hooks == ObservedFlag::Yes
            && !meta.agent().adapter().telemetry_profile().exports_otlp
            || meta.setup.stand_in.is_some();
        if meta.run.state != Some(RunState::Finished) || !(otlp.is_file() || needs_no_exports) {
            return Err(UserError::new(format!(
                "{name} has no recording of what {} sent",
                meta.agent().adapter().display_name()
            ))
            .with_fix("replay a finished run of `beacon-sandbox run`, made without --no-tap"));
        }
        let exports = if otlp.is_file() {
            exports_in(&otlp)?
        } else {
            Vec::new()
        };
        let wanted = [
            store::OTLP,
            store::TRANSCRIPT,
            store::AGENT_SESSIONS,
            store::AGENT_RESULT,
        ]
        .into_iter();
        // One that the run saved and has lost is an error, or the replay would check less and not say so.
        let wanted = wanted.filter(|file| {
            run.has_file(file) || meta.run.evidence.iter().any(|saved| saved == file)
        });
        let read = |file| {
            Ok((
                file,
                std::fs::read(run.file_path(file))
                    .context(format!("cannot read {file} of {name}"))?,
            ))
        };
        let files = wanted.map(read).collect::<Result<_>>()?;
        let (hook_calls, directories) = if meta.tap.hooks == ObservedFlag::Yes {
            hooks_of(run)?
        } else {
            Default::default()
        };
        Ok(Self {
            name,
            meta,
            entry: Arc::new(entry),
            exports,
            hook_calls,
            directories,
            files,
        })
    }

    pub fn entry(&self) -> &ScenarioEntry {
        &self.entry
    }

    /// The path that installs hooks for its calls; `None` if it has none.
    pub(super) fn mode_for_hooks(&self) -> Option<CollectionMode> {
        self.meta
            .agent()
            .adapter()
            .telemetry_profile()
            .modes_with_hooks
            .first()
            .copied()
            .filter(|_| !self.hook_calls.is_empty())
    }

    /// The facts about the agent's session, which no collector can change.
    pub(super) fn inherited_meta(&self) -> RunMeta {
        let RunMeta {
            setup,
            session,
            tap,
            safety,
            ..
        } = self.meta.clone();
        let mut meta = RunMeta {
            setup,
            session: SessionInfo {
                cost_usd: None,
                ..session
            },
            tap: TapInfo {
                refused: Vec::new(),
                hooks: ObservedFlag::Unknown,
                destinations: Vec::new(),
                ..tap
            },
            safety: SafetyInfo {
                credential_source: safety.credential_source,
                credential_secret_name: safety.credential_secret_name,
                credential_fingerprint: safety.credential_fingerprint,
                key_searched: safety.key_searched,
                key_found_in: safety.key_found_in,
                ..SafetyInfo::default()
            },
            ..RunMeta::default()
        };
        meta.run.replay_of = Some(self.name.clone());
        meta.run.recorded_via = Some(
            self.meta
                .run
                .recorded_via
                .unwrap_or(self.meta.collection_mode()),
        );
        meta
    }
}

fn exports_in(file: &Path) -> Result<Vec<OtlpExport>> {
    let mut exports = Vec::new();
    for_each_file_line(file, MAX_RECORD_LINE_BYTES, |line| {
        let known = |export: OtlpExport| {
            OtlpSignal::from_url_path(&export.path).map(|signal| OtlpExport {
                path: signal.url_path(),
                ..export
            })
        };
        let export = OtlpExport::parse(&line.text)
            .and_then(|export| known(export).ok_or_else(|| UserError::new("unknown `path`")));
        exports.push(export.map_err(|problem| {
            problem.with_context(format!("{}:{}", file.display(), line.number))
        }));
    })?;
    exports
        .into_iter()
        .collect::<Result<_>>()
        .suggest_fix("run the scenario again")
}

/// A run's hook calls, and the directories that they name.
fn hooks_of(run: &SavedRun) -> Result<(Vec<HookRun>, BranchByDirectory)> {
    let evidence = RunEvidence::read(run)?;
    if let EvidenceStatus::MissingOrDamaged(flaw) = &evidence.coverage.hooks {
        return Err(UserError::new(format!("{}: {flaw}", run.path.display()))
            .with_fix("run the scenario again"));
    }
    let place = |call: &ParsedHookCall| {
        let session = evidence.did.sessions.get(call.payload.session.as_ref()?);
        let branch = session
            .and_then(|session| session.branches.iter().flatten().next())
            .map(String::as_str);
        let directory = call.payload.directory.clone()?;
        let branch = branch.or_else(|| initial_git_branch(&directory));
        Some((directory, branch.map(str::to_owned)))
    };
    let directories = evidence.hook_calls.iter().filter_map(place).collect();
    let calls = evidence
        .hook_calls
        .chunk_by(|a, b| a.line == b.line)
        .filter_map(<[_]>::first);
    Ok((calls.map(|call| call.run.clone()).collect(), directories))
}
