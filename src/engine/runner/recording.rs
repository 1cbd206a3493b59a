//! Loads a saved run as the input of a replay. A replay sends the telemetry and the hook calls that
//! an agent once produced to another build of Beacon, without running the agent again.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::format::record::hook::HookRun;
use crate::format::record::json_lines::{MAX_RECORD_LINE_BYTES, for_each_file_line};
use crate::format::record::otlp::{OtlpExport, OtlpSignal};
use crate::format::record::{CollectionMode, EvidenceStatus};
use crate::format::scenario::{ScenarioEntry, initial_git_branch};
use crate::store::meta::{ObservedFlag, RunMeta, RunState, SafetyInfo, SessionInfo, TapInfo};
use crate::store::{self, RunEvidence, SavedRun, history};

/// The files that record what the agent did and sent. A replay gets unchanged copies of them.
const AGENT_RECORD_FILES: [&str; 4] = [
    store::OTLP,
    store::TRANSCRIPT,
    store::AGENT_SESSIONS,
    store::AGENT_RESULT,
];

/// The guest directories that the agent worked in, each with its git branch if it had one.
type BranchByDirectory = BTreeMap<String, Option<String>>;

/// Everything that a replay needs from one saved run.
pub struct ReplayRecording {
    /// The name of the recorded run.
    pub(super) name: String,
    /// The metadata of the recorded run.
    pub(super) meta: RunMeta,
    /// The scenario that the replay is judged by.
    pub(super) entry: Arc<ScenarioEntry>,
    /// The telemetry requests that the agent sent, in order.
    pub(super) exports: Vec<OtlpExport>,
    /// The agent's calls of Beacon's hooks, in order.
    pub(super) hook_calls: Vec<HookRun>,
    /// The directories that the hook calls name, which a replay has to recreate.
    pub(super) directories: BranchByDirectory,
    /// The name and the contents of each of the [`AGENT_RECORD_FILES`] that the run has.
    pub(super) files: Vec<(&'static str, Vec<u8>)>,
}

impl ReplayRecording {
    /// Reads a saved run, whose replay will be judged by the scenario `entry`. Fails if the run did
    /// not finish, or if its record of what the agent sent is missing or damaged.
    pub fn load(run: &SavedRun, mut entry: ScenarioEntry) -> Result<Self> {
        let name = history::run_name(&run.path);
        let meta = run.meta.clone();
        entry.own_assertions.clone_from(&meta.run.own_assertions);
        if meta.is_snapshot() {
            let error = UserError::new(format!("{name} is a snapshot, which cannot be replayed"));
            return Err(error.with_fix("use `run --scenario` to run the snapshot again"));
        }
        let agent = meta.agent().adapter();
        if !meta.agent().is_built_in() {
            let message = format!(
                "{name} is a run of {}, whose runs cannot be replayed",
                meta.agent()
            );
            return Err(UserError::new(message).with_fix("run its scenario again"));
        }
        let otlp_path = run.file_path(store::OTLP);
        let has_exports = otlp_path.is_file();
        let has_recorded_hooks = meta.tap.hooks == ObservedFlag::Yes;

        // `stand_in` is set if no agent ran, and Beacon was given payload files instead.
        let reports_only_through_hooks = meta.setup.stand_in.is_some()
            || (has_recorded_hooks && !agent.telemetry_profile().exports_otlp);
        let has_finished = meta.run.state == Some(RunState::Finished);
        if !has_finished || !(has_exports || reports_only_through_hooks) {
            let agent_name = agent.display_name();
            let message = format!("{name} has no recording of what {agent_name} sent");
            return Err(UserError::new(message)
                .with_fix("replay a finished run of `beacon-sandbox run`, made without --no-tap"));
        }

        let mut exports = Vec::new();
        if has_exports {
            exports = read_exports(&otlp_path)?;
        }
        let files = read_agent_record_files(run, &name)?;

        let mut hook_calls = Vec::new();
        let mut directories = BranchByDirectory::new();
        if has_recorded_hooks {
            let evidence = read_evidence_with_intact_hooks(run)?;
            hook_calls = distinct_hook_runs(&evidence);
            directories = hook_directories(&evidence);
        }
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

    /// Returns the collection mode (a way of running Beacon) in which to repeat the recorded hook
    /// calls, which is the one that they were made in. Returns `None` if there are none.
    pub(super) fn mode_for_hooks(&self) -> Option<CollectionMode> {
        if self.hook_calls.is_empty() {
            return None;
        }
        match self.meta.collection_mode() {
            // `beacon ci exec` sets up no hooks, so the scenario did. A system install always does.
            CollectionMode::Ci => Some(CollectionMode::System),
            install_mode => Some(install_mode),
        }
    }

    /// Returns the metadata that a replay starts with. It keeps the facts about the agent's
    /// session, and leaves out those that depend on the build under test.
    pub(super) fn inherited_meta(&self) -> RunMeta {
        let recorded = self.meta.clone();
        let mut meta = RunMeta {
            setup: recorded.setup,
            session: SessionInfo {
                // A replay spends nothing on the model.
                cost_usd: None,
                ..recorded.session
            },
            tap: TapInfo {
                // These three describe how the recorded run went with its own build of Beacon.
                refused: Vec::new(),
                hooks: ObservedFlag::Unknown,
                destinations: Vec::new(),
                ..recorded.tap
            },
            safety: SafetyInfo {
                // The search for the API key cannot be repeated without the key, so its result is
                // kept.
                credential_source: recorded.safety.credential_source,
                credential_secret_name: recorded.safety.credential_secret_name,
                credential_fingerprint: recorded.safety.credential_fingerprint,
                key_searched: recorded.safety.key_searched,
                key_found_in: recorded.safety.key_found_in,
                ..SafetyInfo::default()
            },
            ..RunMeta::default()
        };
        meta.run.replay_of = Some(self.name.clone());
        // A replay of a replay keeps the collection mode of the original session.
        let original_mode = self.meta.run.recorded_via;
        meta.run.recorded_via = Some(original_mode.unwrap_or(self.meta.collection_mode()));
        meta
    }
}

/// Reads the recorded telemetry requests, one from each line. Fails if any line is invalid.
fn read_exports(path: &Path) -> Result<Vec<OtlpExport>> {
    let mut results = Vec::new();
    for_each_file_line(path, MAX_RECORD_LINE_BYTES, |line| {
        let result = parse_export(&line.text)
            .map_err(|error| error.with_context(format!("{}:{}", path.display(), line.number)));
        results.push(result);
    })?;
    let exports: Result<Vec<OtlpExport>> = results.into_iter().collect();
    exports.suggest_fix("run the scenario again")
}

/// Parses one recorded request, and replaces its URL path by the standard one for its kind of
/// telemetry, such as `/v1/logs`.
fn parse_export(line: &str) -> Result<OtlpExport> {
    let mut export = OtlpExport::parse(line)?;
    let Some(signal) = OtlpSignal::from_url_path(&export.path) else {
        return Err(UserError::new("its `path` is not an OTLP endpoint"));
    };
    export.path = signal.url_path();
    Ok(export)
}

/// Reads those of the [`AGENT_RECORD_FILES`] that the run saved. One that has since been lost is an
/// error, because the replay would otherwise check less without saying so.
fn read_agent_record_files(run: &SavedRun, run_name: &str) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let mut files = Vec::new();
    for file_name in AGENT_RECORD_FILES {
        // `run.evidence` lists the names of the files that the run saved.
        let was_saved = run.meta.run.evidence.iter().any(|name| name == file_name);
        if was_saved || run.has_file(file_name) {
            let contents = std::fs::read(run.file_path(file_name))
                .context(format!("cannot read {file_name} of {run_name}"))?;
            files.push((file_name, contents));
        }
    }
    Ok(files)
}

/// Reads a run's evidence. Fails if its record of hook calls is missing or damaged.
fn read_evidence_with_intact_hooks(run: &SavedRun) -> Result<RunEvidence> {
    let evidence = RunEvidence::read(run)?;
    // `coverage` says how complete each saved record is. It is not code coverage.
    if let EvidenceStatus::MissingOrDamaged(reason) = &evidence.coverage.hooks {
        return Err(UserError::new(format!("{}: {reason}", run.path.display()))
            .with_fix("run the scenario again"));
    }
    Ok(evidence)
}

/// Returns each execution of a hook once. The evidence may list one execution as several calls,
/// which then share a line number in the hooks file.
fn distinct_hook_runs(evidence: &RunEvidence) -> Vec<HookRun> {
    evidence
        .hook_calls
        .chunk_by(|left, right| left.line == right.line)
        .filter_map(|calls| calls.first())
        .map(|call| call.run.clone())
        .collect()
}

/// Returns the directories that a run's hook calls name. Each gets the alphabetically first git
/// branch that the agent recorded for the call's session. If it recorded none, the directory gets
/// the branch that it has in a fresh guest.
fn hook_directories(evidence: &RunEvidence) -> BranchByDirectory {
    let mut directories = BranchByDirectory::new();
    for call in evidence.hook_calls.iter() {
        if let Some(session_id) = &call.payload.session
            && let Some(directory) = &call.payload.directory
        {
            // `did` is what the agent itself recorded about its sessions.
            let session = evidence.did.sessions.get(session_id);
            let branch = session
                .and_then(|session| session.branches.iter().flatten().next())
                .map(String::as_str)
                .or_else(|| initial_git_branch(directory));
            directories.insert(directory.clone(), branch.map(str::to_owned));
        }
    }
    directories
}
