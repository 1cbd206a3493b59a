//! The conditions with which a gap or a mapping picks out the comparisons that it is about.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use regex::Regex;
use strum::IntoEnumIterator;

use super::regex_budget::RegexSizeBudget;
use super::yaml;
use crate::base::file::{FileError, spelling_suggestion};

/// Stands for the path of a shipped file, whose patterns a test has compiled.
pub(super) const SHIPPED_FILE_PATH: &str = "shipped";

/// Something known about one comparison.
#[derive(Clone, Debug, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ConditionKey {
    Did,
    Sent,
    Logged,
    Forwarded,
    /// What a comparison that is of no prompt or call is about, as its finding names it.
    Subject,
    /// The dotted path of the logged field.
    Field,
    /// What the logged value is a copy of, when it is not what it should be.
    CopyOf,
    /// What the event reports, such as `result` or `hook-after`.
    Kind,
    /// The agent's name for the record that was sent.
    Record,
    Tool,
    /// The command that the tool was to run.
    Command,
    /// The path that the tool was used on.
    Path,
    /// How the call ended.
    Fate,
    /// Of a data point: `delta` or `cumulative`.
    Temporality,
    /// `continued` for a running total that has an earlier one.
    Series,
    /// The channel that logged the same thing first: `hook` or `collector`.
    AlsoBy,
    /// What a hook printed on stderr, or `not recorded`.
    Stderr,
    /// `rotated` if the log was, during the run.
    Log,
    /// `closing` for a step after which the agent made no call before it ended.
    Moment,
    /// `over 4 MiB` for a record whose export was.
    Export,
    /// `beacon` or `reference`.
    Collector,
    /// The id of the scenario that was run.
    Scenario,
    Via,
    Agent,
    AgentVersion,
    /// An attribute of the sent record, written `sent.NAME`.
    #[strum(serialize = "sent.NAME")]
    Attribute(String),
}

/// Regular expressions on facts, all of which must match. A fact that a comparison lacks is empty.
#[derive(Clone, Debug, Default)]
pub struct ConditionSet(Vec<(ConditionKey, Arc<LazyConditionRegex>)>);

/// A regular expression that is compiled when it is first needed. Most gaps are another agent's, and never are.
#[derive(Debug)]
struct LazyConditionRegex {
    text: String,
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl LazyConditionRegex {
    fn regex(&self) -> Result<&Regex, &regex::Error> {
        self.compiled
            .get_or_init(|| Regex::new(&self.text))
            .as_ref()
    }

    fn is_match(&self, value: &str) -> bool {
        let word = self
            .text
            .strip_prefix('^')
            .and_then(|rest| rest.strip_suffix('$'));
        match word.filter(|word| word.chars().all(char::is_alphanumeric)) {
            Some(word) => word == value,
            None => self.regex().is_ok_and(|regex| regex.is_match(value)),
        }
    }
}

impl ConditionSet {
    /// Reads the mapping under `key` in a file's `text`.
    pub fn parse(
        written: &BTreeMap<String, String>,
        key: &str,
        path: &Path,
        text: &str,
    ) -> Result<Self, FileError> {
        let mut budget = RegexSizeBudget::default();
        let condition = |(name, pattern): (&String, &String)| {
            let flaw = |what: &str, fix: &str| {
                FileError::new(
                    path,
                    yaml::line_of_key(text, &format!("{key}.{name}")),
                    what,
                )
                .with_fix(fix)
            };
            let names: Vec<&str> = ConditionKey::iter().map(Into::into).collect();
            let attribute = name
                .strip_prefix("sent.")
                .map(|attribute| ConditionKey::Attribute(attribute.to_owned()));
            let fact =
                attribute.or_else(|| ConditionKey::iter().find(|fact| <&str>::from(fact) == name));
            let fact = fact.ok_or_else(|| {
                flaw(
                    &format!("unknown condition `{name}`"),
                    &spelling_suggestion(name, &names),
                )
            })?;
            if pattern.is_empty() {
                return Err(flaw(
                    "an empty pattern matches everything",
                    "write `^$` for an empty value",
                ));
            }
            let pattern = LazyConditionRegex {
                text: pattern.clone(),
                compiled: OnceLock::new(),
            };
            if path != Path::new(SHIPPED_FILE_PATH) {
                budget
                    .check(&pattern.text)
                    .map_err(|[what, fix]| flaw(&what, &fix))?;
            }
            Ok((fact, Arc::new(pattern)))
        };
        written
            .iter()
            .map(condition)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn are_met<'a>(&self, value_of: impl Fn(&ConditionKey) -> Option<Cow<'a, str>>) -> bool {
        self.0
            .iter()
            .all(|(fact, pattern)| pattern.is_match(&value_of(fact).unwrap_or_default()))
    }

    /// Whether this value of one fact leaves them a chance.
    pub fn can_match_value(&self, fact: &ConditionKey, value: &str) -> bool {
        self.0
            .iter()
            .all(|(tested, pattern)| tested != fact || pattern.is_match(value))
    }

    pub fn has_condition_on(&self, fact: &ConditionKey) -> bool {
        self.0.iter().any(|(tested, _)| tested == fact)
    }
}
