//! What a saved run did and sent, as the input of a replay.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::base::problem::{Advise, Context, Problem, Result};
use crate::format::record::hook::{HookCall, HookRun};
use crate::format::record::lines::{MAX_RECORD_LINE, each_line};
use crate::format::record::otlp::{Export, Signal};
use crate::format::record::{Presence, Via};
use crate::format::scenario::{Entry, first_branch};
use crate::store::meta::{Meta, Observed, RunState, Safety, SessionInfo, TapInfo};
use crate::store::{self, Evidence, SavedRun};

/// Where the agent worked, each with its git branch.
type Directories = BTreeMap<String, Option<String>>;

/// The exports and hook calls of one run, and its record of what was done.
pub struct Recording {
    name: String,
    pub(super) meta: Meta,
    pub(super) entry: Arc<Entry>,
    pub(super) exports: Vec<Export>,
    pub(super) hook_calls: Vec<HookRun>,
    pub(super) directories: Directories,
    /// Copied into the replay as they are.
    pub(super) files: Vec<(&'static str, Vec<u8>)>,
}

impl Recording {
    /// Its replay will be judged by `entry`.
    pub fn load(run: &SavedRun, entry: Entry) -> Result<Self> {
        let (name, meta, otlp) = (
            store::history::name_of(&run.path),
            run.meta.clone(),
            run.file(store::OTLP),
        );
        let needs_no_exports = meta.tap.hooks == Observed::Yes
            && !meta.agent().get().habits().exports
            || meta.setup.stand_in.is_some();
        if meta
            .run
            .state
            .is_some_and(|state| state != RunState::Finished)
            || !(otlp.is_file() || needs_no_exports)
        {
            return Err(Problem::new(format!(
                "{name} has no recording of what {} sent",
                meta.agent().get().title()
            ))
            .fix("replay a finished run of `beacon-sandbox run`, made without --no-tap"));
        }
        let exports = if otlp.is_file() {
            exports_in(&otlp)?
        } else {
            Vec::new()
        };
        let wanted = [
            store::OTLP,
            store::TRANSCRIPT,
            store::JOURNAL,
            store::AGENT_RESULT,
        ]
        .into_iter();
        // One that the run saved and has lost is an error, or the replay would check less and not say so.
        let wanted = wanted
            .filter(|file| run.has(file) || meta.run.evidence.iter().any(|saved| saved == file));
        let read = |file| {
            Ok((
                file,
                std::fs::read(run.file(file)).context(format!("cannot read {file} of {name}"))?,
            ))
        };
        let files = wanted.map(read).collect::<Result<_>>()?;
        let (hook_calls, directories) = if meta.tap.hooks == Observed::Yes {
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

    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// The path that installs hooks for its calls; `None` if it has none.
    pub(super) fn path_of_hooks(&self) -> Option<Via> {
        self.meta
            .agent()
            .get()
            .habits()
            .hooks_by
            .first()
            .copied()
            .filter(|_| !self.hook_calls.is_empty())
    }

    /// The facts about the agent's session, which no collector can change.
    pub(super) fn inherited_meta(&self) -> Meta {
        let Meta {
            setup,
            session,
            tap,
            safety,
            ..
        } = self.meta.clone();
        let mut meta = Meta {
            setup,
            session: SessionInfo {
                cost_usd: None,
                quiescence_seconds: None,
                ..session
            },
            tap: TapInfo {
                refused: Vec::new(),
                hooks: Observed::Unknown,
                destinations: Vec::new(),
                ..tap
            },
            safety: Safety {
                credential_source: safety.credential_source,
                credential_secret_name: safety.credential_secret_name,
                credential_fingerprint: safety.credential_fingerprint,
                key_searched: safety.key_searched,
                key_found_in: safety.key_found_in,
                ..Safety::default()
            },
            ..Meta::default()
        };
        meta.run.replay_of = Some(self.name.clone());
        meta.run.recorded_via = Some(self.meta.run.recorded_via.unwrap_or(self.meta.via()));
        meta
    }
}

fn exports_in(file: &Path) -> Result<Vec<Export>> {
    let mut exports = Vec::new();
    each_line(file, MAX_RECORD_LINE, |line| {
        let known = |export: Export| {
            Signal::of_path(&export.path).map(|signal| Export {
                path: signal.path(),
                ..export
            })
        };
        let export = Export::parse(&line.text)
            .and_then(|export| known(export).ok_or_else(|| Problem::new("unknown `path`")));
        exports.push(
            export.map_err(|problem| problem.during(format!("{}:{}", file.display(), line.number))),
        );
    })?;
    exports
        .into_iter()
        .collect::<Result<_>>()
        .advise("run the scenario again")
}

/// A run's hook calls, and the directories that they name.
fn hooks_of(run: &SavedRun) -> Result<(Vec<HookRun>, Directories)> {
    let evidence = Evidence::read(run)?;
    if let Presence::Flawed(flaw) = &evidence.coverage.hooks {
        return Err(
            Problem::new(format!("{}: {flaw}", run.path.display())).fix("run the scenario again")
        );
    }
    let place = |call: &HookCall| {
        let session = evidence.did.sessions.get(call.meaning.session.as_ref()?);
        let branch = session
            .and_then(|session| session.branches.iter().flatten().next())
            .map(String::as_str);
        let directory = call.meaning.directory.clone()?;
        let branch = branch.or_else(|| first_branch(&directory));
        Some((directory, branch.map(str::to_owned)))
    };
    let directories = evidence.hooks.iter().filter_map(place).collect();
    let calls = evidence
        .hooks
        .chunk_by(|a, b| a.line == b.line)
        .filter_map(<[_]>::first);
    Ok((calls.map(|call| call.run.clone()).collect(), directories))
}
