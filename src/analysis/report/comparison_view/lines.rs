//! Words the lines of each section of a comparison.

use std::collections::{BTreeMap, BTreeSet};

use super::headline::join_distinct;
use crate::analysis::diff::{
    AssertionResult, ChangeCause, ChangeDirection, ChangeTopic, RunPairDiff, RunSetDiff,
};
use crate::analysis::report::comparison_context::DiffReportContext;
use crate::base::text::{excerpt, pluralize, shell_quote};
use crate::format::coverage::ChangedLineRange;
use crate::store::history::run_name;

/// The most terminal columns of a cause's example.
const MAX_EXAMPLE_WIDTH: usize = 200;
/// The most fields, or functions of one file, that a line names.
const MAX_NAMES_IN_A_LINE: usize = 3;

/// One line of a section.
#[derive(Clone, Debug)]
pub struct ComparisonLine {
    pub text: String,
    /// Lines to show below it as they are, such as a diff.
    pub details: Vec<String>,
    /// The command that shows a regression again.
    pub command: Option<String>,
    /// The index in [`RunSetDiff::causes`] of the cause that the line is about, if any.
    pub cause_index: Option<usize>,
    /// The changed code that the line is about, if any.
    pub ranges: Vec<ChangedLineRange>,
}

impl From<String> for ComparisonLine {
    fn from(text: String) -> Self {
        Self {
            text,
            details: Vec::new(),
            command: None,
            cause_index: None,
            ranges: Vec::new(),
        }
    }
}

/// Returns the first few names, and says how many more there are.
fn list_some(names: &[&str]) -> String {
    let (shown, others) = names.split_at(MAX_NAMES_IN_A_LINE.min(names.len()));
    match others.len() {
        0 => shown.join(", "),
        count => format!("{} and {count} more", shown.join(", ")),
    }
}

/// Returns the line of one cause: what has happened, how often, and one example.
pub(super) fn cause_line(
    cause_index: usize,
    cause: &ChangeCause<'_>,
    context: &DiffReportContext,
) -> ComparisonLine {
    let example = cause.example;
    let scenario = &cause.example_pair.scenario;
    let mut text = if example.key.topic == ChangeTopic::Snapshot {
        let steps = pluralize(cause.record_count(), "step");
        format!(
            "{} ({steps}). In {scenario}, {}",
            example.key.cause, example.subject
        )
    } else {
        format!(
            "{} ({} in {}: {}). In {scenario}, {}",
            example.key.cause,
            pluralize(cause.record_count(), "record"),
            pluralize(cause.run_count(), "run"),
            Vec::from_iter(cause.agents.iter().copied()).join(", "),
            excerpt(&example.example(), MAX_EXAMPLE_WIDTH),
        )
    };
    let mut other_fields = Vec::from_iter(cause.fields.iter().copied());
    other_fields.retain(|field| *field != cause.example.key.field);
    if !other_fields.is_empty() {
        text += &format!(". Also {}", list_some(&other_fields));
    }
    let is_regression = cause.direction() == ChangeDirection::Regression;
    ComparisonLine {
        text,
        details: example.details.clone(),
        command: is_regression.then(|| reproducing_command(cause.example_pair, context)),
        cause_index: Some(cause_index),
        ranges: Vec::new(),
    }
}

/// Returns the command that compares this one pair of runs again.
fn reproducing_command(pair: &RunPairDiff, context: &DiffReportContext) -> String {
    let Some(build_flags) = &context.compare_flags else {
        let [before, after] = [&pair.before, &pair.after].map(|run| shell_quote(&run.dir));
        return format!("beacon-sandbox diff {before} {after}");
    };
    let mut words = vec!["beacon-sandbox compare".to_owned()];
    words.extend(build_flags.iter().cloned());
    if let Some(recording) = &pair.replay_of {
        words.push(shell_quote(recording));
        return words.join(" ");
    }

    words.push(format!("--scenario {}", shell_quote(&pair.scenario)));
    let tested = &pair.after.tested;
    if let Some(agent) = tested.agent.real_agent() {
        let pinned_version = agent.pinned_version().to_string();
        match tested
            .agent
            .version
            .as_ref()
            .filter(|version| **version != pinned_version)
        {
            Some(version) => words.push(format!(
                "--agent {}",
                shell_quote(&format!("{agent}@{version}"))
            )),
            None => words.push(format!("--agent {agent}")),
        }
        words.push(format!("--via {}", tested.via));
    }
    words.join(" ")
}

/// Returns a line for each scenario with assertions of the branch's own, which says what they prove.
pub(super) fn assertion_lines(diff: &RunSetDiff, context: &DiffReportContext) -> Vec<String> {
    let mut results_by_scenario: BTreeMap<&str, BTreeMap<&str, [AssertionResult; 2]>> =
        BTreeMap::new();
    for pair in &diff.scenarios {
        for assertion in &pair.own_assertions {
            let by_name = results_by_scenario.entry(&pair.scenario).or_default();
            // A failure with any agent counts.
            let results = by_name
                .entry(&assertion.name)
                .or_insert([AssertionResult::Passes; 2]);
            *results = [
                results[0].max(assertion.before),
                results[1].max(assertion.after),
            ];
        }
    }

    let meanings = [
        (
            [AssertionResult::Passes, AssertionResult::Fails],
            "passes on the base, and fails now",
        ),
        (
            [AssertionResult::Fails; 2],
            "fails on the base, and still fails",
        ),
        (
            [AssertionResult::Fails, AssertionResult::Passes],
            "fails on the base, and passes now",
        ),
        (
            [AssertionResult::Passes; 2],
            "passes on the base too, so it does not prove a fix",
        ),
    ];
    let mut lines = Vec::new();
    for scenario in &context.unchecked_scenarios {
        lines.push(format!(
            "In {scenario}, none was checked, because it could not be run here"
        ));
    }
    for (scenario, by_name) in results_by_scenario {
        let mut parts = Vec::new();
        for (results, meaning) in meanings {
            let names: Vec<&str> = by_name
                .iter()
                .filter(|(_, found)| **found == results)
                .map(|(name, _)| *name)
                .collect();
            if !names.is_empty() {
                parts.push(format!("{}: {meaning}", names.join(", ")));
            }
        }
        lines.push(format!("In {scenario}, {}", parts.join(". ")));
    }
    lines
}

pub(super) fn unexercised_lines(context: &DiffReportContext) -> Vec<ComparisonLine> {
    let Some(coverage) = &context.change_coverage.coverage else {
        return Vec::new();
    };
    lines_by_file(
        &[
            &coverage.not_exercised[..],
            &coverage.unknown,
            &coverage.unused_files,
        ]
        .concat(),
    )
}

/// Returns a line for each file of `ranges`, the one with the most lines first.
pub(super) fn lines_by_file(ranges: &[ChangedLineRange]) -> Vec<ComparisonLine> {
    let mut ranges_by_file: BTreeMap<&str, Vec<&ChangedLineRange>> = BTreeMap::new();
    for range in ranges {
        ranges_by_file.entry(&range.file).or_default().push(range);
    }

    let mut counted_lines = Vec::new();
    for (file, ranges) in ranges_by_file {
        let line_count: usize = ranges.iter().map(|range| range.line_count).sum();
        let mut functions: Vec<&str> = ranges
            .iter()
            .filter_map(|range| range.function.as_deref())
            .collect();
        functions.dedup();
        let text = match ranges.as_slice() {
            [only] => only.to_string(),
            _ => format!(
                "{file}: {} in {}",
                pluralize(line_count, "line"),
                list_some(&functions)
            ),
        };
        let line = ComparisonLine {
            ranges: ranges.into_iter().cloned().collect(),
            ..text.into()
        };
        counted_lines.push((line_count, line));
    }
    counted_lines.sort_by_key(|(line_count, _)| std::cmp::Reverse(*line_count));
    counted_lines.into_iter().map(|(_, line)| line).collect()
}

pub(super) fn uncompared_lines(context: &DiffReportContext, is_failure: bool) -> Vec<String> {
    let runs = context
        .uncompared
        .iter()
        .filter(|run| run.is_failure == is_failure && run.new_faults.is_empty());
    runs.map(|run| format!("{}: {}", run.name, run.reason))
        .collect()
}

/// Returns a line for each fault of the runs that the base cannot make, with the runs that show it.
pub(super) fn new_fault_lines(context: &DiffReportContext) -> Vec<String> {
    let mut runs_by_fault: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for run in context.failed_new_runs() {
        for fault in &run.new_faults {
            runs_by_fault.entry(fault).or_default().push(&run.name);
        }
    }

    let mut lines = Vec::new();
    for (fault, names) in runs_by_fault {
        lines.push(match names.as_slice() {
            [first, others @ ..] if !others.is_empty() => {
                format!("{fault} ({first}, and {} more)", others.len())
            }
            _ => format!("{fault} ({})", names.concat()),
        });
    }
    lines
}

pub(super) fn unconfirmed_lines(diff: &RunSetDiff) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for pair in &diff.scenarios {
        let causes = pair.unconfirmed.iter().map(|change| &change.key.cause);
        lines.extend(causes.map(|cause| format!("{}: {cause}", pair.title())));
    }
    lines
}

pub(super) fn outcome_line(pair: &RunPairDiff) -> String {
    let [before, after] = [&pair.before, &pair.after]
        .map(|run| format!("{} ({})", run.outcome, run_name(run.dir.as_ref())));
    format!("{}: {before} → {after}", pair.title())
}

pub(super) fn note_lines(diff: &RunSetDiff, context: &DiffReportContext) -> Vec<String> {
    let mut lines = context.notes.clone();
    lines.extend(uncompared_lines(context, false));
    if context.compare_flags.is_none() {
        for (side, names) in [("before", &diff.only_before), ("after", &diff.only_after)] {
            if !names.is_empty() {
                lines.push(format!(
                    "Run only {side}: {}",
                    join_distinct(names.iter().cloned())
                ));
            }
        }
    }
    if let Some(coverage) = &context.change_coverage.coverage {
        lines.extend(
            coverage
                .missing
                .iter()
                .map(|reason| format!("Coverage data is missing for {reason}")),
        );
        lines.extend(
            coverage
                .not_measurable
                .iter()
                .map(|range| format!("Not measurable: {range}")),
        );
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::report::UncomparedRun;

    #[test]
    fn a_fault_of_several_new_runs_is_one_line() {
        let new_run = |name: &str, faults: &[&str]| UncomparedRun {
            name: name.to_owned(),
            reason: String::new(),
            is_failure: true,
            new_faults: faults.iter().map(ToString::to_string).collect(),
            sides_that_ran: [false, true],
        };
        let context = DiffReportContext {
            uncompared: vec![
                new_run("p01", &["command", "path"]),
                new_run("s02", &["command"]),
            ],
            ..DiffReportContext::default()
        };
        assert_eq!(
            new_fault_lines(&context),
            ["command (p01, and 1 more)", "path (p01)"]
        );
        assert_eq!(uncompared_lines(&context, true), [""; 0]);
    }
}
