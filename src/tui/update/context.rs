//! The state that is being changed, and the effects that have been asked for so far.

use crate::base::error::UserError;
use crate::tui::message::{BackgroundWork, DashboardEffect};
use crate::tui::state::{DashboardScreen, DashboardState, DialogState};
use crate::tui::styling::{StyleRole, StyledLine};

/// One message being applied: the state, and the effects asked for so far.
pub(super) struct UpdateContext<'a> {
    pub(super) state: &'a mut DashboardState,
    pub(super) effects: Vec<DashboardEffect>,
}

impl UpdateContext<'_> {
    pub(super) fn start_work(&mut self, work: BackgroundWork) {
        self.effects.push(DashboardEffect::StartWork(work));
    }

    pub(super) fn show_toast(&mut self, news: impl std::fmt::Display) {
        self.state.toast = Some(StyledLine::new(StyleRole::Text, news));
    }

    pub(super) fn show_error(&mut self, title: &str, problem: &UserError) {
        self.state
            .dialogs
            .push_back(DialogState::error(title, problem));
    }

    /// Takes the place of an earlier complaint with the same title.
    pub(super) fn show_or_replace_error(&mut self, title: &str, problem: &UserError) {
        self.state
            .dialogs
            .retain(|dialog| dialog.title.plain_text() != title);
        self.show_error(title, problem);
    }

    pub(super) fn show_screen(&mut self, screen: DashboardScreen) {
        self.state.pages.clear();
        self.state.screen = screen;
    }
}
