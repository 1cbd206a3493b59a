//! Builds the help dialog, which lists the dashboard's keys and where its files are. The keys are
//! grouped by *scope*, the part of the dashboard in which they apply.

use super::context::UpdateContext;
use super::dialog;
use crate::engine::settings::environment::RunEnvironment;
use crate::tui::keys::{KeyAction, KeyScope, Keymap};
use crate::tui::state::DialogKind;
use crate::tui::styling::{StyleRole, StyledLine};

/// The width of the column that holds the keys and the labels of the files.
const LABEL_WIDTH: usize = 13;

/// Opens the help. The keys that apply where the user is come first, then those of the other parts
/// of the dashboard, and then the files.
pub(super) fn open_help(context: &mut UpdateContext<'_>) {
    let state = &*context.state;
    let active_scopes = state.active_scopes();

    let mut body = Vec::new();
    for &scope in &active_scopes {
        add_key_section(&mut body, &state.keymap, scope);
    }
    for scope in state.keymap.scopes() {
        if !active_scopes.contains(&scope) && !is_dialog_or_field(scope) {
            add_key_section(&mut body, &state.keymap, scope);
        }
    }
    add_files_section(&mut body, &state.environment);

    dialog::open_dialog(context, "Keys", body, DialogKind::Message(None));
}

/// Whether a scope is that of a dialog or a text field. These show their keys in their own footer,
/// so the help leaves them out.
fn is_dialog_or_field(scope: KeyScope) -> bool {
    use KeyScope::{Choices, Field, GraveQuestion, Message, Palette, Prompt, Question, Repair};

    matches!(
        scope,
        Question | GraveQuestion | Message | Repair | Choices | Prompt | Palette | Field
    )
}

/// Adds a scope's title and commands. For a command with no key, it shows the key of the command
/// palette, where the command can be found by name.
fn add_key_section(body: &mut Vec<StyledLine>, keymap: &Keymap, scope: KeyScope) {
    let palette_key = keymap.key_name(KeyScope::Anywhere, KeyAction::Palette);
    body.push(StyledLine::new(StyleRole::Strong, scope));
    for binding in keymap.bindings_in_scope(scope) {
        let label = if binding.keys.is_empty() {
            StyledLine::new(StyleRole::Muted, format!("{palette_key} by name"))
        } else {
            StyledLine::new(StyleRole::Key, binding.key_names().join(" "))
        };
        body.push(labelled_row(label, binding.help));
    }
    body.push(StyledLine::default());
}

fn add_files_section(body: &mut Vec<StyledLine>, environment: &RunEnvironment) {
    let directories = &environment.directories;
    body.push(StyledLine::new(StyleRole::Strong, "Files"));
    for (label, path) in [
        ("runs", &environment.runs_dir),
        ("config", &directories.config.join("config.yaml")),
        ("themes", &directories.config.join("themes")),
        ("downloads", &directories.cache),
    ] {
        let label = StyledLine::new(StyleRole::Muted, label);
        body.push(labelled_row(label, &directories.abbreviate_path(path)));
    }
}

fn labelled_row(label: StyledLine, text: &str) -> StyledLine {
    StyledLine::default()
        .append_spaces(2)
        .concat(label.fit_to_width(LABEL_WIDTH))
        .indent_wrapped_here()
        .append(StyleRole::Text, text)
}
