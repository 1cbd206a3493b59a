//! Which files each run was last measured to reach. It is kept in the cache, for `run --changed`.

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

/// The measurements of one checkout.
#[derive(Default, Serialize, Deserialize)]
pub struct ReachedFilesCache {
    /// The branch point at which they were made. After a rebase, any run may reach any file.
    base: String,
    /// The files that have counters.
    pub files: BTreeSet<String>,
    runs: Vec<RunReachedFiles>,
}

/// One scenario, with one agent, by one path.
#[derive(Serialize, Deserialize)]
pub struct RunReachedFiles {
    pub scenario: String,
    /// The hash of its file.
    text: String,
    pub agent: AgentName,
    pub via: CollectionMode,
    pub files: BTreeSet<String>,
}

fn note(changes: &CheckoutChanges, places: &AppDirectories) -> PathBuf {
    places.cache.join("reached").join(cache::sha256(
        changes.checkout.root.as_os_str().as_encoded_bytes(),
    ))
}

impl ReachedFilesCache {
    pub fn load(changes: &CheckoutChanges, places: &AppDirectories) -> Self {
        let noted = cache::read_cached_json::<Self>(&note(changes, places))
            .filter(|noted| noted.base == changes.base);
        noted.unwrap_or_else(|| Self {
            base: changes.base.clone(),
            ..Self::default()
        })
    }

    /// Without it, more is run than need be.
    pub fn save(&self, changes: &CheckoutChanges, places: &AppDirectories) {
        let _ = cache::write_cached_json(&note(changes, places), self);
    }

    pub fn record_run(&mut self, run: &JudgedRun, entry: &ScenarioEntry, hits: &GoCoverageProfile) {
        let (scenario, agent, via) = (
            entry.scenario.id.clone(),
            run.meta.agent(),
            run.meta.collection_mode(),
        );
        self.runs
            .retain(|other| (&other.scenario, other.agent, other.via) != (&scenario, agent, via));
        self.runs.push(RunReachedFiles {
            scenario,
            text: cache::sha256(&entry.text),
            agent,
            via,
            files: hits.0.keys().cloned().collect(),
        });
    }

    /// The runs of a scenario as it is now.
    pub fn runs_for_scenario<'a>(
        &'a self,
        entry: &'a ScenarioEntry,
    ) -> impl Iterator<Item = &'a RunReachedFiles> {
        self.runs.iter().filter(|run| {
            run.scenario == entry.scenario.id && run.text == cache::sha256(&entry.text)
        })
    }
}
