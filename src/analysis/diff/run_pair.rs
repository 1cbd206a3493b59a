//! Compares two runs of one scenario.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use super::assertions::{OwnAssertion, compare_own_assertion};
use super::change::{
    ChangeDirection, ChangeTopic, DiffChange, RecordDifference, merge_differences,
};
use super::checks::compare_checks;
use super::events::compare_events;
use super::outcomes;
use super::snapshots::{
    SnapshotCause, SnapshotSamples, SnapshotSide, group_by_cause, read_snapshot,
};
use super::traced_run::TracedRun;
use crate::analysis::judge::NoiseMask;
use crate::analysis::judge::trace::RecordId;
use crate::base::error::{Result, UserError};
use crate::format::record::CollectionMode;
use crate::format::scenario::{GapsAndMappings, Scenario, ScenarioEntry};
use crate::store::fingerprint::RunFingerprint;
use crate::store::history::TestedConfiguration;
use crate::store::meta::ModelKind;
use crate::store::verdict::{FindingSeverity, Verdict, VerdictOutcome};
use crate::store::{self, SavedRun};

/// A saved run with its saved result.
pub struct RunToCompare {
    pub run: SavedRun,
    pub outcome: VerdictOutcome,
    /// `None` if the outcome is known only from `fingerprint.json`.
    verdict: Option<Verdict>,
    actions: BTreeMap<String, u64>,
}

impl RunToCompare {
    /// Opens the run at `path`. Fails if it cannot be read, or has no saved outcome.
    pub fn open(path: &Path) -> Result<Self> {
        let run = SavedRun::open(path)?;
        let verdict = run.read_verdict()?;
        let (outcome, actions) = match &verdict {
            Some(verdict) => (verdict.outcome, verdict.action_histogram.clone()),
            None => {
                let Some(saved) = run.read_json::<RunFingerprint>(store::FINGERPRINT)? else {
                    return Err(UserError::new(format!("{} has no verdict", path.display()))
                        .with_fix("judge it with `beacon-sandbox verify`"));
                };
                (saved.outcome, saved.actions.unwrap_or_default())
            }
        };
        Ok(Self {
            run,
            outcome,
            verdict,
            actions,
        })
    }

    /// Whether the run's files allow it to be judged again.
    fn has_evidence(&self) -> bool {
        self.run.has_file(store::LOG)
            || self.run.meta.is_snapshot()
            || self.run.meta.conduct.failure.is_some()
    }

    fn saved_scenario(&self) -> Option<ScenarioEntry> {
        ScenarioEntry::read_or_first_error(&self.run.file_path(store::SCENARIO)).ok()
    }

    fn summarise(&self) -> ComparedRun {
        ComparedRun {
            dir: self.run.path.display().to_string(),
            outcome: self.outcome,
            tested: TestedConfiguration::from_meta(&self.run.meta),
            actions: self.actions.clone(),
            stale: self.run.meta.build.stale.clone(),
            findings: self
                .verdict
                .iter()
                .flat_map(failure_and_warning_lines)
                .collect(),
        }
    }
}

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

/// Returns a line for the verdict's reason and for each failure and warning. The warning about a
/// stale build is left out, because [`ComparedRun::stale`] reports that.
fn failure_and_warning_lines(verdict: &Verdict) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(reason) = verdict.standalone_reason() {
        lines.push(format!("{}: {reason}", verdict.outcome));
    }
    for finding in &verdict.findings {
        if finding.severity != FindingSeverity::Info && finding.check != "build.fresh" {
            lines.push(format!(
                "{} {}: {}",
                finding.severity, finding.check, finding.summary
            ));
        }
    }
    lines
}

/// The comparison of two runs of one scenario.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RunPairDiff {
    pub scenario: String,
    /// The name of the saved run that both are replays of, if they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<String>,
    pub before: ComparedRun,
    pub after: ComparedRun,
    /// The differences between the runs, with regressions first.
    pub changes: Vec<DiffChange>,
    /// The differences that did not repeat when the runs were made again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unconfirmed: Vec<DiffChange>,
    /// The causes of the faults that both runs have.
    pub inherited: BTreeSet<String>,
    /// The fields that neither run logs as the mappings say, as when a field is accepted and then
    /// removed again. That is no regression, but it fails `run`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub broken_mappings: BTreeSet<String>,
    /// The assertions that the tested branch adds or edits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own_assertions: Vec<OwnAssertion>,
}

impl RunPairDiff {
    fn without_changes(before: &RunToCompare, after: &RunToCompare) -> Self {
        Self {
            scenario: before.run.scenario_id().to_owned(),
            replay_of: after.run.meta.run.replay_of.clone(),
            before: before.summarise(),
            after: after.summarise(),
            changes: Vec::new(),
            unconfirmed: Vec::new(),
            inherited: BTreeSet::new(),
            broken_mappings: BTreeSet::new(),
            own_assertions: Vec::new(),
        }
    }

    /// Compares the runs at two paths by their outcomes alone.
    pub fn of_outcomes(before: &Path, after: &Path) -> Result<Self> {
        let mut pair =
            Self::without_changes(&RunToCompare::open(before)?, &RunToCompare::open(after)?);
        let change = outcomes::compare_outcomes([pair.before.outcome, pair.after.outcome], true);
        pair.changes = merge_differences(Vec::from_iter(change));
        Ok(pair)
    }

    /// Compares two runs of one scenario. Fails if the files of either cannot be read.
    pub(super) fn between(
        before: &RunToCompare,
        after: &RunToCompare,
        gaps_and_mappings: &GapsAndMappings,
    ) -> Result<Self> {
        let mut pair = Self::without_changes(before, after);
        let scenarios = [before, after].map(RunToCompare::saved_scenario);
        let is_scripted = after.run.meta.setup.model == Some(ModelKind::Scripted);
        let outcome_change =
            outcomes::compare_outcomes([before.outcome, after.outcome], is_scripted);

        let mut differences = Vec::new();
        let can_compare_records = [before, after]
            .iter()
            .all(|run| run.outcome.is_conclusive() && run.has_evidence());
        if can_compare_records && !after.run.meta.is_snapshot() {
            differences = pair.compare_records([before, after], &scenarios, gaps_and_mappings)?;
        }
        // Without its scenario, a run may have failed a check that could not be made again.
        let lacks_scenario = scenarios.iter().any(Option::is_none);
        if let Some(change) = outcome_change
            && (!can_compare_records || lacks_scenario)
            && differences
                .iter()
                .all(|other| other.key.direction != change.key.direction)
        {
            differences.push(change);
        }
        differences.extend(outcomes::compare_key_leaks(
            [before, after].map(|run| run.verdict.as_ref()),
        ));

        pair.changes = merge_differences(differences);
        if can_compare_records && after.run.has_file(store::SNAPSHOT) {
            let secrets = scenarios[1]
                .as_ref()
                .map(|entry| entry.scenario.never_logged.clone());
            pair.compare_snapshots([before, after], secrets.unwrap_or_default())?;
        }
        Ok(pair)
    }

    /// Adds how two single snapshots differ, or the requests to the fake services of two other runs.
    fn compare_snapshots(&mut self, runs: [&RunToCompare; 2], secrets: Vec<String>) -> Result<()> {
        let masks = runs.map(|compared| NoiseMask::for_run(&compared.run.meta));
        let mut samples = SnapshotSamples::new(secrets, Some(masks));
        samples.add(SnapshotSide::Base, read_snapshot(&runs[0].run)?);
        samples.add(SnapshotSide::Changed, read_snapshot(&runs[1].run)?);
        self.add_snapshot_causes(&group_by_cause(samples.find_differences()?), &samples)
    }

    /// Adds the changes of these causes, and the faults that both sides of `samples` have.
    pub fn add_snapshot_causes(
        &mut self,
        causes: &[SnapshotCause],
        samples: &SnapshotSamples,
    ) -> Result<()> {
        self.changes
            .extend(causes.iter().flat_map(SnapshotCause::to_changes));
        self.changes.sort_by_key(|change| change.key.direction);
        self.inherited.extend(samples.inherited_faults()?);
        Ok(())
    }

    /// Judges both runs again and returns how their records differ. It also fills in the inherited
    /// faults and the branch's own assertions.
    fn compare_records(
        &mut self,
        [before, after]: [&RunToCompare; 2],
        saved_scenarios: &[Option<ScenarioEntry>; 2],
        gaps_and_mappings: &GapsAndMappings,
    ) -> Result<Vec<RecordDifference>> {
        let no_scenario = Scenario::default();
        // The later scenario judges both runs, unless the earlier run played another session.
        let [earlier_scenario, scenario] = match saved_scenarios {
            [Some(earlier), Some(later)] if earlier.plays_session_of(later) => [&later.scenario; 2],
            [Some(earlier), Some(later)] => [&earlier.scenario, &later.scenario],
            _ => [&no_scenario; 2],
        };
        let own_names = &after.run.meta.run.own_assertions;
        let earlier = TracedRun::read(&before.run, earlier_scenario, own_names, gaps_and_mappings)?;
        let later = TracedRun::read(&after.run, scenario, own_names, gaps_and_mappings)?;
        let runs = [&earlier, &later];

        let mut differences = Vec::new();
        let mut optional_records = BTreeSet::new();
        for assertion in scenario.assertions() {
            if assertion.is_optional() {
                optional_records.insert(RecordId::named(assertion.name()));
            } else if own_names.contains(&assertion.name())
                && let Some((result, difference)) = compare_own_assertion(assertion, runs)
            {
                self.own_assertions.push(result);
                differences.extend(difference);
            }
        }

        let mut checks = compare_checks(runs, own_names);
        checks
            .differences
            .retain(|difference| !optional_records.contains(&difference.record));
        self.inherited = checks.inherited;
        differences.extend(without_consequences(checks.differences));

        if runs.iter().all(|run| run.has_beacon_started()) {
            let verdicts = runs.map(|run| &run.verdict);
            self.broken_mappings = outcomes::mappings_broken_by_both(verdicts);
            differences.extend(compare_events(runs, &gaps_and_mappings.mappings));
            differences.extend(outcomes::compare_warnings(verdicts));
            for rule_change in outcomes::compare_threat_rules(verdicts) {
                if differences
                    .iter()
                    .all(|other| other.record != rule_change.record)
                {
                    differences.push(rule_change);
                }
            }
        }
        Ok(differences)
    }

    /// Whether both runs passed or failed, so that their records could be compared.
    pub fn is_conclusive(&self) -> bool {
        self.before.outcome.is_conclusive() && self.after.outcome.is_conclusive()
    }

    /// Returns the scenario's id, its agent and, unless that is `ci`, its collection mode.
    pub fn title(&self) -> String {
        let tested = &self.after.tested;
        let mut title = self.scenario.clone();
        if tested.agent.is_snapshot() {
            return title;
        }
        if let Some(agent) = tested.agent.label_unless_default() {
            title += &format!(" {agent}");
        }
        if tested.via != CollectionMode::Ci {
            title += &format!(" {}", tested.via);
        }
        title
    }

    /// Returns how many different causes the changes in this direction have.
    pub fn count(&self, direction: ChangeDirection) -> usize {
        let keys = self.changes.iter().map(|change| &change.key);
        let causes = keys
            .filter(|key| key.direction == direction)
            .map(|key| &key.cause);
        causes.collect::<BTreeSet<_>>().len()
    }
}

/// Leaves out the expectations that became met or unmet, if a record changed in the same direction.
/// The record says more about the same thing.
fn without_consequences(mut differences: Vec<RecordDifference>) -> Vec<RecordDifference> {
    let explained_directions: BTreeSet<ChangeDirection> = differences
        .iter()
        .filter(|difference| difference.key.topic != ChangeTopic::Assertion)
        .map(|difference| difference.key.direction)
        .collect();
    differences.retain(|difference| {
        difference.key.topic != ChangeTopic::Assertion
            || !explained_directions.contains(&difference.key.direction)
    });
    differences
}
