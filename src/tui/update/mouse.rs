//! Handles clicks and the scroll wheel, by turning each into the key actions that do the same.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::context::UpdateContext;
use super::input;
use crate::tui::keys::{CursorMotion, KeyAction};
use crate::tui::state::{ClickTarget, DashboardScreen, DashboardState, OverlayPage, RunScreenPane};

pub(super) fn on_event(context: &mut UpdateContext<'_>, event: MouseEvent) {
    let wheel_motion = match event.kind {
        MouseEventKind::ScrollUp => Some(CursorMotion::Up),
        MouseEventKind::ScrollDown => Some(CursorMotion::Down),
        MouseEventKind::Down(MouseButton::Left) => None,
        _ => return,
    };
    let is_click = wheel_motion.is_none();
    context.state.toast = None;
    context.state.is_typing = false;

    let position = Position::new(event.column, event.row);
    for target in context.state.click_targets.targets_at(position) {
        match target {
            // The wheel also focuses a pane, so that it scrolls what is under the pointer.
            ClickTarget::Pane(pane) => context.state.focus = pane,
            ClickTarget::Command(action) if is_click => input::dispatch_action(context, action),
            ClickTarget::Item { index, is_selected } if is_click => {
                click_item(context, index, is_selected);
            }
            ClickTarget::Command(_) | ClickTarget::Item { .. } => {}
        }
    }
    if let Some(motion) = wheel_motion {
        input::dispatch_action(context, KeyAction::Move(motion));
    }
}

/// Selects an item of a list, and then presses Enter on it if the click should open it.
fn click_item(context: &mut UpdateContext<'_>, index: usize, was_selected: bool) {
    // On the Log page, the movement must go to the list and not to the JSON viewer.
    if let Some(OverlayPage::Log(log)) = context.state.pages.last_mut() {
        log.is_viewer_focused = false;
    }
    input::dispatch_action(context, KeyAction::Move(CursorMotion::To(index)));
    if should_open_on_click(context.state, index, was_selected) {
        input::dispatch_action(context, KeyAction::Enter);
    }
}

/// Whether a click on an item also acts as Enter. In most lists, a second click does.
fn should_open_on_click(state: &DashboardState, index: usize, was_selected: bool) -> bool {
    if !state.pages.is_empty() || state.active_dialog().is_some() {
        return was_selected;
    }
    match (state.screen, state.focus) {
        // Enter can start a run in these lists, which a click must never do.
        (DashboardScreen::Run, RunScreenPane::Scenarios)
        | (DashboardScreen::Gaps | DashboardScreen::Rules, _) => false,
        // A node of the tree expands or collapses on the first click.
        (DashboardScreen::Run, RunScreenPane::Verdict) => {
            was_selected || is_expandable_node(state, index)
        }
        _ => was_selected,
    }
}

fn is_expandable_node(state: &DashboardState, index: usize) -> bool {
    let nodes = state.shown_runs().verdict_nodes();
    nodes.get(index).is_some_and(|node| node.expanded.is_some())
}
