//! Applies mutations to a saved run. A mutation damages a copy of the run, to test whether the
//! judge (the code that checks a saved run) notices.

use serde::Serialize;

use super::log_hooks_and_probes::DROP_COMMANDS;
use super::mode::{MutationMode, named_mutations};
use super::mutation::MutationTarget;
use super::run_copy::MutableRunCopy;
use crate::analysis::judge::{
    CONVENTIONS_CHECK, JudgeOptions, expectation_check_name, judge, rule_check_name,
};
use crate::base::error::{Result, UserError};
use crate::format::scenario::{GapsAndMappings, JudgeRule, Scenario};
use crate::store::verdict::{Finding, FindingSeverity, Verdict, VerdictOutcome};
use crate::store::{JudgedRun, RunEvidence, SavedRun};

/// The result of damaging a copy of a run in one way, and judging that copy.
#[derive(Clone, Debug, Serialize)]
pub struct MutationResult {
    /// The name of the original run.
    pub run: String,
    /// The mutation, as it is written after `--mutate`.
    pub mode: String,
    /// A description of what was done to the copy.
    pub damage: String,
    /// Whether the targeted rule has a new failure. If the mutation targets no particular rule, a
    /// new failure of any check counts.
    pub caught: bool,
    /// The names of the checks that have a new failure, with the targeted one first.
    pub caught_by: Vec<String>,
    /// The original run, but with the verdict on the damaged copy.
    #[serde(skip)]
    pub judged: JudgedRun,
}

/// A saved run before any damage, with everything that is needed to judge damaged copies of it.
pub struct UnmutatedRun<'a> {
    pub run: &'a SavedRun,
    pub evidence: &'a RunEvidence,
    pub scenario: &'a Scenario,
    /// The gaps (known faults) and mappings (intended changes to the log), which the judge excuses.
    pub gaps_and_mappings: &'a GapsAndMappings,
    pub options: &'a JudgeOptions,
    /// The verdict on the undamaged run, with which the verdict on each copy is compared.
    pub judged: JudgedRun,
}

impl UnmutatedRun<'_> {
    /// Applies one mutation to a copy of the run. Fails if the mutation does not apply to this run.
    pub fn mutate(&self, mode: &MutationMode) -> Result<MutationResult> {
        let Some(result) = self.mutate_if_applicable(mode)? else {
            let run_path = self.run.path.display();
            let message = format!(
                "the mutation `{mode}` does not apply to {run_path}: the run has nothing of that \
                kind to corrupt"
            );
            return Err(UserError::new(message)
                .with_fix("use `--mutate all` to try every mutation that applies"));
        };
        Ok(result)
    }

    /// Applies every named mutation that fits the run, and then one mutation for each item of the
    /// scenario's `expect` list that is not `optional` and that the run met. Each gets a fresh
    /// copy. Fails unless the run passes.
    pub fn mutate_all(&self) -> Result<Vec<MutationResult>> {
        self.require_pass()?;

        let mut results = Vec::new();
        for mode in self.candidate_modes() {
            if let Some(result) = self.mutate_if_applicable(&mode)? {
                results.push(result);
            }
        }
        Ok(results)
    }

    /// Returns the mutations that [`Self::mutate_all`] tries, in order.
    fn candidate_modes(&self) -> Vec<MutationMode> {
        // Dropping the logged commands proves nothing unless some check requires them.
        let mut are_commands_checked = self.has_passed(&rule_check_name(JudgeRule::Present));
        let mut expectation_modes = Vec::new();
        for (index, expectation) in self.scenario.expect.iter().enumerate() {
            let check = expectation_check_name(index, &expectation.action);
            if expectation.optional || !self.has_passed(&check) {
                continue;
            }
            expectation_modes.push(MutationMode::Expectation(index));
            if expectation.action == "command.executed" {
                are_commands_checked = true;
            }
        }

        let mut modes: Vec<MutationMode> = named_mutations()
            .filter(|mutation| mutation.name != DROP_COMMANDS || are_commands_checked)
            .map(MutationMode::Named)
            .collect();
        modes.extend(expectation_modes);
        modes
    }

    /// Fails unless the undamaged run passes.
    pub(super) fn require_pass(&self) -> Result<()> {
        let outcome = self.judged.verdict.outcome;
        if outcome == VerdictOutcome::Pass {
            return Ok(());
        }
        let run_path = self.run.path.display();
        let message = format!(
            "{run_path} is {outcome} already, so corrupting it would not show that the checks work"
        );
        Err(UserError::new(message).with_fix("use a run that passes"))
    }

    /// Judges damaged evidence against the original run's scenario, gaps and mappings.
    pub(super) fn judge_evidence(
        &self,
        evidence: &RunEvidence,
        options: &JudgeOptions,
    ) -> Result<Verdict> {
        Ok(judge(evidence, self.scenario, self.gaps_and_mappings, options)?.verdict)
    }

    /// Damages a copy of the run and judges it. Returns `None` if the run has nothing to damage, or
    /// if the mutation targets a rule that the run was never checked against.
    fn mutate_if_applicable(&self, mode: &MutationMode) -> Result<Option<MutationResult>> {
        let target_check = self.target_check(mode);
        if matches!(mode, MutationMode::Named(_))
            && let Some(check) = &target_check
            && !self.has_passed_or_failed(check)
        {
            return Ok(None);
        }

        let canary = self.run.meta.run.canary.as_deref().unwrap_or_default();
        let mut target = MutationTarget {
            run: self.run.clone(),
            copy: MutableRunCopy::from_run(self.run)?,
            evidence: self.evidence,
            scenario: self.scenario.expand(canary),
            options: self.options.clone(),
        };
        let Some(damage) = mode.apply(&mut target)? else {
            return Ok(None);
        };
        let damaged_evidence = target.copy.read_evidence(&target.run)?;
        let verdict = self.judge_evidence(&damaged_evidence, &target.options)?;

        let mut caught_by = self.checks_with_new_failures(&verdict);
        // `false` sorts before `true`, so this moves the targeted check to the front.
        caught_by.sort_by_key(|check| Some(check) != target_check.as_ref());
        // What an expectation asks for may be only a convention, such as a second report of a call.
        let is_expectation = matches!(mode, MutationMode::Expectation(_));
        if is_expectation && caught_by.is_empty() && self.has_new_convention_warning(&verdict) {
            caught_by.push(CONVENTIONS_CHECK.to_owned());
        }
        let caught = match &target_check {
            // A known gap may excuse the missed expectation, while another check sees the loss.
            Some(target_check) if !is_expectation => caught_by.contains(target_check),
            _ => !caught_by.is_empty(),
        };
        let judged = JudgedRun {
            verdict,
            ..self.judged.clone()
        };
        Ok(Some(MutationResult {
            run: judged.name(),
            mode: mode.to_string(),
            damage,
            caught,
            caught_by,
            judged,
        }))
    }

    /// Returns the name of the check that is meant to catch a mutation, if there is one.
    fn target_check(&self, mode: &MutationMode) -> Option<String> {
        match mode {
            MutationMode::Named(mutation) => mutation.target_rule.map(rule_check_name),
            MutationMode::DropAction(_) => None,
            MutationMode::Expectation(index) => {
                let expectation = self.scenario.expect.get(*index)?;
                Some(expectation_check_name(*index, &expectation.action))
            }
        }
    }

    /// Returns the names of the checks with a failure that the undamaged run does not have. Two
    /// failures are the same if they have the same check and summary. Only adjacent repeats of a
    /// name are removed.
    fn checks_with_new_failures(&self, damaged_verdict: &Verdict) -> Vec<String> {
        let mut checks = Vec::new();
        for failure in damaged_verdict.findings_with_severity(FindingSeverity::Fail) {
            let is_in_original = self.original_failures().any(|original| {
                original.check == failure.check && original.summary == failure.summary
            });
            if !is_in_original {
                checks.push(failure.check.clone());
            }
        }
        checks.dedup();
        checks
    }

    /// Whether the warning about another build's conventions lists one more than it did before the
    /// damage.
    fn has_new_convention_warning(&self, damaged_verdict: &Verdict) -> bool {
        let count_conventions = |verdict: &Verdict| {
            let mut warnings = verdict.findings_with_severity(FindingSeverity::Warn);
            let warning = warnings.find(|warning| warning.check == CONVENTIONS_CHECK);
            warning.map_or(0, |warning| warning.fields.len())
        };
        count_conventions(damaged_verdict) > count_conventions(&self.judged.verdict)
    }

    /// Whether the named check passed on the undamaged run.
    fn has_passed(&self, check: &str) -> bool {
        let passed_checks = &self.judged.verdict.passed;
        passed_checks.iter().any(|passed| passed.check == check)
    }

    /// Whether the named check was made on the undamaged run, with either result.
    fn has_passed_or_failed(&self, check: &str) -> bool {
        self.has_passed(check)
            || self
                .original_failures()
                .any(|failure| failure.check == check)
    }

    fn original_failures(&self) -> impl Iterator<Item = &Finding> {
        self.judged
            .verdict
            .findings_with_severity(FindingSeverity::Fail)
    }
}
