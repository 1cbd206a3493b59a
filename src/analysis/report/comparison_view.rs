//! Turns a comparison into what a reviewer reads: a headline, a few short sections with one line for
//! each cause, and the details. The terminal, the dashboard and Markdown only lay it out.

use std::collections::{BTreeMap, BTreeSet};

use super::diff::{DiffReportContext, is_no_build};
use super::emphasis::DisplayTone;
use crate::analysis::diff::{
    AssertionResult, ChangeCause, ChangeDirection, ComparedRun, RunPairDiff, RunSetDiff,
};
use crate::base::text::{excerpt, pluralize, shell_quote};
use crate::format::coverage::ChangedLineRange;
use crate::store::history::{no_build_suffix, run_name};

/// The most terminal columns of a cause's example.
const MAX_EXAMPLE_WIDTH: usize = 200;
/// The most fields, or functions of one file, that a line names.
const MAX_NAMES_IN_A_LINE: usize = 3;

/// One line of a section.
#[derive(Clone, Debug)]
pub struct ComparisonLine {
    pub text: String,
    /// The command that shows a regression again.
    pub command: Option<String>,
}

impl From<String> for ComparisonLine {
    fn from(text: String) -> Self {
        Self {
            text,
            command: None,
        }
    }
}

/// A titled list, the most important line first.
#[derive(Clone, Debug)]
pub struct ComparisonSection {
    pub title: &'static str,
    pub tone: DisplayTone,
    pub lines: Vec<ComparisonLine>,
    /// How many lines a short report shows. The rest are folded.
    short_length: usize,
}

impl ComparisonSection {
    /// Returns the lines that a short report shows, and those that it folds.
    pub fn split_lines(&self) -> (&[ComparisonLine], &[ComparisonLine]) {
        self.lines.split_at(self.short_length.min(self.lines.len()))
    }
}

/// A comparison, ready to be laid out.
#[derive(Clone, Debug)]
pub struct ComparisonView {
    pub headline: String,
    pub tone: DisplayTone,
    /// One line on what was compared.
    pub scope: String,
    /// The sections that are not empty.
    pub sections: Vec<ComparisonSection>,
    /// What a short report folds away whole.
    pub details: Vec<ComparisonSection>,
    /// Remarks on what was skipped or could not be measured.
    pub notes: Vec<String>,
}

impl ComparisonView {
    pub fn new(diff: &RunSetDiff, context: &DiffReportContext) -> Self {
        let causes = diff.causes();
        let lines_of = |direction: ChangeDirection| -> Vec<ComparisonLine> {
            let matching = causes.iter().filter(|cause| cause.direction() == direction);
            matching.map(|cause| cause_line(cause, context)).collect()
        };
        let regressions = lines_of(ChangeDirection::Regression);
        let improvements = lines_of(ChangeDirection::Improvement);
        let behaviour_changes = lines_of(ChangeDirection::Neutral);
        let counts = [
            regressions.len(),
            improvements.len(),
            behaviour_changes.len(),
        ];

        let sections = [
            section("Regressions", DisplayTone::Bad, 6, regressions),
            section(
                "Could not be compared",
                DisplayTone::Bad,
                2,
                uncompared_lines(context, true),
            ),
            section("Improvements", DisplayTone::Good, 6, improvements),
            section(
                "Behaviour changes",
                DisplayTone::Caution,
                4,
                behaviour_changes,
            ),
            section(
                "Assertions that this branch adds or edits",
                DisplayTone::Muted,
                2,
                assertion_lines(diff, context),
            ),
            section(
                "Changed code that did not run",
                DisplayTone::Caution,
                3,
                unexercised_lines(context),
            ),
            section(
                "Changed code that ran and made no visible difference",
                DisplayTone::Muted,
                2,
                lines_by_file(&context.invisible_changes),
            ),
        ];
        let notes = note_lines(diff, context);
        let details = [
            section(
                "Faults that the base has too",
                DisplayTone::Muted,
                0,
                diff.inherited().into_iter().cloned(),
            ),
            section(
                "Differences that did not repeat",
                DisplayTone::Muted,
                0,
                unconfirmed_lines(diff),
            ),
            section(
                "Runs",
                DisplayTone::Muted,
                0,
                diff.scenarios.iter().map(outcome_line),
            ),
            section("Notes", DisplayTone::Muted, 0, notes.clone()),
        ];
        Self {
            headline: headline(diff, context, counts),
            tone: headline_tone(diff, context, counts),
            scope: scope_line(diff, context),
            sections: sections.into_iter().flatten().collect(),
            details: details.into_iter().flatten().collect(),
            notes,
        }
    }
}

/// Returns `None` if there are no lines.
fn section(
    title: &'static str,
    tone: DisplayTone,
    short_length: usize,
    lines: impl IntoIterator<Item: Into<ComparisonLine>>,
) -> Option<ComparisonSection> {
    let lines: Vec<ComparisonLine> = lines.into_iter().map(Into::into).collect();
    (!lines.is_empty()).then_some(ComparisonSection {
        title,
        tone,
        lines,
        short_length,
    })
}

/// Returns a text such as `No regressions, 2 improvements`, given the number of causes in each direction.
pub(super) fn describe_counts(
    [regressions, improvements, behaviour_changes]: [usize; 3],
) -> String {
    let mut parts = vec![match regressions {
        0 => "No regressions".to_owned(),
        count => pluralize(count, "regression"),
    }];
    if improvements > 0 {
        parts.push(pluralize(improvements, "improvement"));
    }
    if behaviour_changes > 0 {
        parts.push(pluralize(behaviour_changes, "behaviour change"));
    }
    if regressions + improvements + behaviour_changes == 0 {
        parts.push("no behaviour changed".to_owned());
    }
    parts.join(", ")
}

fn headline(diff: &RunSetDiff, context: &DiffReportContext, counts: [usize; 3]) -> String {
    let mut parts = vec![match diff.scenarios.is_empty() {
        true => "Nothing was compared".to_owned(),
        false => describe_counts(counts),
    }];
    let failed_count = context.failed_uncompared_count();
    if failed_count > 0 {
        parts.push(format!(
            "{} could not be compared",
            pluralize(failed_count, "run")
        ));
    }
    if !context.unchecked_scenarios.is_empty() {
        let scenarios = pluralize(context.unchecked_scenarios.len(), "changed scenario");
        parts.push(format!("{scenarios} could not be run"));
    }
    match &context.change_coverage.coverage {
        Some(coverage) if coverage.is_mostly_unexercised() => {
            parts.push(format!(
                "most of the change did not run: {}",
                coverage.share_of_change()
            ));
        }
        Some(coverage) => parts.push(coverage.share_of_change()),
        None if context.compare_flags.is_some() => {
            parts.push("how much of the change ran was not measured".to_owned());
        }
        None => {}
    }
    parts.join("; ") + no_build_suffix(is_no_build(diff))
}

fn headline_tone(
    diff: &RunSetDiff,
    context: &DiffReportContext,
    counts: [usize; 3],
) -> DisplayTone {
    let [regressions, _, behaviour_changes] = counts;
    let has_all_run = match &context.change_coverage.coverage {
        Some(coverage) => coverage.is_all_exercised() && coverage.unused_files.is_empty(),
        None => context.compare_flags.is_none(),
    };
    if regressions + context.failed_uncompared_count() > 0 {
        DisplayTone::Bad
    } else if behaviour_changes > 0 || !has_all_run || diff.scenarios.is_empty() {
        DisplayTone::Caution
    } else {
        DisplayTone::Good
    }
}

/// Returns a line such as `Compared 12 runs of 0f3a369 and 0f3a369+, with claude. …`.
fn scope_line(diff: &RunSetDiff, context: &DiffReportContext) -> String {
    if diff.scenarios.is_empty() {
        return "No run that can be made here reaches the change.".to_owned();
    }
    let builds_of = |side: fn(&RunPairDiff) -> &ComparedRun| {
        let labels = diff
            .scenarios
            .iter()
            .map(|pair| side(pair).tested.beacon_build_label());
        join_distinct(labels.map(|label| label.unwrap_or_else(|| "an unknown build".to_owned())))
    };
    let agents = diff
        .scenarios
        .iter()
        .map(|pair| match pair.after.tested.agent.real_agent() {
            Some(agent) => agent.to_string(),
            None => "stand-ins for other agents".to_owned(),
        });
    let mut line = format!(
        "Compared {} of {} and {}, with {}.",
        pluralize(diff.scenarios.len(), "run"),
        builds_of(|pair| &pair.before),
        builds_of(|pair| &pair.after),
        join_distinct(agents)
    );
    line += &format!(" {} inherited.", pluralize(diff.inherited().len(), "fault"));
    let unpaired_count = diff.only_before.len() + diff.only_after.len();
    if unpaired_count > 0 {
        line += &format!(" {} had no counterpart.", pluralize(unpaired_count, "run"));
    }
    let statements = context
        .change_coverage
        .coverage
        .as_ref()
        .map(|coverage| coverage.statements);
    if let Some(share) = statements.filter(|share| Option::<f64>::from(*share).is_some()) {
        line += &format!(" {share} of all statements ran.");
    }
    for reason in stale_lines(diff) {
        line += &format!(" {reason}.");
    }
    line
}

fn join_distinct(texts: impl Iterator<Item = String>) -> String {
    Vec::from_iter(texts.collect::<BTreeSet<_>>()).join(", ")
}

fn stale_lines(diff: &RunSetDiff) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for pair in &diff.scenarios {
        for (side, run) in [("before", &pair.before), ("after", &pair.after)] {
            let reasons = run.stale.iter();
            lines.extend(
                reasons.map(|reason| format!("WARNING, the build {side} may be stale: {reason}")),
            );
        }
    }
    lines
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
fn cause_line(cause: &ChangeCause<'_>, context: &DiffReportContext) -> ComparisonLine {
    let mut text = format!(
        "{} ({} in {}: {}). In {}, {}",
        cause.example.key.cause,
        pluralize(cause.record_count(), "record"),
        pluralize(cause.run_count(), "run"),
        Vec::from_iter(cause.agents.iter().copied()).join(", "),
        cause.example_pair.scenario,
        excerpt(&cause.example.example(), MAX_EXAMPLE_WIDTH),
    );
    let mut other_fields = Vec::from_iter(cause.fields.iter().copied());
    other_fields.retain(|field| *field != cause.example.key.field);
    if !other_fields.is_empty() {
        text += &format!(". Also {}", list_some(&other_fields));
    }
    let is_regression = cause.direction() == ChangeDirection::Regression;
    ComparisonLine {
        text,
        command: is_regression.then(|| reproducing_command(cause.example_pair, context)),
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
fn assertion_lines(diff: &RunSetDiff, context: &DiffReportContext) -> Vec<String> {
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
            "passes on the base too, so proves no fix",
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

fn unexercised_lines(context: &DiffReportContext) -> Vec<String> {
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
fn lines_by_file(ranges: &[ChangedLineRange]) -> Vec<String> {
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
        counted_lines.push((std::cmp::Reverse(line_count), text));
    }
    counted_lines.sort();
    counted_lines.into_iter().map(|(_, text)| text).collect()
}

fn uncompared_lines(context: &DiffReportContext, is_failure: bool) -> Vec<String> {
    let runs = context
        .uncompared
        .iter()
        .filter(|run| run.is_failure == is_failure);
    runs.map(|run| format!("{}: {}", run.name, run.reason))
        .collect()
}

fn unconfirmed_lines(diff: &RunSetDiff) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for pair in &diff.scenarios {
        let causes = pair.unconfirmed.iter().map(|change| &change.key.cause);
        lines.extend(causes.map(|cause| format!("{}: {cause}", pair.title())));
    }
    lines
}

fn outcome_line(pair: &RunPairDiff) -> String {
    let [before, after] = [&pair.before, &pair.after]
        .map(|run| format!("{} ({})", run.outcome, run_name(run.dir.as_ref())));
    format!("{}: {before} → {after}", pair.title())
}

fn note_lines(diff: &RunSetDiff, context: &DiffReportContext) -> Vec<String> {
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
                .map(|reason| format!("Missing counters of {reason}")),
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
