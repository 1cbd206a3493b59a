//! Clicks and the wheel, each as the keys that would do the same.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::context::UpdateContext;
use super::input;
use crate::tui::keys::{CursorMotion, KeyAction};
use crate::tui::state::{ClickTarget, DashboardScreen, OverlayPage, RunScreenPane};

pub(super) fn on_event(update: &mut UpdateContext<'_>, event: MouseEvent) {
    let wheel = match event.kind {
        MouseEventKind::ScrollUp => Some(CursorMotion::Up),
        MouseEventKind::ScrollDown => Some(CursorMotion::Down),
        MouseEventKind::Down(MouseButton::Left) => None,
        _ => return,
    };
    (update.state.toast, update.state.is_typing) = (None, false);
    for spot in update
        .state
        .click_targets
        .targets_at(Position::new(event.column, event.row))
    {
        match (spot, wheel) {
            (ClickTarget::Pane(pane), _) => update.state.focus = pane,
            (ClickTarget::Command(action), None) => input::dispatch_action(update, action),
            (ClickTarget::Item { index, is_selected }, None) => {
                click_item(update, index, is_selected)
            }
            _ => {}
        }
    }
    wheel
        .into_iter()
        .for_each(|motion| input::dispatch_action(update, KeyAction::Move(motion)));
}

/// A click selects, and a second one opens. In the verdict the first one folds, and no click starts a run.
fn click_item(update: &mut UpdateContext<'_>, index: usize, was_selected: bool) {
    if let Some(OverlayPage::Log(log)) = update.state.pages.last_mut() {
        log.is_viewer_focused = false;
    }
    input::dispatch_action(update, KeyAction::Move(CursorMotion::To(index)));
    let state = &*update.state;
    let place = (state.pages.is_empty() && state.active_dialog().is_none())
        .then_some((state.screen, state.focus));
    let opens = match place {
        Some(
            (DashboardScreen::Run, RunScreenPane::Scenarios)
            | (DashboardScreen::Gaps | DashboardScreen::Rules, _),
        ) => false,
        Some((DashboardScreen::Run, RunScreenPane::Verdict)) => {
            was_selected
                || state
                    .shown_runs()
                    .verdict_nodes()
                    .get(index)
                    .is_some_and(|node| node.expanded.is_some())
        }
        _ => was_selected,
    };
    if opens {
        input::dispatch_action(update, KeyAction::Enter);
    }
}
