//! Remembers which of Beacon's source files each run executed when coverage was last measured.
//! `run --changed` uses this to leave out the runs that a change cannot affect.
//!
//! A collection mode is how Beacon collects: under `beacon ci exec`, or installed for one user or
//! for the system.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::agent::AgentName;
use crate::base::app_directories::AppDirectories;
use crate::base::cache;
use crate::beacon::changes::CheckoutChanges;
use crate::format::coverage::GoCoverageProfile;
use crate::format::record::CollectionMode;
use crate::format::scenario::ScenarioEntry;
use crate::store::JudgedRun;

/// The files that runs reached in one Beacon checkout. It is saved as JSON in the cache directory.
#[derive(Default, Serialize, Deserialize)]
pub struct ReachedFilesCache {
    /// The commit where the user's branch left the main one when the runs were measured.
    #[serde(rename = "base")]
    base_commit: String,
    /// The files that have coverage counters, whether or not any run reached them.
    #[serde(rename = "files")]
    pub instrumented_files: BTreeSet<String>,
    runs: Vec<RunReachedFiles>,
}

/// The files that one scenario reached with one agent in one collection mode.
#[derive(Serialize, Deserialize)]
pub struct RunReachedFiles {
    /// The scenario's id.
    pub scenario: String,
    /// The hash of the scenario's file, which shows whether it has been edited since.
    #[serde(rename = "text")]
    scenario_sha256: String,
    pub agent: AgentName,
    #[serde(rename = "via")]
    pub mode: CollectionMode,
    /// The files in which at least one statement ran, relative to the checkout.
    pub files: BTreeSet<String>,
}

impl ReachedFilesCache {
    /// Reads the cache of the checkout that `changes` belongs to. Returns an empty cache if none is
    /// saved. It also does so after a rebase, because the runs may now reach other files.
    pub fn load(changes: &CheckoutChanges, directories: &AppDirectories) -> Self {
        match cache::read_cached_json::<Self>(&cache_file_path(changes, directories)) {
            Some(saved) if saved.base_commit == changes.base => saved,
            _ => Self {
                base_commit: changes.base.clone(),
                ..Self::default()
            },
        }
    }

    /// Writes the cache. A failure is ignored, because it only makes `--changed` run more.
    pub fn save(&self, changes: &CheckoutChanges, directories: &AppDirectories) {
        let _ = cache::write_cached_json(&cache_file_path(changes, directories), self);
    }

    /// Remembers the files in a run's coverage `profile`, replacing any earlier measurement of the
    /// same scenario, agent and collection mode.
    pub fn record_run(
        &mut self,
        run: &JudgedRun,
        entry: &ScenarioEntry,
        profile: &GoCoverageProfile,
    ) {
        let measured = RunReachedFiles {
            scenario: entry.scenario.id.clone(),
            scenario_sha256: cache::sha256(&entry.text),
            agent: run.meta.agent(),
            mode: run.meta.collection_mode(),
            files: profile.0.keys().cloned().collect(),
        };
        self.runs.retain(|earlier| {
            earlier.scenario != measured.scenario
                || earlier.agent != measured.agent
                || earlier.mode != measured.mode
        });
        self.runs.push(measured);
    }

    /// Returns the measured runs of a scenario, except those from before its file was last edited.
    pub fn runs_for_scenario<'a>(
        &'a self,
        entry: &'a ScenarioEntry,
    ) -> impl Iterator<Item = &'a RunReachedFiles> {
        self.runs.iter().filter(|run| {
            run.scenario == entry.scenario.id && run.scenario_sha256 == cache::sha256(&entry.text)
        })
    }
}

fn cache_file_path(changes: &CheckoutChanges, directories: &AppDirectories) -> PathBuf {
    let checkout_path = changes.checkout.root.as_os_str().as_encoded_bytes();
    let folder = directories.cache.join("reached");
    folder.join(cache::sha256(checkout_path))
}
