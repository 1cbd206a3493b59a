//! The fixtures in a checkout's rule files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::file::{read_text, suggest};
use crate::base::problem::{Context, Problem, Result};
use crate::format::scenario::yaml;

const ENDING: &str = ".rule.yaml";

/// Some ready-made events, and what one rule must say of them.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Fixture {
    /// The rule's id.
    #[serde(skip_deserializing)]
    pub rule: String,
    #[serde(rename(serialize = "fixture"))]
    pub name: String,
    /// The text of the rule's conditions.
    #[serde(skip)]
    pub conditions: String,
    pub verdict: Wanted,
    pub events: Vec<Value>,
}

/// Whether a rule must fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    Match,
    NoMatch,
}

/// The part of a rule file that we read.
#[derive(Deserialize)]
struct RuleFile {
    id: String,
    #[serde(default, rename = "match")]
    condition: Value,
    #[serde(default)]
    correlation: Value,
    tests: Vec<Fixture>,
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
pub fn read(folder: &Path, ids: &[String]) -> Result<Vec<Fixture>> {
    let parse = |path: &PathBuf| Ok(yaml::parse::<RuleFile>(path, &read_text(path)?)?);
    let mut rules: Vec<RuleFile> = rule_files(folder)?
        .iter()
        .map(parse)
        .collect::<Result<_>>()?;
    rules.sort_by(|a, b| a.id.cmp(&b.id));
    let known: Vec<&str> = rules.iter().map(|rule| rule.id.as_str()).collect();
    if let Some(unknown) = ids.iter().find(|id| !known.contains(&id.as_str())) {
        return Err(Problem::new(format!(
            "no rule in {} is called `{unknown}`",
            folder.display()
        ))
        .fix(suggest(unknown, &known)));
    }
    rules.retain(|rule| ids.is_empty() || ids.contains(&rule.id));
    match rules.iter().find(|rule| rule.tests.is_empty()) {
        Some(bare) => {
            return Err(
                Problem::new(format!("the rule `{}` has no fixture", bare.id))
                    .fix("add one under `tests`"),
            );
        }
        None if rules.is_empty() => {
            return Err(
                Problem::new(format!("{} holds no *{ENDING}", folder.display())).fix("add a rule"),
            );
        }
        None => {}
    }
    let of_rule = |RuleFile {
                       id,
                       condition,
                       correlation,
                       tests,
                   }| {
        let conditions = format!("{condition} {correlation}");
        tests.into_iter().map(move |test| Fixture {
            rule: id.clone(),
            conditions: conditions.clone(),
            ..test
        })
    };
    Ok(rules.into_iter().flat_map(of_rule).collect())
}

/// The value at a dotted path of an event.
pub(super) fn at<'a>(event: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(event, |value, key| &value[key])
}

pub(super) fn text<'a>(event: &'a Value, path: &str) -> &'a str {
    at(event, path).as_str().unwrap_or_default()
}
