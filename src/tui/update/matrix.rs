//! Keys on the Matrix screen.

use strum::VariantArray;

use super::context::UpdateContext;
use super::{dialog, saved_runs};
use crate::store::capability::CaptureCapability;
use crate::tui::keys::KeyAction;
use crate::tui::message::BackgroundWork;
use crate::tui::state::DashboardScreen;

pub(super) fn on_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    let grid = &mut update.state.matrix;
    let last_column = grid
        .loaded_matrix()
        .map_or(0, |matrix| matrix.columns().len().saturating_sub(1));
    match action {
        KeyAction::Back => update.show_screen(DashboardScreen::Run),
        KeyAction::Move(motion) => grid.row.move_by(motion, CaptureCapability::VARIANTS.len()),
        KeyAction::Left => grid.column = grid.column.saturating_sub(1),
        KeyAction::Right => grid.column = (grid.column + 1).min(last_column),
        KeyAction::Enter => match grid.selected_cell().and_then(|cell| cell.run.clone()) {
            Some(run) => saved_runs::open_runs(update, BackgroundWork::OpenRuns(vec![run])),
            None => update.show_toast("No saved run has tested this."),
        },
        KeyAction::Copy => {
            let markdown = grid.loaded_matrix().map(|matrix| matrix.to_markdown());
            markdown
                .into_iter()
                .for_each(|text| dialog::copy_and_show(update, text));
        }
        _ => {}
    }
}

/// Reads the matrix again, if it is on the screen.
pub(super) fn refresh(update: &mut UpdateContext<'_>) {
    if update.state.screen == DashboardScreen::Matrix {
        update.start_work(BackgroundWork::LoadMatrix);
    }
}
