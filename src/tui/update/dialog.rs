//! Opening dialogs and answering them.

use super::context::Update;
use super::{batch, doctor, input, settings, work};
use crate::base::text::clip;
use crate::tui::keys::{Action, Binding, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::message::{Effect, ExternalCommand, Order, Work, Writing};
use crate::tui::state::{Choice, Dialog, Form, Intent, Palette, Purpose, turned};

/// How much of a copied text is shown.
const SHOWN_COPY: usize = 20_000;

pub(super) fn ask(update: &mut Update<'_>, title: impl std::fmt::Display, body: Vec<Row>, intent: Intent) {
    let role = if intent.is_grave() { Role::Warn } else { Role::Focus };
    update.state.dialogs.push_back(Dialog::new(role, title, body, Purpose::Ask(intent)));
}

pub(super) fn in_dialog(update: &mut Update<'_>, action: Action) {
    let Some(dialog) = update.state.dialogs.front_mut() else { return };
    match (action, &mut dialog.purpose) {
        (Action::Move(motion), Purpose::Repairing(output)) => output.step(motion),
        (Action::Move(motion), Purpose::Palette(palette)) => palette.cursor.step(motion, palette.count()),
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
        (Action::Enter, Purpose::Choose(form)) => match form.read(&update.state.environment.choices) {
            Ok((choices, repeat)) => {
                update.state.dialogs.pop_front();
                update.state.options.repeat = repeat;
                settings::take_choices(update, choices);
            }
            Err((choice, complaint)) => (form.at, form.complaint) = (choice, Some(complaint)),
        },
        (Action::Enter, Purpose::Ask(_) | Purpose::Prompt(..) | Purpose::Palette(_)) => {
            match update.state.dialogs.pop_front().map(|dialog| dialog.purpose) {
                Some(Purpose::Ask(intent)) => go_ahead(update, intent),
                Some(Purpose::Prompt(question, field)) => work::answered(update, question, field.text()),
                Some(Purpose::Palette(palette)) => {
                    palette
                        .get(palette.cursor.index)
                        .into_iter()
                        .for_each(|(binding, _)| input::act(update, binding.action));
                }
                _ => {}
            }
        }
        _ => {}
    }
}

fn go_ahead(update: &mut Update<'_>, intent: Intent) {
    match intent {
        Intent::Repair(repair) => doctor::repair(update, repair),
        Intent::Shell(command) => update.effects.push(Effect::HandOver(ExternalCommand::Shell(command))),
        Intent::Spend(plan) => batch::start(update, plan),
        Intent::Delete(runs) => update.ask_for(Work::Delete(runs)),
        Intent::DropGaps(ids) => update.ask_for(Work::Write(Writing::DropGaps(ids))),
        Intent::Quit => batch::leave(update, 0),
    }
}

pub(super) fn dismiss(update: &mut Update<'_>) {
    match update.state.dialogs.pop_front().map(|dialog| dialog.purpose) {
        Some(Purpose::Ask(Intent::Spend(_))) => update.ask_for(Work::Order(Order::CancelAll)),
        Some(Purpose::Repairing(_)) => {
            update.ask_for(Work::StopRepair);
            update.ask_for(Work::Examine);
        }
        _ => {}
    }
}

/// No terminal says whether it took the text, so the text is shown as well.
pub(super) fn copy(update: &mut Update<'_>, text: String) {
    let mut body = Row::lines(Role::Text, &clip(&text, SHOWN_COPY));
    body.push(Row::default());
    body.push(Row::of(Role::Muted, "If your terminal keeps programs from its clipboard, select the text here."));
    update.effects.push(Effect::Copy(text.clone()));
    update.state.dialogs.push_back(Dialog::new(Role::Focus, "Copied", body, Purpose::Tell(Some(text))));
}

pub(super) fn open_palette(update: &mut Update<'_>) {
    let palette = Palette::new(&update.state.keys, &update.state.scopes());
    update.state.dialogs.push_back(Dialog::new(Role::Focus, "Commands", Vec::new(), Purpose::Palette(palette.into())));
}

pub(super) fn choose(update: &mut Update<'_>) {
    let form = Form::new(&update.state.environment.choices, update.state.options.repeat);
    update.state.dialogs.push_back(Dialog::new(Role::Focus, "Settings", Vec::new(), Purpose::Choose(Box::new(form))));
}

/// The keys that apply now, then those of the other places, then where the files are.
pub(super) fn help(update: &mut Update<'_>) {
    let state = &*update.state;
    let here = state.scopes();
    let has_own_footer = |scope: &Scope| {
        use Scope::{Choices, Field, GraveQuestion, Message, Prompt, Question, Repair};
        matches!(scope, Question | GraveQuestion | Message | Repair | Choices | Prompt | Scope::Palette | Field)
    };
    let elsewhere = state.keys.scopes().into_iter().filter(|scope| !here.contains(scope) && !has_own_footer(scope));
    let line = |label: Row, text: &str| Row::default().gap(2).join(label.fit(13)).hang().and(Role::Text, text);
    let in_palette = Row::of(Role::Muted, format!("{} by name", state.keys.name(Scope::Anywhere, Action::Palette)));
    let binding = |binding: &Binding| match binding.keys.as_slice() {
        [] => line(in_palette.clone(), binding.help),
        _ => line(Row::of(Role::Key, binding.key_names().join(" ")), binding.help),
    };
    let mut body = Vec::new();
    for scope in here.iter().copied().chain(elsewhere) {
        body.push(Row::of(Role::Strong, scope));
        body.extend(state.keys.of_scope(scope).map(binding));
        body.push(Row::default());
    }
    let places = &state.environment.places;
    let files = [
        ("runs", state.environment.runs.clone()),
        ("config", places.config.join("config.yaml")),
        ("themes", places.config.join("themes")),
        ("downloads", places.cache.clone()),
    ];
    body.push(Row::of(Role::Strong, "Files"));
    body.extend(files.map(|(label, path)| line(Row::of(Role::Muted, label), &places.short(&path))));
    update.state.dialogs.push_back(Dialog::new(Role::Focus, "Keys", body, Purpose::Tell(None)));
}
