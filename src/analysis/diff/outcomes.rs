//! Compares what two verdicts say beyond the judge's single checks: whether each run got far enough
//! to be judged, its warnings, and which of Beacon's threat rules fired.

use std::collections::BTreeSet;

use super::change::{ChangeDirection, ChangeTopic, RecordDifference};
use crate::analysis::judge::trace::RecordId;
use crate::analysis::judge::{CONVENTIONS_CHECK, HOOK_TIME_CHECK, LEAK_CHECK};
use crate::store::verdict::{FindingSeverity, Verdict, VerdictOutcome};

/// The warnings that depend on the machine, or that the comparison reports in another way.
const UNCOMPARED_WARNINGS: [&str; 3] = ["build.fresh", CONVENTIONS_CHECK, HOOK_TIME_CHECK];

/// Compares two runs by their outcomes alone. A live model may choose to do nothing, so a run that
/// is INCONCLUSIVE says something about Beacon only if it `is_scripted`.
pub fn compare_outcomes(
    outcomes: [VerdictOutcome; 2],
    is_scripted: bool,
) -> Option<RecordDifference> {
    use VerdictOutcome::{Error, Fail, Inconclusive, Pass};
    let (direction, cause) = match outcomes {
        [before, after] if before == after => return None,
        [_, Error] => (ChangeDirection::Regression, "a run now ends in an error"),
        [Pass, Fail] | [Error | Inconclusive, Fail] => {
            (ChangeDirection::Regression, "a run now fails")
        }
        [Fail, Pass] => (ChangeDirection::Improvement, "a run now passes"),
        [Pass | Fail, Inconclusive] if is_scripted => (
            ChangeDirection::Regression,
            "the agent no longer carries out the scenario",
        ),
        _ => (ChangeDirection::Neutral, "a run has a different outcome"),
    };
    let shown = outcomes.map(|outcome| outcome.to_string());
    let record = RecordId::named("outcome");
    Some(RecordDifference::new(
        direction,
        ChangeTopic::Outcome,
        cause,
        record,
        shown,
    ))
}

/// Compares the saved verdicts for a leak of the API key, which cannot be found again without the key.
pub fn compare_key_leaks(saved_verdicts: [Option<&Verdict>; 2]) -> Option<RecordDifference> {
    let has_leaked = saved_verdicts.map(|verdict| {
        verdict.is_some_and(|verdict| {
            let mut failures = verdict.findings_with_severity(FindingSeverity::Fail);
            failures.any(|finding| finding.check == LEAK_CHECK)
        })
    });
    (has_leaked == [false, true]).then(|| {
        RecordDifference::new(
            ChangeDirection::Regression,
            ChangeTopic::Finding,
            format!("the check {LEAK_CHECK} fails"),
            RecordId::named(LEAK_CHECK),
            ["right".to_owned(), "the API key leaked".to_owned()],
        )
    })
}

/// Returns a difference for each check that can no longer be made.
pub fn compare_warnings([before, after]: [&Verdict; 2]) -> Vec<RecordDifference> {
    let mut differences = Vec::new();
    for warning in after.findings_with_severity(FindingSeverity::Warn) {
        let is_old = before.findings.iter().any(|old| old.check == warning.check);
        if !is_old && !UNCOMPARED_WARNINGS.contains(&warning.check.as_str()) {
            differences.push(RecordDifference::new(
                ChangeDirection::Neutral,
                ChangeTopic::Finding,
                format!("{} has a new warning", warning.check),
                RecordId::named(&warning.check),
                ["none".to_owned(), warning.summary.clone()],
            ));
        }
    }
    differences
}

/// Returns the fields, or else the checks, for which both verdicts fail by differing from a mapping.
pub fn mappings_broken_by_both(verdicts: [&Verdict; 2]) -> BTreeSet<String> {
    let [before, after] = verdicts.map(|verdict| {
        let mut names = BTreeSet::new();
        for failure in verdict.findings_with_severity(FindingSeverity::Fail) {
            if failure.convention && failure.fields.is_empty() {
                names.insert(failure.check.clone());
            } else if failure.convention {
                names.extend(failure.fields.iter().cloned());
            }
        }
        names
    });
    &before & &after
}

/// Returns a difference for each threat rule that fired in only one run. Whether that is right is
/// known only for a rule that the scenario names, and those are checks.
pub fn compare_threat_rules(verdicts: [&Verdict; 2]) -> Vec<RecordDifference> {
    let [Some(before), Some(after)] = verdicts.map(|verdict| verdict.rules_fired.as_ref()) else {
        return Vec::new();
    };
    let [before, after] = [before, after].map(BTreeSet::from_iter);

    let mut differences = Vec::new();
    for &rule in before.symmetric_difference(&after) {
        let (cause, shown) = if after.contains(rule) {
            ("now fires", ["silent", "fired"])
        } else {
            ("no longer fires", ["fired", "silent"])
        };
        differences.push(RecordDifference::new(
            ChangeDirection::Neutral,
            ChangeTopic::Rule,
            format!("the threat rule {rule} {cause}"),
            RecordId::named(rule),
            shown.map(str::to_owned),
        ));
    }
    differences
}
