//! Which files each run was last measured to reach. It is kept in the cache, for `run --changed`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::agent::AgentName;
use crate::base::cache;
use crate::base::places::Places;
use crate::beacon::changes::Changes;
use crate::format::coverage::Profile;
use crate::format::record::Via;
use crate::format::scenario::Entry;
use crate::store::Judged;

/// The measurements of one checkout.
#[derive(Default, Serialize, Deserialize)]
pub struct Reached {
    /// The branch point at which they were made. After a rebase, any run may reach any file.
    base: String,
    /// The files that have counters.
    pub files: BTreeSet<String>,
    runs: Vec<Measured>,
}

/// One scenario, with one agent, by one path.
#[derive(Serialize, Deserialize)]
pub struct Measured {
    pub scenario: String,
    /// The hash of its file.
    text: String,
    pub agent: AgentName,
    pub via: Via,
    pub files: BTreeSet<String>,
}

fn note(changes: &Changes, places: &Places) -> PathBuf {
    places.cache.join("reached").join(cache::sha256(
        changes.checkout.root.as_os_str().as_encoded_bytes(),
    ))
}

impl Reached {
    pub fn recall(changes: &Changes, places: &Places) -> Self {
        let noted = cache::recall::<Self>(&note(changes, places))
            .filter(|noted| noted.base == changes.base);
        noted.unwrap_or_else(|| Self {
            base: changes.base.clone(),
            ..Self::default()
        })
    }

    /// Without it, more is run than need be.
    pub fn remember(&self, changes: &Changes, places: &Places) {
        let _ = cache::remember(&note(changes, places), self);
    }

    pub fn add(&mut self, run: &Judged, entry: &Entry, hits: &Profile) {
        let (scenario, agent, via) = (entry.scenario.id.clone(), run.meta.agent(), run.meta.via());
        self.runs
            .retain(|other| (&other.scenario, other.agent, other.via) != (&scenario, agent, via));
        self.runs.push(Measured {
            scenario,
            text: cache::sha256(&entry.text),
            agent,
            via,
            files: hits.0.keys().cloned().collect(),
        });
    }

    /// The runs of a scenario as it is now.
    pub fn runs_of<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Measured> {
        self.runs.iter().filter(|run| {
            run.scenario == entry.scenario.id && run.text == cache::sha256(&entry.text)
        })
    }
}
