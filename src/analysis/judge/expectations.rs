//! A scenario's expectations: which are met, and which miss only because of a known gap.

use std::collections::BTreeMap;

use super::case::Case;
use super::comparison::{Comparison, Ruling, Subject};
use super::expectation::Matcher;
use super::findings::Findings;
use super::ledger::Ledger;
use super::repair::{self, Repair};
use super::wording::expectation_check;
use crate::base::problem::Result;
use crate::base::text::count;
use crate::format::record::logged::Event;
use crate::format::record::{Hop, Log};
use crate::format::scenario::{Expectation, Rule};
use crate::store::verdict::{Citation, Severity};

/// Those that apply to a run, each with its index in the scenario.
pub struct Expectations<'a> {
    case: &'a Case<'a>,
    matchers: Vec<(usize, Matcher)>,
}

impl<'a> Expectations<'a> {
    pub fn new(case: &'a Case<'a>) -> Self {
        let judged = case
            .scenario
            .expect
            .iter()
            .enumerate()
            .filter(|(_, expectation)| case.judges(expectation));
        Self {
            case,
            matchers: judged
                .map(|(index, expectation)| (index, Matcher::new(expectation)))
                .collect(),
        }
    }

    pub fn event(&mut self, line: usize, event: &Event<'_>) {
        self.matchers
            .iter_mut()
            .for_each(|(_, matcher)| matcher.feed(line, event));
    }

    /// `rules_ran` says that did, sent and logged were compared, so that the ledger knows which gaps occurred.
    pub fn report(
        &mut self,
        log: &Log,
        rules_ran: bool,
        ledger: &mut Ledger<'_>,
        findings: &mut Findings,
    ) -> Result<()> {
        self.report_left_out_of_replay(findings);
        self.report_unjudged(findings);
        self.matchers
            .iter_mut()
            .for_each(|(_, matcher)| matcher.count_once(&ledger.duplicates));
        for (index, matcher) in &self.matchers {
            let Expectation {
                action,
                optional,
                why,
                ..
            } = &matcher.expectation;
            let check = expectation_check(*index, action);
            let wanted = format!("{}: {}", self.case.scenario.id, matcher.wanted());
            let comparison = Comparison {
                did: Some(&wanted),
                ..Comparison::new(Rule::Expectation, Hop::SentToLogged, Subject::Named(&check))
            };
            if matcher.is_met() {
                ledger.weigh(true, &comparison);
                findings.pass(
                    check,
                    format!("{} × {}", matcher.matched.count, matcher.wanted()),
                );
                continue;
            }
            let (summary, evidence) = matcher.explain();
            if matches!(
                ledger.weigh(
                    false,
                    &Comparison {
                        logged: Some(&summary),
                        ..comparison
                    }
                ),
                Ruling::Excused(_)
            ) {
                continue;
            }
            let causes = self.causes(matcher, log, rules_ran, ledger)?;
            causes.iter().for_each(|gap| {
                ledger.excuse_miss(gap, &Citation::note(format!("{check}: {summary}")))
            });
            if causes.is_empty() {
                let (severity, summary) = if *optional {
                    (Severity::Info, format!("optional: {summary}"))
                } else {
                    (Severity::Fail, summary)
                };
                let finding = findings
                    .add(severity, check, summary)
                    .why(why.trim())
                    .evidence(evidence);
                // What a stand-in sent is given, so only Beacon can have lost it.
                finding.hop = self
                    .case
                    .scenario
                    .stand_in
                    .as_ref()
                    .map(|_| Hop::SentToLogged);
            }
        }
        Ok(())
    }

    fn report_left_out_of_replay(&self, findings: &mut Findings) {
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
            Severity::Warn
        } else {
            Severity::Info
        };
        let summary = format!(
            "a replay leaves out {} about Beacon's own commands",
            count(left_out, "expectation")
        );
        findings.add(severity, "expect.replay", summary);
    }

    /// Reports the expectations that are for another kind of model, agent or path.
    fn report_unjudged(&self, findings: &mut Findings) {
        let case = self.case;
        let is_for_another_run =
            |one: &&Expectation| !case.judges(one) && !case.is_left_out_of_replay(one);
        let unjudged: Vec<&Expectation> = case
            .scenario
            .expect
            .iter()
            .filter(is_for_another_run)
            .collect();
        let other = |one: &&Expectation| match (
            case.judges_with_its_model(one),
            case.judges_with_its_agent(one),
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
                    count(number, "expectation")
                ),
            );
        }
    }

    /// The gaps without which the expectation would be met; none if it would miss anyway.
    fn causes(
        &self,
        matcher: &Matcher,
        log: &Log,
        rules_ran: bool,
        ledger: &Ledger<'_>,
    ) -> Result<Vec<String>> {
        let is_met_without = |gaps: &[&String]| -> Result<bool> {
            let repairs: Vec<&Repair> = gaps.iter().flat_map(|gap| &ledger.repairs[*gap]).collect();
            let mut again = Matcher::new(&matcher.expectation);
            repair::each_event(log, &repairs, |line, event| again.feed(line, event))?;
            again.count_once(&ledger.duplicates);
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
                ledger.occurred().any(|id| id == *gap)
            } else {
                self.case.gaps.iter().any(|known| known.id == **gap)
            };
            is_possible && matcher.candidates > 0 && !ledger.repairs.contains_key(*gap)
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
