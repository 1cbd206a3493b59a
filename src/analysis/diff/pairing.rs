//! Pairs each run of an earlier set with the matching run of a later set.

use std::collections::{BTreeMap, BTreeSet};

use super::run_pair::RunToCompare;
use crate::store::meta::RunMeta;

/// The runs of two sets, paired as far as possible.
pub struct PairedRuns<'a> {
    /// Each is `[before, after]`.
    pub pairs: Vec<[&'a RunToCompare; 2]>,
    pub only_before: Vec<&'a RunToCompare>,
    pub only_after: Vec<&'a RunToCompare>,
}

/// Pairs runs by scenario, agent and collection mode. Among repeats of a run, the one with the worst
/// outcome is used.
pub fn pair_runs<'a>(before: &'a [RunToCompare], after: &'a [RunToCompare]) -> PairedRuns<'a> {
    let mut later_runs = worst_run_by_pairing_key(after, before);
    let mut pairs = Vec::new();
    let mut only_before = Vec::new();
    for (key, earlier) in worst_run_by_pairing_key(before, after) {
        match later_runs.remove(&key) {
            Some(later) => pairs.push([earlier, later]),
            None => only_before.push(earlier),
        }
    }
    PairedRuns {
        pairs,
        only_before,
        only_after: later_runs.into_values().collect(),
    }
}

/// The key that two runs must share to be paired: the scenario's id, and three optional parts.
///
/// The parts are normally `[agent, agent version, collection mode]`, where the mode is the choice
/// of `--via`. For a replay, which resends an earlier run's telemetry, they are
/// `[name of that run, None, None]`.
type RunPairingKey<'a> = (&'a str, [Option<String>; 3]);

/// Returns one run of `side` for each pairing key: the one with the worst outcome, and among those
/// the newest.
///
/// A part of the key is `None` if it would keep the runs from pairing with those of `other`, the
/// opposite set. For example, if the two sets used different versions of the agent, the version is
/// left out.
fn worst_run_by_pairing_key<'a>(
    side: &'a [RunToCompare],
    other: &[RunToCompare],
) -> BTreeMap<RunPairingKey<'a>, &'a RunToCompare> {
    let mut chosen: BTreeMap<RunPairingKey<'a>, &RunToCompare> = BTreeMap::new();
    for candidate in side {
        let meta = &candidate.run.meta;
        let is_same_scenario = |run: &&RunToCompare| run.run.meta.run.scenario == meta.run.scenario;
        let is_same_agent = |run: &&RunToCompare| run.run.meta.agent() == meta.agent();
        let has_agent = |runs: &[RunToCompare], agent| {
            runs.iter()
                .filter(is_same_scenario)
                .any(|run| run.run.meta.agent() == agent)
        };
        let has_common_agent = side
            .iter()
            .filter(is_same_scenario)
            .any(|run| has_agent(other, run.run.meta.agent()));
        // The values of a property among the runs of this scenario. If the sets have an agent in
        // common, only the runs of this run's agent count.
        let distinct_values = |runs: &[RunToCompare],
                               property: fn(&RunMeta) -> Option<String>|
         -> BTreeSet<Option<String>> {
            let peers = runs
                .iter()
                .filter(is_same_scenario)
                .filter(|run| !has_common_agent || is_same_agent(run));
            peers.map(|run| property(&run.run.meta)).collect()
        };
        // This run's value of a property, but only if both sets have exactly the same values of it.
        let value_if_shared = |property: fn(&RunMeta) -> Option<String>| {
            property(meta)
                .filter(|_| distinct_values(side, property) == distinct_values(other, property))
        };
        let collection_mode: fn(&RunMeta) -> Option<String> =
            |meta| Some(meta.collection_mode().to_string());
        let has_common_mode = !distinct_values(side, collection_mode)
            .is_disjoint(&distinct_values(other, collection_mode));
        let variant = match value_if_shared(|meta| meta.run.replay_of.clone()) {
            Some(replayed) => [Some(replayed), None, None],
            None => [
                has_common_agent.then(|| meta.agent().to_string()),
                value_if_shared(|meta| meta.agent_version().cloned()),
                collection_mode(meta).filter(|_| has_common_mode),
            ],
        };
        let worst_run = chosen
            .entry((meta.run.scenario.as_deref().unwrap_or_default(), variant))
            .or_insert(candidate);
        if (candidate.outcome, meta.run.started_at)
            > (worst_run.outcome, worst_run.run.meta.run.started_at)
        {
            *worst_run = candidate;
        }
    }
    chosen
}
