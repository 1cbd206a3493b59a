//! The judge checks a saved run by making many comparisons, such as of a command that the agent ran
//! with the command in Beacon's log. The ledger collects their results, and lets known gaps
//! (confirmed faults) excuse the ones that failed. It is the only code that can create a FAIL
//! finding.
//!
//! A check reports to the ledger in one of two ways:
//!
//! - [`ComparisonLedger::record`] takes one of many comparisons under a rule, such as that of one
//!   field of one event. [`ComparisonLedger::report`] later groups the failures into findings.
//! - [`ComparisonLedger::record_passed_check`] and [`ComparisonLedger::fail_check`] take a
//!   [`NamedCheck`], which has a finding and a wording of its own.

pub mod behaviours;
mod convention_differences;
pub mod findings;
mod gap_tracker;
mod logged_instead;
mod rule_failures;

use std::collections::BTreeMap;

pub use self::convention_differences::CONVENTIONS_CHECK;
use self::convention_differences::ConventionDifferences;
use self::findings::FindingCollector;
use self::gap_tracker::KnownGapTracker;
use self::rule_failures::{FailureCategory, RuleFailures};
use super::comparison::{ComparisonBasis, ComparisonOutcome, NamedCheck, RuleComparison};
use super::context::JudgeContext;
use super::event_source::EventSource;
use super::gap_draft::GapDraft;
use super::noise::NoiseMask;
use super::observation::ConventionObservations;
use super::repair::LogRepair;
use super::rule_table::{CapabilityRole, rule_spec};
use super::sent_texts::LeakedLineSources;
use super::timeline_builder::TimelineBuilder;
use super::trace::{ComparisonTrace, TracedOutcome};
use super::{capabilities, wording};
use crate::format::record::logged::LoggedEvent;
use crate::format::record::{EvidenceHop, ModelUsage};
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::MappingSet;
use crate::store::capability::CapabilityResults;
use crate::store::verdict::{EvidenceCitation, Finding, GapExample, ObservedGap};

/// The most repairs that are kept for the failures of one rule. This bounds the memory that a large
/// log with a fault in every event takes.
const MAX_REPAIRS_PER_RULE: usize = 2000;

/// Proof that a named check failed and that no gap's conditions excuse it. Only the ledger can
/// create one, and holding one allows a check to add its FAIL finding.
pub struct UnexcusedFailure {
    check_name: String,
}

impl UnexcusedFailure {
    /// Adds the FAIL finding, and returns it so that the caller can add a reason and evidence.
    pub fn report(
        self,
        summary: impl Into<String>,
        findings: &mut FindingCollector,
    ) -> &mut Finding {
        findings.fail(self.check_name, summary)
    }
}

/// The results of all of the comparisons that have been made so far for one run.
pub struct ComparisonLedger<'a> {
    context: &'a JudgeContext<'a>,
    gap_tracker: KnownGapTracker<'a>,
    /// How many comparisons [`Self::record`] has taken for each rule, whatever their outcome.
    comparison_counts: BTreeMap<JudgeRule, usize>,
    /// The comparisons from [`Self::record`] that failed and were not excused.
    failures: BTreeMap<FailureCategory, RuleFailures>,
    /// For each entry of `failures`, a draft of the gap that would excuse it. The `gaps --draft`
    /// command turns a draft into a gap file.
    drafts_by_category: BTreeMap<FailureCategory, GapDraft>,
    /// For each named check that failed, a draft of the gap that would excuse it.
    drafts_by_check_name: BTreeMap<String, GapDraft>,
    /// The edits from [`Self::add_repair`], by gap id.
    repairs_by_gap: BTreeMap<String, Vec<LogRepair>>,
    /// The edits from [`Self::add_repair`] for failures that no gap excuses, by their rule.
    repairs_by_failed_rule: BTreeMap<JudgeRule, Vec<LogRepair>>,
    /// Whether every record that the collector lost is in an export that came after the last one
    /// that it logged anything of. `capture/sent_to_logged.rs` knows the exports.
    pub has_lost_last_exports: bool,
    /// Pairs of line numbers in the log, `[hook's line, collector's line]`, at which a known gap
    /// caused one action to be logged twice. `capture/did_to_logged.rs` adds them, so that
    /// `expectations.rs` can count each pair as one event. `capture/synced_events.rs` adds a pair
    /// for each event of a sync that repeats another, with the sync's line first.
    pub duplicate_line_pairs: Vec<[usize; 2]>,
    /// The tokens and cost of each model turn that a known gap kept out of the log, by turn id,
    /// or by session id where the turns are not known.
    /// `commands/token_usage.rs` subtracts them from the totals that it expects Beacon to report.
    pub lost_turn_usage: BTreeMap<String, ModelUsage>,
    /// The counts that a known gap has kept out of events that were logged.
    pub unlogged_usage: ModelUsage,
    /// The differences from conventions that were written for another build.
    convention_differences: ConventionDifferences,
    /// The edits that would put the log back into the shipped conventions, which the expectations
    /// of the shipped scenarios assume.
    pub convention_repairs: Vec<LogRepair>,
    /// What the run showed of Beacon's conventions, for the `accept` command.
    pub observations: ConventionObservations,
    /// What was sent for each line of the log that holds a planted secret. The source matcher adds
    /// it, so that `planted_secrets.rs` can tell where each leak came from.
    pub leaked_line_sources: LeakedLineSources,
    /// The results, arranged by prompt and tool call.
    pub timeline: TimelineBuilder,
    /// The results, added up by capability, such as commands or file reads.
    pub capabilities: CapabilityResults,
    /// The results, filed by record. `None` unless the options ask for it.
    pub trace: Option<ComparisonTrace>,
}

impl<'a> ComparisonLedger<'a> {
    pub fn new(context: &'a JudgeContext<'a>) -> Self {
        Self {
            context,
            gap_tracker: KnownGapTracker::new(context),
            comparison_counts: BTreeMap::new(),
            failures: BTreeMap::new(),
            drafts_by_category: BTreeMap::new(),
            drafts_by_check_name: BTreeMap::new(),
            repairs_by_gap: BTreeMap::new(),
            repairs_by_failed_rule: BTreeMap::new(),
            has_lost_last_exports: false,
            duplicate_line_pairs: Vec::new(),
            lost_turn_usage: BTreeMap::new(),
            unlogged_usage: ModelUsage::default(),
            convention_differences: ConventionDifferences::default(),
            convention_repairs: Vec::new(),
            observations: ConventionObservations::new(context.options.watched_conventions.clone()),
            leaked_line_sources: LeakedLineSources::default(),
            timeline: TimelineBuilder::from_did(context.did),
            capabilities: capabilities::used_capabilities(context),
            trace: context
                .options
                .keeps_trace
                .then(|| ComparisonTrace::new(NoiseMask::for_run(context.meta))),
        }
    }

    fn add_to_trace(
        &mut self,
        comparison: &RuleComparison<'_>,
        check_name: Option<&str>,
        outcome: TracedOutcome<'_>,
    ) {
        if let Some(trace) = &mut self.trace {
            let results = trace.add_comparison(comparison, outcome);
            results.check_name = check_name.map(str::to_owned);
            results.assertion = self.context.assertion_tested_by(comparison);
        }
    }

    /// Notes that the event on this line of the log reports `source`.
    pub fn add_logged(&mut self, source: &EventSource<'_>, line: usize, event: &LoggedEvent<'_>) {
        self.timeline.add_logged(source, line, event);
        if let Some(trace) = &mut self.trace {
            trace.add_logged(source, line);
        }
    }

    /// Records a comparison and whether it `passed`, and adds it to `timeline` and `capabilities`.
    /// Returns its outcome, which for a failure depends on whether a known gap excuses it.
    ///
    /// A difference from another build's convention counts as passed, and goes into one warning.
    pub fn record(&mut self, passed: bool, comparison: RuleComparison<'_>) -> ComparisonOutcome {
        let category = FailureCategory::for_comparison(self.context, &comparison);
        let rule = category.rule;
        *self.comparison_counts.entry(rule).or_default() += 1;

        let mut excusing_gap = None;
        if passed {
            self.gap_tracker.record_pass(&comparison);
            self.add_to_trace(&comparison, None, TracedOutcome::Passed);
        } else {
            excusing_gap = self.gap_tracker.record_failure(&comparison);
            self.add_to_trace(&comparison, None, TracedOutcome::Failed(excusing_gap));
        }

        let outcome = if passed {
            ComparisonOutcome::Passed
        } else if let Some(gap) = excusing_gap {
            ComparisonOutcome::Excused(gap.id.clone())
        } else if comparison.basis == ComparisonBasis::OtherBuildsConvention {
            self.convention_differences.add(&comparison);
            ComparisonOutcome::Passed
        } else {
            self.add_unexcused_failure(category, &comparison);
            ComparisonOutcome::Failed(rule)
        };

        self.timeline.add_outcome(&comparison, &outcome);
        capabilities::record_comparison(&mut self.capabilities, &comparison, rule, &outcome);
        outcome
    }

    fn add_unexcused_failure(
        &mut self,
        category: FailureCategory,
        comparison: &RuleComparison<'_>,
    ) {
        self.drafts_by_category
            .entry(category)
            .or_insert_with(|| GapDraft::for_comparison(comparison))
            .add_comparison(self.context, comparison);

        let failures = self.failures.entry(category).or_default();
        failures.add(self.context, category.rule, comparison);
    }

    /// Records that a named check passed, which may show that a gap about it is fixed. This does
    /// not add the check to the verdict's list of passed checks.
    pub fn record_passed_check(&mut self, check: NamedCheck<'_>) {
        self.gap_tracker.record_pass(&check.comparison);
        self.add_to_trace(&check.comparison, Some(check.name), TracedOutcome::Passed);
    }

    /// Records that a named check failed, and leaves it to the caller to report the failure.
    /// Returns `None` if a gap excuses it, or if it is only a difference from another build's
    /// convention. Most checks use [`Self::fail_check`] instead.
    #[must_use]
    pub fn record_failed_check(&mut self, check: NamedCheck<'_>) -> Option<UnexcusedFailure> {
        let comparison = &check.comparison;
        let excusing_gap = self.gap_tracker.record_failure(comparison);
        let outcome = TracedOutcome::Failed(excusing_gap);
        self.add_to_trace(comparison, Some(check.name), outcome);
        if excusing_gap.is_some() {
            return None;
        }

        if comparison.basis == ComparisonBasis::OtherBuildsConvention {
            self.convention_differences.add(comparison);
            return None;
        }

        if comparison.rule.is_excusable() {
            self.drafts_by_check_name
                .entry(check.name.to_owned())
                .or_insert_with(|| GapDraft::for_comparison(comparison))
                .add_named_check(self.context, comparison);
        }
        Some(UnexcusedFailure {
            check_name: check.name.to_owned(),
        })
    }

    /// Records that a named check failed, and reports it. Returns the finding, so that the caller
    /// can add a reason and evidence, or `None` if a gap excuses the failure.
    ///
    /// If the check has no `logged` value for gaps to match, the summary is used as that value.
    pub fn fail_check<'f>(
        &mut self,
        check: NamedCheck<'_>,
        summary: &str,
        findings: &'f mut FindingCollector,
    ) -> Option<&'f mut Finding> {
        let logged = check.comparison.logged.unwrap_or(summary);
        let failure = self.record_failed_check(check.with_logged(logged))?;
        Some(failure.report(summary, findings))
    }

    /// Returns the mappings by which the run is judged.
    pub fn mappings(&self) -> &'a MappingSet {
        self.context.mappings
    }

    /// Whether a gap would excuse this comparison if it failed. Nothing is recorded.
    pub fn would_excuse(&self, comparison: &RuleComparison<'_>) -> bool {
        self.gap_tracker.would_excuse(comparison)
    }

    /// Adds an unmet expectation to the evidence of the gap that caused it. An expectation is
    /// something that one scenario requires of the log.
    pub fn excuse_missed_expectation(&mut self, gap_id: &str, citation: &EvidenceCitation) {
        self.gap_tracker.add_excused_failure(gap_id, citation);
    }

    /// Stores an edit to the log that would undo a failure. Such edits are tried, in memory, to tell
    /// whether a gap or another failure is the reason for an unmet expectation.
    ///
    /// Does nothing, and does not call `make_repair`, if the comparison passed.
    pub fn add_repair(
        &mut self,
        outcome: &ComparisonOutcome,
        make_repair: impl FnOnce() -> LogRepair,
    ) {
        if let ComparisonOutcome::Excused(gap_id) = outcome {
            let repairs = self.repairs_by_gap.entry(gap_id.clone()).or_default();
            repairs.push(make_repair());
        } else if let ComparisonOutcome::Failed(rule) = outcome {
            let repairs = self.repairs_by_failed_rule.entry(*rule).or_default();
            if repairs.len() < MAX_REPAIRS_PER_RULE {
                repairs.push(make_repair());
            }
        }
    }

    /// Returns the edits to the log that would undo each gap that occurred, by the gap's id. A gap
    /// for which no edit is known has no entry.
    pub fn repairs_by_gap(&self) -> &BTreeMap<String, Vec<LogRepair>> {
        &self.repairs_by_gap
    }

    /// Adds a suggested mapping to the finding for a comparison that has been recorded as failed.
    /// A mapping is YAML with which the user declares that a change in the log is intended.
    pub fn suggest_mapping(
        &mut self,
        comparison: &RuleComparison<'_>,
        make_mapping: impl FnOnce() -> Option<String>,
    ) {
        // A mapping describes a change to Beacon. It does not apply to a run that used the
        // reference collector, which is our own substitute for Beacon.
        if !self.context.is_testing_beacon() {
            return;
        }
        let category = FailureCategory::for_comparison(self.context, comparison);
        if let Some(failures) = self.failures.get_mut(&category) {
            failures.suggest_mapping(make_mapping);
        }
    }

    /// Whether any comparison has an unexcused failure. Named checks do not count.
    pub fn has_failures(&self) -> bool {
        !self.failures.is_empty()
    }

    /// Whether a comparison under this rule has an unexcused failure. Named checks do not count.
    pub fn has_rule_failed(&self, rule: JudgeRule) -> bool {
        self.failures.keys().any(|category| category.rule == rule)
    }

    /// Returns the groups of unexcused failures under this rule.
    pub fn failures_of(&self, rule: JudgeRule) -> impl Iterator<Item = &RuleFailures> {
        self.failures
            .iter()
            .filter(move |(category, _)| category.rule == rule)
            .map(|(_, failures)| failures)
    }

    /// Returns the edits to the log that would undo the unexcused failures, by their rule.
    pub fn repairs_by_failed_rule(&self) -> &BTreeMap<JudgeRule, Vec<LogRepair>> {
        &self.repairs_by_failed_rule
    }

    /// Returns the number of unexcused failures under this rule. Named checks do not count.
    pub fn failure_count(&self, rule: JudgeRule) -> usize {
        self.failures
            .iter()
            .filter(|(category, _)| category.rule == rule)
            .map(|(_, failures)| failures.count())
            .sum()
    }

    /// Returns the ids of the gaps that have excused a failure.
    pub fn occurred_gap_ids(&self) -> impl Iterator<Item = &'a str> {
        self.gap_tracker.occurred_gap_ids()
    }

    /// Returns the gaps that have excused a failure, each with citations of those failures.
    pub fn occurred_gaps(&self) -> Vec<ObservedGap> {
        self.gap_tracker.occurred_gaps()
    }

    /// Returns an example of each gap that occurred, by the gap's id.
    pub fn gap_examples(&self) -> BTreeMap<String, GapExample> {
        self.gap_tracker.examples()
    }

    /// Returns the gaps that could have occurred and did not. The list is empty if an event was
    /// lost, because the lost event might have been the one to show a gap.
    pub fn fixed_gaps(&self) -> Vec<ObservedGap> {
        let has_lost_events = self
            .failures
            .keys()
            .filter(|category| category.basis == ComparisonBasis::Fact)
            .any(|category| rule_spec(category.rule).capability == CapabilityRole::Presence);
        if has_lost_events {
            return Vec::new();
        }
        self.gap_tracker.fixed_gaps()
    }

    /// Adds the results of [`Self::record`] to `findings`. Call this once, after the last
    /// comparison.
    ///
    /// Unexcused failures become one FAIL finding for each rule and hop. (A hop says where the
    /// fault arose, such as between what the agent sent and what Beacon logged.) Every other rule
    /// that had comparisons becomes a passed check.
    pub fn report(&self, findings: &mut FindingCollector) {
        for (&category, failures) in &self.failures {
            failures.report(self.context, category, findings);
        }
        self.convention_differences.report(findings);

        let agent = self.context.evidence.agent_display_name;
        for (&rule, &count) in &self.comparison_counts {
            if self.has_rule_failed(rule) {
                continue;
            }
            // A passed rule has no hop at fault. Sent → logged selects the rule's usual wording.
            let message = wording::rule_messages(rule, EvidenceHop::SentToLogged, agent).passed;
            let caveat = if self.gap_tracker.has_gap_occurred_for(rule) {
                ", apart from known gaps"
            } else {
                ""
            };
            let summary = format!("{message}{caveat} ({count} compared)");
            findings.pass(wording::rule_check_name(rule), summary);
        }
    }

    /// Removes and returns the gap drafts, each with the name of the failed check that it would
    /// excuse.
    pub fn take_gap_drafts(&mut self, findings: &FindingCollector) -> Vec<(String, GapDraft)> {
        let mut drafts = Vec::new();
        for (category, draft) in std::mem::take(&mut self.drafts_by_category) {
            drafts.push((wording::rule_check_name(category.rule), draft));
        }
        for (check_name, draft) in std::mem::take(&mut self.drafts_by_check_name) {
            // An unmet expectation is not a failure if it is optional, or if a gap caused it.
            if findings.has_failed(&check_name) {
                drafts.push((check_name, draft));
            }
        }
        drafts
    }
}
