//! Says what changes from one version of an agent to the next, for a batch that ran several.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::agent::AgentName;
use crate::base::text::{list_first, pluralize};
use crate::format::record::CollectionMode;
use crate::store::JudgedRun;
use crate::store::verdict::VerdictOutcome;

/// The most scenarios, gaps or actions that one part of the line names.
const MAX_NAMED_ITEMS: usize = 2;

/// The differences between the runs of two versions of one agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct AgentUpgrade {
    pub agent: AgentName,
    pub from: String,
    pub to: String,
    /// The number of combinations of scenario and collection mode that both versions ran.
    pub compared: usize,
    /// The scenarios that pass only with the older version.
    pub stop_passing: BTreeSet<String>,
    /// The scenarios that pass only with the newer version.
    pub start_passing: BTreeSet<String>,
    /// The known gaps that occur only with the newer version.
    pub new_gaps: BTreeSet<String>,
    /// The known gaps that occur only with the older version.
    pub gone_gaps: BTreeSet<String>,
    /// The actions, such as `file.read`, that are logged only with the newer version.
    pub new_actions: BTreeSet<String>,
    /// The actions that are logged only with the older version.
    pub gone_actions: BTreeSet<String>,
}

/// The runs of one version of an agent, by scenario and collection mode.
type VersionRuns<'a> = BTreeMap<(&'a str, CollectionMode), Vec<&'a JudgedRun>>;

impl AgentUpgrade {
    /// Returns an upgrade for each two neighbouring versions of an agent among `runs`.
    pub(super) fn from_runs(runs: &[JudgedRun]) -> Vec<Self> {
        let mut runs_by_release: BTreeMap<(AgentName, String), VersionRuns<'_>> = BTreeMap::new();
        for run in runs.iter().filter(|run| run.meta.run.replay_of.is_none()) {
            let release = run.meta.agent_release();
            if let (Some(agent), Some(version)) = (release.real_agent(), release.version) {
                let version_runs = runs_by_release.entry((agent, version)).or_default();
                let combination = (run.verdict.scenario.as_str(), run.meta.collection_mode());
                version_runs.entry(combination).or_default().push(run);
            }
        }
        let mut releases = Vec::from_iter(runs_by_release);
        releases.sort_by_cached_key(|((agent, version), _)| {
            (*agent, nodejs_semver::Version::parse(version).ok())
        });

        let mut upgrades = Vec::new();
        for [((agent, from), older), ((next_agent, to), newer)] in releases.array_windows() {
            if agent == next_agent {
                upgrades.push(Self {
                    agent: *agent,
                    from: from.clone(),
                    to: to.clone(),
                    ..Self::between(older, newer)
                });
            }
        }
        upgrades
    }

    /// Compares the combinations that both versions ran.
    fn between(older: &VersionRuns<'_>, newer: &VersionRuns<'_>) -> Self {
        let mut upgrade = Self::default();
        let mut before = VersionBehaviour::default();
        let mut after = VersionBehaviour::default();
        for (combination, older_runs) in older {
            let Some(newer_runs) = newer.get(combination) else {
                continue;
            };
            upgrade.compared += 1;
            let scenario = combination.0.to_owned();
            match (have_all_passed(older_runs), have_all_passed(newer_runs)) {
                (true, false) => upgrade.stop_passing.extend([scenario]),
                (false, true) => upgrade.start_passing.extend([scenario]),
                // A run that did not finish would seem to lack every gap and action.
                _ if older_runs.iter().chain(newer_runs).all(is_conclusive) => {
                    before.add(older_runs);
                    after.add(newer_runs);
                }
                _ => {}
            }
        }
        upgrade.new_gaps = &after.gaps - &before.gaps;
        upgrade.gone_gaps = &before.gaps - &after.gaps;
        upgrade.new_actions = &after.actions - &before.actions;
        upgrade.gone_actions = &before.actions - &after.actions;
        upgrade
    }
}

fn have_all_passed(runs: &[&JudgedRun]) -> bool {
    runs.iter()
        .all(|run| run.verdict.outcome == VerdictOutcome::Pass)
}

fn is_conclusive(run: &&JudgedRun) -> bool {
    run.verdict.outcome.is_conclusive()
}

/// What the runs of one version had in all.
#[derive(Default)]
struct VersionBehaviour {
    gaps: BTreeSet<String>,
    actions: BTreeSet<String>,
}

impl VersionBehaviour {
    fn add(&mut self, runs: &[&JudgedRun]) {
        for JudgedRun { verdict, .. } in runs {
            self.gaps
                .extend(verdict.known_gaps.iter().map(|gap| gap.id.clone()));
            self.actions
                .extend(verdict.action_histogram.keys().cloned());
        }
    }
}

/// Writes one line, such as `Upgrading claude 2.1.220 → 2.1.358: no longer passes s07-denied-tool`.
impl fmt::Display for AgentUpgrade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut changes = Vec::new();
        for (label, names) in [
            ("no longer passes", &self.stop_passing),
            ("now passes", &self.start_passing),
            ("adds the known gap", &self.new_gaps),
            ("ends the known gap", &self.gone_gaps),
            ("Beacon now logs", &self.new_actions),
            ("Beacon no longer logs", &self.gone_actions),
        ] {
            if !names.is_empty() {
                let names = Vec::from_iter(names.iter().cloned());
                changes.push(format!("{label} {}", list_first(&names, MAX_NAMED_ITEMS)));
            }
        }
        if changes.is_empty() {
            let runs = pluralize(self.compared, "run");
            changes.push(format!(
                "no outcome, known gap or kind of event changes in {runs}"
            ));
        }
        let Self {
            agent, from, to, ..
        } = self;
        write!(f, "Upgrading {agent} {from} → {to}: {}", changes.join("; "))
    }
}
