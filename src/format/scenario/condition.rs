//! Parses and evaluates the conditions in known gap and mapping files. A known gap describes a
//! confirmed fault, so that it does not fail a run. A mapping declares that a change in Beacon's
//! log is intended.
//!
//! The judge checks a saved run by making comparisons, such as of a command that the agent ran with
//! the command in the log. Conditions pick out some of those comparisons. A condition, such as
//! `tool: ^Edit$`, is a key and a regular expression. The key names a value of the comparison or of
//! its run. A gap or a mapping applies only if all of its conditions match.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use regex::Regex;
use strum::IntoEnumIterator;

use super::regex_budget::RegexSizeBudget;
use super::yaml;
use crate::base::file::{FileError, spelling_suggestion};

/// The path that is passed for a gap or mapping file that is built into this program. A test
/// validates the patterns in those files, so they are not validated again when they are parsed.
pub(super) const SHIPPED_FILE_PATH: &str = "shipped";

/// The name of a value that a condition can test.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ConditionKey {
    /// The value according to the agent's own output and session files. For a `beacon` command,
    /// what was expected. For a secret, the values are the secret and the 40 bytes before it.
    Did,
    /// The value that the agent sent to Beacon. For a field, the record that it is compared with
    /// (`sent`, or else `did`) also tests the expected value.
    Sent,
    /// The value in Beacon's log. For a `beacon` command, what was found.
    Logged,
    /// The value that a destination such as Splunk received.
    Forwarded,
    /// The value that the judge expected.
    Expected,
    /// What the comparison is about, as its finding names it. Empty for a prompt or a tool call.
    Subject,
    /// The dotted path of the logged field.
    Field,
    /// What a wrong logged value was copied from, such as `tool_input.command`.
    CopyOf,
    /// The kind of thing that the event reports, such as `result` or `hook-after`.
    Kind,
    /// The agent's name for the telemetry record that it sent.
    Record,
    /// The name of the tool that the agent called.
    Tool,
    /// What the tool does, such as `shell`, `read` or `mcp`.
    ToolKind,
    /// The action with which the event was logged.
    Action,
    /// `added` for an event beside the source's own, and `sync` for one from the session files.
    Route,
    /// Whether the record is one of the `logs`, the `metrics` or the `traces`.
    Signal,
    /// The severity with which a log record was sent.
    Severity,
    /// `yes` if the source reports that a call, the model or the session failed.
    Failed,
    /// The exit code that the agent reported for a command.
    ExitCode,
    /// Whether a permission decision `allowed` or `denied` its call.
    Decision,
    /// The command that the tool was to run.
    Command,
    /// The file path that the tool was used on.
    Path,
    /// How the tool call ended, such as `succeeded` or `denied`. The others are `failed`,
    /// `refused`, `interrupted`, `unanswered` and `unfinished`.
    Fate,
    /// Whether a metric's data point is a `delta` or a `cumulative` total.
    Temporality,
    /// `continued` for a cumulative data point that follows an earlier one in its series.
    Series,
    /// The other part of Beacon that logged the same thing: `hook` (a program that the agent calls
    /// around each step) or `collector` (the server that receives its telemetry).
    AlsoBy,
    /// What a hook printed on stderr, or `not recorded`.
    Stderr,
    /// `rotated` if Beacon rotated its log during the run.
    Log,
    /// `installed` if the agent's settings had Beacon's hooks.
    Hooks,
    /// `closing` for a step after which the agent made no further tool call.
    Moment,
    /// `over 4 MiB` for a telemetry record that the agent sent in a request of that size.
    Export,
    /// The collector that the run used: `beacon`, or `reference` for our own substitute.
    Collector,
    /// The destinations that Beacon forwarded to, such as `splunk,falcon`.
    Destinations,
    /// The id of the scenario that was run.
    Scenario,
    /// How Beacon was run: under `beacon ci exec` (`ci`), or installed for a `user` or the
    /// `system`.
    Via,
    /// The name of the agent that was run.
    Agent,
    /// The version of that agent, such as `2.1.220`.
    AgentVersion,
    /// An attribute of the telemetry record that the agent sent, written `sent.NAME`.
    #[strum(serialize = "sent.NAME")]
    Attribute(String),
}

impl ConditionKey {
    /// Returns the key that is written as `name` in a file, or `None` if there is no such key.
    fn from_name(name: &str) -> Option<Self> {
        if let Some(attribute) = name.strip_prefix("sent.") {
            return Some(Self::Attribute(attribute.to_owned()));
        }
        Self::iter().find(|key| <&str>::from(key) == name)
    }
}

/// Returns a pattern that matches exactly these values, such as `^(Edit|Write)$`.
pub fn exact_pattern<'a>(values: impl IntoIterator<Item = &'a str>) -> String {
    let mut escaped_values = Vec::new();
    for value in values {
        // A hyphen needs no escape outside a character class, and reads better without one.
        escaped_values.push(regex::escape(value).replace("\\-", "-"));
    }
    match escaped_values.as_slice() {
        [only_value] => format!("^{only_value}$"),
        _ => format!("^({})$", escaped_values.join("|")),
    }
}

/// Returns the JSON Schema of a set of conditions.
pub(super) fn conditions_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let names: Vec<&str> = ConditionKey::iter().map(Into::into).collect();
    schemars::json_schema!({
        "type": "object",
        "propertyNames": { "anyOf": [{ "enum": names }, { "pattern": "^sent\\.." }] },
        "additionalProperties": { "type": "string" },
    })
}

/// A regular expression that is compiled when it is first needed. Most gaps are about an agent
/// other than the one being run, so most patterns are never compiled. Clones share the result.
#[derive(Clone)]
pub struct LazyRegex {
    pattern: Arc<str>,
    compiled: Arc<OnceLock<Result<Regex, regex::Error>>>,
}

/// Shows only the pattern, so that the text is the same whether or not it has been compiled.
impl std::fmt::Debug for LazyRegex {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:?}", self.pattern)
    }
}

impl LazyRegex {
    pub(super) fn new(pattern: &str) -> Self {
        Self {
            pattern: pattern.into(),
            compiled: Arc::default(),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.pattern
    }

    /// Whether the pattern matches `value`. A pattern that does not compile matches nothing.
    pub fn is_match(&self, value: &str) -> bool {
        if let Some(word) = self.exact_word() {
            return word == value;
        }
        let compiled = self.compiled.get_or_init(|| Regex::new(&self.pattern));
        compiled.as_ref().is_ok_and(|regex| regex.is_match(value))
    }

    /// Returns the word in a pattern of the form `^word$`, which can be tested without compiling.
    fn exact_word(&self) -> Option<&str> {
        let word = self.pattern.strip_prefix('^')?.strip_suffix('$')?;
        word.chars().all(char::is_alphanumeric).then_some(word)
    }
}

/// One condition: the value that `key` names must match `regex`.
#[derive(Clone, Debug)]
struct KeyedCondition {
    key: ConditionKey,
    regex: LazyRegex,
}

/// A list of conditions that must all be met. An empty list is always met.
#[derive(Clone, Debug, Default)]
pub struct ConditionSet {
    conditions: Vec<KeyedCondition>,
}

impl ConditionSet {
    /// Validates the conditions that a file has under the YAML key `section`, such as `when`.
    /// The file's `path` and `text` are used to say where an error is.
    pub fn parse(
        patterns_by_name: &BTreeMap<String, String>,
        section: &str,
        path: &Path,
        text: &str,
    ) -> Result<Self, FileError> {
        let is_shipped = path == Path::new(SHIPPED_FILE_PATH);
        let mut budget = RegexSizeBudget::default();
        let mut conditions = Vec::new();

        for (name, pattern) in patterns_by_name {
            let error = |message: &str, fix: &str| {
                let line = yaml::line_of_key(text, &format!("{section}.{name}"));
                FileError::new(path, line, message).with_fix(fix)
            };

            let Some(key) = ConditionKey::from_name(name) else {
                let known_names: Vec<&str> = ConditionKey::iter().map(Into::into).collect();
                let fix = spelling_suggestion(name, &known_names);
                return Err(error(&format!("unknown condition `{name}`"), &fix));
            };
            if pattern.is_empty() {
                let fix = "write `^$` for an empty value";
                return Err(error("an empty pattern matches everything", fix));
            }
            if !is_shipped && let Err([message, fix]) = budget.check(pattern) {
                return Err(error(&message, &fix));
            }

            let regex = LazyRegex::new(pattern);
            conditions.push(KeyedCondition { key, regex });
        }
        Ok(Self { conditions })
    }

    /// Whether every condition matches the value that `value_of` returns for its key. A missing
    /// value is matched as an empty string.
    pub fn are_met<'a>(&self, value_of: impl Fn(&ConditionKey) -> Option<Cow<'a, str>>) -> bool {
        self.conditions.iter().all(|condition| {
            let value = value_of(&condition.key).unwrap_or_default();
            condition.regex.is_match(&value)
        })
    }

    /// Whether the conditions could be met when `key` has this value. Other keys are ignored. The
    /// judge uses this to set aside the gaps that are about other agents.
    pub fn can_match_value(&self, key: &ConditionKey, value: &str) -> bool {
        self.conditions
            .iter()
            .filter(|condition| condition.key == *key)
            .all(|condition| condition.regex.is_match(value))
    }

    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty()
    }

    pub fn has_condition_on(&self, key: &ConditionKey) -> bool {
        self.conditions
            .iter()
            .any(|condition| condition.key == *key)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn parse_conditions(conditions: &[(&str, &str)]) -> Result<ConditionSet, FileError> {
        let patterns_by_name = conditions
            .iter()
            .map(|(name, pattern)| (name.to_string(), pattern.to_string()))
            .collect();
        ConditionSet::parse(&patterns_by_name, "when", Path::new("gap.yaml"), "")
    }

    /// Whether the conditions are met by a comparison whose only value is the tool name `Edit`.
    fn are_met_by_edit(conditions: &[(&str, &str)]) -> bool {
        let conditions = parse_conditions(conditions).unwrap();
        conditions.are_met(|key| (*key == ConditionKey::Tool).then_some("Edit".into()))
    }

    #[test]
    fn every_condition_must_match() {
        assert!(are_met_by_edit(&[("tool", "^(Edit|Write)$")]));
        assert!(!are_met_by_edit(&[("tool", "^Edit$"), ("path", "txt")]));
    }

    #[test]
    fn a_missing_value_is_matched_as_empty() {
        assert!(are_met_by_edit(&[("logged", "^$")]));
        assert!(!are_met_by_edit(&[("logged", ".")]));
    }

    #[test]
    fn a_sent_attribute_is_tested_by_its_name() {
        let conditions = parse_conditions(&[("sent.success", "^false$")]).unwrap();
        assert!(conditions.has_condition_on(&ConditionKey::Attribute("success".to_owned())));
        assert!(!conditions.has_condition_on(&ConditionKey::Sent));
    }

    #[test]
    fn one_value_is_tested_only_against_the_conditions_on_its_key() {
        let conditions = parse_conditions(&[("agent", "^a$"), ("tool", "^Edit$")]).unwrap();
        assert!(conditions.can_match_value(&ConditionKey::Agent, "a"));
        assert!(!conditions.can_match_value(&ConditionKey::Agent, "b"));
    }

    #[test]
    fn an_unknown_key_or_an_invalid_pattern_is_refused() {
        assert!(parse_conditions(&[("tol", "^Edit$")]).is_err());
        assert!(parse_conditions(&[("tool", "(")]).is_err());
    }

    proptest! {
        #![proptest_config(Config {
            cases: 256,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn the_exact_word_shortcut_agrees_with_the_compiled_pattern(
            pattern in r"\^?[ab.|]{0,2}\$?",
            value in "[ab\n]{0,2}",
        ) {
            let expected = Regex::new(&pattern).unwrap().is_match(&value);
            prop_assert_eq!(LazyRegex::new(&pattern).is_match(&value), expected);
        }
    }
}
