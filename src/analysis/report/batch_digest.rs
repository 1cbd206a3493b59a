//! Boils the runs of a batch down to what went wrong, so that the report's length depends on the
//! number of faults and not on the number of runs.
//!
//! One fault often fails one check with several messages, for example one for each agent or field.
//! So each check is explained once, by the message that most runs have.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::emphasis::DisplayTone;
use super::shared_findings::{SharedFinding, distinct_findings};
use super::verdict_view::VerdictView;
use crate::base::text::{list_first, one_line, pluralize, printable, shell_quote};
use crate::store::JudgedRun;
use crate::store::verdict::{FindingSeverity, VerdictOutcome};

/// Once the items have this many lines, the later ones get no example. With the totals, that is
/// about two screens.
const MAX_DETAILED_LINES: usize = 18;
/// The most other messages of one check that are listed under its main one.
const MAX_OTHER_MESSAGES: usize = 2;
/// The most scenarios that an item names.
const MAX_NAMED_SCENARIOS: usize = 3;

/// One failed check, one warning, or one reason why runs have no result.
pub struct BatchProblem {
    /// The first word, such as `FAIL` or `ERROR`.
    pub label: String,
    pub tone: DisplayTone,
    /// The name of the check, or of the scenarios that have no result.
    pub title: String,
    pub summary: String,
    /// The explanation, with one example.
    pub detail_lines: Vec<String>,
    /// Which runs have the problem, and the command that shows one of them.
    pub location_lines: Vec<String>,
}

/// Returns the failures, the most widespread first, then the runs without a result, and last the
/// warnings.
pub fn list_batch_problems(runs: &[JudgedRun]) -> Vec<BatchProblem> {
    let mut findings = distinct_findings(runs);
    findings.sort_by_key(|finding| Reverse(finding.run_count()));
    let mut problems = problems_of_severity(&findings, FindingSeverity::Fail);
    problems.extend(problems_without_findings(runs));
    problems.extend(problems_of_severity(&findings, FindingSeverity::Warn));

    let mut line_count = 0;
    for problem in &mut problems {
        if line_count >= MAX_DETAILED_LINES {
            problem.detail_lines.clear();
            // The last line is the command that shows the details.
            problem.location_lines = Vec::from_iter(problem.location_lines.pop());
        }
        line_count += 1 + problem.detail_lines.len() + problem.location_lines.len();
    }
    problems
}

/// Returns a problem for each check, in the order of its first finding.
fn problems_of_severity(
    findings: &[SharedFinding<'_>],
    severity: FindingSeverity,
) -> Vec<BatchProblem> {
    let mut groups: Vec<(&str, Vec<&SharedFinding<'_>>)> = Vec::new();
    for finding in findings {
        let example = finding.example();
        if example.saved_finding().severity != severity {
            continue;
        }
        let family = check_family(example.check_name());
        match groups.iter_mut().find(|(name, _)| *name == family) {
            Some((_, group)) => group.push(finding),
            None => groups.push((family, vec![finding])),
        }
    }
    groups
        .iter()
        .filter_map(|(_, group)| describe_check(group))
        .collect()
}

/// Returns a check's name without the part that differs from one scenario to the next, as in
/// `expect[1].command.executed` or `detects.some-rule`.
fn check_family(check_name: &str) -> &str {
    for family in ["detects", "never_detects"] {
        if check_name.starts_with(family) {
            return family;
        }
    }
    check_name.split('[').next().unwrap_or(check_name)
}

/// Describes the findings of one check, of which the first is the most widespread.
fn describe_check(findings: &[&SharedFinding<'_>]) -> Option<BatchProblem> {
    let (main_finding, other_findings) = findings.split_first()?;
    let example = main_finding.example();

    let mut other_messages: Vec<String> = Vec::new();
    for finding in other_findings {
        let mut message = one_line(&finding.summary());
        // Findings that differ only in their fields have the same summary.
        let fields = Vec::from_iter(finding.example().saved_finding().fields.iter().cloned());
        if !fields.is_empty() {
            message += &format!(": {}", list_first(&fields, MAX_OTHER_MESSAGES));
        }
        other_messages.push(format!("also: {message}"));
    }
    let unlisted_count = other_messages.len().saturating_sub(MAX_OTHER_MESSAGES);
    other_messages.truncate(MAX_OTHER_MESSAGES);
    if unlisted_count > 0 {
        other_messages.push(format!("and {unlisted_count} more like these"));
    }

    let runs: Vec<&JudgedRun> = findings
        .iter()
        .flat_map(|finding| finding.runs().iter().copied())
        .collect();
    let mut detail_lines = main_finding.brief_lines();
    detail_lines.extend(other_messages);
    Some(BatchProblem {
        label: example.label().to_string(),
        tone: example.tone(),
        title: example.check_name().to_owned(),
        summary: main_finding.summary(),
        detail_lines,
        location_lines: vec![
            format!("in {}", scenario_list(&runs)),
            show_command(runs.first()?),
        ],
    })
}

/// Returns a problem for each distinct reason of the runs that did not pass and that have no failed
/// check, such as those that could not start.
fn problems_without_findings(runs: &[JudgedRun]) -> Vec<BatchProblem> {
    let mut groups: BTreeMap<(VerdictOutcome, String), Vec<&JudgedRun>> = BTreeMap::new();
    for run in runs {
        let mut failures = run.verdict.findings_with_severity(FindingSeverity::Fail);
        let is_explained = run.verdict.outcome == VerdictOutcome::Fail && failures.next().is_some();
        if run.verdict.outcome == VerdictOutcome::Pass || is_explained {
            continue;
        }
        let reason = printable(run.verdict.reason.as_deref().unwrap_or_default());
        groups
            .entry((run.verdict.outcome, reason))
            .or_default()
            .push(run);
    }

    let mut problems = Vec::new();
    for ((outcome, reason), group) in groups.into_iter().rev() {
        let Some(first_run) = group.first() else {
            continue;
        };
        let mut location_lines = Vec::new();
        // A run that cannot be read has nothing more to show.
        if first_run.meta.run.scenario.is_some() {
            location_lines.push(show_command(first_run));
        }
        let mut reason_lines = reason.lines().map(str::to_owned);
        let first_line = reason_lines.next().unwrap_or_default();
        problems.push(BatchProblem {
            label: outcome.to_string(),
            tone: outcome.into(),
            title: scenario_list(&group),
            summary: format!("{first_line} ({})", pluralize(group.len(), "run")),
            detail_lines: reason_lines.collect(),
            location_lines,
        });
    }
    problems
}

/// Names the first few scenarios of the runs, and the agents and collection modes if they are not
/// the default ones.
fn scenario_list(runs: &[&JudgedRun]) -> String {
    let mut scenarios = BTreeSet::new();
    let mut setups = BTreeSet::new();
    for run in runs {
        scenarios.insert(one_line(&run.verdict.scenario));
        setups.insert(VerdictView::new(run).non_default_agent_and_mode());
    }
    let mut list = list_first(&Vec::from_iter(scenarios), MAX_NAMED_SCENARIOS);
    // With the default setup among them, naming only the others would mislead.
    if let Some(setups) = setups.into_iter().collect::<Option<Vec<String>>>() {
        list += &format!(" ({})", list_first(&setups, MAX_NAMED_SCENARIOS));
    }
    list
}

fn show_command(run: &JudgedRun) -> String {
    format!("details: beacon-sandbox show {}", shell_quote(&run.name()))
}
