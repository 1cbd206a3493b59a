//! Tells the Review screen that a comparison has started, or has failed.

use super::context::UpdateContext;
use crate::base::error::UserError;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{DashboardScreen, DashboardState, ReviewFreshness};

/// Marks the last result as out of date until the comparison that is starting has finished.
pub(super) fn on_comparison_started(state: &mut DashboardState) {
    state.review.error = None;
    state.review.freshness = ReviewFreshness::Outdated;
    state.review.freshness_of_next = ReviewFreshness::Current;
}

/// Shows why a comparison has no result. A compile error is an ordinary result while the user edits,
/// so it goes on the screen and needs no key to dismiss it.
pub(super) fn on_comparison_failed(context: &mut UpdateContext<'_>, error: UserError) {
    if context.state.screen != DashboardScreen::Review {
        let key = context
            .state
            .keymap
            .key_name(KeyScope::Anywhere, KeyAction::ShowReview);
        context.show_toast(format!("The comparison failed. {key} shows why."));
    }
    context.state.review.error = Some(error);
    context.state.review.is_item_open = false;
}
