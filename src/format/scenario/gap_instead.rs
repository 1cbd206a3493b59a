//! Parses the `instead` section of a known gap (a confirmed fault that does not fail a run).
//!
//! A gap about a missing or wrong field says there what the same event holds in its place. For
//! example, `gen_ai.tool.call.arguments: "{{expected}}"` says that a missing command is among the
//! call's arguments. If the command vanishes from there too, the gap no longer excuses it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use regex::Regex;
use strum::IntoEnumIterator;

use super::condition::SHIPPED_FILE_PATH;
use super::regex_budget::RegexSizeBudget;
use super::yaml;
use crate::base::file::FileError;

/// A part of a pattern that stands for a text of the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum InsteadPlaceholder {
    /// The value that the faulty field should have held.
    Expected,
    /// A faithful copy of any one text that the agent sent for this event.
    Sent,
}

impl InsteadPlaceholder {
    /// Returns the placeholder as a gap file spells it.
    pub fn spelling(self) -> &'static str {
        match self {
            Self::Expected => "{{expected}}",
            Self::Sent => "{{sent}}",
        }
    }

    /// Returns the private-use character that replaces the placeholder in a pattern, and the text
    /// that it stands for in a logged value. A pattern is thus compiled once, not for each event.
    pub fn marker(self) -> &'static str {
        match self {
            Self::Expected => "\u{F8F0}",
            Self::Sent => "\u{F8F1}",
        }
    }
}

/// One entry of `instead`: some text in a field of the event must match a pattern.
#[derive(Clone, Debug)]
pub struct InsteadCondition {
    /// The dotted path of the field.
    pub field: String,
    /// The regular expression, with a marker in place of each placeholder.
    pattern: String,
    compiled: Arc<OnceLock<Option<Regex>>>,
}

impl InsteadCondition {
    /// Validates the entries of `instead`. The file's `path` and `text` say where an error is.
    pub fn parse_all(
        patterns_by_field: BTreeMap<String, String>,
        path: &Path,
        text: &str,
    ) -> Result<Vec<Self>, FileError> {
        let is_shipped = path == Path::new(SHIPPED_FILE_PATH);
        let mut budget = RegexSizeBudget::default();
        let mut conditions = Vec::new();

        for (field, mut pattern) in patterns_by_field {
            let error = |message: &str, fix: &str| {
                let line = yaml::line_of_key(text, &format!("instead.{field}"));
                FileError::new(path, line, message).with_fix(fix)
            };
            if field == "raw" || field.starts_with("raw.") {
                return Err(error(
                    "`raw` is always checked against what was sent, so `instead` cannot name it",
                    "name a field outside `raw`",
                ));
            }
            if pattern.is_empty() {
                let fix = "write `^$` for a field that is absent";
                return Err(error("an empty pattern matches everything", fix));
            }

            for placeholder in InsteadPlaceholder::iter() {
                pattern = pattern.replace(placeholder.spelling(), placeholder.marker());
            }
            if pattern.contains("{{") {
                let fix = "use `{{expected}}` or `{{sent}}`";
                return Err(error("the pattern has an unknown placeholder", fix));
            }
            if !is_shipped && let Err([message, fix]) = budget.check(&pattern) {
                return Err(error(&message, &fix));
            }

            conditions.push(Self {
                field,
                pattern,
                compiled: Arc::default(),
            });
        }
        Ok(conditions)
    }

    pub fn has_placeholder(&self, placeholder: InsteadPlaceholder) -> bool {
        self.pattern.contains(placeholder.marker())
    }

    /// Whether the pattern matches a text in which the caller has put the markers.
    pub fn is_match(&self, marked_text: &str) -> bool {
        let compiled = self.compiled.get_or_init(|| Regex::new(&self.pattern).ok());
        compiled
            .as_ref()
            .is_some_and(|regex| regex.is_match(marked_text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(field: &str, pattern: &str) -> Result<Vec<InsteadCondition>, FileError> {
        let entries = BTreeMap::from([(field.to_owned(), pattern.to_owned())]);
        InsteadCondition::parse_all(entries, Path::new("gap.yaml"), "")
    }

    #[test]
    fn a_placeholder_matches_only_its_marker() {
        let conditions = parse("mcp.tool", "^mcp_{{expected}}$").unwrap();
        let marker = InsteadPlaceholder::Expected.marker();
        assert!(conditions[0].is_match(&format!("mcp_{marker}")));
        assert!(!conditions[0].is_match("mcp_{{expected}}"));
    }

    #[test]
    fn raw_and_bad_patterns_are_refused() {
        assert!(parse("raw.attributes", ".").is_err());
        for pattern in ["", "(", "{{expectd}}"] {
            assert!(parse("tool.command", pattern).is_err(), "{pattern}");
        }
    }
}
