//! Keys on the Matrix screen.

use strum::VariantArray;

use super::context::Update;
use super::{dialog, saved};
use crate::store::capability::Capability;
use crate::tui::keys::Action;
use crate::tui::message::Work;
use crate::tui::state::Screen;

pub(super) fn on_action(update: &mut Update<'_>, action: Action) {
    let grid = &mut update.state.matrix;
    let last_column = grid
        .loaded()
        .map_or(0, |matrix| matrix.routes().len().saturating_sub(1));
    match action {
        Action::Back => update.show(Screen::Run),
        Action::Move(motion) => grid.row.step(motion, Capability::VARIANTS.len()),
        Action::Left => grid.column = grid.column.saturating_sub(1),
        Action::Right => grid.column = (grid.column + 1).min(last_column),
        Action::Enter => match grid.selected().and_then(|cell| cell.run.clone()) {
            Some(run) => saved::visit(update, Work::Open(vec![run])),
            None => update.tell("No saved run has tested this."),
        },
        Action::Copy => {
            let markdown = grid.loaded().map(|matrix| matrix.markdown());
            markdown
                .into_iter()
                .for_each(|text| dialog::copy(update, text));
        }
        _ => {}
    }
}

/// Reads the matrix again, if it is on the screen.
pub(super) fn refresh(update: &mut Update<'_>) {
    if update.state.screen == Screen::Matrix {
        update.ask_for(Work::Matrix);
    }
}
