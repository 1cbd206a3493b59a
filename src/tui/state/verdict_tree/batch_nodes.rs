//! Builds the top level of the Verdict pane's tree: the batch, its notes, its jobs and the
//! scenarios that it skipped. A job is one run, whether queued, running or finished.

use super::builder::{VerdictTreeBuilder, VerdictTreeNode, checklist_row};
use super::verdict_nodes::add_verdict;
use crate::analysis::judge::ExpectationProgress;
use crate::analysis::report::{SharedFinding, VerdictView};
use crate::base::text::pluralize;
use crate::engine::events::RunPhase;
use crate::store::SkippedScenario;
use crate::store::verdict::VerdictOutcome;
use crate::tui::state::{JobDisplayState, JobDisplayStatus, RunListState, VerdictNodeSegment};
use crate::tui::styling::{StyleRole, StyledLine, replace_flags_with_settings};

impl RunListState {
    /// Builds the visible nodes of the Verdict pane's tree, from top to bottom.
    pub fn verdict_nodes(&self) -> Vec<VerdictTreeNode> {
        let mut tree = VerdictTreeBuilder::new(&self.expanded_nodes);
        if self.has_batch_node() {
            tree.add_named_leaf(VerdictNodeSegment::Batch, self.batch_row());
            for note in self.change_coverage_notes().iter().chain(&self.notes) {
                tree.add_leaf(note_row(note));
            }
            self.add_conventions_warning(&mut tree);
        }

        let label_job = self.job_labeller();
        let has_single_job = self.jobs.len() == 1;
        for (index, job) in self.jobs.iter().enumerate() {
            let segment = VerdictNodeSegment::Job(index);
            let row = job_row(job, &label_job(job));
            if has_details(job) {
                let is_expanded = has_single_job || needs_attention(job);
                tree.add_branch(segment, row, is_expanded, |tree| add_job_details(tree, job));
            } else {
                tree.add_named_leaf(segment, row);
            }
        }

        for (index, skipped) in self.skipped.iter().enumerate() {
            let segment = VerdictNodeSegment::Skipped(index);
            let row = StyledLine::new(StyleRole::Warn, "SKIPPED ")
                .append(StyleRole::Text, &skipped.scenario);
            let is_expanded = self.jobs.is_empty();
            tree.add_branch(segment, row, is_expanded, |tree| {
                add_skip_reason(tree, skipped)
            });
        }
        tree.into_nodes()
    }

    /// Adds one warning for all of the runs whose logs differ from the mappings' conventions.
    fn add_conventions_warning(&self, tree: &mut VerdictTreeBuilder<'_>) {
        let runs = self.jobs.iter().filter_map(JobDisplayState::judged_run);
        let Some(warning) = SharedFinding::about_conventions(runs) else {
            return;
        };
        let example = warning.example();
        let row = StyledLine::new(example.tone(), example.label())
            .append_spaces(1)
            .indent_wrapped_here()
            .append(StyleRole::Text, warning.summary());
        tree.add_branch(VerdictNodeSegment::Conventions, row, true, |tree| {
            for line in warning.detail_lines() {
                tree.add_leaf(StyledLine::new(StyleRole::Muted, line));
            }
        });
    }

    /// Returns the row with the batch's worst outcome and its name.
    fn batch_row(&self) -> StyledLine {
        let is_complete = self.jobs.iter().all(|job| job.outcome().is_some());
        let outcome_label = match self.worst_outcome() {
            // A batch that is unfinished or was cut short has not passed.
            Some(VerdictOutcome::Pass) if !is_complete => StyledLine::default(),
            Some(outcome) => StyledLine::new(outcome, outcome).append_spaces(1),
            None => StyledLine::default(),
        };
        let name = match &self.batch_name {
            Some(name) => format!("batch {name}"),
            None => pluralize(self.jobs.len(), "run"),
        };
        outcome_label.append(StyleRole::Muted, name)
    }

    /// Returns notes on how much of the user's change to Beacon the runs exercised.
    fn change_coverage_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(coverage) = &self.change_coverage.coverage {
            notes.push(format!("coverage: {}", coverage.headline()));
        }
        notes.extend(self.change_coverage.unmeasured_note());
        notes
    }
}

fn note_row(note: &str) -> StyledLine {
    StyledLine::new(StyleRole::Warn, "note ")
        .indent_wrapped_here()
        .append(StyleRole::Text, replace_flags_with_settings(note))
}

/// Returns a job's row, such as `PASS s01-hello (1 warning) ↑ better`.
fn job_row(job: &JobDisplayState, label: &str) -> StyledLine {
    let mut row = job
        .status_label()
        .append_spaces(1)
        .indent_wrapped_here()
        .append(StyleRole::Strong, label);
    if let Some(view) = job.judged_run().map(VerdictView::new) {
        row = row.append(view.caveats_tone(), view.caveats());
    }
    row.concat(job.trend_label())
}

/// Whether there is anything to show under a job's row.
fn has_details(job: &JobDisplayState) -> bool {
    !matches!(
        job.status,
        JobDisplayStatus::Queued | JobDisplayStatus::RunningElsewhere | JobDisplayStatus::Cancelled
    )
}

/// Whether a job starts expanded even when it is one of many.
fn needs_attention(job: &JobDisplayState) -> bool {
    let did_not_pass = job
        .outcome()
        .is_some_and(|outcome| outcome != VerdictOutcome::Pass);
    did_not_pass || job.has_fixed_a_gap() || !job.changes.is_empty() || job.is_running()
}

fn add_job_details(tree: &mut VerdictTreeBuilder<'_>, job: &JobDisplayState) {
    match &job.status {
        JobDisplayStatus::Judged(run) => add_verdict(tree, job, run),
        JobDisplayStatus::Skipped(skipped) => add_skip_reason(tree, skipped),
        JobDisplayStatus::Lost(error) => tree.add_text(&error.to_string()),
        JobDisplayStatus::Running { phase, .. } => add_live_progress(tree, job, *phase),
        JobDisplayStatus::Queued
        | JobDisplayStatus::RunningElsewhere
        | JobDisplayStatus::Cancelled => {}
    }
}

/// Adds a running job's steps so far, which install Beacon or probe (test) that install. Then adds
/// a row for each expectation, an event that the scenario requires Beacon to log.
fn add_live_progress(
    tree: &mut VerdictTreeBuilder<'_>,
    job: &JobDisplayState,
    current_phase: RunPhase,
) {
    for (index, &(phase, step)) in job.steps.iter().enumerate() {
        let is_in_progress = index + 1 == job.steps.len() && phase == current_phase;
        let row = if is_in_progress {
            checklist_row(StyleRole::Accent, "●", step)
        } else {
            checklist_row(StyleRole::Muted, "·", step)
        };
        let kind = if phase == RunPhase::Probes {
            "check"
        } else {
            ""
        };
        tree.add_leaf(row.append(StyleRole::Muted, kind));
    }
    // `ticks` has the progress of each expectation, in the scenario's order.
    for expectation in &job.log_progress.ticks {
        tree.add_leaf(expectation_row(expectation));
    }
}

/// Returns a row such as `○ command.executed 1 of 2`.
fn expectation_row(expectation: &ExpectationProgress) -> StyledLine {
    let row = if expectation.met {
        checklist_row(StyleRole::Pass, "✓", &expectation.action)
    } else {
        checklist_row(StyleRole::Muted, "○", &expectation.action)
    };
    let optional = if expectation.optional {
        ", optional"
    } else {
        ""
    };
    let count = format!(
        "{} of {}{optional}",
        expectation.matched, expectation.needed
    );
    row.append(StyleRole::Muted, count)
}

/// Adds why a scenario was skipped, and how to fix that.
fn add_skip_reason(tree: &mut VerdictTreeBuilder<'_>, skipped: &SkippedScenario) {
    tree.add_text(&skipped.reason);
    let fix = replace_flags_with_settings(skipped.fix.as_deref().unwrap_or_default());
    let label = StyledLine::new(StyleRole::Accent, "fix ");
    for row in StyledLine::labelled_lines(label, StyleRole::Text, &fix) {
        tree.add_leaf(row);
    }
}
