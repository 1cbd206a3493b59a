//! Collects the validation errors of one scenario file, and provides the checks that several of
//! its keys share.
//!
//! A `key` in this file is the path of a value in the YAML document, such as `expect[2].why`. It
//! is used to find the line that an error points to.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::regex_budget::RegexSizeBudget;
use super::{Scenario, placeholder, yaml};
use crate::base::file::{FileError, spelling_suggestion};

/// Only root may listen on a lower port.
pub const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

/// The most errors reported for one file. Finding an error's line parses the file again, so a file
/// full of errors would otherwise take very long.
const MAX_ERRORS: usize = 20;

/// The conditions that an expectation or a `beacon` step puts on a JSON object. Each addresses a
/// value by its dotted path, such as `command.command`.
pub struct JsonConditions<'a> {
    /// The paths that must be populated.
    pub fields: &'a [String],
    /// The value that each path must have.
    pub equals: &'a BTreeMap<String, Value>,
    /// The regular expression that each path's value must match, as written in the file.
    pub matches: &'a BTreeMap<String, String>,
    /// The same regular expressions with their placeholders filled in.
    pub expanded_matches: &'a BTreeMap<String, String>,
    /// Whether the conditions describe what must not happen. A loose one is then the stricter.
    pub is_forbidden: bool,
}

/// A scenario that is being validated, and the errors found in it so far.
pub struct ScenarioValidator<'a> {
    pub scenario: &'a Scenario,
    /// The YAML text that the scenario was parsed from.
    pub text: &'a str,
    path: &'a Path,
    errors: Vec<FileError>,
    regex_budget: RegexSizeBudget,
}

impl<'a> ScenarioValidator<'a> {
    pub fn new(scenario: &'a Scenario, path: &'a Path, text: &'a str) -> Self {
        Self {
            scenario,
            text,
            path,
            errors: Vec::new(),
            regex_budget: RegexSizeBudget::default(),
        }
    }

    pub fn into_errors(self) -> Vec<FileError> {
        self.errors
    }

    /// Records an error at the line of `key`, unless [`MAX_ERRORS`] are already recorded.
    pub fn add_error(&mut self, key: &str, message: impl Into<String>, fix: impl Into<String>) {
        if self.errors.len() < MAX_ERRORS {
            let error = yaml::error_at_key(self.path, self.text, key, message);
            self.errors.push(error.with_fix(fix));
        }
    }

    /// Rejects each key that has no meaning beside `agentless_key`, with which no agent runs.
    pub fn reject_keys_that_need_an_agent(&mut self, agentless_key: &str) {
        let scenario = self.scenario;
        let keys_that_need_an_agent = [
            ("prompt", !scenario.prompt.is_empty()),
            ("script", scenario.script.is_some()),
            ("sentinel", scenario.sentinel.is_some()),
            ("agents", !scenario.agents.is_empty()),
            ("install", scenario.install.is_some()),
            ("via", !scenario.via.is_empty()),
            ("before", !scenario.before.is_empty()),
            ("after", !scenario.after.is_empty()),
            ("forward", !scenario.forward.is_empty()),
            ("ci_session", scenario.ci_session),
        ];
        for (key, is_set) in keys_that_need_an_agent {
            if is_set {
                let message = format!(
                    "`{key}` cannot be used together with `{agentless_key}`, which runs no \
                        agent"
                );
                self.add_error(key, message, "remove it");
            }
        }
    }

    pub fn check_not_blank(&mut self, key: &str, value: &str, fix: &str) {
        if value.trim().is_empty() {
            self.add_error(key, format!("`{key}` is blank"), fix);
        }
    }

    /// Checks that every `{{name}}` in `value` is a placeholder that is available at `key`.
    /// Outside the script, also rejects NUL characters.
    pub fn check_placeholders(&mut self, key: &str, value: &str) {
        self.check_call_placeholders(key, value, false);
    }

    /// Like [`Self::check_placeholders`], but for a text in one of the script's tool calls. If the
    /// call has a `repeat`, its counter `{{n}}` is available too.
    pub fn check_call_placeholders(&mut self, key: &str, value: &str, has_repeat: bool) {
        // An argument or an environment variable cannot hold a NUL. A script's texts reach the
        // agent as JSON, which can.
        if value.contains('\0') && !key.starts_with("script") {
            self.add_error(key, format!("`{key}` holds a NUL character"), "remove it");
        }

        for name in placeholder::placeholder_names(value) {
            match name {
                "canary" | "workdir" => {}
                "log" if is_beacon_command_key(key) => {}
                "n" => {
                    if !has_repeat {
                        let message = "`{{n}}` can be used only in a call with `repeat`";
                        self.add_error(key, message, "add `repeat:` to the tool call");
                    }
                }
                "sentinel" => {
                    if key == "sentinel" {
                        self.add_error(key, "`sentinel` refers to itself", "give a path");
                    } else if self.scenario.sentinel.is_none() {
                        let message = "`{{sentinel}}` is used and no sentinel is set";
                        self.add_error(key, message, "add `sentinel:`");
                    }
                }
                _ => {
                    let fix = spelling_suggestion(
                        &in_double_braces(name.trim()),
                        &["{{canary}}", "{{sentinel}}", "{{workdir}}"],
                    );
                    let message = format!("unknown placeholder `{}`", in_double_braces(name));
                    self.add_error(key, message, fix);
                }
            }
        }
    }

    /// Checks that no item of the list at `key` is empty, and checks the items' placeholders.
    pub fn check_text_list(&mut self, key: &str, items: &[String]) {
        for (index, item) in items.iter().enumerate() {
            let item_key = format!("{key}[{index}]");
            if item.is_empty() {
                let message = format!("`{item_key}` is empty");
                self.add_error(&item_key, message, "give it a value or remove it");
            }
            self.check_placeholders(&item_key, item);
        }
    }

    /// Checks a variable's name, and the placeholders in its value.
    pub fn check_environment_variable(&mut self, key: &str, name: &str, value: &str) {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            let message = format!("{name:?} is not a valid name for an environment variable");
            self.add_error(key, message, "use letters, digits and `_`");
        }
        self.check_placeholders(key, value);
    }

    /// Checks the dotted paths, placeholders and regular expressions of the conditions at `key`.
    pub fn check_json_conditions(&mut self, key: &str, conditions: &JsonConditions<'_>) {
        self.check_dotted_paths(&format!("{key}.fields"), conditions.fields.iter());
        self.check_dotted_paths(&format!("{key}.equals"), conditions.equals.keys());
        self.check_dotted_paths(&format!("{key}.matches"), conditions.matches.keys());

        for (path, value) in conditions.equals {
            self.check_json_placeholders(&format!("{key}.equals.{path}"), value);
        }

        let expanded_patterns = conditions.expanded_matches.values();
        for ((path, pattern), expanded) in conditions.matches.iter().zip(expanded_patterns) {
            let pattern_key = format!("{key}.matches.{path}");
            let earlier_error_count = self.errors.len();
            self.check_placeholders(&pattern_key, pattern);

            // An unfilled placeholder would be reported a second time, as bad regex syntax.
            let has_valid_placeholders = self.errors.len() == earlier_error_count;
            if !has_valid_placeholders {
                continue;
            }
            if let Err([message, fix]) = self.regex_budget.check(expanded) {
                self.add_error(&pattern_key, message, fix);
            } else if !conditions.is_forbidden {
                self.check_pattern_can_fail(&pattern_key, path, expanded);
            }
        }
    }

    /// Rejects a pattern that matches any value at `path`, unless it plainly asks only that the
    /// value exists. That says nothing of a command's two output streams, which always exist.
    fn check_pattern_can_fail(&mut self, key: &str, path: &str, pattern: &str) {
        let unanchored = pattern.trim_start_matches("(?s)").trim_matches(['^', '$']);
        let asks_for_presence = unanchored == ".*" && !matches!(path, "stdout" | "stderr");
        if !asks_for_presence && self.regex_budget.matches_every_text(pattern) {
            self.add_error(
                key,
                format!("the pattern for `{path}` matches every text, so it checks nothing"),
                "look for a stray `|`, `*` or `?`, or put it between `^` and `$`",
            );
        }
    }

    fn check_dotted_paths<'p>(&mut self, key: &str, paths: impl Iterator<Item = &'p String>) {
        for path in paths {
            if path.split('.').any(|part| part.trim().is_empty()) {
                let message = format!("{path:?} is not a valid dotted field path");
                self.add_error(
                    key,
                    message,
                    "write field names joined by dots, such as `command.command`",
                );
            }
        }
    }

    /// Checks the placeholders in every string inside a JSON value.
    fn check_json_placeholders(&mut self, key: &str, value: &Value) {
        match value {
            Value::String(text) => self.check_placeholders(key, text),
            Value::Array(items) => {
                for item in items {
                    self.check_json_placeholders(key, item);
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    self.check_json_placeholders(&format!("{key}.{name}"), member);
                }
            }
            _ => {}
        }
    }
}

/// Whether `key` is the `beacon` command of a step under `before` or `after`.
fn is_beacon_command_key(key: &str) -> bool {
    (key.starts_with("before[") || key.starts_with("after[")) && key.ends_with("].beacon")
}

fn in_double_braces(name: &str) -> String {
    ["{{", name, "}}"].concat()
}
