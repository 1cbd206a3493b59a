//! Pairs each run of an earlier set with the matching run of a later set, and compares each pair.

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

/// A summary of one of the two runs in a comparison.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ComparedRun {
    /// The path of the run's directory or archive.
    pub dir: String,
    pub outcome: VerdictOutcome,
    pub tested: TestedConfiguration,
    /// How many events were logged with each action.
    pub actions: BTreeMap<String, u64>,
    /// The reasons to think that the run's build of Beacon was older than its sources.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stale: Vec<String>,
    /// One line for each of the run's failures and other warnings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
}

/// The comparison of two runs of one scenario.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RunPairDiff {
    pub scenario: String,
    pub before: ComparedRun,
    pub after: ComparedRun,
    /// The differences between the runs, with regressions first.
    pub changes: Vec<DiffChange>,
}

/// The comparison of two sets of runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct RunSetDiff {
    /// The compared pairs of runs. Pairs with a regression come first.
    pub scenarios: Vec<RunPairDiff>,
    /// The ids of the scenarios that only the earlier set has.
    pub only_before: BTreeSet<String>,
    /// The ids of the scenarios that only the later set has.
    pub only_after: BTreeSet<String>,
}

/// Returns a line for the verdict's reason and for each failure and warning. The warning about a
/// stale build is left out, because [`ComparedRun::stale`] reports that.
fn failure_and_warning_lines(verdict: &Verdict) -> Vec<String> {
    let serious_findings = verdict.findings.iter().filter(|finding| {
        finding.severity != FindingSeverity::Info && finding.check != "build.fresh"
    });
    let lines = serious_findings.map(|finding| {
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
    /// Returns the scenario's id, followed by the agent unless that is the default one.
    pub fn title(&self) -> String {
        self.after.tested.agent.label_unless_default().map_or_else(
            || self.scenario.clone(),
            |agent| format!("{} {agent}", self.scenario),
        )
    }

    /// Compares two runs of one scenario.
    fn between(before: &RunDiffProfile, after: &RunDiffProfile) -> Self {
        let mut changes = DiffChangeCollector {
            before,
            after,
            list: Vec::new(),
        };
        verdicts::compare_outcomes(&mut changes);
        verdicts::compare_failures(&mut changes);
        verdicts::compare_gaps_and_threat_rules(&mut changes);
        events::compare(&mut changes);
        calls::compare(&mut changes);
        values::compare_usage_totals(&mut changes);
        values::compare_field_values(&mut changes);
        changes
            .list
            .sort_by_key(|change| (change.direction, change.topic));
        let summarise = |run: &RunDiffProfile| ComparedRun {
            dir: run.dir.display().to_string(),
            outcome: run.outcome,
            tested: TestedConfiguration::from_meta(&run.meta),
            actions: run.actions.clone(),
            stale: run.meta.build.stale.clone(),
            findings: run
                .verdict
                .iter()
                .flat_map(failure_and_warning_lines)
                .collect(),
        };
        Self {
            scenario: before.meta.run.scenario.clone().unwrap_or_default(),
            before: summarise(before),
            after: summarise(after),
            changes: changes.list,
        }
    }

    /// Returns how many changes have this direction.
    pub fn count(&self, direction: ChangeDirection) -> usize {
        self.changes
            .iter()
            .filter(|change| change.direction == direction)
            .count()
    }
}

impl RunSetDiff {
    /// Reads the runs at these paths, pairs them by scenario, and compares each pair. Among repeats
    /// of a run, the one with the worst outcome is used. Fails if no pair is found.
    pub fn between(before: &[PathBuf], after: &[PathBuf]) -> Result<Self> {
        let read_profiles = |paths: &[PathBuf]| {
            paths
                .par_iter()
                .map(|path| RunDiffProfile::read(path))
                .collect::<Result<Vec<_>>>()
        };
        let (before, after) = (read_profiles(before)?, read_profiles(after)?);
        let (old, new) = (
            worst_run_by_pairing_key(&before, &after),
            worst_run_by_pairing_key(&after, &before),
        );
        let pairs = old
            .iter()
            .filter_map(|(key, old)| Some(RunPairDiff::between(old, new.get(key)?)));
        let mut scenarios: Vec<RunPairDiff> = pairs.collect();
        scenarios.sort_by_key(|pair| pair.count(ChangeDirection::Regression) == 0);
        let unpaired_ids = |side: &BTreeMap<RunPairingKey<'_>, &RunDiffProfile>| {
            let ids = side
                .keys()
                .map(|key| key.0)
                .filter(|id| scenarios.iter().all(|pair| pair.scenario != *id));
            ids.map(str::to_owned).collect::<BTreeSet<String>>()
        };
        let (only_before, only_after) = (unpaired_ids(&old), unpaired_ids(&new));
        if scenarios.is_empty() {
            let join_ids = |ids: &BTreeSet<String>| {
                if ids.is_empty() {
                    "nothing".to_owned()
                } else {
                    Vec::from_iter(ids.iter().cloned()).join(", ")
                }
            };
            let message = format!(
                "the two sides share no scenario: one has {}, the other {}",
                join_ids(&only_before),
                join_ids(&only_after)
            );
            return Err(UserError::new(message).with_fix("compare runs of the same scenario"));
        }
        Ok(Self {
            scenarios,
            only_before,
            only_after,
        })
    }

    /// Returns how many changes have this direction, over all the pairs.
    pub fn count(&self, direction: ChangeDirection) -> usize {
        self.scenarios
            .iter()
            .map(|pair| pair.count(direction))
            .sum()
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
        // The values of a property among the runs of this scenario. If the sets have an agent in
        // common, only the runs of this run's agent count.
        let distinct_values = |runs: &[RunDiffProfile],
                               property: fn(&RunMeta) -> Option<String>|
         -> BTreeSet<Option<String>> {
            let peers = runs
                .iter()
                .filter(is_same_scenario)
                .filter(|run| !has_common_agent || is_same_agent(run));
            peers.map(|run| property(&run.meta)).collect()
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
            .or_insert(profile);
        if (profile.outcome, meta.run.started_at)
            > (worst_run.outcome, worst_run.meta.run.started_at)
        {
            *worst_run = profile;
        }
    }
    chosen
}
