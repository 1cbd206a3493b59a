//! Keys on the Matrix screen.

use strum::VariantArray;

use super::context::Update;
use crate::store::capability::Capability;
use crate::tui::keys::Action;
use crate::tui::message::Work;
use crate::tui::state::Screen;

impl Update<'_> {
    pub(super) fn on_matrix(&mut self, action: Action) {
        let grid = &mut self.state.matrix;
        let last_column = grid.loaded().map_or(0, |matrix| matrix.routes().len().saturating_sub(1));
        match action {
            Action::Back => self.show(Screen::Run),
            Action::Move(motion) => grid.row.step(motion, Capability::VARIANTS.len()),
            Action::Left => grid.column = grid.column.saturating_sub(1),
            Action::Right => grid.column = (grid.column + 1).min(last_column),
            Action::Enter => match grid.selected().and_then(|cell| cell.run.clone()) {
                Some(run) => self.visit(Work::Open(vec![run])),
                None => self.tell("No saved run has tested this."),
            },
            Action::Copy => {
                let markdown = grid.loaded().map(|matrix| matrix.markdown());
                markdown.into_iter().for_each(|text| self.copy(text));
            }
            _ => {}
        }
    }

    /// Reads the matrix again, if it is on the screen.
    pub(super) fn refresh_matrix(&mut self) {
        if self.state.screen == Screen::Matrix {
            self.ask_for(Work::Matrix);
        }
    }
}
