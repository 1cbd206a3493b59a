//! Keys in a dialog, and what follows from its answer.

use super::context::UpdateContext;
use super::{batch, doctor, settings, workflows};
use crate::tui::keys::KeyAction;
use crate::tui::message::{
    BackgroundWork, BatchControl, DashboardEffect, ExternalCommand, WriteFileRequest,
};
use crate::tui::state::{ActionToConfirm, DialogKind, SettingsFormField, cycle_value};

/// Gives the command that was chosen in the palette, if one was.
pub(super) fn on_action(update: &mut UpdateContext<'_>, action: KeyAction) -> Option<KeyAction> {
    let dialog = update.state.dialogs.front_mut()?;
    match (action, &mut dialog.kind) {
        (KeyAction::Move(motion), DialogKind::RepairProgress(output)) => output.scroll_by(motion),
        (KeyAction::Move(motion), DialogKind::Palette(palette)) => {
            palette.cursor.move_by(motion, palette.visible_count())
        }
        (KeyAction::Move(motion), _) => dialog.body.scroll_by(motion),
        (KeyAction::Back, _) => dismiss(update),
        (KeyAction::Copy, DialogKind::Message(text)) => {
            let text = text.clone().unwrap_or_else(|| dialog.body.plain_text());
            update.effects.push(DashboardEffect::CopyToClipboard(text));
            update.show_toast("Sent to your terminal's clipboard.");
        }
        (KeyAction::Next | KeyAction::Previous, DialogKind::Settings(form)) => {
            form.focused = cycle_value(
                &SettingsFormField::ALL,
                form.focused,
                action == KeyAction::Next,
            );
        }
        (KeyAction::Left | KeyAction::Right, DialogKind::Settings(form)) => {
            form.move_horizontally(action == KeyAction::Right)
        }
        (KeyAction::Enter, DialogKind::Settings(form)) => {
            match form.validate(&update.state.environment.choices) {
                Ok((choices, repeat)) => {
                    update.state.dialogs.pop_front();
                    update.state.options.repeat = repeat;
                    settings::apply_choices(update, choices);
                }
                Err((choice, complaint)) => {
                    (form.focused, form.validation_error) = (choice, Some(complaint))
                }
            }
        }
        (
            KeyAction::Enter,
            DialogKind::Confirm(_) | DialogKind::Prompt(..) | DialogKind::Palette(_),
        ) => match update.state.dialogs.pop_front().map(|dialog| dialog.kind) {
            Some(DialogKind::Confirm(intent)) => go_ahead(update, intent),
            Some(DialogKind::Prompt(question, field)) => {
                workflows::on_prompt_answered(update, question, field.text())
            }
            Some(DialogKind::Palette(palette)) => {
                return palette
                    .get(palette.cursor.index)
                    .map(|(binding, _)| binding.action);
            }
            _ => {}
        },
        _ => {}
    }
    None
}

fn go_ahead(update: &mut UpdateContext<'_>, intent: ActionToConfirm) {
    match intent {
        ActionToConfirm::Repair(repair) => doctor::start_repair(update, repair),
        ActionToConfirm::RunShellCommand(command) => {
            update
                .effects
                .push(DashboardEffect::RunExternalCommand(ExternalCommand::Shell(
                    command,
                )))
        }
        ActionToConfirm::StartPaidBatch(plan) => batch::start(update, plan),
        ActionToConfirm::DeleteRuns(runs) => update.start_work(BackgroundWork::DeleteRuns(runs)),
        ActionToConfirm::DropGaps(ids) => {
            update.start_work(BackgroundWork::WriteFile(WriteFileRequest::DropGaps(ids)))
        }
        ActionToConfirm::Quit => batch::begin_exit(update, 0),
    }
}

fn dismiss(update: &mut UpdateContext<'_>) {
    match update.state.dialogs.pop_front().map(|dialog| dialog.kind) {
        Some(DialogKind::Confirm(ActionToConfirm::StartPaidBatch(_))) => {
            update.start_work(BackgroundWork::ControlBatch(BatchControl::CancelAll))
        }
        Some(DialogKind::RepairProgress(_)) => {
            update.start_work(BackgroundWork::StopRepair);
            update.start_work(BackgroundWork::RunDoctor);
        }
        _ => {}
    }
}
