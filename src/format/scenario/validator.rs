//! Collecting the flaws of a scenario file, and the checks that several of its keys share.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::regex_budget::RegexSizeBudget;
use super::{Scenario, placeholder, yaml};
use crate::base::file::{FileError, spelling_suggestion};

/// Finding a flaw's line reads the file again, so a file that is all flaws must stop somewhere.
const MAX_FLAWS: usize = 20;

/// Whether a key is the `beacon` of a step.
fn is_command(key: &str) -> bool {
    (key.starts_with("before[") || key.starts_with("after[")) && key.ends_with("].beacon")
}

/// A scenario, its file, and the flaws found so far.
pub struct ScenarioValidator<'a> {
    pub scenario: &'a Scenario,
    pub path: &'a Path,
    pub text: &'a str,
    pub errors: Vec<FileError>,
    pub regex_budget: RegexSizeBudget,
}

impl ScenarioValidator<'_> {
    pub fn add_error(&mut self, key: &str, what: impl Into<String>, fix: impl Into<String>) {
        if self.errors.len() < MAX_FLAWS {
            self.errors.push(
                FileError::new(self.path, yaml::line_of_key(self.text, key), what).with_fix(fix),
            );
        }
    }

    pub fn check_not_blank(&mut self, key: &str, value: &str, fix: &str) {
        if value.trim().is_empty() {
            self.add_error(key, format!("`{key}` is blank"), fix);
        }
    }

    pub fn check_placeholders(&mut self, key: &str, value: &str, counting: bool) {
        if value.contains('\0') && !key.starts_with("script") {
            self.add_error(key, format!("`{key}` holds a NUL character"), "remove it");
        }
        for name in placeholder::placeholder_names(value) {
            match name {
                "canary" | "workdir" => {}
                "log" if is_command(key) => {}
                "n" if counting => {}
                "n" => self.add_error(
                    key,
                    "`{{n}}` counts the calls of a `repeat`",
                    "add `repeat:` to the tool call",
                ),
                "sentinel" if key == "sentinel" => {
                    self.add_error(key, "`sentinel` refers to itself", "give a path")
                }
                "sentinel" if self.scenario.sentinel.is_some() => {}
                "sentinel" => self.add_error(
                    key,
                    "`{{sentinel}}` is used and no sentinel is set",
                    "add `sentinel:`",
                ),
                _ => {
                    let fix = spelling_suggestion(
                        &format!("{{{{{}}}}}", name.trim()),
                        &["{{canary}}", "{{sentinel}}", "{{workdir}}"],
                    );
                    self.add_error(key, format!("unknown placeholder `{{{{{name}}}}}`"), fix);
                }
            }
        }
    }

    pub fn check_json_placeholders(&mut self, key: &str, value: &Value) {
        match value {
            Value::String(text) => self.check_placeholders(key, text, false),
            Value::Array(items) => items
                .iter()
                .for_each(|item| self.check_json_placeholders(key, item)),
            Value::Object(members) => members.iter().for_each(|(name, member)| {
                self.check_json_placeholders(&format!("{key}.{name}"), member)
            }),
            _ => {}
        }
    }

    pub fn check_text_list(&mut self, key: &str, values: &[String]) {
        for (index, value) in values.iter().enumerate() {
            let key = format!("{key}[{index}]");
            if value.is_empty() {
                self.add_error(
                    &key,
                    format!("`{key}` is empty"),
                    "give it a value or remove it",
                );
            }
            self.check_placeholders(&key, value, false);
        }
    }

    pub fn check_environment_variable(&mut self, key: &str, name: &str, value: &str) {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            self.add_error(
                key,
                format!("{name:?} is no variable name"),
                "use letters, digits and `_`",
            );
        }
        self.check_placeholders(key, value, false);
    }

    /// The conditions on JSON under `key`. The patterns come as they were written, and with their placeholders filled.
    pub fn check_json_conditions(
        &mut self,
        key: &str,
        fields: &[String],
        equals: &BTreeMap<String, Value>,
        [matches, filled_matches]: [&BTreeMap<String, String>; 2],
    ) {
        let paths = fields.iter().map(|path| ("fields", path));
        let paths = paths.chain(equals.keys().map(|path| ("equals", path)));
        for (list, path) in paths.chain(matches.keys().map(|path| ("matches", path))) {
            if path.split('.').any(|part| part.trim().is_empty()) {
                self.add_error(
                    &format!("{key}.{list}"),
                    format!("{path:?} is no dotted path"),
                    "write it as `command.command`",
                );
            }
        }
        for (path, value) in equals {
            self.check_json_placeholders(&format!("{key}.equals.{path}"), value);
        }
        for ((path, pattern), filled) in matches.iter().zip(filled_matches.values()) {
            let key = format!("{key}.matches.{path}");
            let before = self.errors.len();
            self.check_placeholders(&key, pattern, false);
            if self.errors.len() == before
                && let Err([what, fix]) = self.regex_budget.check(filled)
            {
                self.add_error(&key, what, fix);
            }
        }
    }
}
