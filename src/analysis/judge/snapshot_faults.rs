//! Finds what is wrong in a step of a snapshot whatever another build does: a crash, a hang, a leaked
//! secret, or a request that the step was to make and did not.

use std::collections::BTreeSet;

use strum::VariantArray;

use super::comparison::NamedCheck;
use super::context::JudgeContext;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use crate::base::error::Result;
use crate::base::secret::{SecretFinder, SecretPattern};
use crate::base::text::{excerpt, pluralize};
use crate::format::record::commands::is_crash;
use crate::format::record::scan::ScanRuleMatches;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::snapshot::{SnapshotCase, SnapshotStep, StepEnding, StepResult};
use crate::store::SNAPSHOT;
use crate::store::verdict::EvidenceCitation;

const MAX_CITED_STEPS: usize = 5;
const MAX_QUOTED_WIDTH: usize = 160;

/// A kind of fault. It is displayed as words that follow "a step".
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray,
)]
pub enum StepFault {
    #[strum(to_string = "crashes")]
    Crash,
    #[strum(to_string = "hangs")]
    Hang,
    #[strum(to_string = "leaks a secret")]
    Leak,
    #[strum(to_string = "makes the wrong HTTP requests")]
    WrongRequests,
}

impl StepFault {
    fn check(self) -> NamedCheck<'static> {
        match self {
            Self::Crash => NamedCheck::new(JudgeRule::Process, "snapshot.crash"),
            Self::Hang => NamedCheck::new(JudgeRule::Process, "snapshot.hang"),
            Self::Leak => NamedCheck::new(JudgeRule::Secret, "snapshot.secret"),
            Self::WrongRequests => NamedCheck::new(JudgeRule::Step, "serve.requests"),
        }
    }
}

/// Finds the faults of the steps of one snapshot.
pub struct StepFaultFinder {
    secrets: SecretFinder,
    /// The files in which the snapshot itself puts a secret, by their paths in the results.
    secret_files: BTreeSet<String>,
}

impl StepFaultFinder {
    /// `secrets` are the scenario's `never_logged` values.
    pub fn new<'a>(
        secrets: &[String],
        cases: impl Iterator<Item = &'a SnapshotCase>,
    ) -> Result<Self> {
        let patterns = secrets.iter().map(|secret| SecretPattern::AnyPart(secret));
        let secrets = SecretFinder::new(patterns, "")?;
        let mut secret_files = BTreeSet::new();
        for step in cases.flat_map(|case| &case.steps) {
            for (path, text) in step.files.iter().flatten() {
                if secrets.has_match(text.as_bytes()) {
                    secret_files.insert(format!("~/{path}"));
                }
            }
        }
        Ok(Self {
            secrets,
            secret_files,
        })
    }

    /// Returns each fault of a step, with a few words on how it shows.
    pub fn faults_of(&self, step: &SnapshotStep, result: &StepResult) -> Vec<(StepFault, String)> {
        let mut faults = Vec::new();
        match result.ending {
            StepEnding::NotRun | StepEnding::Declined => return faults,
            StepEnding::TimedOut => faults.push((StepFault::Hang, result.ending.to_string())),
            StepEnding::NoResponse => faults.push((StepFault::Crash, result.stderr.clone())),
            // A script also exits abnormally if a program is missing, so only its output counts.
            StepEnding::Exited(code)
                if is_crash(if step.shell.is_some() { 0 } else { code }, &result.stderr) =>
            {
                let first_line = result.stderr.lines().next().unwrap_or_default();
                faults.push((StepFault::Crash, format!("{} {first_line}", result.ending)));
            }
            _ => {}
        }
        faults.extend(self.find_leak(result).map(|place| (StepFault::Leak, place)));
        for check in &step.requests {
            let problem = check.find_problem(&result.requests);
            faults.extend(problem.map(|problem| (StepFault::WrongRequests, problem)));
        }
        faults
    }

    /// Returns where a secret has leaked to. It may stay in its own file and in a backup beside that,
    /// and it may be sent in a request's headers.
    fn find_leak(&self, result: &StepResult) -> Option<String> {
        let mut places = vec![("stdout", &result.stdout), ("stderr", &result.stderr)];
        for file in &result.files {
            if !self
                .secret_files
                .iter()
                .any(|own| file.path.starts_with(own))
            {
                places.push((&file.path, &file.text));
            }
        }
        places.extend(
            result
                .requests
                .iter()
                .map(|request| (request.path.as_str(), &request.body)),
        );
        let (place, _) = places
            .into_iter()
            .find(|(_, text)| self.secrets.has_match(text.as_bytes()))?;
        Some(format!("a secret is in {place}"))
    }
}

/// Checks the steps of a snapshot, or the requests that the fake services of another run got.
pub(super) fn check(
    context: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) -> Result<()> {
    let cases = &context.evidence.snapshot;
    if cases.is_empty() && !context.meta.is_snapshot() {
        return Ok(());
    }
    let finder = StepFaultFinder::new(
        &context.scenario.never_logged,
        cases.iter().map(|(_, recorded)| &recorded.case),
    )?;
    let mut step_count = 0;
    let mut faults = Vec::new();
    for (place, recorded) in cases.iter() {
        for (index, (step, result)) in recorded
            .case
            .steps
            .iter()
            .zip(&recorded.results)
            .enumerate()
        {
            step_count += usize::from(result.ending != StepEnding::NotRun);
            for (fault, sign) in finder.faults_of(step, result) {
                let title = recorded.case.step_title(index);
                let note = excerpt(&format!("{title}: {sign}"), MAX_QUOTED_WIDTH);
                faults.push((fault, EvidenceCitation::at_line(SNAPSHOT, place.line, note)));
            }
        }
    }

    for &kind in StepFault::VARIANTS {
        // Each step is recorded by itself, so that a known gap can excuse one and not the others.
        let mut first_failure = None;
        let mut citations = Vec::new();
        for (_, citation) in faults.iter().filter(|(fault, _)| *fault == kind) {
            if let Some(failure) =
                ledger.record_failed_check(kind.check().with_logged(&citation.note))
            {
                first_failure.get_or_insert(failure);
                citations.push(citation.clone());
            }
        }
        if let Some(failure) = first_failure {
            let summary = format!("a snapshot step {kind} ({} in all)", citations.len());
            citations.truncate(MAX_CITED_STEPS);
            failure.report(&summary, findings).add_evidence(citations);
        }
    }
    if context.meta.is_snapshot() && faults.is_empty() {
        let steps = pluralize(step_count, "step");
        findings.pass(
            "snapshot",
            format!(
                "no crash, hang or leak in {steps}. Use `compare` to see how their output \
                differs from the base"
            ),
        );
    }
    Ok(())
}

/// Returns the ids of the threat rules that a scan in the snapshot reported.
pub(super) fn fired_rules(context: &JudgeContext<'_>) -> Vec<String> {
    let mut rule_ids = BTreeSet::new();
    for result in context
        .evidence
        .snapshot
        .iter()
        .flat_map(|(_, recorded)| &recorded.results)
    {
        if let Ok(matches) = serde_json::from_str::<ScanRuleMatches>(&result.stdout) {
            rule_ids.extend(matches.rule_ids());
        }
    }
    rule_ids.into_iter().collect()
}
