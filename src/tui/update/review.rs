//! Starts the comparison of the work tree with its base, and handles the keys of the Review screen.

use std::path::PathBuf;

use super::context::UpdateContext;
use super::{accept, batch, dialog, diff, gaps};
use crate::base::error::Result;
use crate::engine::events::ComparisonResult;
use crate::engine::jobs::accept::AcceptanceScope;
use crate::engine::jobs::review::{ChangeReview, ReviewAssessment, ReviewItemState};
use crate::tui::keys::{CursorMotion, KeyAction, KeyScope};
use crate::tui::message::BackgroundWork;
use crate::tui::state::{
    ComparisonChoice, DashboardRunRequest, DashboardScreen, DashboardState, ReviewFreshness,
    ScrollState,
};
use crate::tui::styling::StyledLine;

const STILL_ASSESSING: &str =
    "The gaps and mappings are still being checked. Try again in a moment.";

/// Starts a comparison. If watch mode is on, it makes this comparison from now on.
pub(super) fn start_comparison(context: &mut UpdateContext<'_>, choice: ComparisonChoice) {
    if context.state.is_comparing() {
        context.show_screen(DashboardScreen::Review);
    }
    let request = match context.state.watch {
        Some(_) => DashboardRunRequest::WatchComparison(choice),
        None => DashboardRunRequest::Compare(choice),
    };
    batch::submit_request(context, request);
}

pub(super) fn on_comparison_finished(
    context: &mut UpdateContext<'_>,
    comparison: ComparisonResult,
) {
    diff::remember_comparison(context.state, &comparison);
    let review = ChangeReview::new(comparison);
    context.state.toast = None;
    if context.state.screen != DashboardScreen::Review {
        context.state.toast = Some(StyledLine::new(review.view.tone, &review.view.headline));
    }

    let screen = &mut context.state.review;
    // A cursor on the first item stays there, so that a new regression is selected.
    let previous = screen.selected().cloned();
    let previous = previous.filter(|_| screen.cursor.index > 0 || screen.is_item_open);
    screen.review = Some(review);
    screen.freshness = screen.freshness_of_next;
    screen.restore_selection(previous.as_ref());
    reassess(context);
    request_example_event(context);
}

/// Records that files have changed on disk. A watch that compares starts a round by itself.
pub(super) fn on_files_changed(state: &mut DashboardState, change: ReviewFreshness) {
    if !state.is_watching_comparison() {
        let screen = &mut state.review;
        screen.freshness = screen.freshness.max(change);
        screen.freshness_of_next = screen.freshness_of_next.max(change);
    }
}

/// Checks the review's runs against the gaps and mappings again, if there is a review.
pub(super) fn reassess(context: &mut UpdateContext<'_>) {
    if let Some(review) = &context.state.review.review {
        let run_dirs = review.comparison.changed_run_dirs.clone();
        context.state.review.is_assessing = true;
        context.start_work(BackgroundWork::AssessReview(run_dirs));
    }
}

pub(super) fn on_assessed(
    context: &mut UpdateContext<'_>,
    run_dirs: &[PathBuf],
    result: Result<ReviewAssessment>,
) {
    let screen = &mut context.state.review;
    let previous = screen.selected().cloned();
    let previous = previous.filter(|_| screen.cursor.index > 0 || screen.is_item_open);
    let Some(review) = &mut screen.review else {
        return;
    };
    if review.comparison.changed_run_dirs != run_dirs {
        return;
    }
    screen.is_assessing = false;
    screen.assessment_error = result.as_ref().err().cloned();
    review.set_assessment(result.unwrap_or_default());
    screen.restore_selection(previous.as_ref());
    request_example_event(context);
}

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let screen = &mut context.state.review;
    match action {
        KeyAction::Back if screen.is_item_open => {
            screen.is_item_open = false;
            screen.detail_scroll = ScrollState::default();
        }
        KeyAction::Back => context.show_screen(DashboardScreen::Run),
        KeyAction::Enter => {
            screen.is_item_open = screen.selected().is_some() && screen.error.is_none()
        }
        KeyAction::Move(motion) if screen.is_item_open || screen.error.is_some() => {
            screen.detail_scroll.scroll_by(motion);
        }
        KeyAction::Move(motion) => move_selection(context, motion),
        KeyAction::Next => move_selection(context, CursorMotion::Down),
        KeyAction::Previous => move_selection(context, CursorMotion::Up),
        KeyAction::CancelAll => batch::cancel_all(context),
        KeyAction::Diff => diff::show_comparison(context),
        KeyAction::Accept => accept_selected(context),
        KeyAction::AcceptAll => accept_in_scope(context, AcceptanceScope::Everything),
        KeyAction::DropFixed => drop_fixed_gaps(context),
        KeyAction::Copy => {
            if let Some(markdown) = report_markdown(context) {
                dialog::copy_and_show(context, markdown);
            }
        }
        _ => {}
    }
}

fn move_selection(context: &mut UpdateContext<'_>, motion: CursorMotion) {
    let screen = &mut context.state.review;
    screen.cursor.move_by(motion, screen.items().len());
    screen.detail_scroll = ScrollState::default();
    request_example_event(context);
}

fn request_example_event(context: &mut UpdateContext<'_>) {
    let screen = &context.state.review;
    let loaded_query = screen.example_event.as_ref().map(|(query, _)| query);
    if let Some(query) = screen.selected().and_then(|item| item.event_query())
        && loaded_query != Some(query)
    {
        let work = BackgroundWork::LoadExampleEvent(Box::new(query.clone()));
        context.start_work(work);
    }
}

/// Returns the report for a pull request, or says why there is none.
pub(super) fn report_markdown(context: &mut UpdateContext<'_>) -> Option<String> {
    Some(usable_review(context)?.to_markdown())
}

/// Returns the review, or says why it must not be acted on or reported.
fn usable_review<'c>(context: &'c mut UpdateContext<'_>) -> Option<&'c ChangeReview> {
    let state = &*context.state;
    if state.review.usable_review().is_none() {
        let key = state.keymap.key_name(KeyScope::Work, KeyAction::Review);
        let notice = if state.is_comparing() {
            "Wait until the comparison has finished.".to_owned()
        } else if state.review.review.is_some() {
            format!("This result is out of date. {key} compares again.")
        } else {
            format!("Nothing has been compared yet. {key} compares your change with its base.")
        };
        context.show_toast(notice);
    }
    context.state.review.usable_review()
}

fn accept_selected(context: &mut UpdateContext<'_>) {
    if usable_review(context).is_none() {
        return;
    }
    let screen = &context.state.review;
    let (Some(review), Some(item)) = (&screen.review, screen.selected()) else {
        return;
    };
    if item.can_be_accepted() {
        let scope = review.acceptance_scope(item);
        accept_in_scope(context, scope);
    } else if screen.is_assessing {
        context.show_toast(STILL_ASSESSING);
    } else if item.state == Some(ReviewItemState::Accepted) {
        context.show_toast("This change is already accepted.");
    } else {
        context.show_toast("There is nothing to accept: no mapping would change for this item.");
    }
}

fn accept_in_scope(context: &mut UpdateContext<'_>, scope: AcceptanceScope) {
    if let Some(review) = usable_review(context) {
        let run_dirs = review.comparison.changed_run_dirs.clone();
        accept::plan_acceptance(context, run_dirs, scope);
    }
}

/// Offers to drop the selected item's gap, or else every gap that the compared runs show to be fixed.
fn drop_fixed_gaps(context: &mut UpdateContext<'_>) {
    let Some(review) = usable_review(context) else {
        return;
    };
    let mut ids = review.assessment.fixed_gap_ids.clone();
    let selected = context.state.review.selected();
    if let Some(ReviewItemState::GapFixed(id)) = selected.and_then(|item| item.state.as_ref()) {
        ids = vec![id.clone()];
    }
    if ids.is_empty() && context.state.review.is_assessing {
        context.show_toast(STILL_ASSESSING);
    } else if ids.is_empty() {
        context.show_toast("The compared runs show no fixed gap to drop.");
    } else {
        gaps::confirm_dropping(context, ids);
    }
}
