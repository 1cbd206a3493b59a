//! The state of the command palette, a dialog in which the user finds a command by typing words of
//! its description.

use super::{ListCursor, TextInputState};
use crate::tui::keys::{KeyAction, KeyBinding, KeyPress, KeyScope, Keymap};

/// The commands that the palette offers, and the user's search among them.
pub struct CommandPaletteState {
    /// The search text.
    pub input: TextInputState,
    /// The position among the commands that match the search.
    pub cursor: ListCursor,
    /// Each command with its key. The key is `None` if no key triggers the command in the place
    /// where the palette was opened.
    commands: Vec<(KeyBinding, Option<KeyPress>)>,
    /// The indices in `commands` of the commands that match the search, in the order shown.
    visible_indices: Vec<usize>,
}

impl CommandPaletteState {
    /// Lists the commands of the active scopes (the groups of key bindings that apply at the
    /// moment). The commands for testing the user's change to Beacon come first, and those that
    /// only navigate are left out.
    pub fn new(keymap: &Keymap, active_scopes: &[KeyScope]) -> Self {
        let mut listed_scopes = vec![KeyScope::Work];
        for &scope in active_scopes {
            if !matches!(scope, KeyScope::Work | KeyScope::Moving | KeyScope::Always) {
                listed_scopes.push(scope);
            }
        }

        let commands: Vec<_> = listed_scopes
            .into_iter()
            .flat_map(|scope| keymap.bindings_in_scope(scope))
            .filter(|binding| !is_navigation(binding.action))
            .map(|binding| {
                (
                    binding.clone(),
                    keymap.effective_key(binding, active_scopes),
                )
            })
            .collect();
        Self {
            input: TextInputState::default(),
            cursor: ListCursor::default(),
            visible_indices: (0..commands.len()).collect(),
            commands,
        }
    }

    /// Returns the number of commands that match the search.
    pub fn visible_count(&self) -> usize {
        self.visible_indices.len()
    }

    /// Returns the command in a row of the list with its key, or `None` if there is no such row.
    pub fn visible_command(&self, row: usize) -> Option<&(KeyBinding, Option<KeyPress>)> {
        self.commands.get(*self.visible_indices.get(row)?)
    }

    /// Returns the action of the selected command, or `None` if no command matches the search.
    pub fn selected_action(&self) -> Option<KeyAction> {
        let (binding, _key) = self.visible_command(self.cursor.index)?;
        Some(binding.action)
    }

    /// Applies the search after it has changed, and selects the first match.
    pub fn refilter(&mut self) {
        let searchable_texts: Vec<String> = self
            .commands
            .iter()
            .map(|(binding, _key)| format!("{} {}", binding.help, binding.config_name()))
            .collect();
        self.visible_indices = self.input.matching_indices(&searchable_texts);
        self.cursor.index = 0;
    }
}

/// Whether an action only moves around. What such an action does depends on the innermost scope,
/// so it makes no sense as a named command.
fn is_navigation(action: KeyAction) -> bool {
    matches!(
        action,
        KeyAction::Back | KeyAction::Palette | KeyAction::Left | KeyAction::Right
    )
}
