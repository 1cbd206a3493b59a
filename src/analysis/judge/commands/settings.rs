//! Checks how Beacon edits the agent's settings files. Each must stay valid, and the user's own
//! entries must survive every install and uninstall, except those that direct the agent's telemetry.
//! Installing again must leave the same settings as the first install.
//!
//! A scenario supplies the user's own files in its install settings. After each command, the run
//! saved a snapshot with the text of the files that Beacon configures.

use std::collections::BTreeMap;

use serde_json::Value;

use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::agent::{Agent, parse_commented_json};
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::base::text::pluralize;
use crate::format::record::commands::{BeaconCommandKind, CommandPhase, GuestInstallSnapshot};
use crate::format::scenario::{InstallSettings, JudgeRule};

/// Checks the agent's settings after each command that may have changed them.
pub fn check(
    agent: &dyn Agent,
    install: &InstallSettings,
    commands: &[JudgedCommand<'_>],
    ledger: &mut ComparisonLedger<'_>,
) {
    let edits: Vec<SettingsEdit<'_>> = commands
        .iter()
        // `broken_settings.rs` checks an install that was refused.
        .filter(|command| command.run.moment != CommandPhase::SettingsRefused)
        .filter_map(SettingsEdit::from_command)
        .collect();

    for edit in &edits {
        // The earlier build, from which a scenario upgrades, is not under test.
        if edit.phase() == CommandPhase::EarlierBuild {
            continue;
        }
        for (file, user_text) in &install.settings {
            edit.check_user_settings_survive(agent, file, user_text, ledger);
        }
    }

    // A phase of the run can take several commands. A system install, for example, first installs
    // Beacon and then configures the user. So only the last command of each phase is compared.
    let mut phase_results = edits
        .chunk_by(|first, second| first.phase() == second.phase())
        .filter_map(|phase_edits| phase_edits.last());
    let Some(first_install) = phase_results.find(|edit| edit.phase() == CommandPhase::Install)
    else {
        return;
    };
    for edit in phase_results {
        // A command that the scenario spells out, or a probe (a test of the install at the end of
        // the run, such as an uninstall), may be meant to change the settings.
        let is_repeated_install =
            edit.command.step.is_none() && edit.phase() != CommandPhase::Probe;
        if is_repeated_install {
            edit.check_same_as_first_install(first_install.snapshot, ledger);
        }
    }

    if let Some(edit) = edits
        .iter()
        .rfind(|edit| edit.phase() == CommandPhase::Install)
    {
        edit.check_no_duplicate_hooks(ledger);
    }
}

/// A command that may have edited the agent's settings, with the snapshot taken just after it.
struct SettingsEdit<'a> {
    command: JudgedCommand<'a>,
    snapshot: &'a GuestInstallSnapshot,
}

impl<'a> SettingsEdit<'a> {
    /// Returns `None` for a command that does not edit settings, or that has no snapshot.
    fn from_command(command: &JudgedCommand<'a>) -> Option<Self> {
        match command.run.kind()? {
            BeaconCommandKind::Install
            | BeaconCommandKind::Configure
            | BeaconCommandKind::Uninstall => Some(Self {
                command: *command,
                // Despite its name, `host` is the snapshot of the guest.
                snapshot: command.run.host.as_ref()?,
            }),
            _ => None,
        }
    }

    fn phase(&self) -> CommandPhase {
        self.command.run.moment
    }

    fn record_check(
        &self,
        passed: bool,
        assertion: CommandAssertion<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        self.command
            .record_check(JudgeRule::Settings, passed, assertion, ledger);
    }

    /// Checks that `file` still has every entry of `user_text`, its content before the install. A
    /// file that is not in the snapshot and that Beacon does not configure is skipped.
    fn check_user_settings_survive(
        &self,
        agent: &dyn Agent,
        file: &str,
        user_text: &str,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let is_configured_by_beacon = self.snapshot.watched.iter().any(|path| path == file);
        let current_text = match self.snapshot.settings.get(file) {
            Some(text) => text.as_str(),
            // The file has been deleted.
            None if is_configured_by_beacon => "",
            None => return,
        };
        let user_settings = parse_settings(file, user_text)
            .filter(|_| !agent.is_broken_settings_file(file, user_text));
        let Some(user_settings) = user_settings else {
            self.check_unparseable_text_survives(file, user_text, ledger);
            return;
        };

        let current_settings = parse_settings(file, current_text);
        if !current_text.is_empty() {
            let is_valid = current_settings.is_some();
            let assertion = CommandAssertion {
                field: file,
                expected: "a valid file, as it was before",
                actual: if is_valid {
                    "a valid file"
                } else {
                    "a syntax error"
                },
            };
            self.record_check(is_valid, assertion, ledger);
            if !is_valid {
                return;
            }
        }

        let telemetry_keys = agent.telemetry_in_settings(user_text).unwrap_or_default();
        let current_settings = current_settings.unwrap_or_default();
        let current_entries = flatten_settings(&current_settings);
        for (path, expected) in flatten_settings(&user_settings) {
            // An install has to take these over, or Beacon would be sent nothing.
            if telemetry_keys.iter().any(|key| is_within_key(&path, key)) {
                continue;
            }
            let actual = current_entries.get(&path).copied();
            let has_survived = actual.is_some_and(|actual| includes_user_value(actual, expected));
            let assertion = CommandAssertion {
                field: &format!("{file}: {path}"),
                expected: &expected.to_string(),
                actual: &actual.map_or("nothing".to_owned(), Value::to_string),
            };
            self.record_check(has_survived, assertion, ledger);
        }
    }

    /// Checks a file in which the user's text has a syntax error. That text must still be in the
    /// file, or in a backup. A backup is any file whose path starts with `file`.
    fn check_unparseable_text_survives(
        &self,
        file: &str,
        user_text: &str,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let file_and_backups: Vec<&String> = self
            .snapshot
            .settings
            .iter()
            .filter(|(path, _)| path.starts_with(file))
            .map(|(_, text)| text)
            .collect();
        let has_survived = file_and_backups
            .iter()
            .any(|text| text.contains(user_text.trim()));

        let actual = if file_and_backups.len() > 1 {
            "other text in both"
        } else {
            "other text, and no backup"
        };
        let assertion = CommandAssertion {
            field: file,
            expected: "the user's text, in the file or in a backup beside it",
            actual,
        };
        self.record_check(has_survived, assertion, ledger);
    }

    /// Checks that each file that Beacon configures has the same entries as after the first
    /// install. If either version of a file cannot be parsed, the texts must be equal.
    fn check_same_as_first_install(
        &self,
        first_snapshot: &GuestInstallSnapshot,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        for file in &first_snapshot.watched {
            let first_text = settings_text(first_snapshot, file);
            let current_text = settings_text(self.snapshot, file);

            if let Some(first_settings) = parse_settings(file, first_text)
                && let Some(current_settings) = parse_settings(file, current_text)
            {
                self.check_same_entries(file, &first_settings, &current_settings, ledger);
            } else {
                let assertion = CommandAssertion {
                    field: file,
                    expected: first_text,
                    actual: current_text,
                };
                self.record_check(first_text == current_text, assertion, ledger);
            }
        }
    }

    /// Compares every entry that either version of a file has.
    fn check_same_entries(
        &self,
        file: &str,
        expected_settings: &Value,
        actual_settings: &Value,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let expected_entries = flatten_settings(expected_settings);
        let actual_entries = flatten_settings(actual_settings);
        let added_paths = actual_entries
            .keys()
            .filter(|path| !expected_entries.contains_key(*path));

        for path in expected_entries.keys().chain(added_paths) {
            let expected = expected_entries.get(path).copied();
            let actual = actual_entries.get(path).copied();
            let assertion = CommandAssertion {
                field: &format!("{file}: {path}"),
                expected: &describe_entry(expected),
                actual: &describe_entry(actual),
            };
            self.record_check(expected == actual, assertion, ledger);
        }
    }

    /// Checks that the settings name each of Beacon's hooks only once.
    ///
    /// An upgrade from an earlier build might add the hooks a second time. The comparison with the
    /// first install would miss that, because the upgrade is itself the first install of this
    /// build.
    fn check_no_duplicate_hooks(&self, ledger: &mut ComparisonLedger<'_>) {
        let hooks = &self.snapshot.hooks;
        for (index, hook) in hooks.iter().enumerate() {
            let is_already_checked = hooks[..index].contains(hook);
            if is_already_checked {
                continue;
            }
            let count = hooks.iter().filter(|other| *other == hook).count();
            let assertion = CommandAssertion {
                field: &format!("the hook {hook}"),
                expected: "1 time",
                actual: &pluralize(count, "time"),
            };
            self.record_check(count == 1, assertion, ledger);
        }
    }
}

/// Returns the text of a settings file in a snapshot, or `""` if the file did not exist.
fn settings_text<'a>(snapshot: &'a GuestInstallSnapshot, file: &str) -> &'a str {
    snapshot.settings.get(file).map_or("", String::as_str)
}

/// Parses a settings file as TOML if its name says so, and otherwise as JSON with comments. Returns `None` if the
/// text is not valid in that format.
fn parse_settings(file: &str, text: &str) -> Option<Value> {
    if file.ends_with(".toml") {
        toml::from_str(text).ok()
    } else {
        parse_commented_json(text).ok()
    }
}

/// Whether the entry at a dotted path is the setting `key`, or a part of it. The name of an
/// environment variable stands for its entry under `env`.
fn is_within_key(path: &str, key: &str) -> bool {
    let path = path.strip_prefix("env.").unwrap_or(path);
    let rest = path.strip_prefix(key);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Returns each value in `settings` that is not an object, by its dotted path. A list is one value.
/// For example, `{"env": {"A": 1}}` has the one entry `env.A`.
fn flatten_settings(settings: &Value) -> BTreeMap<String, &Value> {
    let Some(members) = settings.as_object() else {
        return BTreeMap::from([(String::new(), settings)]);
    };

    let mut entries = BTreeMap::new();
    for (name, member) in members {
        for (inner_path, value) in flatten_settings(member) {
            let path = if inner_path.is_empty() {
                name.clone()
            } else {
                format!("{name}.{inner_path}")
            };
            entries.insert(path, value);
        }
    }
    entries
}

/// Whether an entry still has the user's value. Beacon may add items of its own to a list.
fn includes_user_value(current_value: &Value, user_value: &Value) -> bool {
    match (user_value, current_value) {
        (Value::Array(user_items), Value::Array(current_items)) => {
            user_items.iter().all(|item| current_items.contains(item))
        }
        _ => current_value == user_value,
    }
}

/// Returns an entry's value as JSON, preceded by its length if it is a list.
fn describe_entry(value: Option<&Value>) -> String {
    match value {
        Some(list @ Value::Array(items)) => format!("{}: {list}", pluralize(items.len(), "item")),
        Some(value) => value.to_string(),
        None => "nothing".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_may_gain_items_but_not_lose_the_users() {
        assert!(includes_user_value(
            &json!(["beacon", "user"]),
            &json!(["user"])
        ));
        assert!(!includes_user_value(&json!(["beacon"]), &json!(["user"])));
        assert!(!includes_user_value(&json!("beacon"), &json!("user")));
    }

    #[test]
    fn an_empty_list_survives_only_as_a_list() {
        assert!(includes_user_value(&json!(["beacon"]), &json!([])));
        assert!(!includes_user_value(&json!(null), &json!([])));
        assert!(!includes_user_value(&json!("text"), &json!([])));
    }

    #[test]
    fn nested_settings_are_flattened_to_dotted_paths() {
        let settings = json!({ "env": { "A": "1", "B": [2] }, "model": "m" });
        let entries = flatten_settings(&settings);
        assert_eq!(Vec::from_iter(entries.keys()), ["env.A", "env.B", "model"]);
        assert_eq!(entries["env.B"], &json!([2]));
    }
}
