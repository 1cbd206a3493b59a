//! Loads the test fixtures from the threat rule files of a Beacon checkout.
//!
//! Threat rules are Beacon's own detection rules, which `beacon scan` applies to a log.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::file::{read_text, spelling_suggestion};
use crate::format::scenario::yaml;

const RULE_FILE_SUFFIX: &str = ".rule.yaml";

/// One test case of a threat rule: some hand-written log events, and whether the rule must fire on
/// them.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RuleFixture {
    /// The id of the rule that the fixture tests.
    #[serde(skip_deserializing)]
    pub rule: String,
    #[serde(rename(serialize = "fixture"))]
    pub name: String,
    /// The rule's `match` and `correlation` sections as text. It is searched for field names, to
    /// find out which fields the rule reads.
    #[serde(skip)]
    pub conditions: String,
    /// Whether the rule must fire on the events.
    pub verdict: ExpectedRuleMatch,
    pub events: Vec<Value>,
}

/// Whether a rule must fire on a fixture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExpectedRuleMatch {
    Match,
    NoMatch,
}

/// The keys of a rule file that are needed to test the rule. The others are ignored.
#[derive(Deserialize)]
struct ThreatRuleFile {
    id: String,
    /// The condition of a rule about a single event.
    #[serde(default, rename = "match")]
    condition: Value,
    /// The conditions of a rule about a sequence of events.
    #[serde(default)]
    correlation: Value,
    tests: Vec<RuleFixture>,
}

/// Returns the fixtures of the rules under `folder`, sorted by rule id. If `rule_ids` is not empty,
/// only those rules are included.
///
/// Fails if a rule file is invalid, an id is unknown, a selected rule has no fixture, or there is
/// no rule at all.
pub fn load_fixtures(folder: &Path, rule_ids: &[String]) -> Result<Vec<RuleFixture>> {
    let mut rules: Vec<ThreatRuleFile> = Vec::new();
    for path in find_rule_files(folder)? {
        rules.push(yaml::parse(&path, &read_text(&path)?)?);
    }
    rules.sort_by(|left, right| left.id.cmp(&right.id));

    let known_ids: Vec<&str> = rules.iter().map(|rule| rule.id.as_str()).collect();
    if let Some(unknown_id) = rule_ids.iter().find(|id| !known_ids.contains(&id.as_str())) {
        let message = format!(
            "no threat rule in {} is called `{unknown_id}`",
            folder.display()
        );
        return Err(UserError::new(message).with_fix(spelling_suggestion(unknown_id, &known_ids)));
    }

    if !rule_ids.is_empty() {
        rules.retain(|rule| rule_ids.contains(&rule.id));
    }
    if rules.is_empty() {
        let message = format!("{} contains no *{RULE_FILE_SUFFIX} file", folder.display());
        return Err(UserError::new(message).with_fix("add a threat rule there"));
    }

    let mut fixtures = Vec::new();
    for rule in rules {
        if rule.tests.is_empty() {
            let message = format!(
                "the threat rule `{}` has no fixture (example events to test it with)",
                rule.id
            );
            return Err(UserError::new(message).with_fix("add one under `tests`"));
        }
        let conditions = format!("{} {}", rule.condition, rule.correlation);
        for fixture in rule.tests {
            fixtures.push(RuleFixture {
                rule: rule.id.clone(),
                conditions: conditions.clone(),
                ..fixture
            });
        }
    }
    Ok(fixtures)
}

/// Returns the rule files in `folder` and in its subfolders.
fn find_rule_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder
        .read_dir()
        .context(format!("cannot list {}", folder.display()))?;

    let mut files = Vec::new();
    for entry in entries.flatten() {
        if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
            files.extend(find_rule_files(&entry.path())?);
        } else if entry
            .file_name()
            .to_string_lossy()
            .ends_with(RULE_FILE_SUFFIX)
        {
            files.push(entry.path());
        }
    }
    Ok(files)
}

/// Returns the value at a dotted path of an event, such as `file.path`, or null if there is none.
pub(super) fn value_at<'a>(event: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(event, |value, key| &value[key])
}

/// Returns the string at a dotted path of an event, or an empty string if there is none.
pub(super) fn text_at<'a>(event: &'a Value, path: &str) -> &'a str {
    value_at(event, path).as_str().unwrap_or_default()
}
