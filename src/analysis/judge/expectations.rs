//! A scenario's expectations: which are met, and which miss only because of a known gap.

use std::collections::BTreeMap;

use super::comparison::NamedCheck;
use super::context::{JudgeContext, UnjudgedReason};
use super::expectation_matcher::ExpectationMatcher;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use super::repair::{self, LogRepair};
use super::wording::expectation_check_name;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::{BeaconLog, EvidenceHop};
use crate::format::scenario::{EventExpectation, JudgeRule};
use crate::store::verdict::EvidenceCitation;

/// Those that apply to a run, each with its index in the scenario.
pub struct ExpectationChecker<'a> {
    case: &'a JudgeContext<'a>,
    matchers: Vec<(usize, ExpectationMatcher)>,
}

impl<'a> ExpectationChecker<'a> {
    pub fn new(case: &'a JudgeContext<'a>) -> Self {
        let judged = case
            .scenario
            .expect
            .iter()
            .enumerate()
            .filter(|(_, expectation)| case.is_applicable(expectation));
        Self {
            case,
            matchers: judged
                .map(|(index, expectation)| (index, ExpectationMatcher::new(expectation)))
                .collect(),
        }
    }

    pub fn observe_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        self.matchers
            .iter_mut()
            .for_each(|(_, matcher)| matcher.observe_event(line, event));
    }

    /// `rules_ran` says that did, sent and logged were compared, so that the ledger knows which gaps occurred.
    pub fn report(
        &mut self,
        log: &BeaconLog,
        rules_ran: bool,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) -> Result<()> {
        self.report_unjudged(findings);
        self.matchers
            .iter_mut()
            .for_each(|(_, matcher)| matcher.discount_duplicates(&ledger.duplicate_line_pairs));
        for (index, matcher) in &self.matchers {
            let EventExpectation {
                action,
                optional,
                why,
                ..
            } = &matcher.expectation;
            let name = expectation_check_name(*index, action);
            let expected = matcher.describe_expected();
            let wanted = format!("{}: {expected}", self.case.scenario.id);
            let mut check = NamedCheck::new(JudgeRule::Expectation, &name);
            check.comparison.did = Some(&wanted);
            if matcher.is_met() {
                ledger.record_passed_check(check);
                findings.pass(name, format!("{} × {expected}", matcher.matched.count));
                continue;
            }

            let (summary, evidence) = matcher.explain_miss();
            let Some(failure) = ledger.record_failed_check(check.with_logged(&summary)) else {
                continue;
            };
            let causing_gaps = self.causes(matcher, log, rules_ran, ledger)?;
            if !causing_gaps.is_empty() {
                let miss = EvidenceCitation::from_note(format!("{name}: {summary}"));
                for gap in &causing_gaps {
                    ledger.excuse_missed_expectation(gap, &miss);
                }
                continue;
            }

            let finding = if *optional {
                findings.info(name, format!("optional: {summary}"))
            } else {
                failure.report(summary, findings)
            };
            finding.set_why(why.trim()).add_evidence(evidence);
            // What a stand-in sent is given, so only Beacon can have lost it.
            if self.case.scenario.stand_in.is_some() {
                finding.hop = Some(EvidenceHop::SentToLogged);
            }
        }
        Ok(())
    }

    /// Reports how many expectations do not apply to this run, and why. That is a warning if no
    /// expectation is left to judge, and otherwise a note.
    fn report_unjudged(&self, findings: &mut FindingCollector) {
        let mut counts: BTreeMap<UnjudgedReason, usize> = BTreeMap::new();
        for expectation in &self.case.scenario.expect {
            if let Some(reason) = self.case.unjudged_reason(expectation) {
                *counts.entry(reason).or_default() += 1;
            }
        }

        let has_nothing_to_judge = self.matchers.is_empty();
        for (&reason, &count) in &counts {
            let expectations = pluralize(count, "expectation");
            let (check, aspect) = match reason {
                UnjudgedReason::OtherModel => ("expect", "kind of model"),
                UnjudgedReason::OtherAgent => ("expect.agents", "agent"),
                UnjudgedReason::OtherCollectionMode => ("expect.via", "path"),
                UnjudgedReason::LeftOutOfReplay => {
                    let summary =
                        format!("a replay leaves out {expectations} about Beacon's own commands");
                    if has_nothing_to_judge {
                        findings.warn("expect.replay", summary);
                    } else {
                        findings.info("expect.replay", summary);
                    }
                    continue;
                }
            };
            let is_last_reason = counts.keys().next_back() == Some(&reason);
            if !has_nothing_to_judge {
                findings.info(
                    check,
                    format!("{expectations} for another {aspect} went unjudged"),
                );
            } else if is_last_reason {
                findings.warn("expect", format!("no expectation applies to this {aspect}"));
            }
        }
    }

    /// The gaps without which the expectation would be met; none if it would miss anyway.
    fn causes(
        &self,
        matcher: &ExpectationMatcher,
        log: &BeaconLog,
        rules_ran: bool,
        ledger: &ComparisonLedger<'_>,
    ) -> Result<Vec<String>> {
        let is_met_without = |gaps: &[&String]| -> Result<bool> {
            let repairs: Vec<&LogRepair> =
                gaps.iter().flat_map(|gap| &ledger.repairs[*gap]).collect();
            let mut again = ExpectationMatcher::new(&matcher.expectation);
            repair::for_each_repaired_event(log, &repairs, |line, event| {
                again.observe_event(line, event)
            })?;
            again.discount_duplicates(&ledger.duplicate_line_pairs);
            Ok(again.is_met())
        };
        let all: Vec<&String> = ledger.repairs.keys().collect();
        for gap in &all {
            if is_met_without(&[gap])? {
                return Ok(vec![(*gap).clone()]);
            }
        }
        if all.len() > 1 && is_met_without(&all)? {
            return Ok(all.into_iter().cloned().collect());
        }
        // Where nothing shows what the log would be without it, the expectation's own word is taken.
        let is_taken_at_its_word = |gap: &&String| {
            let is_possible = if rules_ran {
                ledger.occurred_gap_ids().any(|id| id == *gap)
            } else {
                self.case.gaps.iter().any(|known| known.id == **gap)
            };
            is_possible && matcher.events_with_action > 0 && !ledger.repairs.contains_key(*gap)
        };
        Ok(matcher
            .expectation
            .known_gap
            .iter()
            .filter(is_taken_at_its_word)
            .cloned()
            .collect())
    }
}
