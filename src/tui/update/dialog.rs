//! Opening dialogs.

use super::context::Update;
use crate::base::text::clip;
use crate::tui::keys::{Action, Binding, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::message::{Effect, Request};
use crate::tui::state::{Dialog, Field, Form, Intent, Palette, Purpose, Question};

/// How much of a copied text is shown.
const SHOWN_COPY: usize = 20_000;

pub(super) fn ask(
    update: &mut Update<'_>,
    title: impl std::fmt::Display,
    body: Vec<Row>,
    intent: Intent,
) {
    let role = if intent.is_grave() {
        Role::Warn
    } else {
        Role::Focus
    };
    update
        .state
        .dialogs
        .push_back(Dialog::new(role, title, body, Purpose::Ask(intent)));
}

/// No terminal says whether it took the text, so the text is shown as well.
pub(super) fn copy(update: &mut Update<'_>, text: String) {
    let mut body = Row::lines(Role::Text, &clip(&text, SHOWN_COPY));
    body.push(Row::default());
    body.push(Row::of(
        Role::Muted,
        "If your terminal keeps programs from its clipboard, select the text here.",
    ));
    update.effects.push(Effect::Copy(text.clone()));
    update.state.dialogs.push_back(Dialog::new(
        Role::Focus,
        "Copied",
        body,
        Purpose::Tell(Some(text)),
    ));
}

pub(super) fn open_palette(update: &mut Update<'_>) {
    let palette = Palette::new(&update.state.keys, &update.state.scopes());
    update.state.dialogs.push_back(Dialog::new(
        Role::Focus,
        "Commands",
        Vec::new(),
        Purpose::Palette(palette.into()),
    ));
}

pub(super) fn choose(update: &mut Update<'_>) {
    let form = Form::new(
        &update.state.environment.choices,
        update.state.options.repeat,
    );
    update.state.dialogs.push_back(Dialog::new(
        Role::Focus,
        "Settings",
        Vec::new(),
        Purpose::Choose(Box::new(form)),
    ));
}

/// The keys that apply now, then those of the other places, then where the files are.
pub(super) fn help(update: &mut Update<'_>) {
    let state = &*update.state;
    let here = state.scopes();
    let has_own_footer = |scope: &Scope| {
        use Scope::{Choices, Field, GraveQuestion, Message, Prompt, Question, Repair};
        matches!(
            scope,
            Question | GraveQuestion | Message | Repair | Choices | Prompt | Scope::Palette | Field
        )
    };
    let elsewhere = state
        .keys
        .scopes()
        .into_iter()
        .filter(|scope| !here.contains(scope) && !has_own_footer(scope));
    let line = |label: Row, text: &str| {
        Row::default()
            .gap(2)
            .join(label.fit(13))
            .hang()
            .and(Role::Text, text)
    };
    let in_palette = Row::of(
        Role::Muted,
        format!(
            "{} by name",
            state.keys.name(Scope::Anywhere, Action::Palette)
        ),
    );
    let binding = |binding: &Binding| match binding.keys.as_slice() {
        [] => line(in_palette.clone(), binding.help),
        _ => line(
            Row::of(Role::Key, binding.key_names().join(" ")),
            binding.help,
        ),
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
    update
        .state
        .dialogs
        .push_back(Dialog::new(Role::Focus, "Keys", body, Purpose::Tell(None)));
}

pub(super) fn prompt(
    update: &mut Update<'_>,
    title: &str,
    help: &[&str],
    question: Question,
    suggestion: &str,
) {
    let body = help.iter().map(|text| Row::of(Role::Muted, text)).collect();
    update.state.dialogs.push_back(Dialog::new(
        Role::Focus,
        title,
        body,
        Purpose::Prompt(question, Field::new(suggestion)),
    ));
}

/// Asks once, showing what the checkout says. `request` goes on when that is settled.
pub(super) fn ask_for_collector_command(update: &mut Update<'_>, request: Option<Request>) {
    let instructions = update
        .state
        .setup
        .collector_instructions
        .clone()
        .unwrap_or_default();
    let mut body = vec![Row::of(
        Role::Text,
        "It runs in sh at the root of the checkout, and is saved in your config.",
    )];
    body.push(match instructions.place {
        Some((file, line)) => {
            Row::of(Role::Accent, format!("{file}:{line}")).and(Role::Muted, " gives these steps:")
        }
        None => Row::of(
            Role::Muted,
            "The checkout's CONTRIBUTING.md should have the steps.",
        ),
    });
    body.extend(
        instructions
            .lines
            .iter()
            .map(|line| Row::default().gap(2).hang().and(Role::Muted, line)),
    );
    let enter = update.state.keys.name(Scope::Prompt, Action::Enter);
    body.push(Row::of(
        Role::Muted,
        format!("With no text, {enter} goes on for as long as the collector is fresh."),
    ));
    let purpose = Purpose::Prompt(
        Question::CollectorCommand(request),
        Field::new(instructions.command()),
    );
    update.state.dialogs.push_back(Dialog::new(
        Role::Focus,
        "Which command builds the collector?",
        body,
        purpose,
    ));
}
