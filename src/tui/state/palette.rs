//! The command palette: every command that applies, found by its words.

use super::{Cursor, Field};
use crate::tui::keys::{Action, Binding, Key, Keymap, Scope};

/// The commands, and what the user has typed.
pub struct Palette {
    pub field: Field,
    pub cursor: Cursor,
    /// Each with its key here, if it has one.
    commands: Vec<(Binding, Option<Key>)>,
    shown: Vec<usize>,
}

impl Palette {
    /// For the scopes in force. The commands about the user's change come first.
    pub fn new(keys: &Keymap, scopes: &[Scope]) -> Self {
        let others = scopes
            .iter()
            .copied()
            .filter(|scope| ![Scope::Work, Scope::Moving, Scope::Always].contains(scope));
        let bindings = [Scope::Work]
            .into_iter()
            .chain(others)
            .flat_map(|scope| keys.of_scope(scope));
        // Enter, the arrows and the like mean what the innermost scope says.
        let is_command = |binding: &&Binding| {
            !matches!(
                binding.action,
                Action::Back | Action::Palette | Action::Left | Action::Right
            )
        };
        let commands: Vec<_> = bindings
            .filter(is_command)
            .map(|binding| (binding.clone(), keys.key_in_force(binding, scopes)))
            .collect();
        Self {
            field: Field::default(),
            cursor: Cursor::default(),
            shown: (0..commands.len()).collect(),
            commands,
        }
    }

    pub fn count(&self) -> usize {
        self.shown.len()
    }

    pub fn get(&self, index: usize) -> Option<&(Binding, Option<Key>)> {
        self.commands.get(*self.shown.get(index)?)
    }

    pub fn refilter(&mut self) {
        let texts: Vec<String> = self
            .commands
            .iter()
            .map(|(binding, _)| format!("{} {}", binding.help, binding.name()))
            .collect();
        (self.shown, self.cursor.index) = (self.field.find_in(&texts), 0);
    }
}
