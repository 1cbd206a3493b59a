//! The commands for testing the user's own change to Beacon, which work on every screen: build and
//! run, watch, coverage, compare, bisect, a new scenario, and a Markdown report for a pull request.

use super::context::UpdateContext;
use super::{batch, dialog, review};
use crate::analysis::report::{self, RunsReport};
use crate::base::text::excerpt;
use crate::tui::keys::KeyAction;
use crate::tui::state::{
    ComparisonChoice, DashboardRunRequest, DashboardScreen, DashboardState, PromptKind,
    RunListState, RunScreenPane,
};

/// The length at which a prompt's list of scenario ids is cut.
const MAX_SCENARIO_LIST_LENGTH: usize = 120;

/// Handles a key that starts work on the user's change, or that copies or saves its report.
pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let ids = context.state.picker.marked_or_filtered_ids();
    // A filter that matches nothing gives no ids, and a request would take that to mean all
    // scenarios.
    let filter_matches_nothing = ids.is_empty() && !context.state.picker.filter.is_empty();
    let is_on_review = context.state.screen == DashboardScreen::Review;

    match action {
        KeyAction::BuildAndRun => build_and_run(context),
        KeyAction::Watch if context.state.watch.is_some() => batch::stop_watching(context),
        KeyAction::Review
        | KeyAction::Watch
        | KeyAction::Coverage
        | KeyAction::Compare
        | KeyAction::Bisect
            if filter_matches_nothing =>
        {
            context.show_toast("The filter matches no scenario.");
        }
        KeyAction::Review => {
            // On the Review screen the key means "again", so it keeps a base that the user named.
            let base = context.state.review.choice.base.clone();
            let base = base.filter(|_| is_on_review);
            review::start_comparison(context, ComparisonChoice { base, ids });
        }
        KeyAction::Watch if is_on_review => {
            let base = context.state.review.choice.base.clone();
            let request = DashboardRunRequest::WatchComparison(ComparisonChoice { base, ids });
            batch::submit_request(context, request);
        }
        KeyAction::Watch => batch::submit_request(context, DashboardRunRequest::Watch(ids)),
        KeyAction::Coverage => batch::submit_request(context, DashboardRunRequest::Coverage(ids)),
        KeyAction::Compare => ask_for_build_to_compare(context, &ids),
        KeyAction::Bisect => ask_for_bisect_range(context, &ids),
        KeyAction::RunChanged => {
            batch::submit_request(context, DashboardRunRequest::ChangedScenarios)
        }
        KeyAction::NewScenario => {
            let help = "The id is also the name of its file.";
            let prompt = PromptKind::ScenarioId { source_run: None };
            dialog::open_prompt(context, "The new scenario's id", &[help], prompt, "");
        }
        KeyAction::CopyMarkdown | KeyAction::SaveMarkdown => {
            let Some(markdown) = markdown_of_screen(context) else {
                return;
            };
            if action == KeyAction::CopyMarkdown {
                dialog::copy_and_show(context, markdown);
            } else {
                let prompt = PromptKind::MarkdownPath { markdown };
                dialog::open_prompt(context, "Save the Markdown as", &[], prompt, "evidence.md");
            }
        }
        _ => {}
    }
}

/// Builds Beacon, and then runs the marked scenarios. With no marks, it runs the last batch again.
/// If the user is in the Scenarios pane, or nothing has run yet, the selected scenario takes the
/// place of that batch.
fn build_and_run(context: &mut UpdateContext<'_>) {
    let state = &*context.state;
    let is_in_scenarios_pane =
        state.screen == DashboardScreen::Run && state.focus == RunScreenPane::Scenarios;

    let request = if !state.picker.marked_ids.is_empty() {
        DashboardRunRequest::Scenarios(state.picker.marked_or_filtered_ids())
    } else if !is_in_scenarios_pane && let Some(last_request) = &state.last_run_request {
        last_request.clone()
    } else if let Some(item) = state.picker.selected() {
        DashboardRunRequest::Scenarios(
            state
                .picker
                .with_shipped_counterparts(vec![item.id().into_owned()]),
        )
    } else {
        context.show_toast("There is no scenario to run.");
        return;
    };
    batch::submit_request(
        context,
        DashboardRunRequest::BuildThenRun(Box::new(request)),
    );
}

fn ask_for_build_to_compare(context: &mut UpdateContext<'_>, scenario_ids: &[String]) {
    let help = "A git ref, a release or a folder. \
                Empty means the point where your branch left the main one.";
    let choice = match scenario_ids {
        [] => {
            "The scenarios that cover your change will run. Mark or filter some to choose yourself."
                .to_owned()
        }
        _ => describe_scenario_choice(scenario_ids),
    };
    let help_lines = [help, &choice];
    let title = "Compare your work tree with";
    dialog::open_prompt(context, title, &help_lines, PromptKind::CompareWith, "");
}

fn ask_for_bisect_range(context: &mut UpdateContext<'_>, scenario_ids: &[String]) {
    let help = "A commit at which the scenarios pass, and a later one at which they fail. \
                Your work tree stays as it is.";
    let help_lines = [help, &describe_scenario_choice(scenario_ids)];
    let title = "Bisect between";
    dialog::open_prompt(
        context,
        title,
        &help_lines,
        PromptKind::BisectBetween,
        "main HEAD",
    );
}

/// Returns a sentence that says which scenarios a command will run.
fn describe_scenario_choice(ids: &[String]) -> String {
    if ids.is_empty() {
        "All scenarios will run. Mark or filter some to run only those.".to_owned()
    } else {
        format!(
            "These will run: {}.",
            excerpt(&ids.join(", "), MAX_SCENARIO_LIST_LENGTH)
        )
    }
}

/// Returns the report of what is on the screen, or says why there is none.
fn markdown_of_screen(context: &mut UpdateContext<'_>) -> Option<String> {
    if context.state.screen == DashboardScreen::Review {
        return review::report_markdown(context);
    }
    let markdown = render_markdown(context.state);
    if markdown.is_none() {
        context
            .show_toast("There is no report yet. It needs a finished batch, a diff or a review.");
    }
    markdown
}

/// Renders the diff if one is on the screen, or else the runs of the Run screen. Returns `None` if
/// those runs are incomplete, or a newer request is in progress.
fn render_markdown(state: &DashboardState) -> Option<String> {
    if state.screen == DashboardScreen::Diff
        && let Some(diff_screen) = &state.diff
        && let Some(Ok(diff)) = &diff_screen.diff
    {
        return Some(report::diff::to_markdown(diff, &diff_screen.context));
    }

    // The previous batch must not be reported as the result for the build that is being tested.
    // Saved runs that the user opened from the history (`opened_runs`) are not affected by that.
    if state.opened_runs.is_none() && state.is_busy() {
        return None;
    }
    let runs_report = report_of_complete_batch(state.shown_runs())?;
    Some(report::markdown::render_runs(&runs_report))
}

/// Returns the report of a list of runs. Part of a batch must not read as the whole, so it is
/// `None` unless every run has a verdict or was skipped, and at least one has a verdict.
fn report_of_complete_batch(run_list: &RunListState) -> Option<RunsReport> {
    let mut judged_runs = Vec::new();
    let mut skipped = run_list.skipped.clone();
    for job in &run_list.jobs {
        if let Some(run) = job.judged_run() {
            judged_runs.push(run.clone());
        } else if let Some(scenario) = job.skipped() {
            skipped.push(scenario.clone());
        } else {
            return None;
        }
    }
    if judged_runs.is_empty() {
        return None;
    }

    // The dashboard has no `--strict`, which would count warnings and skips as failures.
    let is_strict = false;
    let mut report = RunsReport::new(judged_runs, skipped, is_strict);
    // `exercise` says how much of the user's change to Beacon the runs exercised.
    report.summary.exercise = run_list.change_coverage.clone();
    Some(report)
}
