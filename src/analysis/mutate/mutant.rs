//! Judging a damaged copy, and telling whether the damage was caught.

use strum::IntoEnumIterator;

use super::copy::RunCopy;
use super::damage::{self, Target};
use super::mode::{Kind, Mutation};
use crate::analysis::judge::{Options, expectation_check, judge, rule_check};
use crate::base::problem::{Problem, Result};
use crate::format::scenario::{Rule, Scenario, Standards};
use crate::store::verdict::{Outcome, Severity, Verdict};
use crate::store::{Evidence, Judged, SavedRun};

/// What came of one mutation.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Mutant {
    /// The name of the run.
    pub run: String,
    pub mode: String,
    /// What was done to the copy.
    pub damage: String,
    /// Whether the check it was aimed at failed for it.
    pub caught: bool,
    /// The checks that fail because of it.
    pub caught_by: Vec<String>,
    /// The verdict on the damaged copy.
    #[serde(skip)]
    pub judged: Judged,
}

/// A run before any damage, with all that it is judged by.
pub struct Original<'a> {
    pub run: &'a SavedRun,
    pub evidence: &'a Evidence,
    pub scenario: &'a Scenario,
    pub standards: &'a Standards,
    pub options: &'a Options,
    pub judged: Judged,
}

impl Original<'_> {
    /// Fails if the mutation does not fit the run.
    pub fn mutate(&self, mutation: &Mutation) -> Result<Mutant> {
        self.attempt(mutation)?.ok_or_else(|| {
            Problem::new(format!(
                "`{mutation}` finds nothing to damage in {}",
                self.run.path.display()
            ))
            .fix("`--mutate all` applies the modes that fit")
        })
    }

    /// Every mode that fits a passing run, and one aimed at each required expectation.
    pub fn mutate_all(&self) -> Result<Vec<Mutant>> {
        self.require_pass()?;
        let expectations = self.scenario.expect.iter().enumerate();
        let required: Vec<_> = expectations
            .filter(|(index, one)| {
                !one.optional && self.has_passed(&expectation_check(*index, &one.action))
            })
            .collect();
        let commands_matter = self.has_passed(&rule_check(Rule::Present))
            || required
                .iter()
                .any(|(_, one)| one.action == "command.executed");
        let kinds = Kind::iter().filter(|kind| *kind != Kind::DropCommands || commands_matter);
        let mutations = kinds.map(Mutation::Plain).chain(
            required
                .iter()
                .map(|(index, _)| Mutation::Expectation(*index)),
        );
        mutations
            .filter_map(|mutation| self.attempt(&mutation).transpose())
            .collect()
    }

    pub(super) fn require_pass(&self) -> Result<()> {
        let outcome = self.judged.verdict.outcome;
        let what = || {
            format!(
                "{} is {outcome}, so damage to it would prove nothing",
                self.run.path.display()
            )
        };
        if outcome == Outcome::Pass {
            Ok(())
        } else {
            Err(Problem::new(what()).fix("use a run that passes"))
        }
    }

    pub(super) fn verdict_on(&self, evidence: &Evidence, options: &Options) -> Result<Verdict> {
        Ok(judge(evidence, self.scenario, self.standards, options)?.verdict)
    }

    fn has_passed(&self, check: &str) -> bool {
        self.judged
            .verdict
            .passed
            .iter()
            .any(|passed| passed.check == check)
    }

    /// `None` if the run has nothing to damage, or never made the check that the damage is aimed at.
    fn attempt(&self, mutation: &Mutation) -> Result<Option<Mutant>> {
        let before = &self.judged.verdict;
        let aim = match mutation {
            Mutation::Plain(kind) => kind.rule().map(rule_check),
            Mutation::DropAction(_) => None,
            Mutation::Expectation(index) => self
                .scenario
                .expect
                .get(*index)
                .map(|one| expectation_check(*index, &one.action)),
        };
        let was_made = |check: &String| {
            self.has_passed(check)
                || before
                    .with(Severity::Fail)
                    .any(|finding| finding.check == *check)
        };
        if matches!(mutation, Mutation::Plain(_)) && !aim.iter().all(was_made) {
            return Ok(None);
        }
        let scenario = self
            .scenario
            .expand(self.run.meta.run.canary.as_deref().unwrap_or_default());
        let mut target = Target {
            run: self.run.clone(),
            copy: RunCopy::of(self.run)?,
            evidence: self.evidence,
            scenario,
            options: self.options.clone(),
        };
        let Some(damage) = damage::apply(mutation, &mut target)? else {
            return Ok(None);
        };
        let verdict = self.verdict_on(&target.copy.evidence(&target.run)?, &target.options)?;

        let is_new = |check: &str, summary: &str| {
            !before
                .with(Severity::Fail)
                .any(|old| old.check == check && old.summary == summary)
        };
        let new_failures = verdict
            .with(Severity::Fail)
            .filter(|finding| is_new(&finding.check, &finding.summary));
        let mut caught_by: Vec<String> =
            new_failures.map(|finding| finding.check.clone()).collect();
        caught_by.dedup();
        caught_by.sort_by_key(|check| Some(check) != aim.as_ref());
        let caught = aim.map_or(!caught_by.is_empty(), |aim| caught_by.contains(&aim));
        let judged = Judged {
            verdict,
            ..self.judged.clone()
        };
        Ok(Some(Mutant {
            run: judged.name(),
            mode: mutation.to_string(),
            damage,
            caught,
            caught_by,
            judged,
        }))
    }
}
