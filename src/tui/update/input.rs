//! Hands each key to what it is meant for.

use crossterm::event::{KeyEvent, KeyEventKind};

use super::context::Update;
use super::{
    answers, batch, dialog, diff, gaps, generated, history, matrix, pages, panes, saved, work,
};
use crate::tui::keys::{Action, Key};
use crate::tui::message::{Effect, Work, Writing};
use crate::tui::state::{Field, Page, Purpose, Screen};

pub(super) fn key(update: &mut Update<'_>, event: KeyEvent) {
    let Some(key) = Key::of(event).filter(|_| event.kind != KeyEventKind::Release) else {
        return;
    };
    update.state.toast = None;
    match update
        .state
        .keys
        .binding_of(key, &update.state.scopes())
        .map(|binding| binding.action)
    {
        Some(action) => perform(update, action),
        None => edit(update, |field| field.press(key)),
    }
}

/// Does what a key, a click or the palette asks for.
pub(super) fn perform(update: &mut Update<'_>, action: Action) {
    match action {
        Action::Interrupt => batch::interrupt(update),
        Action::Suspend => update.effects.push(Effect::Suspend),
        Action::Repaint => update.effects.push(Effect::Repaint),
        _ if update.state.dialog().is_some() => answers::on_action(update, action)
            .into_iter()
            .for_each(|chosen| act(update, chosen)),
        Action::Enter if update.state.typing => update.state.typing = false,
        _ => act(update, action),
    }
}

/// Outside a field, pasted text does nothing.
pub(super) fn paste(update: &mut Update<'_>, text: &str) {
    edit(update, |field| field.paste(text));
}

fn edit(update: &mut Update<'_>, change: impl FnOnce(&mut Field)) {
    match update
        .state
        .dialogs
        .front_mut()
        .map(|dialog| &mut dialog.purpose)
    {
        _ if update.state.typing => change_filter(update, change),
        Some(Purpose::Choose(form)) => drop(form.field_mut().map(change)),
        Some(Purpose::Prompt(_, field)) => change(field),
        Some(Purpose::Palette(palette)) => {
            change(&mut palette.field);
            palette.refilter();
        }
        _ => {}
    }
}

fn change_filter(update: &mut Update<'_>, change: impl FnOnce(&mut Field)) {
    let state = &mut *update.state;
    match (state.pages.last_mut(), state.screen) {
        (Some(Page::Log(log)), _) if log.reading => {
            change(&mut log.search);
            let needle = log.search.text().to_owned();
            log.record_mut()
                .into_iter()
                .for_each(|record| record.find_first(&needle));
        }
        (Some(Page::Log(log)), _) => {
            change(&mut log.filter);
            log.refilter();
            pages::read_selected(update);
        }
        (_, Screen::History) => {
            change(&mut state.history.filter);
            state.history.refilter();
            history::peek(update);
        }
        _ => {
            change(&mut state.picker.filter);
            state.picker.refilter();
        }
    }
}

fn act(update: &mut Update<'_>, action: Action) {
    match action {
        Action::Filter => update.state.typing = true,
        Action::Back
            if update.state.typing
                || update.state.field().is_some_and(|field| !field.is_empty()) =>
        {
            update.state.typing = false;
            change_filter(update, |field| *field = Field::default());
        }
        Action::ShowRun => update.show(Screen::Run),
        Action::ShowDiff => update.show(Screen::Diff),
        Action::ShowRules => update.show(Screen::Rules),
        Action::ShowExplore => update.show(Screen::Explore),
        Action::ShowMatrix => {
            update.show(Screen::Matrix);
            matrix::refresh(update);
        }
        Action::ShowHistory => {
            update.show(Screen::History);
            history::peek(update);
            // Another process may have saved runs meanwhile.
            update.ask_for(Work::ListHistory);
        }
        Action::ShowGaps => {
            update.show(Screen::Gaps);
            gaps::refresh(update);
        }
        Action::Palette => dialog::open_palette(update),
        Action::Mouse => {
            update.state.mouse = !update.state.mouse;
            update.tell(if update.state.mouse {
                "The mouse is on. Hold shift to select text."
            } else {
                "The mouse is off."
            });
        }
        Action::EditConfig => update.ask_for(Work::Write(Writing::Config)),
        Action::DropFixed => update.ask_for(Work::FindFixed),
        Action::BuildAndRun
        | Action::Watch
        | Action::RunChanged
        | Action::Coverage
        | Action::Compare
        | Action::Bisect
        | Action::NewScenario
        | Action::CopyMarkdown
        | Action::SaveMarkdown => work::on_action(update, action),
        Action::Help => dialog::help(update),
        Action::Choose => dialog::choose(update),
        Action::Theme => update.ask_for(Work::NextTheme(update.state.theme_tried.clone())),
        Action::Quit => batch::quit(update),
        _ if !update.state.pages.is_empty() => pages::on_page(update, action),
        Action::Diff
            if update.state.screen == Screen::History && !update.state.history.marks.is_empty() =>
        {
            history::diff_marked(update);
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
        | Action::Diff => saved::on_selected_runs(update, action),
        _ => match update.state.screen {
            Screen::Run => panes::on_run_screen(update, action),
            Screen::History => history::on_action(update, action),
            Screen::Diff => diff::on_action(update, action),
            Screen::Matrix => matrix::on_action(update, action),
            Screen::Rules => generated::on_rules(update, action),
            Screen::Explore => generated::on_explore(update, action),
            Screen::Gaps => gaps::on_action(update, action),
        },
    }
}
