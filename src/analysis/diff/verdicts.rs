//! Compares the verdicts of two runs: their outcomes, failures and known gaps (excused faults), and
//! which of Beacon's threat rules fired.

use super::change::{ChangeDirection, ChangeTopic, DiffChangeCollector};
use crate::store::verdict::{Finding, FindingSeverity, Verdict, VerdictOutcome};

/// Adds a change if the outcomes of the two runs differ.
pub fn compare_outcomes(changes: &mut DiffChangeCollector<'_>) {
    let outcomes = [changes.before.outcome, changes.after.outcome];
    let direction = match outcomes {
        [before, after] if before == after => return,
        [_, VerdictOutcome::Fail | VerdictOutcome::Error] => ChangeDirection::Regression,
        [VerdictOutcome::Fail, VerdictOutcome::Pass] => ChangeDirection::Improvement,
        _ => ChangeDirection::Neutral,
    };
    changes.add(
        direction,
        ChangeTopic::Outcome,
        "",
        outcomes.map(|outcome| outcome.to_string()),
    );
}

/// If both runs fail, adds a change for each failure that is new, gone or different.
pub fn compare_failures(changes: &mut DiffChangeCollector<'_>) {
    let (Some(old), Some(new)) = (&changes.before.verdict, &changes.after.verdict) else {
        return;
    };
    if [old, new]
        .iter()
        .any(|verdict| verdict.outcome != VerdictOutcome::Fail)
    {
        return;
    }
    // Two failures are the same if they have the same check and the same hop, which is the step at
    // which the data went wrong, such as between sent and logged.
    let find_same_failure = |verdict: &'_ Verdict, finding: &Finding| {
        verdict
            .findings_with_severity(FindingSeverity::Fail)
            .find(|other| other.check == finding.check && other.hop == finding.hop)
            .cloned()
    };
    for later in new.findings_with_severity(FindingSeverity::Fail) {
        let Some(earlier) = find_same_failure(old, later) else {
            changes.add(
                ChangeDirection::Regression,
                ChangeTopic::Finding,
                &later.check,
                ["none".to_owned(), describe_finding(later)],
            );
            continue;
        };
        let counts = earlier.count.zip(later.count);
        let direction = match counts {
            Some((old_count, new_count))
                if new_count > old_count || !later.fields.is_subset(&earlier.fields) =>
            {
                ChangeDirection::Regression
            }
            Some((old_count, new_count)) if new_count < old_count => ChangeDirection::Improvement,
            _ => ChangeDirection::Neutral,
        };
        let described = [describe_finding(&earlier), describe_finding(later)];
        if changes.before.without_noise(&described[0]) != changes.after.without_noise(&described[1])
        {
            changes.add(direction, ChangeTopic::Finding, &later.check, described);
        }
    }
    for earlier in old
        .findings_with_severity(FindingSeverity::Fail)
        .filter(|earlier| find_same_failure(new, earlier).is_none())
    {
        changes.add(
            ChangeDirection::Improvement,
            ChangeTopic::Finding,
            &earlier.check,
            [describe_finding(earlier), "none".to_owned()],
        );
    }
}

/// Adds a change for each gap that was fixed or came back, and for each threat rule that fired in
/// only one of the runs.
pub fn compare_gaps_and_threat_rules(changes: &mut DiffChangeCollector<'_>) {
    let (before, after) = (changes.before, changes.after);
    let to_strings = |pair: [&str; 2]| pair.map(str::to_owned);
    if let (Some(old), Some(new)) = (&before.verdict, &after.verdict) {
        for gap in new
            .fixed_gaps
            .iter()
            .filter(|gap| old.known_gaps.iter().any(|known| known.id == gap.id))
        {
            changes.add(
                ChangeDirection::Improvement,
                ChangeTopic::Gap,
                &gap.id,
                to_strings(["occurred", "fixed"]),
            );
        }
        for gap in new
            .known_gaps
            .iter()
            .filter(|gap| old.fixed_gaps.iter().any(|fixed| fixed.id == gap.id))
        {
            changes.add(
                ChangeDirection::Regression,
                ChangeTopic::Gap,
                &gap.id,
                to_strings(["fixed", "occurred"]),
            );
        }
    }
    if let (Some(old), Some(new)) = (&before.rules_fired, &after.rules_fired) {
        for rule in old.iter().filter(|rule| !new.contains(rule)) {
            let was_false_alarm =
                direction_of_firing(before.verdict.as_ref(), rule) == ChangeDirection::Regression;
            let direction = if was_false_alarm {
                ChangeDirection::Improvement
            } else {
                ChangeDirection::Regression
            };
            changes.add(
                direction,
                ChangeTopic::Rule,
                rule,
                to_strings(["fired", "silent"]),
            );
        }
        for rule in new.iter().filter(|rule| !old.contains(rule)) {
            changes.add(
                direction_of_firing(after.verdict.as_ref(), rule),
                ChangeTopic::Rule,
                rule,
                to_strings(["silent", "fired"]),
            );
        }
    }
}

/// Returns what it means that a threat rule fired: an improvement if the scenario expects it
/// (`detects`), a regression if the scenario forbids it (`never_detects`), and otherwise neutral.
fn direction_of_firing(verdict: Option<&Verdict>, rule: &str) -> ChangeDirection {
    let (expected, forbidden) = (format!("detects.{rule}"), format!("never_detects.{rule}"));
    match verdict {
        Some(verdict) if verdict.passed.iter().any(|passed| passed.check == expected) => {
            ChangeDirection::Improvement
        }
        Some(verdict)
            if verdict
                .findings
                .iter()
                .any(|finding| finding.check == forbidden) =>
        {
            ChangeDirection::Regression
        }
        _ => ChangeDirection::Neutral,
    }
}

/// Returns a finding's summary, followed by the fields that it concerns.
fn describe_finding(finding: &Finding) -> String {
    let fields: Vec<&str> = finding.fields.iter().map(String::as_str).collect();
    if fields.is_empty() {
        finding.summary.clone()
    } else {
        format!("{} in {}", finding.summary, fields.join(", "))
    }
}
