//! Asks whether to accept the conventions of some runs. A convention is a choice of Beacon's, such
//! as the name of an action. Accepting writes it into the checkout as a *mapping*, and from then on
//! a change to it fails a run.

use std::path::PathBuf;

use super::context::UpdateContext;
use super::dialog;
use crate::analysis::report::RefusalView;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::engine::jobs::accept::{AcceptancePlan, AcceptanceScope};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::message::BackgroundWork;
use crate::tui::state::{ActionToConfirm, DashboardScreen, DashboardState, JobDisplayState};
use crate::tui::styling::{StyleRole, StyledLine};

/// Starts working out what accepting would write. Nothing is written until the user has agreed.
pub(super) fn request_plan(context: &mut UpdateContext<'_>) {
    let run_dirs = runs_to_accept(context.state);
    if run_dirs.is_empty() {
        context.show_toast("There is no finished run to accept yet.");
        return;
    }
    plan_acceptance(context, run_dirs, AcceptanceScope::Everything);
}

pub(super) fn plan_acceptance(
    context: &mut UpdateContext<'_>,
    run_dirs: Vec<PathBuf>,
    scope: AcceptanceScope,
) {
    let runs = pluralize(run_dirs.len(), "run");
    context.show_toast(format!("Working out the mappings for {runs}…"));
    context.start_work(BackgroundWork::PlanAcceptance(run_dirs, scope));
}

/// Returns the folders of all the runs on the Run screen, or else that of the selected run. Returns
/// none while the batch on the screen is in progress.
fn runs_to_accept(state: &DashboardState) -> Vec<PathBuf> {
    if state.screen == DashboardScreen::Run {
        if state.opened_runs.is_none() && state.is_busy() {
            return Vec::new();
        }
        let jobs = &state.shown_runs().jobs;
        if !jobs.is_empty() {
            let judged_runs = jobs.iter().filter_map(JobDisplayState::judged_run);
            // A run that could not be saved has an empty path.
            let saved_runs = judged_runs.filter(|run| !run.dir.as_os_str().is_empty());
            return saved_runs.map(|run| run.dir.clone()).collect();
        }
    }
    let selected_runs = state.selected_runs();
    selected_runs.into_iter().map(|run| run.dir).collect()
}

/// Shows what accepting would write, and asks whether to write it.
pub(super) fn on_planned(context: &mut UpdateContext<'_>, result: Result<Box<AcceptancePlan>>) {
    context.state.toast = None;
    match result {
        Ok(plan) => {
            let title = format!("Accept {}?", plan.view().totals());
            let body = plan_rows(&plan, context.state);
            dialog::open_confirmation(context, title, body, ActionToConfirm::Accept(plan));
        }
        Err(error) => context.show_error("Nothing can be accepted", &error),
    }
}

/// Returns the text of the confirmation. The conventions come last, because there can be so many
/// that the user would have to scroll to see what follows them.
fn plan_rows(plan: &AcceptancePlan, state: &DashboardState) -> Vec<StyledLine> {
    let folder = state.environment.directories.abbreviate_path(&plan.folder);
    let undo_key = state.keymap.key_name(KeyScope::Work, KeyAction::Undo);
    let mut explanation = format!(
        "This writes the mappings below to {folder}. From then on, a run fails if Beacon differs \
         from them. Press {undo_key} later to undo this."
    );

    if plan.is_partial && plan.new_mappings.len() > 1 {
        explanation += " It includes every convention that no other item of the review is about.";
    }

    let view = plan.view();
    let mut refusal_rows = Vec::new();
    for refusal in view.refusals() {
        refusal_rows.extend(remaining_failure_rows(&refusal, plan.is_partial));
    }
    let mut gap_rows = Vec::new();
    for id in &plan.fixed_gap_ids {
        let label = StyledLine::new(StyleRole::Text, "drops the fixed gap ");
        gap_rows.push(label.append(StyleRole::Strong, id));
    }
    let mut convention_rows = Vec::new();
    for (subject, yaml) in view.mapping_texts() {
        convention_rows.push(StyledLine::new(StyleRole::Strong, subject));
        if yaml.is_empty() {
            convention_rows.push(StyledLine::new(
                StyleRole::Warn,
                "its accepted mappings are removed",
            ));
        }
        convention_rows.extend(StyledLine::from_multiline_text(StyleRole::Pass, &yaml));
    }

    let mut rows = vec![StyledLine::new(StyleRole::Text, explanation)];
    for section in [refusal_rows, gap_rows, convention_rows] {
        if !section.is_empty() {
            rows.push(StyledLine::default());
            rows.extend(section);
        }
    }
    rows
}

fn remaining_failure_rows(refusal: &RefusalView<'_>, is_partial: bool) -> Vec<StyledLine> {
    let indent = || StyledLine::default().append_spaces(2).indent_wrapped_here();
    let label = if is_partial && refusal.finding.convention {
        StyledLine::new(StyleRole::Warn, "still to accept ")
    } else {
        StyledLine::new(StyleRole::Fail, refusal.label()).append_spaces(1)
    };
    let mut rows = vec![label.append(StyleRole::Text, refusal.description())];
    if let Some(values) = refusal.example_values() {
        rows.push(indent().append(StyleRole::Text, values));
    }
    let runs = pluralize(refusal.run_count, "run");
    let location = format!("in {runs}; see {}", refusal.example_run.name());
    rows.push(indent().append(StyleRole::Muted, location));
    rows
}
