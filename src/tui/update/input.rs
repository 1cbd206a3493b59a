//! Hands each key to what it is meant for.

use crossterm::event::{KeyEvent, KeyEventKind};

use super::context::UpdateContext;
use super::{
    batch, dialog, dialog_input, diff, gaps, history, matrix, pages, rules_and_explore, run_screen,
    saved_runs, workflows,
};
use crate::tui::keys::{KeyAction, KeyPress};
use crate::tui::message::{BackgroundWork, DashboardEffect, WriteFileRequest};
use crate::tui::state::{DashboardScreen, DialogKind, OverlayPage, TextInputState};

pub(super) fn on_key(update: &mut UpdateContext<'_>, event: KeyEvent) {
    let Some(key) = KeyPress::from_event(event).filter(|_| event.kind != KeyEventKind::Release)
    else {
        return;
    };
    update.state.toast = None;
    match update
        .state
        .keymap
        .binding_for_key(key, &update.state.active_scopes())
        .map(|binding| binding.action)
    {
        Some(action) => dispatch_action(update, action),
        None => edit(update, |field| field.handle_key(key)),
    }
}

/// Does what a key, a click or the palette asks for.
pub(super) fn dispatch_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    match action {
        KeyAction::Interrupt => batch::interrupt(update),
        KeyAction::Suspend => update.effects.push(DashboardEffect::Suspend),
        KeyAction::Repaint => update.effects.push(DashboardEffect::Repaint),
        _ if update.state.active_dialog().is_some() => dialog_input::on_action(update, action)
            .into_iter()
            .for_each(|chosen| act(update, chosen)),
        KeyAction::Enter if update.state.is_typing => update.state.is_typing = false,
        _ => act(update, action),
    }
}

/// Outside a field, pasted text does nothing.
pub(super) fn on_paste(update: &mut UpdateContext<'_>, text: &str) {
    edit(update, |field| field.paste(text));
}

fn edit(update: &mut UpdateContext<'_>, change: impl FnOnce(&mut TextInputState)) {
    match update
        .state
        .dialogs
        .front_mut()
        .map(|dialog| &mut dialog.kind)
    {
        _ if update.state.is_typing => change_filter(update, change),
        Some(DialogKind::Settings(form)) => drop(form.focused_text_input_mut().map(change)),
        Some(DialogKind::Prompt(_, field)) => change(field),
        Some(DialogKind::Palette(palette)) => {
            change(&mut palette.input);
            palette.refilter();
        }
        _ => {}
    }
}

fn change_filter(update: &mut UpdateContext<'_>, change: impl FnOnce(&mut TextInputState)) {
    let state = &mut *update.state;
    match (state.pages.last_mut(), state.screen) {
        (Some(OverlayPage::Log(log)), _) if log.is_viewer_focused => {
            change(&mut log.search);
            let needle = log.search.text().to_owned();
            log.viewer_mut()
                .into_iter()
                .for_each(|record| record.go_to_first_match(&needle));
        }
        (Some(OverlayPage::Log(log)), _) => {
            change(&mut log.filter);
            log.refilter();
            pages::request_selected_line(update);
        }
        (_, DashboardScreen::History) => {
            change(&mut state.history.filter);
            state.history.refilter();
            history::request_verdict_preview(update);
        }
        _ => {
            change(&mut state.picker.filter);
            state.picker.refilter();
        }
    }
}

fn act(update: &mut UpdateContext<'_>, action: KeyAction) {
    match action {
        KeyAction::Filter => update.state.is_typing = true,
        KeyAction::Back
            if update.state.is_typing
                || update
                    .state
                    .active_filter()
                    .is_some_and(|field| !field.is_empty()) =>
        {
            update.state.is_typing = false;
            change_filter(update, |field| *field = TextInputState::default());
        }
        KeyAction::ShowRun => update.show_screen(DashboardScreen::Run),
        KeyAction::ShowDiff => update.show_screen(DashboardScreen::Diff),
        KeyAction::ShowRules => update.show_screen(DashboardScreen::Rules),
        KeyAction::ShowExplore => update.show_screen(DashboardScreen::Explore),
        KeyAction::ShowMatrix => {
            update.show_screen(DashboardScreen::Matrix);
            matrix::refresh(update);
        }
        KeyAction::ShowHistory => {
            update.show_screen(DashboardScreen::History);
            history::request_verdict_preview(update);
            // Another process may have saved runs meanwhile.
            update.start_work(BackgroundWork::LoadHistory);
        }
        KeyAction::ShowGaps => {
            update.show_screen(DashboardScreen::Gaps);
            gaps::refresh(update);
        }
        KeyAction::Palette => dialog::open_palette(update),
        KeyAction::Mouse => {
            update.state.mouse_enabled = !update.state.mouse_enabled;
            update.show_toast(if update.state.mouse_enabled {
                "The mouse is on. Hold shift to select text."
            } else {
                "The mouse is off."
            });
        }
        KeyAction::EditConfig => {
            update.start_work(BackgroundWork::WriteFile(WriteFileRequest::CreateConfigDir))
        }
        KeyAction::DropFixed => update.start_work(BackgroundWork::FindFixedGaps),
        KeyAction::BuildAndRun
        | KeyAction::Watch
        | KeyAction::RunChanged
        | KeyAction::Coverage
        | KeyAction::Compare
        | KeyAction::Bisect
        | KeyAction::NewScenario
        | KeyAction::CopyMarkdown
        | KeyAction::SaveMarkdown => workflows::on_action(update, action),
        KeyAction::Help => dialog::open_help(update),
        KeyAction::Choose => dialog::open_settings(update),
        KeyAction::Theme => update.start_work(BackgroundWork::LoadNextTheme(
            update.state.last_tried_theme.clone(),
        )),
        KeyAction::Quit => batch::request_quit(update),
        _ if !update.state.pages.is_empty() => pages::on_action(update, action),
        KeyAction::Diff
            if update.state.screen == DashboardScreen::History
                && !update.state.history.marks.is_empty() =>
        {
            history::diff_marked(update);
        }
        KeyAction::Verify
        | KeyAction::Mutate
        | KeyAction::Replay
        | KeyAction::RunAgain
        | KeyAction::Timeline
        | KeyAction::Log
        | KeyAction::Export
        | KeyAction::DraftScenario
        | KeyAction::DraftGap
        | KeyAction::Diff => saved_runs::on_action(update, action),
        _ => match update.state.screen {
            DashboardScreen::Run => run_screen::on_action(update, action),
            DashboardScreen::History => history::on_action(update, action),
            DashboardScreen::Diff => diff::on_action(update, action),
            DashboardScreen::Matrix => matrix::on_action(update, action),
            DashboardScreen::Rules => rules_and_explore::on_rules_action(update, action),
            DashboardScreen::Explore => rules_and_explore::on_explore_action(update, action),
            DashboardScreen::Gaps => gaps::on_action(update, action),
        },
    }
}
