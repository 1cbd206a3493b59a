//! Routes a key's action to the page that covers the screen, and closes that page on Back.

use super::context::UpdateContext;
use super::{log_page, timeline};
use crate::tui::keys::KeyAction;
use crate::tui::state::OverlayPage;

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let Some(page) = context.state.pages.last_mut() else {
        return;
    };
    match (action, page) {
        (KeyAction::Back, OverlayPage::Log(log))
            if log.is_viewer_focused && log.returns_to_list =>
        {
            log.is_viewer_focused = false;
        }
        (KeyAction::Back, _) => {
            context.state.pages.pop();
        }
        (_, OverlayPage::Log(_)) => log_page::on_action(context, action),
        (_, OverlayPage::Timeline { .. }) => timeline::on_action(context, action),

        // The other pages can only be scrolled.
        (
            KeyAction::Move(motion),
            OverlayPage::Text { text, .. }
            | OverlayPage::Mutants {
                text: Some(Ok(text)),
                ..
            },
        ) => text.scroll_by(motion),
        (
            KeyAction::Move(motion),
            OverlayPage::Fixtures {
                fixture_results,
                cursor,
            },
        ) => {
            cursor.move_by(motion, fixture_results.len());
        }
        _ => {}
    }
}
