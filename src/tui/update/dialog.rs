//! Opening dialogs.

use super::context::UpdateContext;
use crate::base::text::truncate_to_width;
use crate::tui::keys::{KeyAction, KeyBinding, KeyScope};
use crate::tui::message::DashboardEffect;
use crate::tui::state::DashboardRunRequest;
use crate::tui::state::{
    ActionToConfirm, CommandPaletteState, DialogKind, DialogState, PromptKind, SettingsFormState,
    TextInputState,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// How much of a copied text is shown.
const SHOWN_COPY: usize = 20_000;

pub(super) fn open_confirmation(
    update: &mut UpdateContext<'_>,
    title: impl std::fmt::Display,
    body: Vec<StyledLine>,
    intent: ActionToConfirm,
) {
    let role = if intent.is_irreversible() {
        StyleRole::Warn
    } else {
        StyleRole::Focus
    };
    update.state.dialogs.push_back(DialogState::new(
        role,
        title,
        body,
        DialogKind::Confirm(intent),
    ));
}

/// No terminal says whether it took the text, so the text is shown as well.
pub(super) fn copy_and_show(update: &mut UpdateContext<'_>, text: String) {
    let mut body =
        StyledLine::from_multiline_text(StyleRole::Text, &truncate_to_width(&text, SHOWN_COPY));
    body.push(StyledLine::default());
    body.push(StyledLine::new(
        StyleRole::Muted,
        "If your terminal keeps programs from its clipboard, select the text here.",
    ));
    update
        .effects
        .push(DashboardEffect::CopyToClipboard(text.clone()));
    update.state.dialogs.push_back(DialogState::new(
        StyleRole::Focus,
        "Copied",
        body,
        DialogKind::Message(Some(text)),
    ));
}

pub(super) fn open_palette(update: &mut UpdateContext<'_>) {
    let palette = CommandPaletteState::new(&update.state.keymap, &update.state.active_scopes());
    update.state.dialogs.push_back(DialogState::new(
        StyleRole::Focus,
        "Commands",
        Vec::new(),
        DialogKind::Palette(palette.into()),
    ));
}

pub(super) fn open_settings(update: &mut UpdateContext<'_>) {
    let form = SettingsFormState::new(
        &update.state.environment.choices,
        update.state.options.repeat,
    );
    update.state.dialogs.push_back(DialogState::new(
        StyleRole::Focus,
        "Settings",
        Vec::new(),
        DialogKind::Settings(Box::new(form)),
    ));
}

/// The keys that apply now, then those of the other places, then where the files are.
pub(super) fn open_help(update: &mut UpdateContext<'_>) {
    let state = &*update.state;
    let here = state.active_scopes();
    let has_own_footer = |scope: &KeyScope| {
        use KeyScope::{Choices, Field, GraveQuestion, Message, Prompt, Question, Repair};
        matches!(
            scope,
            Question
                | GraveQuestion
                | Message
                | Repair
                | Choices
                | Prompt
                | KeyScope::Palette
                | Field
        )
    };
    let elsewhere = state
        .keymap
        .scopes()
        .into_iter()
        .filter(|scope| !here.contains(scope) && !has_own_footer(scope));
    let line = |label: StyledLine, text: &str| {
        StyledLine::default()
            .append_spaces(2)
            .concat(label.fit_to_width(13))
            .indent_wrapped_here()
            .append(StyleRole::Text, text)
    };
    let in_palette = StyledLine::new(
        StyleRole::Muted,
        format!(
            "{} by name",
            state
                .keymap
                .key_name(KeyScope::Anywhere, KeyAction::Palette)
        ),
    );
    let binding = |binding: &KeyBinding| match binding.keys.as_slice() {
        [] => line(in_palette.clone(), binding.help),
        _ => line(
            StyledLine::new(StyleRole::Key, binding.key_names().join(" ")),
            binding.help,
        ),
    };
    let mut body = Vec::new();
    for scope in here.iter().copied().chain(elsewhere) {
        body.push(StyledLine::new(StyleRole::Strong, scope));
        body.extend(state.keymap.bindings_in_scope(scope).map(binding));
        body.push(StyledLine::default());
    }
    let places = &state.environment.directories;
    let files = [
        ("runs", state.environment.runs_dir.clone()),
        ("config", places.config.join("config.yaml")),
        ("themes", places.config.join("themes")),
        ("downloads", places.cache.clone()),
    ];
    body.push(StyledLine::new(StyleRole::Strong, "Files"));
    body.extend(files.map(|(label, path)| {
        line(
            StyledLine::new(StyleRole::Muted, label),
            &places.abbreviate_path(&path),
        )
    }));
    update.state.dialogs.push_back(DialogState::new(
        StyleRole::Focus,
        "Keys",
        body,
        DialogKind::Message(None),
    ));
}

pub(super) fn open_prompt(
    update: &mut UpdateContext<'_>,
    title: &str,
    help: &[&str],
    question: PromptKind,
    suggestion: &str,
) {
    let body = help
        .iter()
        .map(|text| StyledLine::new(StyleRole::Muted, text))
        .collect();
    update.state.dialogs.push_back(DialogState::new(
        StyleRole::Focus,
        title,
        body,
        DialogKind::Prompt(question, TextInputState::new(suggestion)),
    ));
}

/// Asks once, showing what the checkout says. `request` goes on when that is settled.
pub(super) fn ask_for_collector_command(
    update: &mut UpdateContext<'_>,
    request: Option<DashboardRunRequest>,
) {
    let instructions = update
        .state
        .setup
        .collector_instructions
        .clone()
        .unwrap_or_default();
    let mut body = vec![StyledLine::new(
        StyleRole::Text,
        "It runs in sh at the root of the checkout, and is saved in your config.",
    )];
    body.push(match instructions.location {
        Some((file, line)) => StyledLine::new(StyleRole::Accent, format!("{file}:{line}"))
            .append(StyleRole::Muted, " gives these steps:"),
        None => StyledLine::new(
            StyleRole::Muted,
            "The checkout's CONTRIBUTING.md should have the steps.",
        ),
    });
    body.extend(instructions.lines.iter().map(|line| {
        StyledLine::default()
            .append_spaces(2)
            .indent_wrapped_here()
            .append(StyleRole::Muted, line)
    }));
    let enter = update
        .state
        .keymap
        .key_name(KeyScope::Prompt, KeyAction::Enter);
    body.push(StyledLine::new(
        StyleRole::Muted,
        format!("With no text, {enter} goes on for as long as the collector is fresh."),
    ));
    let purpose = DialogKind::Prompt(
        PromptKind::CollectorCommand(request),
        TextInputState::new(instructions.to_shell_command()),
    );
    update.state.dialogs.push_back(DialogState::new(
        StyleRole::Focus,
        "Which command builds the collector?",
        body,
        purpose,
    ));
}
