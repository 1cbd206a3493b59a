//! Opening dialogs and answering them.

use super::context::Update;
use crate::base::text::clip;
use crate::tui::keys::{Action, Binding, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::message::{Effect, ExternalCommand, Order, Work, Writing};
use crate::tui::state::{Choice, Dialog, Form, Intent, Palette, Purpose, turned};

/// How much of a copied text is shown.
const SHOWN_COPY: usize = 20_000;

impl Update<'_> {
    pub(super) fn ask(&mut self, title: impl std::fmt::Display, body: Vec<Row>, intent: Intent) {
        let role = if intent.is_grave() { Role::Warn } else { Role::Focus };
        self.state.dialogs.push_back(Dialog::new(role, title, body, Purpose::Ask(intent)));
    }

    pub(super) fn in_dialog(&mut self, action: Action) {
        let Some(dialog) = self.state.dialogs.front_mut() else { return };
        match (action, &mut dialog.purpose) {
            (Action::Move(motion), Purpose::Repairing(output)) => output.step(motion),
            (Action::Move(motion), Purpose::Palette(palette)) => palette.cursor.step(motion, palette.count()),
            (Action::Move(motion), _) => dialog.body.step(motion),
            (Action::Back, _) => self.dismiss(),
            (Action::Copy, Purpose::Tell(text)) => {
                let text = text.clone().unwrap_or_else(|| dialog.body.text());
                self.effects.push(Effect::Copy(text));
                self.tell("Sent to your terminal's clipboard.");
            }
            (Action::Next | Action::Previous, Purpose::Choose(form)) => {
                form.at = turned(&Choice::ALL, form.at, action == Action::Next);
            }
            (Action::Left | Action::Right, Purpose::Choose(form)) => form.turn(action == Action::Right),
            (Action::Enter, Purpose::Choose(form)) => match form.read(&self.state.environment.choices) {
                Ok((choices, repeat)) => {
                    self.state.dialogs.pop_front();
                    self.state.options.repeat = repeat;
                    self.take_choices(choices);
                }
                Err((choice, complaint)) => (form.at, form.complaint) = (choice, Some(complaint)),
            },
            (Action::Enter, Purpose::Ask(_) | Purpose::Prompt(..) | Purpose::Palette(_)) => {
                match self.state.dialogs.pop_front().map(|dialog| dialog.purpose) {
                    Some(Purpose::Ask(intent)) => self.go_ahead(intent),
                    Some(Purpose::Prompt(question, field)) => self.answered(question, field.text()),
                    Some(Purpose::Palette(palette)) => {
                        palette.get(palette.cursor.index).into_iter().for_each(|(binding, _)| self.act(binding.action));
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn go_ahead(&mut self, intent: Intent) {
        match intent {
            Intent::Repair(repair) => self.repair(repair),
            Intent::Shell(command) => self.effects.push(Effect::HandOver(ExternalCommand::Shell(command))),
            Intent::Spend(plan) => self.start(plan),
            Intent::Delete(runs) => self.ask_for(Work::Delete(runs)),
            Intent::DropGaps(ids) => self.ask_for(Work::Write(Writing::DropGaps(ids))),
            Intent::Quit => self.leave(0),
        }
    }

    pub(super) fn dismiss(&mut self) {
        match self.state.dialogs.pop_front().map(|dialog| dialog.purpose) {
            Some(Purpose::Ask(Intent::Spend(_))) => self.ask_for(Work::Order(Order::CancelAll)),
            Some(Purpose::Repairing(_)) => {
                self.ask_for(Work::StopRepair);
                self.ask_for(Work::Examine);
            }
            _ => {}
        }
    }

    /// No terminal says whether it took the text, so the text is shown as well.
    pub(super) fn copy(&mut self, text: String) {
        let mut body = Row::lines(Role::Text, &clip(&text, SHOWN_COPY));
        body.push(Row::default());
        body.push(Row::of(Role::Muted, "If your terminal keeps programs from its clipboard, select the text here."));
        self.effects.push(Effect::Copy(text.clone()));
        self.state.dialogs.push_back(Dialog::new(Role::Focus, "Copied", body, Purpose::Tell(Some(text))));
    }

    pub(super) fn open_palette(&mut self) {
        let palette = Palette::new(&self.state.keys, &self.state.scopes());
        self.state.dialogs.push_back(Dialog::new(
            Role::Focus,
            "Commands",
            Vec::new(),
            Purpose::Palette(palette.into()),
        ));
    }

    pub(super) fn choose(&mut self) {
        let form = Form::new(&self.state.environment.choices, self.state.options.repeat);
        self.state.dialogs.push_back(Dialog::new(Role::Focus, "Settings", Vec::new(), Purpose::Choose(Box::new(form))));
    }

    /// The keys that apply now, then those of the other places, then where the files are.
    pub(super) fn help(&mut self) {
        let state = &*self.state;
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
        self.state.dialogs.push_back(Dialog::new(Role::Focus, "Keys", body, Purpose::Tell(None)));
    }
}
