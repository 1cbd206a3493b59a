//! Matches comparisons against the known gaps, and tracks which gaps occurred and which are fixed.
//!
//! A comparison tests one value of a run under a rule, such as "nothing is logged twice". Its *hop*
//! says between which two stages it looks, such as from what the agent sent to what Beacon logged.
//!
//! A known gap describes a confirmed fault of Beacon or of an agent. It *applies* to a comparison
//! that has the gap's rule and hop and meets its `when` conditions, such as `tool: ^Edit$`. It
//! *excuses* a failure of that comparison only if its `excuses` conditions are met too, such as
//! `logged: ^$`, and the event holds what the gap's `instead` section says. An excused failure does
//! not fail the run.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::findings::CitedOccurrences;
use super::logged_instead::is_logged_instead;
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::rule_table::rule_spec;
use crate::analysis::judge::text_comparison::is_redacted_or_truncated;
use crate::analysis::judge::wording;
use crate::format::scenario::condition::ConditionSet;
use crate::format::scenario::{JudgeRule, KnownGap};
use crate::store::verdict::{EvidenceCitation, GapExample, ObservedGap};

/// A hash of a tool call's number, a field, and the value that an event of the call has there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CallValueKey(u64);

impl CallValueKey {
    /// Returns `None` unless the comparison is of a value that was logged for a tool call.
    fn of(comparison: &RuleComparison<'_>) -> Option<Self> {
        comparison.event_fields?;
        let call = comparison.source()?.call?;
        let mut hasher = DefaultHasher::new();
        (call.number, comparison.field, comparison.logged?).hash(&mut hasher);
        Some(Self(hasher.finish()))
    }
}

/// What happened in one run to the comparisons that one gap applies to.
struct GapObservations<'a> {
    gap: &'a KnownGap,
    /// Whether such a comparison passed, which suggests that the gap is fixed.
    has_passed: bool,
    /// The values of tool calls that passed such a comparison. Each suggests a fix unless the same
    /// value is wrong in another event of that call, as a vague action is when no event has a
    /// better one.
    passed_call_values: HashSet<CallValueKey>,
    /// Whether such a comparison failed in another way than the gap describes.
    has_other_failure: bool,
    /// The failures that this gap excused.
    excused_failures: CitedOccurrences,
    /// The values of the first of those failures.
    example: Option<GapExample>,
}

impl GapObservations<'_> {
    fn has_occurred(&self) -> bool {
        self.excused_failures.has_any()
    }

    /// Whether the fault had a chance to occur, and nothing went wrong.
    fn is_fixed(&self, wrong_call_values: &HashSet<CallValueKey>) -> bool {
        let has_right_value =
            self.has_passed || !self.passed_call_values.is_subset(wrong_call_values);
        has_right_value
            && !self.gap.is_intermittent
            && !self.has_occurred()
            && !self.has_other_failure
    }

    fn to_observed_gap(&self) -> ObservedGap {
        ObservedGap {
            id: self.gap.id.clone(),
            reason: self.gap.reason.clone(),
            evidence: self.excused_failures.evidence(),
        }
    }
}

/// The observations for every known gap that may apply to one run.
pub(super) struct KnownGapTracker<'a> {
    context: &'a JudgeContext<'a>,
    observations: Vec<GapObservations<'a>>,
    /// The values of tool calls that failed a comparison, whether or not a gap excused it.
    wrong_call_values: HashSet<CallValueKey>,
}

impl<'a> KnownGapTracker<'a> {
    pub fn new(context: &'a JudgeContext<'a>) -> Self {
        let observations = context.gaps.iter().map(|&gap| GapObservations {
            gap,
            has_passed: false,
            passed_call_values: HashSet::new(),
            has_other_failure: false,
            excused_failures: CitedOccurrences::default(),
            example: None,
        });
        Self {
            context,
            observations: observations.collect(),
            wrong_call_values: HashSet::new(),
        }
    }

    /// Whether some gap would excuse this comparison if it failed. Nothing is recorded.
    pub fn would_excuse(&self, comparison: &RuleComparison<'_>) -> bool {
        self.observations.iter().any(|observed| {
            is_gap_applicable(self.context, observed.gap, comparison)
                && is_described_failure(self.context, observed.gap, comparison)
        })
    }

    /// Records a passed comparison as a sign that the gaps that apply to it are fixed.
    pub fn record_pass(&mut self, comparison: &RuleComparison<'_>) {
        // If Beacon redacted or truncated the value, it may have removed the very part that a gap
        // is about. Such a pass does not show a fix.
        if comparison.logged.is_some_and(is_redacted_or_truncated) {
            return;
        }
        for observed in &mut self.observations {
            if !is_gap_applicable(self.context, observed.gap, comparison) {
                continue;
            }
            if let Some(call_value) = CallValueKey::of(comparison) {
                observed.passed_call_values.insert(call_value);
            } else {
                observed.has_passed = true;
            }
        }
    }

    /// Records a failed comparison with every gap that excuses it, and returns the last of those
    /// gaps. Returns `None` if no gap excuses the failure.
    pub fn record_failure(&mut self, comparison: &RuleComparison<'_>) -> Option<&'a KnownGap> {
        let context = self.context;
        self.wrong_call_values.extend(CallValueKey::of(comparison));
        let mut applicable: Vec<&mut GapObservations<'a>> = self
            .observations
            .iter_mut()
            .filter(|observed| is_gap_applicable(context, observed.gap, comparison))
            .collect();

        let mut excusing_gap = None;
        for observed in &mut applicable {
            if is_described_failure(context, observed.gap, comparison) {
                observed
                    .excused_failures
                    .add(|| wording::citation_for(comparison));
                observed.example.get_or_insert_with(|| GapExample {
                    hop: rule_spec(comparison.rule).has_hop.then_some(comparison.hop),
                    values: wording::compared_values(comparison),
                });
                excusing_gap = Some(observed.gap);
            }
        }

        // A field that is wrong in the way of another gap is still not right. Other comparisons,
        // such as of the things that an uninstall leaves, may each concern a different gap.
        if excusing_gap.is_none() || comparison.event_fields.is_some() {
            for observed in applicable {
                observed.has_other_failure = true;
            }
        }
        excusing_gap
    }

    /// Counts a failure as excused by the gap with this id, without testing the gap's conditions.
    /// This is for a scenario's expectation that was not met because of that gap.
    pub fn add_excused_failure(&mut self, gap_id: &str, citation: &EvidenceCitation) {
        let mut observations = self.observations.iter_mut();
        if let Some(observed) = observations.find(|observed| observed.gap.id == gap_id) {
            observed.excused_failures.add(|| citation.clone());
        }
    }

    /// Whether a gap that names this rule has excused a failure.
    pub fn has_gap_occurred_for(&self, rule: JudgeRule) -> bool {
        self.observations
            .iter()
            .any(|observed| observed.gap.rules.contains(&rule) && observed.has_occurred())
    }

    /// Returns the ids of the gaps that have excused a failure.
    pub fn occurred_gap_ids(&self) -> impl Iterator<Item = &'a str> {
        self.observations
            .iter()
            .filter(|observed| observed.has_occurred())
            .map(|observed| observed.gap.id.as_str())
    }

    /// Returns the gaps that have excused a failure, each with citations of those failures.
    pub fn occurred_gaps(&self) -> Vec<ObservedGap> {
        self.observations
            .iter()
            .filter(|observed| observed.has_occurred())
            .map(GapObservations::to_observed_gap)
            .collect()
    }

    /// Returns an example of each gap that occurred, by the gap's id.
    pub fn examples(&self) -> BTreeMap<String, GapExample> {
        let mut examples = BTreeMap::new();
        for observed in &self.observations {
            if let Some(example) = &observed.example {
                examples.insert(observed.gap.id.clone(), example.clone());
            }
        }
        examples
    }

    /// Returns the gaps that could have occurred and did not.
    pub fn fixed_gaps(&self) -> Vec<ObservedGap> {
        self.observations
            .iter()
            .filter(|observed| observed.is_fixed(&self.wrong_call_values))
            .map(GapObservations::to_observed_gap)
            .collect()
    }
}

/// Whether the comparison has the gap's rule and hop, and meets its `when` conditions.
fn is_gap_applicable(
    context: &JudgeContext<'_>,
    gap: &KnownGap,
    comparison: &RuleComparison<'_>,
) -> bool {
    gap.rules.contains(&comparison.rule)
        && gap.applies_to_hop(comparison.hop)
        && are_conditions_met(context, &gap.when, comparison)
        && context.may_excuse(gap, comparison)
}

/// Whether a failed comparison looks as the gap's `excuses` and `instead` sections say.
fn is_described_failure(
    context: &JudgeContext<'_>,
    gap: &KnownGap,
    comparison: &RuleComparison<'_>,
) -> bool {
    are_conditions_met(context, &gap.excuses, comparison)
        && gap
            .instead
            .iter()
            .all(|condition| is_logged_instead(context, condition, comparison))
}

fn are_conditions_met(
    context: &JudgeContext<'_>,
    conditions: &ConditionSet,
    comparison: &RuleComparison<'_>,
) -> bool {
    conditions.are_met(|key| context.condition_value_for(comparison, key))
}
