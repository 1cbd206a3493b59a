//! The keys in force: the table's, with the user's own from the config.

use std::collections::BTreeMap;

use super::action::{KeyAction, KeyScope};
use super::bindings::{KeyBinding, default_bindings};
use super::key::KeyPress;
use crate::base::error::{Result, UserError};
use crate::base::file::spelling_suggestion;
use crate::engine::settings::config::ConfiguredKeyList;

/// In these the user types, so a letter cannot be a command.
const TYPING: [KeyScope; 5] = [
    KeyScope::Field,
    KeyScope::Choices,
    KeyScope::Prompt,
    KeyScope::Palette,
    KeyScope::Always,
];

/// Every binding, in the table's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keymap(Vec<KeyBinding>);

impl Default for Keymap {
    fn default() -> Self {
        Self(default_bindings())
    }
}

impl Keymap {
    /// `own` has other keys for some commands, by their names.
    pub fn with_overrides(own: &BTreeMap<String, ConfiguredKeyList>) -> Result<Self> {
        let mut bindings = default_bindings();
        let names: Vec<String> = bindings.iter().map(KeyBinding::config_name).collect();
        for (name, ConfiguredKeyList(keys)) in own {
            let Some(index) = names.iter().position(|known| known == name) else {
                let names: Vec<&str> = names.iter().map(String::as_str).collect();
                return Err(UserError::new(format!("no command is called `{name}`"))
                    .with_fix(spelling_suggestion(name, &names)));
            };
            let keys = keys
                .iter()
                .map(|key| key.parse())
                .collect::<Result<_, String>>();
            bindings[index].keys = keys.map_err(|what| {
                UserError::new(what).with_fix("write it as `x`, `ctrl-x`, `f5` or `space`")
            })?;
        }
        let keymap = Self(bindings);
        keymap
            .0
            .iter()
            .try_for_each(|binding| keymap.check(binding))
            .map(|()| keymap.clone())
    }

    fn check(&self, binding: &KeyBinding) -> Result<()> {
        for key in &binding.keys {
            if let Some(other) = self
                .binding_for_key(*key, &[binding.scope])
                .filter(|other| *other != binding)
            {
                let what = format!(
                    "{key} is the key of both `{}` and `{}`",
                    other.config_name(),
                    binding.config_name()
                );
                return Err(UserError::new(what).with_fix("give one of them another"));
            }
            if TYPING.contains(&binding.scope) && matches!(key, KeyPress::Char(_)) {
                let what = format!(
                    "with {key} for `{}`, that letter could not be typed",
                    binding.config_name()
                );
                return Err(UserError::new(what).with_fix("use a key such as `ctrl-x` or `f5`"));
            }
        }
        Ok(())
    }

    pub fn bindings_in_scope(&self, scope: KeyScope) -> impl Iterator<Item = &KeyBinding> {
        self.0.iter().filter(move |binding| binding.scope == scope)
    }

    /// `scopes` has the innermost first.
    pub fn binding_for_key(&self, key: KeyPress, scopes: &[KeyScope]) -> Option<&KeyBinding> {
        scopes
            .iter()
            .flat_map(|scope| self.bindings_in_scope(*scope))
            .find(|binding| binding.keys.contains(&key))
    }

    /// The first key of a binding that no inner scope takes for something else.
    pub fn effective_key(&self, binding: &KeyBinding, scopes: &[KeyScope]) -> Option<KeyPress> {
        binding
            .keys
            .iter()
            .copied()
            .find(|key| self.binding_for_key(*key, scopes) == Some(binding))
    }

    /// The name of an action's key, for a sentence that mentions it. One without a key is reached by the palette.
    pub fn key_name(&self, scope: KeyScope, action: KeyAction) -> String {
        let key_of = |scope, action| {
            self.bindings_in_scope(scope)
                .find(|binding| binding.action == action)?
                .keys
                .first()
        };
        key_of(scope, action)
            .or(key_of(KeyScope::Anywhere, KeyAction::Palette))
            .map(KeyPress::to_string)
            .unwrap_or_default()
    }

    /// Every scope, in the table's order.
    pub fn scopes(&self) -> Vec<KeyScope> {
        let mut scopes: Vec<KeyScope> = self.0.iter().map(|binding| binding.scope).collect();
        scopes.dedup();
        scopes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rebound(name: &str, key: &str) -> Result<Keymap> {
        Keymap::with_overrides(&BTreeMap::from([(
            name.to_owned(),
            ConfiguredKeyList(vec![key.to_owned()]),
        )]))
    }

    #[test]
    fn the_table_has_no_clash_and_each_key_reads_back() {
        let Keymap(bindings) = Keymap::with_overrides(&BTreeMap::new()).unwrap();
        bindings
            .iter()
            .flat_map(|binding| &binding.keys)
            .for_each(|key| assert_eq!(key.to_string().parse(), Ok(*key)));
    }

    #[test]
    fn a_command_takes_another_key_unless_that_clashes() {
        assert_eq!(
            rebound("work.build-and-run", "f5")
                .unwrap()
                .key_name(KeyScope::Work, KeyAction::BuildAndRun),
            "f5"
        );
        assert!(
            rebound("work.build-and-run", "w")
                .unwrap_err()
                .what
                .contains("both")
        );
        assert!(
            rebound("field.back", "q")
                .unwrap_err()
                .what
                .contains("could not be typed")
        );
        assert!(
            rebound("work.wach", "W")
                .unwrap_err()
                .fix
                .unwrap()
                .contains("work.watch")
        );
    }

    /// `UPDATE_DOCS=1` rewrites it.
    #[test]
    fn the_manual_has_this_table() {
        let (keymap, mut table) = (
            Keymap::default(),
            "| Where | Keys | What it does | Name |\n|---|---|---|---|\n".to_owned(),
        );
        for scope in keymap.scopes() {
            for (index, binding) in keymap.bindings_in_scope(scope).enumerate() {
                let place = if index == 0 {
                    format!(" **{scope}**")
                } else {
                    String::new()
                };
                let keys: String = binding
                    .key_names()
                    .iter()
                    .map(|key| format!(" `{key}`"))
                    .collect();
                table += &format!(
                    "|{place} |{keys} | {} | `{}` |\n",
                    binding.help,
                    binding.config_name()
                );
            }
        }
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/dashboard-keys.md");
        let manual = std::fs::read_to_string(path).unwrap();
        let (head, written) = manual.split_at(manual.find("| Where |").unwrap());
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return std::fs::write(path, format!("{head}{table}")).unwrap();
        }
        assert_eq!(written, table);
    }
}
