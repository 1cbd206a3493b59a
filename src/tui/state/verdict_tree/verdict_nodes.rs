//! Lays out one run's verdict as nodes of the Verdict pane's tree. [`VerdictView`] decides what
//! there is to say, and this module decides where each part goes and whether it starts expanded.
//!
//! A *finding* is one thing that is wrong, could not be checked or is worth knowing. A *known gap*
//! is a fault that does not fail the run. It is *fixed* if it could have occurred and did not.

use super::builder::{VerdictTreeBuilder, checklist_row};
use crate::analysis::diff::{ChangeDirection, DiffChange};
use crate::analysis::report::{
    DisplayProminence, EvidenceView, FindingView, GapView, PassedCheckView, VerdictView,
};
use crate::base::text::{pluralize, truncate_to_width};
use crate::store::JudgedRun;
use crate::store::verdict::EvidenceCitation;
use crate::tui::state::{JobDisplayState, VerdictNodeSegment};
use crate::tui::styling::{StyleRole, StyledLine};

/// The most changes since a scenario's last run that are listed.
const MAX_LISTED_CHANGES: usize = 8;
/// The width at which the description of a change is cut.
const MAX_CHANGE_WIDTH: usize = 160;

/// Adds the nodes under a job that has a verdict. What needs action comes first, then what is new,
/// and then the background.
pub(super) fn add_verdict(
    tree: &mut VerdictTreeBuilder<'_>,
    job: &JobDisplayState,
    run: &JudgedRun,
) {
    let view = VerdictView::new(run);
    if !run.verdict.beacon_tested {
        tree.add_leaf(beacon_not_tested_row());
    }
    if let Some(reason) = view.reason_unless_failed() {
        tree.add_text(reason);
    }
    for (index, finding) in view.findings().enumerate() {
        if finding.is_essential() {
            add_finding(tree, index, finding);
        }
    }

    for (index, gap) in view.fixed_gaps().enumerate() {
        add_gap(tree, VerdictNodeSegment::FixedGap(index), gap);
    }
    add_changes(tree, &job.changes);

    for (index, gap) in view.known_gaps().enumerate() {
        add_gap(tree, VerdictNodeSegment::Gap(index), gap);
    }
    if let Some(rules) = view.fired_rules() {
        let label = VerdictView::FIRED_RULES_LABEL;
        let row = StyledLine::new(StyleRole::Muted, format_args!("  {label} "))
            .indent_wrapped_here()
            .append(StyleRole::Text, rules);
        tree.add_leaf(row);
    }
    let (install_checks, other_checks): (Vec<_>, Vec<_>) = view
        .passed_checks()
        .partition(PassedCheckView::is_install_check);
    add_install_branch(tree, job, &install_checks);
    add_passed_branch(tree, &other_checks);
    for (index, finding) in view.findings().enumerate() {
        if !finding.is_essential() {
            add_finding(tree, index, finding);
        }
    }
    for line in [view.scenario_source_line(), view.replacement_line()]
        .into_iter()
        .flatten()
    {
        tree.add_leaf(StyledLine::new(StyleRole::Muted, line));
    }
}

/// Returns the warning for a run in which the reference collector, our own small substitute for
/// Beacon, took Beacon's place.
fn beacon_not_tested_row() -> StyledLine {
    let advice = " The built-in reference collector was used instead. \
                  Start in a Beacon checkout, or choose one in the settings.";
    StyledLine::new(StyleRole::Warn, "Beacon was not tested.").append(StyleRole::Muted, advice)
}

/// Adds a finding, which starts expanded if it is a failure or a warning. `index` is its position
/// among all the findings of the verdict. The row also names the *hop* at which the fault arose,
/// such as between what the agent sent and what Beacon logged.
fn add_finding(tree: &mut VerdictTreeBuilder<'_>, index: usize, finding: FindingView<'_>) {
    let is_essential = finding.is_essential();
    let name_role = if is_essential {
        StyleRole::Text
    } else {
        StyleRole::Muted
    };
    let mut row = StyledLine::new(finding.tone(), finding.label())
        .append_spaces(1)
        .indent_wrapped_here()
        .append(name_role, finding.check_name());
    if let Some(hop) = finding.hop() {
        row = row.append(StyleRole::Accent, format!("  {hop}"));
    }
    tree.add_branch(
        VerdictNodeSegment::Finding(index),
        row,
        is_essential,
        |tree| {
            add_finding_details(tree, finding);
        },
    );
}

/// Adds a finding's summary, its leading evidence, what follows from it, and why it matters. The
/// rest of the evidence goes in a collapsed branch.
fn add_finding_details(tree: &mut VerdictTreeBuilder<'_>, finding: FindingView<'_>) {
    tree.add_leaf(StyledLine::new(StyleRole::Text, finding.summary()));
    let mut remaining_evidence = finding.evidence().peekable();
    while let Some(evidence) =
        remaining_evidence.next_if(|evidence| evidence.prominence == DisplayProminence::Essential)
    {
        add_evidence(tree, evidence);
    }

    for line in finding.cause_and_consequence_lines() {
        tree.add_leaf(StyledLine::new(StyleRole::Muted, line));
    }
    if let Some(why) = finding.why() {
        let row = StyledLine::new(StyleRole::Muted, "why: ")
            .indent_wrapped_here()
            .append(StyleRole::Muted, why);
        // This branch has no children. Expanding it lets its text take more than one line.
        tree.add_branch(VerdictNodeSegment::Why, row, false, |_| {});
    }

    if remaining_evidence.peek().is_some() {
        let row = StyledLine::new(StyleRole::Muted, "more evidence");
        tree.add_branch(VerdictNodeSegment::MoreEvidence, row, false, |tree| {
            for evidence in remaining_evidence {
                add_evidence(tree, evidence);
            }
        });
    }
}

/// Adds one piece of a finding's evidence and the values that were compared there.
fn add_evidence(tree: &mut VerdictTreeBuilder<'_>, evidence: EvidenceView<'_>) {
    let citation = evidence.citation;
    let search_value = evidence.search_value();
    tree.add_linked_leaf(citation_row(citation), citation, search_value);
    let values = evidence.labelled_values();
    let width = values
        .iter()
        .map(|(label, _)| label.len())
        .max()
        .unwrap_or(0);
    for (label, value) in values {
        let row = StyledLine::new(StyleRole::Muted, format!("  {label:<width$} "))
            .indent_wrapped_here()
            .append(StyleRole::Text, value);
        tree.add_linked_leaf(row, citation, search_value);
    }
}

/// Returns a row such as `→ runtime.jsonl:12 command.command is empty`.
fn citation_row(citation: &EvidenceCitation) -> StyledLine {
    let mut row = match &citation.place {
        Some((file, line)) => StyledLine::new(StyleRole::Accent, "→ ")
            .indent_wrapped_here()
            .append(StyleRole::Accent, format!("{file}:{line} ")),
        None => StyledLine::default(),
    };
    if let Some(field) = &citation.field {
        row = row.append(StyleRole::Strong, field).append_spaces(1);
    }
    row.append(StyleRole::Text, &citation.note)
}

/// Adds a known or fixed gap, which starts collapsed.
fn add_gap(tree: &mut VerdictTreeBuilder<'_>, segment: VerdictNodeSegment, gap: GapView<'_>) {
    let row = StyledLine::new(gap.tone(), format_args!("{} ", gap.label()))
        .append(StyleRole::Text, gap.id());
    tree.add_branch(segment, row, false, |tree| {
        tree.add_text(&gap.explanation());
        for citation in gap.evidence() {
            tree.add_linked_leaf(citation_row(citation), citation, None);
        }
    });
}

/// Adds what got better or worse since the scenario's last run, if anything did.
fn add_changes(tree: &mut VerdictTreeBuilder<'_>, changes: &[DiffChange]) {
    if changes.is_empty() {
        return;
    }
    let title = format!("{} since the last run", pluralize(changes.len(), "change"));
    let row = StyledLine::new(StyleRole::Accent, "NEW  ").append(StyleRole::Text, title);
    tree.add_branch(VerdictNodeSegment::Changes, row, true, |tree| {
        for change in changes.iter().take(MAX_LISTED_CHANGES) {
            tree.add_leaf(change_row(change));
        }
    });
}

fn change_row(change: &DiffChange) -> StyledLine {
    // `attach_changes` leaves out neutral changes, so any other change is an improvement.
    let arrow = if change.key.direction == ChangeDirection::Regression {
        StyledLine::new(StyleRole::Fail, "↓ ")
    } else {
        StyledLine::new(StyleRole::Pass, "↑ ")
    };
    let description = truncate_to_width(&change.to_string(), MAX_CHANGE_WIDTH);
    arrow
        .indent_wrapped_here()
        .append(StyleRole::Text, description)
}

/// Adds the steps that installed Beacon, the probes that tested the install, and the install checks
/// that passed. If there are none, it adds nothing.
fn add_install_branch(
    tree: &mut VerdictTreeBuilder<'_>,
    job: &JobDisplayState,
    checks: &[PassedCheckView<'_>],
) {
    if checks.is_empty() && job.steps.is_empty() {
        return;
    }
    let row = StyledLine::new(StyleRole::Text, "install checks")
        .append(StyleRole::Muted, format!(" {} passed", checks.len()));
    tree.add_branch(VerdictNodeSegment::Install, row, false, |tree| {
        if !job.steps.is_empty() {
            let step_names: Vec<&str> = job.steps.iter().map(|(_, name)| *name).collect();
            let steps_row = StyledLine::new(StyleRole::Muted, "steps ")
                .indent_wrapped_here()
                .append(StyleRole::Muted, step_names.join(" → "));
            tree.add_leaf(steps_row);
        }
        add_passed_checks(tree, checks);
    });
}

/// Adds a collapsed list of checks that passed, unless it would be empty.
fn add_passed_branch(tree: &mut VerdictTreeBuilder<'_>, checks: &[PassedCheckView<'_>]) {
    if checks.is_empty() {
        return;
    }
    let title = format!("{} passed", pluralize(checks.len(), "check"));
    let row = StyledLine::new(
        PassedCheckView::TONE,
        format_args!("{}   ", PassedCheckView::LABEL),
    )
    .append(StyleRole::Text, title);
    tree.add_branch(VerdictNodeSegment::Passed, row, false, |tree| {
        add_passed_checks(tree, checks);
    });
}

fn add_passed_checks(tree: &mut VerdictTreeBuilder<'_>, checks: &[PassedCheckView<'_>]) {
    for check in checks {
        let row = checklist_row(PassedCheckView::TONE, "✓", check.name);
        tree.add_leaf(row.append(StyleRole::Muted, check.summary));
    }
}
