//! Opens the dashboard's dialogs. The keys that are pressed in them go to `dialog_input`.

use std::fmt::Display;

use super::context::UpdateContext;
use crate::base::text::truncate_to_width;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::message::DashboardEffect;
use crate::tui::state::{
    ActionToConfirm, CommandPaletteState, DashboardRunRequest, DialogKind, DialogState, PromptKind,
    SettingsFormState, TextInputState,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// The dialog cuts copied text at this width. The clipboard still gets all of it.
const MAX_SHOWN_COPY_WIDTH: usize = 20_000;

/// Queues a dialog whose title has the usual style.
pub(super) fn open_dialog(
    context: &mut UpdateContext<'_>,
    title: impl Display,
    body: Vec<StyledLine>,
    kind: DialogKind,
) {
    context.queue_dialog(DialogState::new(StyleRole::Focus, title, body, kind));
}

/// Asks whether to do `action`. The title is styled as a warning if that cannot be undone.
pub(super) fn open_confirmation(
    context: &mut UpdateContext<'_>,
    title: impl Display,
    body: Vec<StyledLine>,
    action: ActionToConfirm,
) {
    let title_role = if action.is_irreversible() {
        StyleRole::Warn
    } else {
        StyleRole::Focus
    };
    context.queue_dialog(DialogState::new(
        title_role,
        title,
        body,
        DialogKind::Confirm(action),
    ));
}

/// Asks for a line of text. The field starts out holding `initial_text`.
pub(super) fn open_prompt(
    context: &mut UpdateContext<'_>,
    title: &str,
    help_lines: &[&str],
    prompt: PromptKind,
    initial_text: &str,
) {
    let body = help_lines
        .iter()
        .map(|line| StyledLine::new(StyleRole::Muted, line))
        .collect();
    let kind = DialogKind::Prompt(prompt, TextInputState::new(initial_text));
    open_dialog(context, title, body, kind);
}

/// Copies text to the clipboard. No terminal reports whether that worked, so the text is also shown
/// in a dialog, where the user can select it.
pub(super) fn copy_and_show(context: &mut UpdateContext<'_>, text: String) {
    let shown_text = truncate_to_width(&text, MAX_SHOWN_COPY_WIDTH);
    let mut body = StyledLine::from_multiline_text(StyleRole::Text, &shown_text);
    body.push(StyledLine::default());
    body.push(StyledLine::new(
        StyleRole::Muted,
        "If pasting gives nothing, your terminal blocks clipboard access: select the text here.",
    ));

    context
        .effects
        .push(DashboardEffect::CopyToClipboard(text.clone()));
    open_dialog(context, "Copied", body, DialogKind::Message(Some(text)));
}

pub(super) fn open_palette(context: &mut UpdateContext<'_>) {
    let palette = CommandPaletteState::new(&context.state.keymap, &context.state.active_scopes());
    open_dialog(
        context,
        "Commands",
        Vec::new(),
        DialogKind::Palette(Box::new(palette)),
    );
}

pub(super) fn open_settings(context: &mut UpdateContext<'_>) {
    let state = &*context.state;
    let form = SettingsFormState::new(&state.environment.choices, state.options.repeat);
    open_dialog(
        context,
        "Settings",
        Vec::new(),
        DialogKind::Settings(Box::new(form)),
    );
}

/// Asks for the shell command that builds Beacon's collector (its telemetry server), and suggests
/// the steps that the checkout's documents give. `waiting_request` is submitted once the user has
/// answered.
pub(super) fn ask_for_collector_command(
    context: &mut UpdateContext<'_>,
    waiting_request: Option<DashboardRunRequest>,
) {
    let instructions = context
        .state
        .setup
        .collector_instructions
        .clone()
        .unwrap_or_default();
    let enter_key = context
        .state
        .keymap
        .key_name(KeyScope::Prompt, KeyAction::Enter);

    let mut body = vec![StyledLine::new(
        StyleRole::Text,
        "It runs in sh at the root of the checkout, and is saved in your config.",
    )];
    body.push(match instructions.location {
        Some((file, line_number)) => {
            StyledLine::new(StyleRole::Accent, format!("{file}:{line_number}"))
                .append(StyleRole::Muted, " gives these steps:")
        }
        None => StyledLine::new(
            StyleRole::Muted,
            "The checkout's CONTRIBUTING.md should have the steps.",
        ),
    });
    for step in &instructions.lines {
        let indent = StyledLine::default().append_spaces(2).indent_wrapped_here();
        body.push(indent.append(StyleRole::Muted, step));
    }
    body.push(StyledLine::new(
        StyleRole::Muted,
        format!(
            "Clear the field and press {enter_key} to use the collector that is already built."
        ),
    ));

    let kind = DialogKind::Prompt(
        PromptKind::CollectorCommand { waiting_request },
        TextInputState::new(instructions.to_shell_command()),
    );
    open_dialog(context, "Which command builds the collector?", body, kind);
}
