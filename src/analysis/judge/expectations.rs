//! Checks a scenario's expectations, which name events that must or must not be in Beacon's log.
//!
//! An unmet expectation fails the run, unless it is optional or a known gap (a confirmed fault) is
//! the cause. To find that out, the log is matched again with the gap's effects undone. The
//! *ledger*, which records the result of every check, holds the edits (*repairs*) that undo each
//! gap.

use std::collections::BTreeMap;

use super::applicable_expectations::UnjudgedReason;
use super::comparison::NamedCheck;
use super::context::JudgeContext;
use super::expectation_matcher::ExpectationMatcher;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use super::repair::{self, LogRepair};
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::{BeaconLog, EvidenceHop};
use crate::format::scenario::{EventExpectation, JudgeRule, expectation_check_name};
use crate::store::verdict::EvidenceCitation;

/// An expectation that applies to this run.
struct JudgedExpectation {
    /// The expectation's position in the scenario's `expect` list, counted from 0.
    index: usize,
    matcher: ExpectationMatcher,
}

/// Matches the events of a log against every expectation that applies to the run.
pub struct ExpectationChecker<'a> {
    context: &'a JudgeContext<'a>,
    expectations: Vec<JudgedExpectation>,
}

impl<'a> ExpectationChecker<'a> {
    pub fn new(context: &'a JudgeContext<'a>) -> Self {
        let mut expectations = Vec::new();
        for (index, expectation) in context.scenario.expect.iter().enumerate() {
            if context.is_applicable(expectation) {
                let matcher = ExpectationMatcher::new(expectation, context.mappings);
                expectations.push(JudgedExpectation { index, matcher });
            }
        }
        Self {
            context,
            expectations,
        }
    }

    pub fn observe_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        for expectation in &mut self.expectations {
            expectation.matcher.observe_event(line, event);
        }
    }

    /// Reports each expectation, after the whole log has been observed. Fails only if the log
    /// cannot be read again.
    ///
    /// `was_log_compared` says whether the log was compared with what the agent did and sent. Only
    /// then does the ledger know which gaps occurred.
    pub fn report(
        &mut self,
        log: &BeaconLog,
        was_log_compared: bool,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) -> Result<()> {
        self.report_unjudged(findings);
        for expectation in &mut self.expectations {
            let name =
                expectation_check_name(expectation.index, &expectation.matcher.expectation.action);
            // Only a known gap makes two events count as one.
            if !self.context.meta.run.own_assertions.contains(&name) {
                let duplicates = &ledger.duplicate_line_pairs;
                expectation.matcher.discount_duplicates(duplicates);
            }
        }
        for expectation in &self.expectations {
            self.report_expectation(expectation, log, was_log_compared, ledger, findings)?;
        }
        Ok(())
    }

    /// Reports one expectation as passed, as excused by a known gap, as a note if it is optional,
    /// or otherwise as a failure. Returns an error if the log cannot be read again.
    fn report_expectation(
        &self,
        judged: &JudgedExpectation,
        log: &BeaconLog,
        was_log_compared: bool,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) -> Result<()> {
        let scenario = &self.context.scenario;
        let matcher = &judged.matcher;
        let expectation = &matcher.expectation;

        let name = expectation_check_name(judged.index, &expectation.action);
        let description = matcher.describe_expected();
        let description_with_scenario = format!("{}: {description}", scenario.id);
        let mut check = NamedCheck::new(JudgeRule::Expectation, &name);
        // For a gap to match, `did` holds what was expected, and `logged` how the log falls short.
        check.comparison.did = Some(&description_with_scenario);

        if matcher.is_met() {
            ledger.record_passed_check(check);
            findings.pass(name, format!("{} × {description}", matcher.match_count()));
            return Ok(());
        }

        if self.is_met_by_shipped_conventions(expectation, log, ledger)? {
            let summary = format!("{description}, allowing for this build's different conventions");
            findings.pass(name, summary);
            return Ok(());
        }

        // The ledger returns `None` if a known gap names this expectation's failure directly.
        let miss = matcher.explain_miss();
        let Some(failure) = ledger.record_failed_check(check.with_logged(&miss.summary)) else {
            return Ok(());
        };

        // A gap may also cause the miss indirectly, for example by losing a field that the
        // expectation needs.
        let causing_gap_ids =
            self.find_causing_gaps(matcher, check, log, was_log_compared, ledger)?;
        if !causing_gap_ids.is_empty() {
            let citation = EvidenceCitation::from_note(format!("{name}: {}", miss.summary));
            for gap_id in &causing_gap_ids {
                ledger.excuse_missed_expectation(gap_id, &citation);
            }
            return Ok(());
        }

        let finding = if expectation.optional {
            findings.info(
                name,
                format!("an optional expectation is not met: {}", miss.summary),
            )
        } else {
            failure.report(miss.summary, findings)
        };
        finding
            .set_why(expectation.why.trim())
            .add_evidence(miss.evidence);
        // A stand-in scenario sends fixed payloads and runs no agent, so only Beacon can be at
        // fault.
        if scenario.stand_in.is_some() {
            finding.hop = Some(EvidenceHop::SentToLogged);
        }
        Ok(())
    }

    /// Whether a shipped scenario's expectation is unmet only because this build has other
    /// conventions than the one that the scenario was written for. The mappings check those.
    fn is_met_by_shipped_conventions(
        &self,
        expectation: &EventExpectation,
        log: &BeaconLog,
        ledger: &ComparisonLedger<'_>,
    ) -> Result<bool> {
        let repairs = &ledger.convention_repairs;
        if !self.is_shipped_scenario() || repairs.is_empty() {
            return Ok(false);
        }
        is_met_after_repairs(expectation, log, repairs, ledger)
    }

    fn is_shipped_scenario(&self) -> bool {
        let meta = self.context.meta;
        meta.run.scenario_file.is_none() && !meta.unrecorded.scenario_source
    }

    /// Returns the ids of the gaps without which an unmet expectation would be met. The list is
    /// empty if the expectation would be unmet anyway.
    fn find_causing_gaps(
        &self,
        matcher: &ExpectationMatcher,
        check: NamedCheck<'_>,
        log: &BeaconLog,
        was_log_compared: bool,
        ledger: &ComparisonLedger<'_>,
    ) -> Result<Vec<String>> {
        let expectation = &matcher.expectation;
        let mut repairs_by_gap = BTreeMap::new();
        for gap in &self.context.gaps {
            if self.context.may_excuse(gap, &check.comparison)
                && let Some(repairs) = ledger.repairs_by_gap().get(&gap.id)
            {
                repairs_by_gap.insert(gap.id.clone(), repairs);
            }
        }

        let convention_repairs: &[LogRepair] = if self.is_shipped_scenario() {
            &ledger.convention_repairs
        } else {
            &[]
        };

        // Try each gap alone, and then all of them together.
        for (gap_id, repairs) in &repairs_by_gap {
            let repairs = convention_repairs.iter().chain(*repairs);
            if is_met_after_repairs(expectation, log, repairs, ledger)? {
                return Ok(vec![gap_id.clone()]);
            }
        }
        let all_repairs = convention_repairs
            .iter()
            .chain(repairs_by_gap.values().copied().flatten());
        if repairs_by_gap.len() > 1 && is_met_after_repairs(expectation, log, all_repairs, ledger)?
        {
            return Ok(repairs_by_gap.keys().cloned().collect());
        }

        // An expectation can blame a gap in its `known_gap` key. If that gap has no repair, the
        // claim cannot be tested. We accept it if the gap could have occurred and the expected
        // action was logged.
        let Some(gap_id) = &expectation.known_gap else {
            return Ok(Vec::new());
        };
        let could_have_occurred = if was_log_compared {
            ledger.occurred_gap_ids().any(|id| id == gap_id)
        } else {
            self.context.gaps.iter().any(|gap| gap.id == *gap_id)
        };
        let is_action_logged = matcher.events_with_action > 0;
        if could_have_occurred && is_action_logged && !repairs_by_gap.contains_key(gap_id) {
            return Ok(vec![gap_id.clone()]);
        }
        Ok(Vec::new())
    }

    /// Reports how many expectations do not apply to this run, and why. That is a warning if no
    /// expectation is left to judge, and otherwise a note.
    fn report_unjudged(&self, findings: &mut FindingCollector) {
        let mut counts: BTreeMap<UnjudgedReason, usize> = BTreeMap::new();
        for expectation in &self.context.scenario.expect {
            if let Some(reason) = self.context.unjudged_reason(expectation) {
                *counts.entry(reason).or_default() += 1;
            }
        }

        let has_nothing_to_judge = self.expectations.is_empty();
        for (&reason, &count) in &counts {
            let expectations = pluralize(count, "expectation");
            let (check, aspect) = match reason {
                UnjudgedReason::OtherModel => ("expect", "kind of model"),
                UnjudgedReason::OtherAgent => ("expect.agents", "agent"),
                UnjudgedReason::OtherCollectionMode => ("expect.via", "collection mode"),
                UnjudgedReason::LeftOutOfReplay => {
                    let summary = format!(
                        "a replay does not check {expectations} about Beacon's own commands"
                    );
                    if has_nothing_to_judge {
                        findings.warn("expect.replay", summary);
                    } else {
                        findings.info("expect.replay", summary);
                    }
                    continue;
                }
            };

            // If nothing is left to judge, one warning is enough, so only the last reason gets it.
            let is_last_reason = counts.keys().next_back() == Some(&reason);
            if !has_nothing_to_judge {
                let summary = format!("skipped {expectations} meant for a different {aspect}");
                findings.info(check, summary);
            } else if is_last_reason {
                findings.warn(
                    "expect",
                    format!("none of the scenario's expectations applies to this {aspect}"),
                );
            }
        }
    }
}

/// Whether the log would meet the expectation if these repairs were made to it. Fails if the log
/// cannot be read.
fn is_met_after_repairs<'r>(
    expectation: &EventExpectation,
    log: &BeaconLog,
    repairs: impl IntoIterator<Item = &'r LogRepair>,
    ledger: &ComparisonLedger<'_>,
) -> Result<bool> {
    let mut matcher = ExpectationMatcher::new(expectation, ledger.mappings());
    repair::for_each_repaired_event(log, repairs, |line, event| {
        matcher.observe_event(line, event);
    })?;
    matcher.discount_duplicates(&ledger.duplicate_line_pairs);
    Ok(matcher.is_met())
}
