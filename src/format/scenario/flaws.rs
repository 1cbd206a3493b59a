//! Collecting the flaws of a scenario file, and the checks that several of its keys share.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::patterns::PatternBudget;
use super::{Scenario, placeholder, yaml};
use crate::base::file::{Flaw, suggest};

/// Finding a flaw's line reads the file again, so a file that is all flaws must stop somewhere.
const MAX_FLAWS: usize = 20;

/// Whether a key is the `beacon` of a step.
fn is_command(key: &str) -> bool {
    (key.starts_with("before[") || key.starts_with("after[")) && key.ends_with("].beacon")
}

/// A scenario, its file, and the flaws found so far.
pub struct Validator<'a> {
    pub scenario: &'a Scenario,
    pub path: &'a Path,
    pub text: &'a str,
    pub flaws: Vec<Flaw>,
    pub patterns: PatternBudget,
}

impl Validator<'_> {
    pub fn flaw(&mut self, key: &str, what: impl Into<String>, fix: impl Into<String>) {
        if self.flaws.len() < MAX_FLAWS {
            self.flaws
                .push(Flaw::new(self.path, yaml::line_of(self.text, key), what).fix(fix));
        }
    }

    pub fn filled(&mut self, key: &str, value: &str, fix: &str) {
        if value.trim().is_empty() {
            self.flaw(key, format!("`{key}` is blank"), fix);
        }
    }

    pub fn placeholders(&mut self, key: &str, value: &str, counting: bool) {
        if value.contains('\0') && !key.starts_with("script") {
            self.flaw(key, format!("`{key}` holds a NUL character"), "remove it");
        }
        for name in placeholder::names(value) {
            match name {
                "canary" | "workdir" => {}
                "log" if is_command(key) => {}
                "n" if counting => {}
                "n" => self.flaw(
                    key,
                    "`{{n}}` counts the calls of a `repeat`",
                    "add `repeat:` to the tool call",
                ),
                "sentinel" if key == "sentinel" => {
                    self.flaw(key, "`sentinel` refers to itself", "give a path")
                }
                "sentinel" if self.scenario.sentinel.is_some() => {}
                "sentinel" => self.flaw(
                    key,
                    "`{{sentinel}}` is used and no sentinel is set",
                    "add `sentinel:`",
                ),
                _ => {
                    let fix = suggest(
                        &format!("{{{{{}}}}}", name.trim()),
                        &["{{canary}}", "{{sentinel}}", "{{workdir}}"],
                    );
                    self.flaw(key, format!("unknown placeholder `{{{{{name}}}}}`"), fix);
                }
            }
        }
    }

    pub fn json_placeholders(&mut self, key: &str, value: &Value) {
        match value {
            Value::String(text) => self.placeholders(key, text, false),
            Value::Array(items) => items
                .iter()
                .for_each(|item| self.json_placeholders(key, item)),
            Value::Object(members) => members.iter().for_each(|(name, member)| {
                self.json_placeholders(&format!("{key}.{name}"), member)
            }),
            _ => {}
        }
    }

    pub fn texts(&mut self, key: &str, values: &[String]) {
        for (index, value) in values.iter().enumerate() {
            let key = format!("{key}[{index}]");
            if value.is_empty() {
                self.flaw(
                    &key,
                    format!("`{key}` is empty"),
                    "give it a value or remove it",
                );
            }
            self.placeholders(&key, value, false);
        }
    }

    pub fn variable(&mut self, key: &str, name: &str, value: &str) {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            self.flaw(
                key,
                format!("{name:?} is no variable name"),
                "use letters, digits and `_`",
            );
        }
        self.placeholders(key, value, false);
    }

    /// The conditions on JSON under `key`. The patterns come as they were written, and with their placeholders filled.
    pub fn conditions(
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
                self.flaw(
                    &format!("{key}.{list}"),
                    format!("{path:?} is no dotted path"),
                    "write it as `command.command`",
                );
            }
        }
        for (path, value) in equals {
            self.json_placeholders(&format!("{key}.equals.{path}"), value);
        }
        for ((path, pattern), filled) in matches.iter().zip(filled_matches.values()) {
            let key = format!("{key}.matches.{path}");
            let before = self.flaws.len();
            self.placeholders(&key, pattern, false);
            if self.flaws.len() == before
                && let Err([what, fix]) = self.patterns.check(filled)
            {
                self.flaw(&key, what, fix);
            }
        }
    }
}
