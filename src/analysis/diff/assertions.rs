//! Says how the assertions that a branch adds or edits fare without the change and with it. One that
//! fails on the base and passes on the branch is the proof of a fix.

use serde::Serialize;

use super::change::{ChangeDirection, ChangeTopic, RecordDifference};
use super::traced_run::TracedRun;
use crate::analysis::judge::trace::{CheckResults, RecordId};
use crate::format::scenario::ScenarioAssertion;

/// How one assertion fared in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AssertionResult {
    Passes,
    Fails,
}

/// An assertion that the branch adds or edits, with its result on each side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct OwnAssertion {
    /// Its name in its scenario, such as `expect[1].command.executed`.
    pub name: String,
    pub before: AssertionResult,
    pub after: AssertionResult,
}

/// Returns the results of an assertion, and the difference to report for it if there is one.
/// Returns `None` if the assertion does not apply to these runs, as one for another agent does not.
pub fn compare_own_assertion(
    assertion: ScenarioAssertion<'_>,
    runs: [&TracedRun; 2],
) -> Option<(OwnAssertion, Option<RecordDifference>)> {
    let name = assertion.name();
    // A threat rule that stays silent leaves no comparison.
    let passes_unchecked = matches!(assertion, ScenarioAssertion::NeverDetects(_));
    if !passes_unchecked && runs.iter().all(|run| results_of(&name, run).is_empty()) {
        return None;
    }

    let failures = runs.map(|run| describe_failure(&name, run));
    let [before, after] = [&failures[0], &failures[1]].map(|failure| match failure {
        Some(_) => AssertionResult::Fails,
        None => AssertionResult::Passes,
    });
    let change = match (before, after) {
        (_, AssertionResult::Fails) => Some((
            ChangeDirection::Regression,
            "a scenario check that this branch adds or edits fails",
        )),
        (AssertionResult::Fails, _) => Some((
            ChangeDirection::Improvement,
            "a scenario check that this branch adds or edits fails on the base, and now passes",
        )),
        _ => None,
    };
    let difference = change.map(|(direction, cause)| {
        let shown = failures.map(|failure| failure.unwrap_or_else(|| "passes".to_owned()));
        RecordDifference::new(
            direction,
            ChangeTopic::Assertion,
            cause,
            RecordId::named(&name),
            shown,
        )
    });
    Some((
        OwnAssertion {
            name,
            before,
            after,
        },
        difference,
    ))
}

fn results_of<'a>(name: &str, run: &'a TracedRun) -> Vec<&'a CheckResults> {
    let all_results = run
        .trace
        .checks_by_record
        .values()
        .flat_map(|checks| checks.values());
    all_results
        .filter(|results| results.assertion.as_deref() == Some(name))
        .collect()
}

/// Says how an assertion fails in a run. Returns `None` if it passes, or if a gap of the branch's
/// own excuses it.
fn describe_failure(name: &str, run: &TracedRun) -> Option<String> {
    if !run.has_beacon_started() {
        return Some("Beacon did not start".to_owned());
    }
    // A gap can also excuse an expectation after its comparison was made, so only a finding is sure.
    let is_reported = |results: &CheckResults| match &results.check_name {
        Some(check) => run
            .verdict
            .findings
            .iter()
            .any(|finding| finding.check == *check),
        None => true,
    };
    let fault = results_of(name, run)
        .into_iter()
        .filter(|results| is_reported(results))
        .flat_map(|results| &results.faults)
        .find(|fault| fault.gap.is_none())?;
    Some(fault.found.clone().unwrap_or_else(|| "fails".to_owned()))
}
