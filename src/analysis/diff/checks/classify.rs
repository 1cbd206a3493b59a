//! Decides whether a record became wrong, became right, or is wrong in the same way on both sides.
//!
//! A *hop* is a step from one record of a run to the next: did → sent, sent → logged, and logged →
//! forwarded. A fault that moves to a later hop is progress.
//!
//! If the record was not right on the base either:
//!
//! - It is an improvement if more of a truncated text is logged, or if the fault shows only now
//!   because the base lost or misread the whole record.
//! - It is inherited if it is a known gap that shows only because a lost report of the same call is
//!   now logged.
//! - It is a behaviour change if it is a known gap in a record, or in a check of `doctor`, that the
//!   base does not have.
//! - It is a regression if the fault moves to an earlier hop, turns from a missing value into a
//!   false one, or no longer fits its gap.

use std::cmp::Ordering;

use super::{CheckChange, FollowedCheck, concerns_whole_record, earliest_fault};
use crate::analysis::judge::trace::{
    CheckResults, RecordId, RecordSubject, TracedFault, hop_order,
};
use crate::format::scenario::JudgeRule;

/// A wrong value that shares at least this many bytes with the start of the right one was cut short.
const MIN_CUT_VALUE_BYTES: usize = 32;

impl<'a> FollowedCheck<'a> {
    pub(super) fn classify(&self) -> CheckChange<'a> {
        match self.results.map(earliest_fault) {
            [None, None] => CheckChange::Same,
            [Some(_), None] if self.results[1].has_intermittent_fault => CheckChange::Same,
            [None, Some(new)] if self.results[0].has_intermittent_fault && new.gap.is_some() => {
                CheckChange::Inherited(new)
            }
            [Some(old), Some(new)] => self.compare_faults(old, new),
            [None, Some(new)] if new.gap.is_some() && self.has_subject_lost_report_in(0) => {
                CheckChange::Uncovered(new)
            }
            [Some(old), None] if old.gap.is_some() && self.has_subject_lost_report_in(1) => {
                CheckChange::Same
            }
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

    /// Whether only the run on this side has lost another report of the same prompt or call. That can
    /// keep a known gap from showing: nothing is logged twice if its hook logs nothing.
    fn has_subject_lost_report_in(&self, side: usize) -> bool {
        let is_lost = |side: usize, record: &RecordId| {
            let mut checks = self.runs[side].checks_of(record).into_iter().flatten();
            checks.any(|(check, results)| check.is_presence() && !results.faults.is_empty())
        };
        let mut records = self.runs[side].trace.checks_by_record.keys();
        records.any(|other| {
            other.subject == self.record.subject
                && other != self.record
                && is_lost(side, other)
                && !is_lost(1 - side, other)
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
