//! The key bindings that are in effect: the defaults, with the changes from the user's config file.
//! Validates those changes, and looks up bindings by key or by action.

use std::collections::BTreeMap;

use super::action::{KeyAction, KeyScope};
use super::bindings::{KeyBinding, default_bindings};
use super::key::KeyPress;
use crate::base::error::{Result, UserError};
use crate::base::file::spelling_suggestion;
use crate::engine::settings::config::ConfiguredKeyList;

/// The scopes that can be active while the user types text. A command in one of them cannot be
/// bound to a plain character, because that character could then not be typed.
const TEXT_ENTRY_SCOPES: [KeyScope; 5] = [
    KeyScope::Field,
    KeyScope::Choices,
    KeyScope::Prompt,
    KeyScope::Palette,
    KeyScope::Always,
];

/// The commands whose default keys were free in an earlier release. A config that has put one of those
/// keys to another use must keep working.
const LATER_COMMANDS: [(KeyScope, KeyAction); 8] = [
    (KeyScope::Work, KeyAction::Review),
    (KeyScope::Work, KeyAction::Undo),
    (KeyScope::Anywhere, KeyAction::ShowReview),
    (KeyScope::Selected, KeyAction::Accept),
    (KeyScope::Gaps, KeyAction::Filter),
    (KeyScope::Gaps, KeyAction::Copy),
    (KeyScope::Gaps, KeyAction::Left),
    (KeyScope::Gaps, KeyAction::Right),
];

/// All commands of the dashboard, with the keys that are in effect for them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keymap {
    /// The bindings in the order of [`default_bindings`].
    bindings: Vec<KeyBinding>,
}

impl Default for Keymap {
    fn default() -> Self {
        Self {
            bindings: default_bindings(),
        }
    }
}

impl Keymap {
    /// Returns the default keymap with the keys of some commands replaced. `overrides` maps a
    /// command's [`KeyBinding::config_name`] to the names of its new keys.
    ///
    /// Fails if a command or key is unknown, if two commands in one scope share a key, or if a key
    /// would interfere with typing.
    pub fn with_overrides(overrides: &BTreeMap<String, ConfiguredKeyList>) -> Result<Self> {
        let mut bindings = default_bindings();
        let command_names: Vec<String> = bindings.iter().map(KeyBinding::config_name).collect();
        let mut configured_indices = Vec::new();
        for (command_name, ConfiguredKeyList(key_names)) in overrides {
            let index = find_command(command_name, &command_names)?;
            bindings[index].keys = parse_keys(key_names)?;
            configured_indices.push(index);
        }
        release_taken_keys(&mut bindings, &configured_indices);

        let keymap = Self { bindings };
        for binding in &keymap.bindings {
            keymap.validate_keys(binding)?;
        }
        Ok(keymap)
    }

    /// Fails if an earlier binding in the same scope has one of this binding's keys. Also fails if
    /// a key is a plain character, in a scope where the user types text.
    fn validate_keys(&self, binding: &KeyBinding) -> Result<()> {
        for key in &binding.keys {
            if let Some(owner) = self.binding_for_key(*key, &[binding.scope])
                && owner != binding
            {
                let message = format!(
                    "{key} is the key of both `{}` and `{}`",
                    owner.config_name(),
                    binding.config_name()
                );
                return Err(UserError::new(message).with_fix("give one of them another"));
            }

            if TEXT_ENTRY_SCOPES.contains(&binding.scope) && matches!(key, KeyPress::Char(_)) {
                let message = format!(
                    "with {key} for `{}`, that letter could not be typed",
                    binding.config_name()
                );
                return Err(UserError::new(message).with_fix("use a key such as `ctrl-x` or `f5`"));
            }
        }
        Ok(())
    }

    pub fn bindings_in_scope(&self, scope: KeyScope) -> impl Iterator<Item = &KeyBinding> {
        self.bindings
            .iter()
            .filter(move |binding| binding.scope == scope)
    }

    /// Returns the command that `key` triggers, or `None` if it is unbound. `scopes` are searched
    /// in order, so the innermost must come first.
    pub fn binding_for_key(&self, key: KeyPress, scopes: &[KeyScope]) -> Option<&KeyBinding> {
        scopes
            .iter()
            .flat_map(|scope| self.bindings_in_scope(*scope))
            .find(|binding| binding.keys.contains(&key))
    }

    /// Returns the first key that triggers `binding` while `scopes` are active. `None` means that
    /// it has no keys, or that inner scopes use all of them for other commands.
    pub fn effective_key(&self, binding: &KeyBinding, scopes: &[KeyScope]) -> Option<KeyPress> {
        let mut keys = binding.keys.iter().copied();
        keys.find(|key| self.binding_for_key(*key, scopes) == Some(binding))
    }

    /// Returns the name of an action's key, for use in a hint. For an action without a key it
    /// returns the key of the command palette, or an empty string if that has none either.
    pub fn key_name(&self, scope: KeyScope, action: KeyAction) -> String {
        self.first_key(scope, action)
            .or_else(|| self.first_key(KeyScope::Anywhere, KeyAction::Palette))
            .map(KeyPress::to_string)
            .unwrap_or_default()
    }

    fn first_key(&self, scope: KeyScope, action: KeyAction) -> Option<&KeyPress> {
        let binding = self
            .bindings_in_scope(scope)
            .find(|binding| binding.action == action)?;
        binding.keys.first()
    }

    /// Returns every scope once, in the order in which the help lists them.
    pub fn scopes(&self) -> Vec<KeyScope> {
        let mut scopes: Vec<KeyScope> = self.bindings.iter().map(|binding| binding.scope).collect();
        scopes.dedup();
        scopes
    }
}

/// Takes their default keys from the [`LATER_COMMANDS`] where the config uses those keys itself.
fn release_taken_keys(bindings: &mut [KeyBinding], configured_indices: &[usize]) {
    let configured: Vec<KeyBinding> = configured_indices
        .iter()
        .map(|index| bindings[*index].clone())
        .collect();
    for binding in bindings {
        let scope = binding.scope;
        if !LATER_COMMANDS.contains(&(scope, binding.action)) || configured.contains(binding) {
            continue;
        }
        for other in &configured {
            if other.scope == scope || matches!(other.scope, KeyScope::Work | KeyScope::Anywhere) {
                binding.keys.retain(|key| !other.keys.contains(key));
            }
        }
    }
}

/// Returns the index of `name` in `command_names`, or an error that suggests a similar name.
fn find_command(name: &str, command_names: &[String]) -> Result<usize> {
    if let Some(index) = command_names
        .iter()
        .position(|known_name| known_name == name)
    {
        return Ok(index);
    }
    let candidates: Vec<&str> = command_names.iter().map(String::as_str).collect();
    Err(UserError::new(format!("no command is called `{name}`"))
        .with_fix(spelling_suggestion(name, &candidates)))
}

fn parse_keys(key_names: &[String]) -> Result<Vec<KeyPress>> {
    let keys: Result<Vec<KeyPress>, String> = key_names.iter().map(|name| name.parse()).collect();
    keys.map_err(|message| {
        UserError::new(message).with_fix("write it as `x`, `ctrl-x`, `f5` or `space`")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keymap_with_override(command_name: &str, key_name: &str) -> Result<Keymap> {
        let keys = ConfiguredKeyList(vec![key_name.to_owned()]);
        Keymap::with_overrides(&BTreeMap::from([(command_name.to_owned(), keys)]))
    }

    /// Returns the Markdown table of all bindings, as `docs/dashboard-keys.md` must have it.
    fn markdown_table(keymap: &Keymap) -> String {
        let mut table = "| Where | Keys | What it does | Name |\n|---|---|---|---|\n".to_owned();
        for scope in keymap.scopes() {
            for (index, binding) in keymap.bindings_in_scope(scope).enumerate() {
                let scope_cell = if index == 0 {
                    format!(" **{scope}**")
                } else {
                    String::new()
                };
                let keys_cell: String =
                    binding.keys.iter().map(|key| format!(" `{key}`")).collect();
                let help = binding.help;
                let config_name = binding.config_name();
                table += &format!("|{scope_cell} |{keys_cell} | {help} | `{config_name}` |\n");
            }
        }
        table
    }

    #[test]
    fn the_default_keys_are_valid_and_parse_from_their_names() {
        let keymap = Keymap::with_overrides(&BTreeMap::new()).unwrap();
        for key in keymap.bindings.iter().flat_map(|binding| &binding.keys) {
            assert_eq!(key.to_string().parse(), Ok(*key));
        }
    }

    #[test]
    fn an_override_replaces_the_key_of_a_command() {
        let keymap = keymap_with_override("work.build-and-run", "f5").unwrap();
        assert_eq!(
            keymap.key_name(KeyScope::Work, KeyAction::BuildAndRun),
            "f5"
        );
    }

    #[test]
    fn a_key_that_is_taken_in_the_same_scope_is_rejected() {
        let error = keymap_with_override("work.build-and-run", "w").unwrap_err();
        assert!(error.what.contains("both"));
    }

    #[test]
    fn a_config_keeps_a_key_that_a_later_command_has_by_default() {
        for command in ["work.watch", "anywhere.help"] {
            let keymap = keymap_with_override(command, "V").unwrap();
            let scopes = [KeyScope::Work, KeyScope::Anywhere];
            let binding = keymap
                .binding_for_key(KeyPress::Char('V'), &scopes)
                .unwrap();
            assert_eq!(binding.config_name(), command);
        }
    }

    #[test]
    fn a_letter_is_rejected_where_the_user_types() {
        let error = keymap_with_override("field.back", "q").unwrap_err();
        assert!(error.what.contains("could not be typed"));
    }

    #[test]
    fn a_misspelt_command_gets_a_suggestion() {
        let error = keymap_with_override("work.wach", "W").unwrap_err();
        assert!(error.fix.unwrap().contains("work.watch"));
    }

    /// Run with `UPDATE_DOCS=1` to rewrite the manual's table instead of checking it.
    #[test]
    fn the_manual_lists_the_default_keys() {
        let expected_table = markdown_table(&Keymap::default());
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/dashboard-keys.md");
        let manual = std::fs::read_to_string(path).unwrap();
        let (introduction, table) = manual.split_at(manual.find("| Where |").unwrap());

        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, format!("{introduction}{expected_table}")).unwrap();
        } else {
            assert_eq!(table, expected_table);
        }
    }
}
