//! Judging a damaged copy, and telling whether the damage was caught.

use super::damage::DROP_COMMANDS;
use super::mode::{MutationMode, named_mutations};
use super::mutation::MutationTarget;
use super::run_copy::MutableRunCopy;
use crate::analysis::judge::{JudgeOptions, expectation_check_name, judge, rule_check_name};
use crate::base::error::{Result, UserError};
use crate::format::scenario::{GapsAndMappings, JudgeRule, Scenario};
use crate::store::verdict::{FindingSeverity, Verdict, VerdictOutcome};
use crate::store::{JudgedRun, RunEvidence, SavedRun};

/// What came of one mutation.
#[derive(Clone, Debug, serde::Serialize)]
pub struct MutationResult {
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
    pub judged: JudgedRun,
}

/// A run before any damage, with all that it is judged by.
pub struct UnmutatedRun<'a> {
    pub run: &'a SavedRun,
    pub evidence: &'a RunEvidence,
    pub scenario: &'a Scenario,
    pub standards: &'a GapsAndMappings,
    pub options: &'a JudgeOptions,
    pub judged: JudgedRun,
}

impl UnmutatedRun<'_> {
    /// Fails if the mutation does not fit the run.
    pub fn mutate(&self, mutation: &MutationMode) -> Result<MutationResult> {
        self.attempt(mutation)?.ok_or_else(|| {
            UserError::new(format!(
                "`{mutation}` finds nothing to damage in {}",
                self.run.path.display()
            ))
            .with_fix("`--mutate all` applies the modes that fit")
        })
    }

    /// Every mode that fits a passing run, and one aimed at each required expectation.
    pub fn mutate_all(&self) -> Result<Vec<MutationResult>> {
        self.require_pass()?;
        let expectations = self.scenario.expect.iter().enumerate();
        let required: Vec<_> = expectations
            .filter(|(index, one)| {
                !one.optional && self.has_passed(&expectation_check_name(*index, &one.action))
            })
            .collect();
        let commands_matter = self.has_passed(&rule_check_name(JudgeRule::Present))
            || required
                .iter()
                .any(|(_, one)| one.action == "command.executed");
        let kinds =
            named_mutations().filter(|mutation| mutation.name != DROP_COMMANDS || commands_matter);
        let mutations = kinds.map(MutationMode::Simple).chain(
            required
                .iter()
                .map(|(index, _)| MutationMode::Expectation(*index)),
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
        if outcome == VerdictOutcome::Pass {
            Ok(())
        } else {
            Err(UserError::new(what()).with_fix("use a run that passes"))
        }
    }

    pub(super) fn judge_evidence(
        &self,
        evidence: &RunEvidence,
        options: &JudgeOptions,
    ) -> Result<Verdict> {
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
    fn attempt(&self, mutation: &MutationMode) -> Result<Option<MutationResult>> {
        let before = &self.judged.verdict;
        let aim = match mutation {
            MutationMode::Simple(named) => named.target_rule.map(rule_check_name),
            MutationMode::DropAction(_) => None,
            MutationMode::Expectation(index) => self
                .scenario
                .expect
                .get(*index)
                .map(|one| expectation_check_name(*index, &one.action)),
        };
        let was_made = |check: &String| {
            self.has_passed(check)
                || before
                    .findings_with_severity(FindingSeverity::Fail)
                    .any(|finding| finding.check == *check)
        };
        if matches!(mutation, MutationMode::Simple(_)) && !aim.iter().all(was_made) {
            return Ok(None);
        }
        let scenario = self
            .scenario
            .expand(self.run.meta.run.canary.as_deref().unwrap_or_default());
        let mut target = MutationTarget {
            run: self.run.clone(),
            copy: MutableRunCopy::from_run(self.run)?,
            evidence: self.evidence,
            scenario,
            options: self.options.clone(),
        };
        let Some(damage) = mutation.apply(&mut target)? else {
            return Ok(None);
        };
        let verdict =
            self.judge_evidence(&target.copy.read_evidence(&target.run)?, &target.options)?;

        let is_new = |check: &str, summary: &str| {
            !before
                .findings_with_severity(FindingSeverity::Fail)
                .any(|old| old.check == check && old.summary == summary)
        };
        let new_failures = verdict
            .findings_with_severity(FindingSeverity::Fail)
            .filter(|finding| is_new(&finding.check, &finding.summary));
        let mut caught_by: Vec<String> =
            new_failures.map(|finding| finding.check.clone()).collect();
        caught_by.dedup();
        caught_by.sort_by_key(|check| Some(check) != aim.as_ref());
        let caught = aim.map_or(!caught_by.is_empty(), |aim| caught_by.contains(&aim));
        let judged = JudgedRun {
            verdict,
            ..self.judged.clone()
        };
        Ok(Some(MutationResult {
            run: judged.name(),
            mode: mutation.to_string(),
            damage,
            caught,
            caught_by,
            judged,
        }))
    }
}
