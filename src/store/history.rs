//! Listing saved runs, and finding the ones that an argument names.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rayon::prelude::*;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::json_file::read_json;
use super::meta::{ModelKind, ObservedFlag, RunMeta, RunState};
use super::run_detection::is_run;
use super::saved_run::read_meta;
use super::verdict::VerdictOutcome;
use super::{FINGERPRINT, LOG, META, VERDICT};
use crate::agent::AgentRelease;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::format::record::CollectionMode;

/// Whether a saved run has a verdict, and why not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SavedRunStatus {
    Judged(VerdictOutcome),
    InProgress,
    /// Finished, with no readable verdict; `verify` gives it one.
    Unjudged,
    Damaged(UserError),
}

/// What was tested, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TestedConfiguration {
    pub provider: Option<String>,
    pub model: Option<ModelKind>,
    /// A commit (with `+` if it had edits), a release, a path or `reference`.
    pub beacon: Option<String>,
    /// Six hex digits that differ with the binaries and the rules, where the above may not.
    pub build: Option<String>,
    /// The binaries were tested as they were, and may be older than their sources.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_build: bool,
    #[serde(flatten)]
    pub agent: AgentRelease,
    pub via: CollectionMode,
}

impl TestedConfiguration {
    pub fn from_meta(meta: &RunMeta) -> Self {
        let edits = if meta.build.dirty == ObservedFlag::Yes {
            "+"
        } else {
            ""
        };
        let commit = meta
            .build
            .commit
            .as_ref()
            .map(|commit| commit.chars().take(7).chain(edits.chars()).collect());
        let contents = [
            &meta.build.beacon_sha256,
            &meta.build.collector_sha256,
            &meta.build.rules_sha256,
        ];
        let contents: String = contents.into_iter().flatten().map(String::as_str).collect();
        Self {
            build: (!contents.is_empty()).then(|| {
                crate::base::cache::sha256(contents)
                    .chars()
                    .take(6)
                    .collect()
            }),
            no_build: meta.build.no_build == ObservedFlag::Yes,
            provider: meta.setup.provider.clone(),
            model: meta.setup.model,
            beacon: commit.or_else(|| meta.build.name.clone()),
            agent: AgentRelease {
                version: meta
                    .agent_version()
                    .or(meta.inferred_agent_version.as_ref())
                    .cloned(),
                ..meta.agent_release()
            },
            via: meta.collection_mode(),
        }
    }

    /// Such as `0f3a369+ (5c21fe)`.
    pub fn beacon_build_label(&self) -> Option<String> {
        let mark = self
            .build
            .as_ref()
            .map(|build| format!(" ({build})"))
            .unwrap_or_default();
        let flag = if self.no_build {
            " with --no-build"
        } else {
            ""
        };
        self.beacon
            .as_ref()
            .map(|beacon| format!("{beacon}{mark}{flag}"))
    }
}

impl std::fmt::Display for TestedConfiguration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            self.provider.clone(),
            self.model.map(|model| model.to_string()),
            self.beacon_build_label()
                .map(|beacon| format!("beacon {beacon}")),
            self.agent
                .version
                .as_ref()
                .or(self.agent.stand_in_harness.as_ref())
                .map(|_| self.agent.to_string()),
            (self.via != CollectionMode::Ci).then(|| format!("via {}", self.via)),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
    }
}

/// How the headline of every report ends if it is about binaries that were tested as they were.
pub fn no_build_suffix(no_build: bool) -> &'static str {
    if no_build {
        "; binaries tested as they are (--no-build)"
    } else {
        ""
    }
}

/// One row of the history.
#[derive(Clone, Debug, PartialEq)]
pub struct RunHistoryEntry {
    pub dir: PathBuf,
    pub name: String,
    /// Empty if `meta.json` is damaged.
    pub scenario: String,
    pub started: Timestamp,
    pub duration_ms: Option<u64>,
    pub status: SavedRunStatus,
    pub known_gap_count: usize,
    pub batch: Option<String>,
    pub replay_of: Option<String>,
    pub retry_of: Option<String>,
    pub tested: TestedConfiguration,
}

impl RunHistoryEntry {
    /// `None` for a directory that is no run.
    pub fn read(dir: &Path) -> Option<Self> {
        #[derive(Deserialize)]
        struct VerdictSummaryFile {
            outcome: VerdictOutcome,
            #[serde(default)]
            known_gaps: Vec<IgnoredAny>,
        }

        let mut known_gaps = 0;
        let meta = read_meta(dir);
        if !is_run(dir, meta.as_ref().ok()) {
            return None;
        }
        let (meta, standing) = match meta {
            Err(problem) => (RunMeta::default(), SavedRunStatus::Damaged(problem)),
            Ok(meta) if meta.run.state == Some(RunState::Running) => {
                let alive = super::new_run::is_in_progress(dir);
                (
                    meta,
                    if alive {
                        SavedRunStatus::InProgress
                    } else {
                        SavedRunStatus::Judged(VerdictOutcome::Error)
                    },
                )
            }
            Ok(meta) => {
                // The fingerprint also has the outcome, in case the verdict cannot be read.
                let gist = [VERDICT, FINGERPRINT]
                    .iter()
                    .find_map(|name| read_json::<VerdictSummaryFile>(&dir.join(name)).ok()?);
                known_gaps = gist.as_ref().map_or(0, |gist| gist.known_gaps.len());
                (
                    meta,
                    gist.map_or(SavedRunStatus::Unjudged, |gist| {
                        SavedRunStatus::Judged(gist.outcome)
                    }),
                )
            }
        };
        let modified = || {
            dir.join(META)
                .metadata()
                .or_else(|_| dir.metadata())
                .ok()?
                .modified()
                .ok()?
                .try_into()
                .ok()
        };
        Some(Self {
            dir: dir.to_owned(),
            name: run_name(dir),
            tested: TestedConfiguration::from_meta(&meta),
            scenario: meta.run.scenario.unwrap_or_default(),
            started: meta.run.started_at.or_else(modified).unwrap_or_default(),
            duration_ms: meta.run.duration_ms,
            status: standing,
            known_gap_count: known_gaps,
            batch: meta.run.batch,
            replay_of: meta.run.replay_of,
            retry_of: meta.run.retry_of,
        })
    }

    pub fn outcome(&self) -> Option<VerdictOutcome> {
        if let SavedRunStatus::Judged(outcome) = self.status {
            Some(outcome)
        } else {
            None
        }
    }
}

/// A run's name: that of its directory or archive.
pub fn run_name(path: &Path) -> String {
    let name = path
        .file_name()
        .map(ToOwned::to_owned)
        .or_else(|| Some(path.canonicalize().ok()?.file_name()?.to_owned()));
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// The runs directly in a folder, newest first. Links are not followed; a missing folder has none.
pub fn list_runs(runs_dir: &Path) -> Result<Vec<RunHistoryEntry>> {
    let items = match runs_dir.read_dir() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        items => items.context(format!("cannot list {}", runs_dir.display()))?,
    };
    let folders = items
        .flatten()
        .filter(|item| item.file_type().is_ok_and(|kind| kind.is_dir()));
    let folders: Vec<PathBuf> = folders.map(|item| item.path()).collect();
    let mut runs: Vec<RunHistoryEntry> = folders
        .par_iter()
        .filter_map(|dir| RunHistoryEntry::read(dir))
        .collect();
    runs.sort_unstable_by(|a, b| (b.started, &b.name).cmp(&(a.started, &a.name)));
    Ok(runs)
}

/// The runs of a batch in the order of their ids, without those that a retry replaced.
pub fn runs_in_batch<'a>(history: &'a [RunHistoryEntry], name: &str) -> Vec<&'a RunHistoryEntry> {
    let mut runs: Vec<&RunHistoryEntry> = history
        .iter()
        .rev()
        .filter(|run| run.batch.as_deref() == Some(name))
        .collect();
    let replaced: HashSet<&String> = runs
        .iter()
        .filter_map(|run| run.retry_of.as_ref())
        .collect();
    runs.retain(|run| !replaced.contains(&run.name));
    runs.sort_by(|a, b| a.scenario.cmp(&b.scenario));
    runs
}

/// The ids of the scenarios that did not pass in the newest batch that has ended. Replays do not count.
pub fn last_failed_scenario_ids(history: &[RunHistoryEntry]) -> Vec<String> {
    let ids: BTreeSet<&String> = last_failed_runs(history)
        .into_iter()
        .map(|run| &run.scenario)
        .collect();
    ids.into_iter().cloned().collect()
}

pub fn last_failed_runs(history: &[RunHistoryEntry]) -> Vec<&RunHistoryEntry> {
    let mut ended = history
        .iter()
        .filter(|run| run.replay_of.is_none() && run.status != SavedRunStatus::InProgress);
    let Some(last) = ended.find_map(|run| run.batch.as_deref()) else {
        return Vec::new();
    };
    let passed = |run: &RunHistoryEntry| {
        matches!(
            run.status,
            SavedRunStatus::Judged(VerdictOutcome::Pass) | SavedRunStatus::InProgress
        )
    };
    runs_in_batch(history, last)
        .into_iter()
        .filter(|run| !passed(run))
        .collect()
}

/// The newest earlier run of the same scenario that has something to compare.
pub fn previous_comparable_run<'a>(
    history: &'a [RunHistoryEntry],
    run: &RunHistoryEntry,
) -> Option<&'a RunHistoryEntry> {
    let mut earlier = history
        .iter()
        .filter(|other| (other.started, &other.name) < (run.started, &run.name));
    earlier.find(|other| {
        other.scenario == run.scenario
            && other.tested.via == run.tested.via
            && other.tested.agent.name == run.tested.agent.name
            && other
                .outcome()
                .is_some_and(|outcome| outcome != VerdictOutcome::Error)
    })
}

/// The runs that a command's argument names: a run directory, an archive, a folder of runs,
/// `latest`, `latest-batch`, or the start of the name of a run or a batch in `runs_dir`.
pub fn resolve(runs_dir: &Path, argument: &Path) -> Result<Vec<PathBuf>> {
    let dirs = |runs: Vec<&RunHistoryEntry>| runs.into_iter().map(|run| run.dir.clone()).collect();
    let has_run_files = |dir: &Path| dir.join(META).exists() || dir.join(LOG).exists();
    if argument.is_file() {
        let of_run = super::ALL_RUN_FILES
            .iter()
            .any(|name| argument.ends_with(name));
        let around = argument
            .parent()
            .filter(|folder| *folder != Path::new(""))
            .unwrap_or(Path::new("."));
        return Ok(if of_run {
            vec![around.to_owned()]
        } else {
            super::archive::list_runs(argument)
        });
    }
    if has_run_files(argument) || argument.parent().is_some_and(Path::is_file) {
        return Ok(vec![argument.to_owned()]);
    }
    if argument.is_dir() {
        // A damaged run is named too, so that it is reported rather than passed over.
        let inside = argument
            .read_dir()
            .context(format!("cannot list {}", argument.display()))?;
        let mut found: Vec<PathBuf> = inside
            .flatten()
            .map(|item| item.path())
            .filter(|dir| has_run_files(dir))
            .collect();
        found.sort();
        let none = || {
            UserError::new(format!(
                "{} holds no run: there is no {META} in it or its folders",
                argument.display()
            ))
        };
        return if found.is_empty() {
            Err(none().with_fix("see `beacon-sandbox runs`"))
        } else {
            Ok(found)
        };
    }
    let word = argument.to_string_lossy();
    if !word.is_empty() && has_run_files(&runs_dir.join(argument)) {
        return Ok(vec![runs_dir.join(argument)]);
    }
    let history = list_runs(runs_dir)?;
    let mut ended = history
        .iter()
        .filter(|run| run.status != SavedRunStatus::InProgress);
    let (runs, batches): (Vec<&RunHistoryEntry>, BTreeSet<&str>) = match word.as_ref() {
        "" => Default::default(),
        "latest" => (ended.take(1).collect(), BTreeSet::new()),
        "latest-batch" => (
            Vec::new(),
            ended
                .find_map(|run| run.batch.as_deref())
                .into_iter()
                .collect(),
        ),
        start => (
            history
                .iter()
                .filter(|run| {
                    run.name.starts_with(start) || run.name.ends_with(&format!("-{start}"))
                })
                .collect(),
            history
                .iter()
                .filter_map(|run| run.batch.as_deref())
                .filter(|name| name.starts_with(start))
                .collect(),
        ),
    };
    let names: Vec<&str> = runs
        .iter()
        .map(|run| run.name.as_str())
        .chain(batches.iter().copied())
        .collect();
    match (names.as_slice(), batches.first()) {
        ([], _) => Err(UserError::new(format!(
            "`{word}` is no file, and no run or batch in {}",
            runs_dir.display()
        ))
        .with_fix("see `beacon-sandbox runs`")),
        ([_], Some(name)) => Ok(dirs(runs_in_batch(&history, name))),
        ([_], None) => Ok(dirs(runs)),
        _ => {
            let more = if names.len() > 4 {
                format!(" and {} more", names.len() - 4)
            } else {
                String::new()
            };
            let what = format!(
                "`{word}` could be {}{more}",
                names[..names.len().min(4)].join(", ")
            );
            Err(UserError::new(what).with_fix("give more of the name"))
        }
    }
}

/// [`resolve`], for a command that takes one run.
pub fn resolve_one(runs_dir: &Path, argument: &Path) -> Result<PathBuf> {
    <[PathBuf; 1]>::try_from(resolve(runs_dir, argument)?)
        .map(|[run]| run)
        .map_err(|runs| {
            UserError::new(format!(
                "`{}` names {} runs",
                argument.display(),
                runs.len()
            ))
            .with_fix("name one of them")
        })
}
