//! Handles the keys that are pressed in a dialog, and acts on the user's answer.

use super::context::UpdateContext;
use super::{batch, doctor, exit, prompts, settings};
use crate::tui::keys::KeyAction;
use crate::tui::message::{
    BackgroundWork, BatchControl, DashboardEffect, ExternalCommand, WriteFileRequest,
};
use crate::tui::state::{ActionToConfirm, DialogKind, SettingsFormField, cycle_value};

/// Applies an action to the dialog that is shown. If the user has chosen a command in the command
/// palette, returns that command for the caller to run.
pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) -> Option<KeyAction> {
    let dialog = context.state.dialogs.front_mut()?;
    match (action, &mut dialog.kind) {
        (KeyAction::Back, _) => dismiss_dialog(context),
        (_, DialogKind::Settings(_)) => on_settings_form_action(context, action),

        (KeyAction::Move(motion), DialogKind::RepairProgress(output)) => output.scroll_by(motion),
        (KeyAction::Move(motion), DialogKind::Palette(palette)) => {
            palette.cursor.move_by(motion, palette.visible_count());
        }
        (KeyAction::Move(motion), _) => dialog.body.scroll_by(motion),

        (KeyAction::Copy, DialogKind::Message(text_to_copy)) => {
            let text = text_to_copy
                .clone()
                .unwrap_or_else(|| dialog.body.plain_text());
            context.effects.push(DashboardEffect::CopyToClipboard(text));
            context.show_toast("Sent to your terminal's clipboard.");
        }
        (
            KeyAction::Enter,
            DialogKind::Confirm(_) | DialogKind::Prompt(..) | DialogKind::Palette(_),
        ) => return accept_dialog(context),
        _ => {}
    }
    None
}

fn on_settings_form_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let state = &mut *context.state;
    let front_kind = state.dialogs.front_mut().map(|dialog| &mut dialog.kind);
    let Some(DialogKind::Settings(form)) = front_kind else {
        return;
    };
    match action {
        KeyAction::Next | KeyAction::Previous => {
            let forward = action == KeyAction::Next;
            form.focused = cycle_value(&SettingsFormField::ALL, form.focused, forward);
        }
        KeyAction::Left | KeyAction::Right => form.move_horizontally(action == KeyAction::Right),
        KeyAction::Enter => match form.validate(&state.environment.choices) {
            Ok(validated) => {
                state.dialogs.pop_front();
                state.options.repeat = validated.repeat_count;
                settings::apply_choices(context, validated.choices);
            }
            Err(error) => {
                form.focused = error.field;
                form.validation_error = Some(error.message);
            }
        },
        _ => {}
    }
}

/// Closes the dialog, and acts on its answer. For the command palette, returns the chosen command.
fn accept_dialog(context: &mut UpdateContext<'_>) -> Option<KeyAction> {
    match context.state.dialogs.pop_front()?.kind {
        DialogKind::Palette(palette) => return palette.selected_action(),
        DialogKind::Confirm(action) => perform_confirmed_action(context, action),
        DialogKind::Prompt(prompt, input) => prompts::on_answer(context, prompt, input.text()),
        DialogKind::Message(_) | DialogKind::RepairProgress(_) | DialogKind::Settings(_) => {}
    }
    None
}

fn perform_confirmed_action(context: &mut UpdateContext<'_>, action: ActionToConfirm) {
    match action {
        ActionToConfirm::Repair(repair) => doctor::start_repair(context, repair),
        ActionToConfirm::RunShellCommand(command_line) => {
            let command = ExternalCommand::Shell(command_line);
            context
                .effects
                .push(DashboardEffect::RunExternalCommand(command));
        }
        ActionToConfirm::StartPaidBatch(plan) => batch::start_batch(context, plan),
        ActionToConfirm::DeleteRuns(dirs) => context.start_work(BackgroundWork::DeleteRuns(dirs)),
        ActionToConfirm::DropGaps(ids) => context.write_file(WriteFileRequest::DropGaps(ids)),
        ActionToConfirm::Accept(plan) => context.write_file(WriteFileRequest::Acceptance(plan)),
        ActionToConfirm::Undo(step) => context.start_work(BackgroundWork::UndoWrite(step)),
        ActionToConfirm::Quit => exit::begin_exit(context, 0),
    }
}

/// Closes the dialog without accepting it, and stops any background work that belongs to it.
fn dismiss_dialog(context: &mut UpdateContext<'_>) {
    let Some(dialog) = context.state.dialogs.pop_front() else {
        return;
    };
    match dialog.kind {
        DialogKind::Confirm(ActionToConfirm::StartPaidBatch(_)) => {
            context.control_batch(BatchControl::CancelAll);
        }
        DialogKind::RepairProgress(_) => {
            context.start_work(BackgroundWork::StopRepair);
            context.start_work(BackgroundWork::RunDoctor);
        }
        _ => {}
    }
}
