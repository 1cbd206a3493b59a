//! Handles the keys of the Matrix screen, a table of what Beacon captures of each agent.

use strum::VariantArray;

use super::context::UpdateContext;
use super::{dialog, saved_runs};
use crate::store::capability::CaptureCapability;
use crate::tui::keys::KeyAction;
use crate::tui::message::BackgroundWork;
use crate::tui::state::DashboardScreen;

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let screen = &mut context.state.matrix;
    match action {
        KeyAction::Back => context.show_screen(DashboardScreen::Run),
        KeyAction::Move(motion) => screen
            .row
            .move_by(motion, CaptureCapability::VARIANTS.len()),
        KeyAction::Left => screen.column = screen.column.saturating_sub(1),
        KeyAction::Right => {
            let column_count = screen
                .loaded_matrix()
                .map_or(0, |matrix| matrix.columns().len());
            screen.column = (screen.column + 1).min(column_count.saturating_sub(1));
        }
        KeyAction::Enter => match screen.selected_cell().and_then(|cell| cell.run.clone()) {
            Some(run_dir) => saved_runs::open_runs(context, vec![run_dir]),
            None => {
                context.show_toast("None of your runs has tested this, so there is no run to open.")
            }
        },
        KeyAction::Copy => {
            if let Some(matrix) = screen.loaded_matrix() {
                let markdown = matrix.to_markdown();
                dialog::copy_and_show(context, markdown);
            }
        }
        _ => {}
    }
}

/// Builds the matrix again from the saved runs, if its screen is shown.
pub(super) fn reload_if_shown(context: &mut UpdateContext<'_>) {
    if context.state.screen == DashboardScreen::Matrix {
        context.start_work(BackgroundWork::LoadMatrix);
    }
}
