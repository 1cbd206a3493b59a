//! Hands each key to what it is meant for.

use crossterm::event::{KeyEvent, KeyEventKind};

use super::context::Update;
use crate::tui::keys::{Action, Key};
use crate::tui::message::{Effect, Work, Writing};
use crate::tui::state::{Field, Page, Purpose, Screen};

impl Update<'_> {
    pub(super) fn key(&mut self, event: KeyEvent) {
        let Some(key) = Key::of(event).filter(|_| event.kind != KeyEventKind::Release) else { return };
        self.state.toast = None;
        match self.state.keys.binding_of(key, &self.state.scopes()).map(|binding| binding.action) {
            Some(action) => self.perform(action),
            None => self.edit(|field| field.press(key)),
        }
    }

    /// Does what a key, a click or the palette asks for.
    pub(super) fn perform(&mut self, action: Action) {
        match action {
            Action::Interrupt => self.interrupt(),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Repaint => self.effects.push(Effect::Repaint),
            _ if self.state.dialog().is_some() => self.in_dialog(action),
            Action::Enter if self.state.typing => self.state.typing = false,
            _ => self.act(action),
        }
    }

    /// Outside a field, pasted text does nothing.
    pub(super) fn paste(&mut self, text: &str) {
        self.edit(|field| field.paste(text));
    }

    fn edit(&mut self, change: impl FnOnce(&mut Field)) {
        match self.state.dialogs.front_mut().map(|dialog| &mut dialog.purpose) {
            _ if self.state.typing => self.change_filter(change),
            Some(Purpose::Choose(form)) => drop(form.field_mut().map(change)),
            Some(Purpose::Prompt(_, field)) => change(field),
            Some(Purpose::Palette(palette)) => {
                change(&mut palette.field);
                palette.refilter();
            }
            _ => {}
        }
    }

    fn change_filter(&mut self, change: impl FnOnce(&mut Field)) {
        let state = &mut *self.state;
        match (state.pages.last_mut(), state.screen) {
            (Some(Page::Log(log)), _) if log.reading => {
                change(&mut log.search);
                let needle = log.search.text().to_owned();
                log.record_mut().into_iter().for_each(|record| record.find_first(&needle));
            }
            (Some(Page::Log(log)), _) => {
                change(&mut log.filter);
                log.refilter();
                self.read_selected();
            }
            (_, Screen::History) => {
                change(&mut state.history.filter);
                state.history.refilter();
                self.peek();
            }
            _ => {
                change(&mut state.picker.filter);
                state.picker.refilter();
            }
        }
    }

    pub(super) fn act(&mut self, action: Action) {
        match action {
            Action::Filter => self.state.typing = true,
            Action::Back if self.state.typing || self.state.field().is_some_and(|field| !field.is_empty()) => {
                self.state.typing = false;
                self.change_filter(|field| *field = Field::default());
            }
            Action::ShowRun => self.show(Screen::Run),
            Action::ShowDiff => self.show(Screen::Diff),
            Action::ShowRules => self.show(Screen::Rules),
            Action::ShowExplore => self.show(Screen::Explore),
            Action::ShowMatrix => {
                self.show(Screen::Matrix);
                self.refresh_matrix();
            }
            Action::ShowHistory => {
                self.show(Screen::History);
                self.peek();
                // Another process may have saved runs meanwhile.
                self.ask_for(Work::ListHistory);
            }
            Action::ShowGaps => {
                self.show(Screen::Gaps);
                self.refresh_gaps();
            }
            Action::Palette => self.open_palette(),
            Action::Mouse => {
                self.state.mouse = !self.state.mouse;
                self.tell(if self.state.mouse {
                    "The mouse is on. Hold shift to select text."
                } else {
                    "The mouse is off."
                });
            }
            Action::EditConfig => self.ask_for(Work::Write(Writing::Config)),
            Action::DropFixed => self.ask_for(Work::FindFixed),
            Action::BuildAndRun
            | Action::Watch
            | Action::RunChanged
            | Action::Coverage
            | Action::Compare
            | Action::Bisect
            | Action::NewScenario
            | Action::CopyMarkdown
            | Action::SaveMarkdown => self.on_work(action),
            Action::Help => self.help(),
            Action::Choose => self.choose(),
            Action::Theme => self.ask_for(Work::NextTheme(self.state.theme_tried.clone())),
            Action::Quit => self.quit(),
            _ if !self.state.pages.is_empty() => self.on_page(action),
            Action::Diff if self.state.screen == Screen::History && !self.state.history.marks.is_empty() => {
                self.diff_marked();
            }
            Action::Verify
            | Action::Mutate
            | Action::Replay
            | Action::RunAgain
            | Action::Timeline
            | Action::Log
            | Action::Export
            | Action::DraftScenario
            | Action::DraftGap
            | Action::Diff => self.on_selected_runs(action),
            _ => match self.state.screen {
                Screen::Run => self.on_run_screen(action),
                Screen::History => self.on_history(action),
                Screen::Diff => self.on_diff(action),
                Screen::Matrix => self.on_matrix(action),
                Screen::Rules => self.on_rules(action),
                Screen::Explore => self.on_explore(action),
                Screen::Gaps => self.on_gaps(action),
            },
        }
    }
}
