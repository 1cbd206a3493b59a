//! Pairing the runs of two sides, and comparing each pair.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

use super::change::{ChangeDirection, DiffChange, DiffChangeCollector};
use super::profile::RunDiffProfile;
use super::{calls, events, values, verdicts};
use crate::base::error::{Result, UserError};
use crate::store::history::TestedConfiguration;
use crate::store::meta::RunMeta;
use crate::store::verdict::{FindingSeverity, Verdict, VerdictOutcome};

/// One of two runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ComparedRun {
    pub dir: String,
    pub outcome: VerdictOutcome,
    pub tested: TestedConfiguration,
    pub actions: BTreeMap<String, u64>,
    /// Reasons to think that its build was older than its sources.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stale: Vec<String>,
    /// Its other warnings, and its failures.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
}

/// Two runs of one scenario.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RunPairDiff {
    pub scenario: String,
    pub before: ComparedRun,
    pub after: ComparedRun,
    /// Regressions first.
    pub changes: Vec<DiffChange>,
}

/// Two sets of runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct RunSetDiff {
    /// Those with regressions first.
    pub scenarios: Vec<RunPairDiff>,
    /// Scenarios that only one side ran.
    pub only_before: BTreeSet<String>,
    pub only_after: BTreeSet<String>,
}

/// A stale build has a list of its own.
fn grave_findings(verdict: &Verdict) -> Vec<String> {
    let grave = verdict.findings.iter().filter(|finding| {
        finding.severity != FindingSeverity::Info && finding.check != "build.fresh"
    });
    let lines = grave.map(|finding| {
        format!(
            "{} {}: {}",
            finding.severity, finding.check, finding.summary
        )
    });
    verdict
        .standalone_reason()
        .map(|reason| format!("{}: {reason}", verdict.outcome))
        .into_iter()
        .chain(lines)
        .collect()
}

impl RunPairDiff {
    /// The scenario, and the agent unless that is the usual one.
    pub fn title(&self) -> String {
        self.after.tested.agent.label_unless_default().map_or_else(
            || self.scenario.clone(),
            |agent| format!("{} {agent}", self.scenario),
        )
    }

    fn between(before: &RunDiffProfile, after: &RunDiffProfile) -> Self {
        let mut changes = DiffChangeCollector {
            before,
            after,
            list: Vec::new(),
        };
        verdicts::outcome(&mut changes);
        verdicts::failures(&mut changes);
        verdicts::gaps_and_rules(&mut changes);
        events::compare(&mut changes);
        calls::compare(&mut changes);
        values::usage(&mut changes);
        values::values(&mut changes);
        changes
            .list
            .sort_by_key(|change| (change.direction, change.topic));
        let side = |run: &RunDiffProfile| ComparedRun {
            dir: run.dir.display().to_string(),
            outcome: run.outcome,
            tested: TestedConfiguration::from_meta(&run.meta),
            actions: run.actions.clone(),
            stale: run.meta.build.stale.clone(),
            findings: run.verdict.iter().flat_map(grave_findings).collect(),
        };
        Self {
            scenario: before.meta.run.scenario.clone().unwrap_or_default(),
            before: side(before),
            after: side(after),
            changes: changes.list,
        }
    }

    pub fn count(&self, direction: ChangeDirection) -> usize {
        self.changes
            .iter()
            .filter(|change| change.direction == direction)
            .count()
    }
}

impl RunSetDiff {
    /// Pairs the runs by scenario. Of repeats, the one with the worst outcome stands for all.
    pub fn between(before: &[PathBuf], after: &[PathBuf]) -> Result<Self> {
        let read = |paths: &[PathBuf]| {
            paths
                .par_iter()
                .map(|path| RunDiffProfile::read(path))
                .collect::<Result<Vec<_>>>()
        };
        let (before, after) = (read(before)?, read(after)?);
        let (old, new) = (group(&before, &after), group(&after, &before));
        let pairs = old
            .iter()
            .filter_map(|(key, old)| Some(RunPairDiff::between(old, new.get(key)?)));
        let mut scenarios: Vec<RunPairDiff> = pairs.collect();
        scenarios.sort_by_key(|one| one.count(ChangeDirection::Regression) == 0);
        let alone = |side: &BTreeMap<RunPairingKey<'_>, &RunDiffProfile>| {
            let ids = side
                .keys()
                .map(|key| key.0)
                .filter(|id| scenarios.iter().all(|one| one.scenario != *id));
            ids.map(str::to_owned).collect::<BTreeSet<String>>()
        };
        let (only_before, only_after) = (alone(&old), alone(&new));
        if scenarios.is_empty() {
            let list = |ids: &BTreeSet<String>| {
                if ids.is_empty() {
                    "nothing".to_owned()
                } else {
                    Vec::from_iter(ids.iter().cloned()).join(", ")
                }
            };
            let what = format!(
                "the two sides share no scenario: one has {}, the other {}",
                list(&only_before),
                list(&only_after)
            );
            return Err(UserError::new(what).with_fix("compare runs of the same scenario"));
        }
        Ok(Self {
            scenarios,
            only_before,
            only_after,
        })
    }

    pub fn count(&self, direction: ChangeDirection) -> usize {
        self.scenarios.iter().map(|one| one.count(direction)).sum()
    }
}

/// The scenario, and what tells its runs apart where both sides have it: the run replayed, or the agent, its version
/// and the path.
type RunPairingKey<'a> = (&'a str, [Option<String>; 3]);

fn group<'a>(
    side: &'a [RunDiffProfile],
    other: &[RunDiffProfile],
) -> BTreeMap<RunPairingKey<'a>, &'a RunDiffProfile> {
    let mut chosen: BTreeMap<RunPairingKey<'a>, &RunDiffProfile> = BTreeMap::new();
    for profile in side {
        let meta = &profile.meta;
        let is_same_scenario = |run: &&RunDiffProfile| run.meta.run.scenario == meta.run.scenario;
        let is_same_agent = |run: &&RunDiffProfile| run.meta.agent() == meta.agent();
        let has_agent = |runs: &[RunDiffProfile], agent| {
            runs.iter()
                .filter(is_same_scenario)
                .any(|run| run.meta.agent() == agent)
        };
        let has_common_agent = side
            .iter()
            .filter(is_same_scenario)
            .any(|run| has_agent(other, run.meta.agent()));
        let values = |runs: &[RunDiffProfile],
                      of: fn(&RunMeta) -> Option<String>|
         -> BTreeSet<Option<String>> {
            let peers = runs
                .iter()
                .filter(is_same_scenario)
                .filter(|run| !has_common_agent || is_same_agent(run));
            peers.map(|run| of(&run.meta)).collect()
        };
        let shared = |of: fn(&RunMeta) -> Option<String>| {
            of(meta).filter(|_| values(side, of) == values(other, of))
        };
        let path: fn(&RunMeta) -> Option<String> = |meta| Some(meta.collection_mode().to_string());
        let has_common_path = !values(side, path).is_disjoint(&values(other, path));
        let variant = match shared(|meta| meta.run.replay_of.clone()) {
            Some(replayed) => [Some(replayed), None, None],
            None => [
                has_common_agent.then(|| meta.agent().to_string()),
                shared(|meta| meta.agent_version().cloned()),
                path(meta).filter(|_| has_common_path),
            ],
        };
        let best = chosen
            .entry((meta.run.scenario.as_deref().unwrap_or_default(), variant))
            .or_insert(profile);
        if (profile.outcome, meta.run.started_at) > (best.outcome, best.meta.run.started_at) {
            *best = profile;
        }
    }
    chosen
}
