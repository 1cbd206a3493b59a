//! Keys in a dialog, and what follows from its answer.

use super::context::Update;
use super::{batch, doctor, settings, work};
use crate::tui::keys::Action;
use crate::tui::message::{Effect, ExternalCommand, Order, Work, Writing};
use crate::tui::state::{Choice, Intent, Purpose, turned};

/// Gives the command that was chosen in the palette, if one was.
pub(super) fn on_action(update: &mut Update<'_>, action: Action) -> Option<Action> {
    let dialog = update.state.dialogs.front_mut()?;
    match (action, &mut dialog.purpose) {
        (Action::Move(motion), Purpose::Repairing(output)) => output.step(motion),
        (Action::Move(motion), Purpose::Palette(palette)) => {
            palette.cursor.step(motion, palette.count())
        }
        (Action::Move(motion), _) => dialog.body.step(motion),
        (Action::Back, _) => dismiss(update),
        (Action::Copy, Purpose::Tell(text)) => {
            let text = text.clone().unwrap_or_else(|| dialog.body.text());
            update.effects.push(Effect::Copy(text));
            update.tell("Sent to your terminal's clipboard.");
        }
        (Action::Next | Action::Previous, Purpose::Choose(form)) => {
            form.at = turned(&Choice::ALL, form.at, action == Action::Next);
        }
        (Action::Left | Action::Right, Purpose::Choose(form)) => form.turn(action == Action::Right),
        (Action::Enter, Purpose::Choose(form)) => {
            match form.read(&update.state.environment.choices) {
                Ok((choices, repeat)) => {
                    update.state.dialogs.pop_front();
                    update.state.options.repeat = repeat;
                    settings::take_choices(update, choices);
                }
                Err((choice, complaint)) => (form.at, form.complaint) = (choice, Some(complaint)),
            }
        }
        (Action::Enter, Purpose::Ask(_) | Purpose::Prompt(..) | Purpose::Palette(_)) => {
            match update
                .state
                .dialogs
                .pop_front()
                .map(|dialog| dialog.purpose)
            {
                Some(Purpose::Ask(intent)) => go_ahead(update, intent),
                Some(Purpose::Prompt(question, field)) => {
                    work::answered(update, question, field.text())
                }
                Some(Purpose::Palette(palette)) => {
                    return palette
                        .get(palette.cursor.index)
                        .map(|(binding, _)| binding.action);
                }
                _ => {}
            }
        }
        _ => {}
    }
    None
}

fn go_ahead(update: &mut Update<'_>, intent: Intent) {
    match intent {
        Intent::Repair(repair) => doctor::repair(update, repair),
        Intent::Shell(command) => update
            .effects
            .push(Effect::HandOver(ExternalCommand::Shell(command))),
        Intent::Spend(plan) => batch::start(update, plan),
        Intent::Delete(runs) => update.ask_for(Work::Delete(runs)),
        Intent::DropGaps(ids) => update.ask_for(Work::Write(Writing::DropGaps(ids))),
        Intent::Quit => batch::leave(update, 0),
    }
}

fn dismiss(update: &mut Update<'_>) {
    match update
        .state
        .dialogs
        .pop_front()
        .map(|dialog| dialog.purpose)
    {
        Some(Purpose::Ask(Intent::Spend(_))) => update.ask_for(Work::Order(Order::CancelAll)),
        Some(Purpose::Repairing(_)) => {
            update.ask_for(Work::StopRepair);
            update.ask_for(Work::Examine);
        }
        _ => {}
    }
}
