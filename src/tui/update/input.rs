//! Routes keyboard input. A key that is bound to an action goes to the open dialog, or to the
//! handler of a global command, or to the top page or the current screen. Any other key, and any
//! pasted text, goes to the text field that is being edited.

use crossterm::event::{KeyEvent, KeyEventKind};

use super::context::UpdateContext;
use super::{
    accept, dialog, dialog_input, diff, exit, explore, gaps, help, history, log_page, matrix,
    pages, review, rules, run_screen, saved_runs, settings, undo, workflows,
};
use crate::tui::keys::{KeyAction, KeyPress};
use crate::tui::message::{BackgroundWork, DashboardEffect, WriteFileRequest};
use crate::tui::state::{DashboardScreen, DashboardState, DialogKind, OverlayPage, TextInputState};

pub(super) fn on_key(context: &mut UpdateContext<'_>, event: KeyEvent) {
    if event.kind == KeyEventKind::Release {
        return;
    }
    let Some(key) = KeyPress::from_event(event) else {
        return;
    };
    context.state.toast = None;

    let scopes = context.state.active_scopes();
    match context.state.keymap.binding_for_key(key, &scopes) {
        Some(binding) => dispatch_action(context, binding.action),
        None => edit_focused_field(context, |field| field.handle_key(key)),
    }
}

/// Inserts pasted text into the field that is being edited. Outside a field it is ignored, so that
/// its letters can never act as commands.
pub(super) fn on_paste(context: &mut UpdateContext<'_>, text: &str) {
    edit_focused_field(context, |field| field.paste(text));
}

/// Carries out the action of a key or a click.
pub(super) fn dispatch_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    match action {
        // These three work everywhere, even in a dialog.
        KeyAction::Interrupt => exit::interrupt(context),
        KeyAction::Suspend => context.effects.push(DashboardEffect::Suspend),
        KeyAction::Repaint => context.effects.push(DashboardEffect::Repaint),

        _ if context.state.active_dialog().is_some() => {
            if let Some(palette_command) = dialog_input::on_action(context, action) {
                run_command(context, palette_command);
            }
        }
        KeyAction::Enter if context.state.is_typing => context.state.is_typing = false,
        _ => run_command(context, action),
    }
}

/// Carries out an action that means the same on every screen, and passes any other action on.
fn run_command(context: &mut UpdateContext<'_>, action: KeyAction) {
    match action {
        KeyAction::Filter => context.state.is_typing = true,
        KeyAction::Back if has_filter_to_clear(context.state) => {
            context.state.is_typing = false;
            edit_filter(context, |field| *field = TextInputState::default());
        }

        KeyAction::ShowRun => context.show_screen(DashboardScreen::Run),
        KeyAction::ShowDiff => context.show_screen(DashboardScreen::Diff),
        KeyAction::ShowReview => context.show_screen(DashboardScreen::Review),
        KeyAction::ShowRules => context.show_screen(DashboardScreen::Rules),
        KeyAction::ShowExplore => context.show_screen(DashboardScreen::Explore),
        KeyAction::ShowMatrix => {
            context.show_screen(DashboardScreen::Matrix);
            matrix::reload_if_shown(context);
        }
        KeyAction::ShowHistory => {
            context.show_screen(DashboardScreen::History);
            history::request_verdict_preview(context);
            // Another process may have saved runs in the meantime.
            context.start_work(BackgroundWork::LoadHistory);
        }
        KeyAction::ShowGaps => {
            context.show_screen(DashboardScreen::Gaps);
            gaps::reload_if_shown(context);
        }

        KeyAction::Undo => undo::ask_to_undo(context),
        KeyAction::DropFixed if context.state.screen == DashboardScreen::Review => {
            review::on_action(context, action);
        }
        KeyAction::DropFixed => context.start_work(BackgroundWork::FindFixedGaps),
        KeyAction::Review
        | KeyAction::BuildAndRun
        | KeyAction::Watch
        | KeyAction::RunChanged
        | KeyAction::Coverage
        | KeyAction::Compare
        | KeyAction::Bisect
        | KeyAction::NewScenario
        | KeyAction::CopyMarkdown
        | KeyAction::SaveMarkdown => workflows::on_action(context, action),

        KeyAction::Palette => dialog::open_palette(context),
        KeyAction::Help => help::open_help(context),
        KeyAction::Choose => dialog::open_settings(context),
        // The editor opens once the config's folder exists.
        KeyAction::EditConfig => context.write_file(WriteFileRequest::CreateConfigDir),
        KeyAction::Mouse => settings::toggle_mouse(context),
        KeyAction::Theme => settings::load_next_theme(context),
        KeyAction::Quit => exit::request_quit(context),

        _ if context.state.pages.is_empty() => dispatch_to_screen(context, action),
        _ => pages::on_action(context, action),
    }
}

/// Carries out an action on the selected saved runs, or passes it to the current screen.
fn dispatch_to_screen(context: &mut UpdateContext<'_>, action: KeyAction) {
    let screen = context.state.screen;
    let has_marked_runs =
        screen == DashboardScreen::History && !context.state.history.marks.is_empty();
    match action {
        KeyAction::Accept | KeyAction::Diff if screen == DashboardScreen::Review => {
            review::on_action(context, action);
        }
        KeyAction::Diff if has_marked_runs => history::diff_marked(context),
        KeyAction::Accept => accept::request_plan(context),
        KeyAction::Verify
        | KeyAction::Mutate
        | KeyAction::Replay
        | KeyAction::RunAgain
        | KeyAction::Timeline
        | KeyAction::Log
        | KeyAction::Export
        | KeyAction::DraftScenario
        | KeyAction::DraftGap
        | KeyAction::Diff => saved_runs::on_action(context, action),
        _ => match screen {
            DashboardScreen::Run => run_screen::on_action(context, action),
            DashboardScreen::History => history::on_action(context, action),
            DashboardScreen::Diff => diff::on_action(context, action),
            DashboardScreen::Matrix => matrix::on_action(context, action),
            DashboardScreen::Rules => rules::on_action(context, action),
            DashboardScreen::Explore => explore::on_action(context, action),
            DashboardScreen::Gaps => gaps::on_action(context, action),
            DashboardScreen::Review => review::on_action(context, action),
        },
    }
}

fn has_filter_to_clear(state: &DashboardState) -> bool {
    state.is_typing || state.active_filter().is_some_and(|field| !field.is_empty())
}

/// Applies `edit` to the filter that the user is typing in, or else to the text field of the open
/// dialog. If there is neither, nothing happens.
fn edit_focused_field(context: &mut UpdateContext<'_>, edit: impl FnOnce(&mut TextInputState)) {
    if context.state.is_typing {
        edit_filter(context, edit);
        return;
    }
    let Some(dialog) = context.state.dialogs.front_mut() else {
        return;
    };
    match &mut dialog.kind {
        DialogKind::Settings(form) => {
            if let Some(field) = form.focused_text_input_mut() {
                edit(field);
            }
        }
        DialogKind::Prompt(_, field) => edit(field),
        DialogKind::Palette(palette) => {
            edit(&mut palette.input);
            palette.refilter();
        }
        DialogKind::Message(_) | DialogKind::Confirm(_) | DialogKind::RepairProgress(_) => {}
    }
}

/// Applies `edit` to the filter or search field of what is shown, and updates the results.
fn edit_filter(context: &mut UpdateContext<'_>, edit: impl FnOnce(&mut TextInputState)) {
    let state = &mut *context.state;
    if let Some(OverlayPage::Log(log)) = state.pages.last_mut() {
        if log.is_viewer_focused {
            edit(&mut log.search);
            log.go_to_first_search_match();
        } else {
            edit(&mut log.filter);
            log.refilter();
            log_page::request_selected_line(context);
        }
    } else if state.screen == DashboardScreen::History {
        edit(&mut state.history.filter);
        state.history.refilter();
        history::request_verdict_preview(context);
    } else if state.screen == DashboardScreen::Gaps {
        edit(&mut state.gaps.filter);
        state.gaps.refilter();
    } else {
        edit(&mut state.picker.filter);
        state.picker.refilter();
    }
}
