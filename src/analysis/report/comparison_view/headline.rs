//! Words the first two lines of a comparison: its result, and what it was of.

use std::collections::BTreeSet;

use crate::analysis::diff::{ComparedRun, RunPairDiff, RunSetDiff};
use crate::analysis::report::comparison_context::DiffReportContext;
use crate::analysis::report::emphasis::DisplayTone;
use crate::base::text::{list_first, pluralize};
use crate::store::history::no_build_suffix;

/// The most fields that the headline names.
const MAX_NAMED_FIELDS: usize = 2;

/// Returns a text such as `No regressions, 2 improvements`, given the number of causes in each direction.
pub fn describe_counts([regressions, improvements, behaviour_changes]: [usize; 3]) -> String {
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

pub(super) fn headline(
    diff: &RunSetDiff,
    context: &DiffReportContext,
    counts: [usize; 3],
) -> String {
    let mut parts = Vec::new();
    let failed_new_count = context.failed_new_runs().count();
    if failed_new_count > 0 {
        parts.push(format!("{} failed", pluralize(failed_new_count, "new run")));
    }
    if !diff.scenarios.is_empty() {
        parts.push(describe_counts(counts));
    } else if failed_new_count == 0 {
        parts.push("Nothing was compared".to_owned());
    }
    let failed_count = context.failed_uncompared_count() - failed_new_count;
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
    let broken_mappings = Vec::from_iter(diff.broken_mappings());
    if !broken_mappings.is_empty() {
        let names = list_first(&broken_mappings, MAX_NAMED_FIELDS);
        parts.push(format!(
            "`run` fails, because the mappings do not fit {names}"
        ));
    }
    match &context.change_coverage.coverage {
        Some(coverage) if coverage.is_mostly_unexercised() && coverage.unknown.is_empty() => {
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
    parts.join("; ") + no_build_suffix(diff.is_no_build())
}

pub(super) fn headline_tone(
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
    } else if behaviour_changes > 0
        || !has_all_run
        || diff.scenarios.is_empty()
        || !diff.broken_mappings().is_empty()
    {
        DisplayTone::Caution
    } else {
        DisplayTone::Good
    }
}

/// Returns a line such as `Compared 12 runs of 0f3a369 and 0f3a369+, with claude. …`.
pub(super) fn scope_line(diff: &RunSetDiff, context: &DiffReportContext) -> String {
    if diff.scenarios.is_empty() && !context.uncompared.is_empty() {
        return "No run could be made with both builds.".to_owned();
    }
    if diff.scenarios.is_empty() {
        return "No scenario that can run here executes the changed code.".to_owned();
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
            None if pair.after.tested.agent.is_snapshot() => "snapshots".to_owned(),
            None => "prepared payloads of other agents".to_owned(),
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

pub(super) fn join_distinct(texts: impl Iterator<Item = String>) -> String {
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
