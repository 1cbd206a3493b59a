//! Known gaps: the narrow ways in which today's Beacon is known to break a rule.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::file::{Flaw, suggest};
use super::{is_safe_id, lenient, validate, yaml};

/// A rule that every run is held to, with no expectation needed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Rule {
    Sent,
    Present,
    Once,
    Invented,
    Order,
    Session,
    Time,
    Action,
    Decision,
    Command,
    Prompt,
    Path,
    Mcp,
    Field,
    Usage,
    Failure,
    Secret,
    Hooks,
    Leftovers,
}

/// Something known about one comparison, which a gap's conditions can test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    Did,
    Sent,
    Logged,
    /// The dotted path of the logged field.
    Field,
    /// The sent attribute of which the logged value is a copy.
    CopyOf,
    /// An attribute of the sent record.
    Attribute(String),
}

/// The attributes of a sent record that the judge keeps, and so those that a gap can test.
pub const KEPT_ATTRIBUTES: [&str; 16] = [
    "tool_name",
    "tool_use_id",
    "tool_input",
    "tool_parameters",
    "success",
    "decision",
    "source",
    "duration_ms",
    "prompt",
    "model",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_creation_tokens",
    "cost_usd",
    "hook_event",
];

const FACTS: [(&str, Fact); 5] = [
    ("did", Fact::Did),
    ("sent", Fact::Sent),
    ("logged", Fact::Logged),
    ("field", Fact::Field),
    ("copy_of", Fact::CopyOf),
];

/// All must match.
pub type Conditions = Vec<(Fact, Regex)>;

#[derive(Clone, Debug)]
pub struct Gap {
    pub path: PathBuf,
    pub id: String,
    pub rule: Rule,
    pub reason: String,
    /// The id of a scenario that shows it.
    pub scenario: String,
    /// The situation in which Beacon goes wrong. A run that has it and is right has fixed the gap.
    pub when: Conditions,
    /// The way in which it goes wrong. Any other way still fails.
    pub excuses: Conditions,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a known gap, with `id`, `rule`, `excuses`, `reason` and `scenario`")]
struct Written {
    id: String,
    rule: Rule,
    #[serde(default)]
    when: BTreeMap<String, String>,
    excuses: BTreeMap<String, String>,
    #[serde(deserialize_with = "lenient::required_text")]
    reason: String,
    #[serde(deserialize_with = "lenient::required_text")]
    scenario: String,
}

impl Gap {
    pub fn parse(path: &Path, text: &str) -> Result<Self, Flaw> {
        let Written { id, rule, when, excuses, reason, scenario } = yaml::parse(path, text)?;
        let flaw = |key: &str, what: &str, fix: &str| Flaw::new(path, yaml::line_of(text, key), what).fix(fix);
        let conditions = |key: &str, written: &BTreeMap<String, String>| {
            let condition = |(name, pattern): (&String, &String)| {
                let key = format!("{key}.{name}");
                let fact = fact(name).map_err(|fix| flaw(&key, &format!("unknown condition `{name}`"), &fix))?;
                if pattern.is_empty() {
                    return Err(flaw(&key, "an empty pattern matches everything", "write `^$` for an empty value"));
                }
                Ok((fact, Regex::new(pattern).map_err(|error| flaw(&key, &validate::bad_regex(&error), "correct it"))?))
            };
            written.iter().map(condition).collect::<Result<Conditions, Flaw>>()
        };
        if !is_safe_id(&id) {
            return Err(flaw("id", "the id is no safe name", "use letters, digits, `.`, `_` and `-`"));
        }
        if excuses.is_empty() {
            return Err(flaw("excuses", "`excuses` is empty, which would excuse everything", "say what is logged"));
        }
        if let Some((key, _)) = [("reason", &reason), ("scenario", &scenario)].iter().find(|(_, text)| text.is_empty())
        {
            return Err(flaw(key, &format!("`{key}` is blank"), "say what goes wrong, and which scenario shows it"));
        }
        let (when, excuses) = (conditions("when", &when)?, conditions("excuses", &excuses)?);
        Ok(Self { path: path.to_owned(), id, rule, reason: reason.trim().to_owned(), scenario, when, excuses })
    }
}

/// The error is advice.
fn fact(name: &str) -> Result<Fact, String> {
    let attributes = KEPT_ATTRIBUTES.into_iter().chain(["event.name"]);
    let mut facts: Vec<(String, Fact)> = FACTS.into_iter().map(|(name, fact)| (name.to_owned(), fact)).collect();
    facts.extend(attributes.map(|key| (format!("sent.{key}"), Fact::Attribute(key.to_owned()))));
    let found = facts.iter().find(|(known, _)| known == name).map(|(_, fact)| fact.clone());
    found.ok_or_else(|| suggest(name, &facts.iter().map(|(known, _)| known.as_str()).collect::<Vec<_>>()))
}
