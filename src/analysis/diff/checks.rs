//! Follows each of the judge's checks from the earlier run to the later one, and decides whether
//! its record became wrong, became right, or is wrong in the same way on both sides.
//!
//! A *hop* is a step from one record of a run to the next: did → sent, sent → logged, and logged →
//! forwarded. A fault that moves to a later hop is progress.

use std::cmp::Ordering;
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

/// A wrong value that shares at least this many bytes with the start of the right one was cut short.
const MIN_CUT_VALUE_BYTES: usize = 32;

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
            results.has_intermittent_fault
                || assertion.is_some_and(|name| skipped_assertions.contains(name))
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
                let progress = match self.results[1].faults.is_empty() {
                    true => "fixed",
                    false => "partly fixed",
                };
                let cause = format!("{progress}: {}", self.describe(fault));
                (ChangeDirection::Improvement, fault, cause)
            }
            CheckChange::NewWithGap(fault) => {
                let cause = format!("something new has the {}", self.describe(fault));
                (ChangeDirection::Neutral, fault, cause)
            }
            CheckChange::Uncovered(fault) if fault.gap.is_some() => {
                found.inherited.insert(self.describe(fault));
                return;
            }
            CheckChange::Uncovered(fault) => {
                let cause = format!("gets further, but {}", self.describe(fault));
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

    fn classify(&self) -> CheckChange<'a> {
        match self.results.map(earliest_fault) {
            [None, None] => CheckChange::Same,
            [Some(old), Some(new)] => self.compare_faults(old, new),
            [None, Some(new)] if self.results[0].passes_at(new.hop).count > 0 => {
                CheckChange::Worse(new)
            }
            [Some(old), None] if self.results[1].passes_at(old.hop).count > 0 => {
                CheckChange::Better(old)
            }
            // The other run did not make this check.
            [None, Some(new)] if self.is_hidden_in(0, new) => CheckChange::Uncovered(new),
            [None, Some(new)] if self.occurs_elsewhere_in(0, new) => CheckChange::Inherited(new),
            [None, Some(new)] if new.gap.is_some() && self.is_new_record() => {
                CheckChange::NewWithGap(new)
            }
            [None, Some(new)] => CheckChange::Worse(new),
            [Some(old), None] if self.is_hidden_in(1, old) || self.occurs_elsewhere_in(1, old) => {
                CheckChange::Same
            }
            [Some(old), None] => CheckChange::Better(old),
        }
    }

    /// Decides between two runs in which the check fails.
    fn compare_faults(&self, old: &'a TracedFault, new: &'a TracedFault) -> CheckChange<'a> {
        let [before, after] = self.results;
        // A fault that both runs have must not hide a change at a later hop.
        if old.hop == new.hop {
            if let Some(fault) = fault_at_sound_hop(after, before) {
                return CheckChange::Worse(fault);
            }
            if let Some(fault) = fault_at_sound_hop(before, after) {
                return CheckChange::Better(fault);
            }
        }

        let first_unexcused =
            |results: &'a CheckResults| results.faults.iter().find(|fault| fault.gap.is_none());
        // Records that share an id are told apart only by how many are right and how many wrong.
        let fault_counts = before.faults.len().cmp(&after.faults.len());
        let passed_counts = after
            .passes_at(old.hop)
            .count
            .cmp(&before.passes_at(old.hop).count);

        let progress = hop_order(new.hop)
            .cmp(&hop_order(old.hop))
            .then(compare_wrong_values(old, new))
            .then(if fault_counts == passed_counts {
                fault_counts
            } else {
                Ordering::Equal
            });
        match (progress, first_unexcused(before), first_unexcused(after)) {
            (Ordering::Greater, ..) => CheckChange::Better(old),
            (Ordering::Less, ..) => CheckChange::Worse(new),
            // No gap describes the fault any longer, so it is another fault.
            (_, None, Some(unexcused)) => CheckChange::Worse(unexcused),
            (_, Some(unexcused), None) => CheckChange::Better(unexcused),
            _ => CheckChange::Inherited(new),
        }
    }

    /// Whether the run on this side could not have shown `fault`, because something went wrong with
    /// the record before that.
    fn is_hidden_in(&self, side: usize, fault: &TracedFault) -> bool {
        let run = self.runs[side];
        if !run.has_beacon_started() {
            return true;
        }
        let Some(checks) = run.checks_of(self.record) else {
            return false;
        };
        let other_checks = self.runs[1 - side].checks_of(self.record);
        checks.iter().any(|(check, results)| {
            let Some(earlier) = earliest_fault(results) else {
                return false;
            };
            let is_on_both_sides = other_checks
                .and_then(|checks| earliest_fault(checks.get(check)?))
                .is_some_and(|other| other.hop == earlier.hop);
            let comes_first =
                concerns_whole_record(check) || hop_order(earlier.hop) < hop_order(fault.hop);
            comes_first && !is_on_both_sides
        })
    }

    /// Whether the earlier run lacks the record, and so was neither right nor wrong about it. Other
    /// checks, such as the one for invented events, record only their failures.
    fn is_new_record(&self) -> bool {
        let records_its_passes =
            self.record.stage.is_some() || self.check.rule == JudgeRule::Report;
        records_its_passes && self.runs[0].checks_of(self.record).is_none()
    }

    /// Whether the run on this side lacks the record, and has the same fault in another. Timing
    /// decides, for example, which records are in an export that is lost.
    fn occurs_elsewhere_in(&self, side: usize, fault: &TracedFault) -> bool {
        let run = self.runs[side];
        if run.checks_of(self.record).is_some() {
            return false;
        }
        let is_named = matches!(self.record.subject, RecordSubject::Named(_));
        if is_named && (fault.gap.is_none() || fault.rule == JudgeRule::Secret) {
            return false;
        }
        let mut results = run
            .trace
            .checks_by_record
            .values()
            .filter_map(|checks| checks.get(self.check));
        results.any(|results| {
            let mut faults = results.faults.iter();
            faults.any(|other| other.hop == fault.hop && other.gap == fault.gap)
        })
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
                Some((Some(found), Some(expected))) => format!("{found} in place of {expected}"),
                Some((None, None)) => "not as the mappings say".to_owned(),
                None => "as the mappings say".to_owned(),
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
            return faults.map(|fault| match fault.map(|fault| fault.hop) {
                None => "logged".to_owned(),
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

/// Returns a fault of `results` at a hop where the check only passes in the `other` run.
fn fault_at_sound_hop<'a>(
    results: &'a CheckResults,
    other: &CheckResults,
) -> Option<&'a TracedFault> {
    results.faults.iter().find(|fault| {
        other.passes_at(fault.hop).count > 0
            && other.faults.iter().all(|known| known.hop != fault.hop)
    })
}

/// Returns the fault at the earliest hop. Of several, one that no gap excuses comes first.
fn earliest_fault(results: &CheckResults) -> Option<&TracedFault> {
    let faults = results.faults.iter();
    faults.min_by_key(|fault| (hop_order(fault.hop), fault.gap.is_some()))
}

/// Returns `Greater` if the `new` wrong value is better than the `old` one. A longer start of the
/// right text is better than a shorter one, which is better than nothing. Nothing is better than a
/// false value.
fn compare_wrong_values(old: &TracedFault, new: &TracedFault) -> Ordering {
    let Some(expected) = old.expected.as_deref() else {
        return Ordering::Equal;
    };
    if old.expected != new.expected {
        return Ordering::Equal;
    }
    let rank = |fault: &TracedFault| match &fault.found {
        None => Some(0),
        Some(found) => {
            let pairs = found.bytes().zip(expected.bytes());
            let shared_bytes = pairs.take_while(|(left, right)| left == right).count();
            (shared_bytes >= MIN_CUT_VALUE_BYTES).then_some(shared_bytes)
        }
    };
    rank(new).cmp(&rank(old))
}
