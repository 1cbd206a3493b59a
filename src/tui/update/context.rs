//! The state that is being changed, and the effects that have been asked for so far.

use crate::base::problem::Problem;
use crate::tui::look::{Role, Row};
use crate::tui::message::{Effect, Work};
use crate::tui::state::{Dialog, Screen, State};

/// One message being applied: the state, and the effects asked for so far.
pub(super) struct Update<'a> {
    pub(super) state: &'a mut State,
    pub(super) effects: Vec<Effect>,
}

impl Update<'_> {
    pub(super) fn ask_for(&mut self, work: Work) {
        self.effects.push(Effect::Work(work));
    }

    pub(super) fn tell(&mut self, news: impl std::fmt::Display) {
        self.state.toast = Some(Row::of(Role::Text, news));
    }

    pub(super) fn complain(&mut self, title: &str, problem: &Problem) {
        self.state
            .dialogs
            .push_back(Dialog::problem(title, problem));
    }

    /// Takes the place of an earlier complaint with the same title.
    pub(super) fn complain_once(&mut self, title: &str, problem: &Problem) {
        self.state
            .dialogs
            .retain(|dialog| dialog.title.plain() != title);
        self.complain(title, problem);
    }

    pub(super) fn show(&mut self, screen: Screen) {
        self.state.pages.clear();
        self.state.screen = screen;
    }
}
