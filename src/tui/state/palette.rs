//! The command palette: every command that applies, found by its words.

use super::{ListCursor, TextInputState};
use crate::tui::keys::{KeyAction, KeyBinding, KeyPress, KeyScope, Keymap};

/// The commands, and what the user has typed.
pub struct CommandPaletteState {
    pub input: TextInputState,
    pub cursor: ListCursor,
    /// Each with its key here, if it has one.
    commands: Vec<(KeyBinding, Option<KeyPress>)>,
    shown: Vec<usize>,
}

impl CommandPaletteState {
    /// For the scopes in force. The commands about the user's change come first.
    pub fn new(keys: &Keymap, scopes: &[KeyScope]) -> Self {
        let others = scopes
            .iter()
            .copied()
            .filter(|scope| ![KeyScope::Work, KeyScope::Moving, KeyScope::Always].contains(scope));
        let bindings = [KeyScope::Work]
            .into_iter()
            .chain(others)
            .flat_map(|scope| keys.bindings_in_scope(scope));
        // Enter, the arrows and the like mean what the innermost scope says.
        let is_command = |binding: &&KeyBinding| {
            !matches!(
                binding.action,
                KeyAction::Back | KeyAction::Palette | KeyAction::Left | KeyAction::Right
            )
        };
        let commands: Vec<_> = bindings
            .filter(is_command)
            .map(|binding| (binding.clone(), keys.effective_key(binding, scopes)))
            .collect();
        Self {
            input: TextInputState::default(),
            cursor: ListCursor::default(),
            shown: (0..commands.len()).collect(),
            commands,
        }
    }

    pub fn visible_count(&self) -> usize {
        self.shown.len()
    }

    pub fn get(&self, index: usize) -> Option<&(KeyBinding, Option<KeyPress>)> {
        self.commands.get(*self.shown.get(index)?)
    }

    pub fn refilter(&mut self) {
        let texts: Vec<String> = self
            .commands
            .iter()
            .map(|(binding, _)| format!("{} {}", binding.help, binding.config_name()))
            .collect();
        (self.shown, self.cursor.index) = (self.input.matching_indices(&texts), 0);
    }
}
