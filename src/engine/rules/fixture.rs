//! The fixtures in a checkout's rule files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::file::{read_text, spelling_suggestion};
use crate::format::scenario::yaml;

const ENDING: &str = ".rule.yaml";

/// Some ready-made events, and what one rule must say of them.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RuleFixture {
    /// The rule's id.
    #[serde(skip_deserializing)]
    pub rule: String,
    #[serde(rename(serialize = "fixture"))]
    pub name: String,
    /// The text of the rule's conditions.
    #[serde(skip)]
    pub conditions: String,
    pub verdict: ExpectedRuleMatch,
    pub events: Vec<Value>,
}

/// Whether a rule must fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExpectedRuleMatch {
    Match,
    NoMatch,
}

/// The part of a rule file that we read.
#[derive(Deserialize)]
struct ThreatRuleFile {
    id: String,
    #[serde(default, rename = "match")]
    condition: Value,
    #[serde(default)]
    correlation: Value,
    tests: Vec<RuleFixture>,
}

fn rule_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder
        .read_dir()
        .context(format!("cannot list {}", folder.display()))?
        .flatten()
    {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(rule_files(&entry.path())?);
        } else if entry.file_name().to_string_lossy().ends_with(ENDING) {
            files.push(entry.path());
        }
    }
    Ok(files)
}

/// The fixtures of the rules with these ids, or of all, in the order of the ids.
pub fn load_fixtures(folder: &Path, ids: &[String]) -> Result<Vec<RuleFixture>> {
    let parse = |path: &PathBuf| Ok(yaml::parse::<ThreatRuleFile>(path, &read_text(path)?)?);
    let mut rules: Vec<ThreatRuleFile> = rule_files(folder)?
        .iter()
        .map(parse)
        .collect::<Result<_>>()?;
    rules.sort_by(|a, b| a.id.cmp(&b.id));
    let known: Vec<&str> = rules.iter().map(|rule| rule.id.as_str()).collect();
    if let Some(unknown) = ids.iter().find(|id| !known.contains(&id.as_str())) {
        return Err(UserError::new(format!(
            "no rule in {} is called `{unknown}`",
            folder.display()
        ))
        .with_fix(spelling_suggestion(unknown, &known)));
    }
    rules.retain(|rule| ids.is_empty() || ids.contains(&rule.id));
    match rules.iter().find(|rule| rule.tests.is_empty()) {
        Some(bare) => {
            return Err(
                UserError::new(format!("the rule `{}` has no fixture", bare.id))
                    .with_fix("add one under `tests`"),
            );
        }
        None if rules.is_empty() => {
            return Err(
                UserError::new(format!("{} holds no *{ENDING}", folder.display()))
                    .with_fix("add a rule"),
            );
        }
        None => {}
    }
    let of_rule = |ThreatRuleFile {
                       id,
                       condition,
                       correlation,
                       tests,
                   }| {
        let conditions = format!("{condition} {correlation}");
        tests.into_iter().map(move |test| RuleFixture {
            rule: id.clone(),
            conditions: conditions.clone(),
            ..test
        })
    };
    Ok(rules.into_iter().flat_map(of_rule).collect())
}

/// The value at a dotted path of an event.
pub(super) fn value_at<'a>(event: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(event, |value, key| &value[key])
}

pub(super) fn text_at<'a>(event: &'a Value, path: &str) -> &'a str {
    value_at(event, path).as_str().unwrap_or_default()
}
