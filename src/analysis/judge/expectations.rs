//! A scenario's expectations: which are met, and which miss only because of a known gap.

use std::collections::BTreeMap;

use super::comparison::{ComparisonOutcome, ComparisonSubject, RuleComparison};
use super::context::JudgeContext;
use super::expectation_matcher::ExpectationMatcher;
use super::findings::FindingCollector;
use super::ledger::ComparisonLedger;
use super::repair::{self, LogRepair};
use super::wording::expectation_check_name;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::{BeaconLog, EvidenceHop};
use crate::format::scenario::{EventExpectation, JudgeRule};
use crate::store::verdict::{EvidenceCitation, FindingSeverity};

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
        self.report_left_out_of_replay(findings);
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
            let check = expectation_check_name(*index, action);
            let wanted = format!("{}: {}", self.case.scenario.id, matcher.describe_expected());
            let comparison = RuleComparison {
                did: Some(&wanted),
                ..RuleComparison::new(
                    JudgeRule::Expectation,
                    EvidenceHop::SentToLogged,
                    ComparisonSubject::Named(&check),
                )
            };
            if matcher.is_met() {
                ledger.apply_gaps(true, &comparison);
                findings.pass(
                    check,
                    format!(
                        "{} × {}",
                        matcher.matched.count,
                        matcher.describe_expected()
                    ),
                );
                continue;
            }
            let (summary, evidence) = matcher.explain_miss();
            if matches!(
                ledger.apply_gaps(
                    false,
                    &RuleComparison {
                        logged: Some(&summary),
                        ..comparison
                    }
                ),
                ComparisonOutcome::Excused(_)
            ) {
                continue;
            }
            let causes = self.causes(matcher, log, rules_ran, ledger)?;
            causes.iter().for_each(|gap| {
                ledger.excuse_missed_expectation(
                    gap,
                    &EvidenceCitation::from_note(format!("{check}: {summary}")),
                )
            });
            if causes.is_empty() {
                let (severity, summary) = if *optional {
                    (FindingSeverity::Info, format!("optional: {summary}"))
                } else {
                    (FindingSeverity::Fail, summary)
                };
                let finding = findings
                    .add(severity, check, summary)
                    .set_why(why.trim())
                    .add_evidence(evidence);
                // What a stand-in sent is given, so only Beacon can have lost it.
                finding.hop = self
                    .case
                    .scenario
                    .stand_in
                    .as_ref()
                    .map(|_| EvidenceHop::SentToLogged);
            }
        }
        Ok(())
    }

    fn report_left_out_of_replay(&self, findings: &mut FindingCollector) {
        let left_out = self
            .case
            .scenario
            .expect
            .iter()
            .filter(|one| self.case.is_left_out_of_replay(one))
            .count();
        if left_out == 0 {
            return;
        }
        let severity = if self.matchers.is_empty() {
            FindingSeverity::Warn
        } else {
            FindingSeverity::Info
        };
        let summary = format!(
            "a replay leaves out {} about Beacon's own commands",
            pluralize(left_out, "expectation")
        );
        findings.add(severity, "expect.replay", summary);
    }

    /// Reports the expectations that are for another kind of model, agent or path.
    fn report_unjudged(&self, findings: &mut FindingCollector) {
        let case = self.case;
        let is_for_another_run =
            |one: &&EventExpectation| !case.is_applicable(one) && !case.is_left_out_of_replay(one);
        let unjudged: Vec<&EventExpectation> = case
            .scenario
            .expect
            .iter()
            .filter(is_for_another_run)
            .collect();
        let other = |one: &&EventExpectation| match (
            case.is_applicable_to_model(one),
            case.is_applicable_to_agent(one),
        ) {
            (false, _) => ("expect", "kind of model"),
            (true, false) => ("expect.agents", "agent"),
            (true, true) => ("expect.via", "path"),
        };
        let mut numbers: BTreeMap<(&str, &str), usize> = BTreeMap::new();
        unjudged
            .iter()
            .for_each(|one| *numbers.entry(other(one)).or_default() += 1);
        if let Some((_, this)) = numbers.keys().last().filter(|_| self.matchers.is_empty()) {
            findings.warn("expect", format!("no expectation applies to this {this}"));
            return;
        }
        for ((check, other), number) in numbers {
            findings.info(
                check,
                format!(
                    "{} for another {other} went unjudged",
                    pluralize(number, "expectation")
                ),
            );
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
