//! Follows each of the judge's checks from the earlier run to the later one, and words what became of it.

mod classify;

use std::collections::BTreeSet;

use super::change::{ChangeDirection, ChangeKey, ChangeTopic, RecordDifference, show_values};
use super::traced_run::TracedRun;
use crate::analysis::judge::rule_messages;
use crate::analysis::judge::trace::{
    CheckId, CheckResults, RecordId, RecordSubject, TracedFault, hop_order,
};
use crate::format::record::EvidenceHop;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::ACTION_FIELD;

/// How the checks of two runs differ.
#[derive(Default)]
pub struct CheckDifferences {
    pub differences: Vec<RecordDifference>,
    /// The causes of the faults that both runs have.
    pub inherited: BTreeSet<String>,
}

/// What became of one check of one record.
enum CheckChange<'a> {
    Same,
    /// The fault is that of the later run.
    Worse(&'a TracedFault),
    /// The fault is that of the earlier run.
    Better(&'a TracedFault),
    /// The later run has this fault, in a record that the earlier one lost or misread altogether.
    Uncovered(&'a TracedFault),
    /// The later run has this known gap, in a record that the earlier one does not have at all.
    NewWithGap(&'a TracedFault),
    Inherited(&'a TracedFault),
}

/// One check of one record, with its results in the earlier and in the later run.
struct FollowedCheck<'a> {
    runs: [&'a TracedRun; 2],
    record: &'a RecordId,
    check: &'a CheckId,
    results: [&'a CheckResults; 2],
}

/// Compares every check that either run has, except those of the `skipped_assertions`.
pub fn compare_checks(runs: [&TracedRun; 2], skipped_assertions: &[String]) -> CheckDifferences {
    let mut all_checks = BTreeSet::new();
    for run in runs {
        for (record, checks) in &run.trace.checks_by_record {
            all_checks.extend(checks.keys().map(|check| (record, check)));
        }
    }

    let no_results = CheckResults::default();
    let mut found = CheckDifferences::default();
    for (record, check) in all_checks {
        let results = runs.map(|run| {
            let checks = run.checks_of(record);
            checks
                .and_then(|checks| checks.get(check))
                .unwrap_or(&no_results)
        });
        let is_skipped = results.iter().any(|results| {
            let assertion = results.assertion.as_ref();
            assertion.is_some_and(|name| skipped_assertions.contains(name))
        });
        if !is_skipped {
            let followed = FollowedCheck {
                runs,
                record,
                check,
                results,
            };
            followed.add_to(&mut found);
        }
    }
    found
}

impl<'a> FollowedCheck<'a> {
    fn add_to(&self, found: &mut CheckDifferences) {
        let (direction, fault, cause) = match self.classify() {
            CheckChange::Same => {
                found.differences.extend(self.changed_convention());
                return;
            }
            CheckChange::Inherited(fault) => {
                if self.check.rule != JudgeRule::Expectation {
                    found.inherited.insert(self.describe(fault));
                }
                return;
            }
            CheckChange::Worse(fault) => (ChangeDirection::Regression, fault, self.describe(fault)),
            CheckChange::Better(fault) => {
                let is_fixed = self.results[1].faults.is_empty();
                let progress = if is_fixed { "fixed" } else { "partly fixed" };
                let cause = format!("{progress}: {}", self.describe(fault));
                (ChangeDirection::Improvement, fault, cause)
            }
            CheckChange::NewWithGap(fault) => {
                let cause = format!(
                    "a newly checked event or value has the {}",
                    self.describe(fault)
                );
                (ChangeDirection::Neutral, fault, cause)
            }
            CheckChange::Uncovered(fault) if fault.gap.is_some() => {
                found.inherited.insert(self.describe(fault));
                return;
            }
            CheckChange::Uncovered(fault) => {
                let cause = format!(
                    "more can be checked than before, but {}",
                    self.describe(fault)
                );
                (ChangeDirection::Improvement, fault, cause)
            }
        };

        let topic = match (self.check.rule, &fault.gap) {
            (JudgeRule::Expectation, _) => ChangeTopic::Assertion,
            (JudgeRule::Detection, _) => ChangeTopic::Rule,
            (_, Some(_)) => ChangeTopic::Gap,
            (_, None) => ChangeTopic::Finding,
        };
        found.differences.push(RecordDifference {
            key: ChangeKey {
                direction,
                topic,
                cause,
                field: self.check.field.clone(),
            },
            record: self.record.clone(),
            shown: self.show_results(fault.hop),
            changes_whole_record: concerns_whole_record(self.check),
        });
    }

    /// Returns the difference in a convention that no event shows, such as which files an install leaves.
    fn changed_convention(&self) -> Option<RecordDifference> {
        if !matches!(self.record.subject, RecordSubject::Named(_)) {
            return None;
        }
        let differences = self.results.map(|results| {
            let values = results.other_conventions.iter();
            values
                .map(|value| (&value.found, &value.expected))
                .collect::<BTreeSet<_>>()
        });
        let is_checked_twice = self
            .results
            .iter()
            .all(|results| results.has_any_pass() || !results.other_conventions.is_empty());
        if differences[0] == differences[1] || !is_checked_twice {
            return None;
        }

        let shown = [(0, 1), (1, 0)].map(|(side, other)| {
            match differences[side].difference(&differences[other]).next() {
                Some((Some(found), None)) => format!("has {found}"),
                Some((None, Some(expected))) => format!("lacks {expected}"),
                Some((Some(found), Some(expected))) => format!("{found} instead of {expected}"),
                Some((None, None)) => "differs from the mappings".to_owned(),
                None => "matches the mappings".to_owned(),
            }
        });
        Some(RecordDifference::new(
            ChangeDirection::Neutral,
            ChangeTopic::Convention,
            format!("{} changed", self.record),
            self.record.clone(),
            shown,
        ))
    }

    /// Says what is wrong, in words that are the same for every record with this fault.
    fn describe(&self, fault: &TracedFault) -> String {
        let check_name = self
            .results
            .iter()
            .find_map(|results| results.check_name.as_ref());
        match (&fault.gap, check_name) {
            (_, Some(_)) if fault.rule == JudgeRule::Expectation => {
                "an expectation of the scenario is not met".to_owned()
            }
            (Some(gap), _) => format!("known gap {gap}"),
            (None, Some(name)) => format!("the check {name} fails"),
            (None, None) if fault.rule == JudgeRule::Field && !self.check.field.is_empty() => {
                format!("{} is wrong or missing", self.check.field)
            }
            (None, None) => rule_messages(fault.rule, fault.hop, "the agent").failed,
        }
    }

    fn show_results(&self, hop: EvidenceHop) -> [String; 2] {
        let faults = self.results.map(earliest_fault);
        if self.check.is_presence() {
            return [0, 1].map(|side| match faults[side].map(|fault| fault.hop) {
                None => self.runs[side]
                    .action_of(self.record)
                    .unwrap_or("logged")
                    .to_owned(),
                Some(EvidenceHop::DidToSent) => "not sent".to_owned(),
                Some(_) => "not logged".to_owned(),
            });
        }

        let values = [0, 1].map(|side| match faults[side] {
            Some(fault) => fault.found.as_deref(),
            None => self.results[side].passes_at(hop).value.as_deref(),
        });
        let mut shown = show_values(values);
        for side in [0, 1] {
            if self.runs[side].checks_of(self.record).is_none() {
                shown[side] = "none".to_owned();
            } else if faults[side]
                .is_some_and(|fault| fault.hop == EvidenceHop::DidToSent && fault.found.is_none())
            {
                shown[side] = "not sent".to_owned();
            } else if faults[side].is_none() && (values[side].is_none() || values[0] == values[1]) {
                shown[side] = "right".to_owned();
            }
        }
        shown
    }
}

/// Whether a failure of this check leaves the record's other fields unchecked or meaningless.
fn concerns_whole_record(check: &CheckId) -> bool {
    check.is_presence() || check.field == ACTION_FIELD
}

/// Returns the fault at the earliest hop. Of several, one that no gap excuses comes first.
fn earliest_fault(results: &CheckResults) -> Option<&TracedFault> {
    let faults = results.faults.iter();
    faults.min_by_key(|fault| (hop_order(fault.hop), fault.gap.is_some()))
}
