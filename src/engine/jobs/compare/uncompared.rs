//! Lists the runs of a comparison that have no usable counterpart, and says which of them may hide a
//! regression.

use std::collections::BTreeSet;

use super::side::ComparisonSide;
use crate::analysis::report::UncomparedRun;
use crate::engine::runner::RunIdentity;
use crate::store::JudgedRun;
use crate::store::verdict::{FindingSeverity, Verdict, VerdictOutcome};

/// Returns the runs that only one side could make, and those that neither could judge.
pub fn list_uncompared_runs(sides: &[ComparisonSide<'_>; 2]) -> Vec<UncomparedRun> {
    let identities: BTreeSet<RunIdentity> =
        sides.iter().flat_map(ComparisonSide::identities).collect();
    let mut uncompared = Vec::new();
    for identity in identities {
        let runs = [&sides[0], &sides[1]].map(|side| side.runs_of(&identity).first().copied());
        let reason_of = |run: &JudgedRun| run.verdict.reason.clone().unwrap_or_default();
        let (reason, is_failure) = match runs {
            [Some(_), None] => ("only the base can run it".to_owned(), true),
            [None, Some(after)] if after.verdict.outcome == VerdictOutcome::Pass => (
                "the base cannot run it, and now it passes".to_owned(),
                false,
            ),
            [None, Some(after)] => {
                let outcome = after.verdict.outcome;
                (
                    format!(
                        "the base cannot run it, and now it is a {outcome}: {}",
                        reason_of(after)
                    ),
                    true,
                )
            }
            [Some(before), Some(after)] if before.verdict.outcome == VerdictOutcome::Error => {
                let is_failure = after.verdict.outcome != VerdictOutcome::Pass;
                (
                    format!("it is an ERROR on the base: {}", reason_of(before)),
                    is_failure,
                )
            }
            [Some(before), Some(after)]
                if !before.verdict.outcome.is_conclusive()
                    && !after.verdict.outcome.is_conclusive() =>
            {
                (
                    format!("neither side can be judged: {}", reason_of(after)),
                    true,
                )
            }
            _ => continue,
        };
        let new_faults = match runs {
            [None, Some(after)] => describe_faults(&after.verdict),
            _ => Vec::new(),
        };
        uncompared.push(UncomparedRun {
            new_faults,
            name: identity.to_string(),
            reason,
            is_failure,
            sides_that_ran: runs.map(|run| run.is_some()),
        });
    }
    uncompared
}

/// Returns a line for each failed check, without its count, so that the same fault reads the same in
/// every run. An expectation that only follows from another failure is left out.
fn describe_faults(verdict: &Verdict) -> Vec<String> {
    let mut faults = Vec::new();
    for finding in &verdict.findings {
        let is_consequence = finding.caused_by.is_some() && finding.count.is_none();
        if finding.severity != FindingSeverity::Fail || is_consequence {
            continue;
        }
        let summary = match finding.summary.rsplit_once(" (") {
            Some((summary, _count)) if finding.count.is_some() => summary,
            _ => &finding.summary,
        };
        let first_subject = finding.values.first().map(|values| &values.subject);
        faults.push(match finding.fields.first().or(first_subject) {
            Some(detail) => format!("{summary}: {detail}"),
            None => summary.to_owned(),
        });
    }
    faults
}
