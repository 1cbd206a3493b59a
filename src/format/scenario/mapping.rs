//! Mappings: a contributor's word that Beacon now logs something differently, on purpose.
//!
//! A mapping excuses nothing. It changes what the judge expects, and a Beacon that then logs the old way fails.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::condition::ConditionSet;
use super::{lenient, yaml};
use crate::base::file::FileError;

/// One declared change.
#[derive(Clone, Debug)]
pub struct EventMapping {
    pub path: PathBuf,
    /// The events that it is about.
    pub when: ConditionSet,
    pub change: MappingChange,
    pub reason: String,
}

/// What is different.
#[derive(Clone, Debug, PartialEq)]
pub enum MappingChange {
    /// The field with this dotted path holds something else.
    Field(String, MappedFieldValue),
    /// These records are no longer logged.
    Dropped,
    /// Beacon writes events with this action by itself.
    AddedAction(String),
}

/// What a field holds.
#[derive(Clone, Debug, PartialEq)]
pub enum MappedFieldValue {
    Literal(Value),
    /// A copy of this attribute of the sent record.
    SentAttribute(String),
    /// What it holds on other kinds of event.
    UsualSource,
    Absent,
}

/// A mapping as its file has it.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a mapping, with `reason` and one of `field`, `dropped` and `adds`"
)]
struct EventMappingYaml {
    #[serde(default)]
    when: BTreeMap<String, String>,
    field: Option<String>,
    is: Option<Value>,
    from: Option<String>,
    #[serde(default, deserialize_with = "lenient::flag")]
    absent: bool,
    #[serde(default, deserialize_with = "lenient::flag")]
    dropped: bool,
    adds: Option<String>,
    #[serde(deserialize_with = "lenient::required_text")]
    reason: String,
}

impl EventMappingYaml {
    /// The error is what is wrong, and the fix.
    fn change(&self) -> Result<MappingChange, [&'static str; 2]> {
        let content = match (&self.is, self.from.as_deref(), self.absent) {
            (None, None, false) => None,
            (Some(value), None, false) => Some(MappedFieldValue::Literal(value.clone())),
            (None, Some("source"), false) => Some(MappedFieldValue::UsualSource),
            (None, Some(from), false) => {
                let unknown = [
                    "`from` names no source",
                    "write `source`, or `sent.` and the name of an attribute",
                ];
                Some(MappedFieldValue::SentAttribute(
                    from.strip_prefix("sent.").ok_or(unknown)?.to_owned(),
                ))
            }
            (None, None, true) => Some(MappedFieldValue::Absent),
            _ => {
                return Err([
                    "a field can hold only one thing",
                    "keep one of `is`, `from` and `absent`",
                ]);
            }
        };
        match (&self.field, content, self.dropped, &self.adds) {
            (Some(field), Some(content), false, None) => {
                Ok(MappingChange::Field(field.clone(), content))
            }
            (Some(_), None, false, None) => Err([
                "it does not say what the field holds",
                "add `is`, `from` or `absent`",
            ]),
            (None, None, true, None) if self.when.is_empty() => {
                Err(["this would drop every record", "add `when`"])
            }
            (None, None, true, None) => Ok(MappingChange::Dropped),
            (None, None, false, Some(action)) => Ok(MappingChange::AddedAction(action.clone())),
            _ => Err([
                "a mapping says one thing",
                "give exactly one of `field`, `dropped` and `adds`",
            ]),
        }
    }
}

impl EventMapping {
    /// Reads a file, which is a list.
    pub fn parse_all(path: &Path, text: &str) -> Result<Vec<Self>, FileError> {
        let mapping = |(index, written): (usize, &EventMappingYaml)| {
            let flaw = |[what, fix]: [&str; 2]| {
                FileError::new(path, yaml::line_of_key(text, &format!("[{index}]")), what)
                    .with_fix(fix)
            };
            if written.reason.is_empty() {
                return Err(flaw([
                    "`reason` is blank",
                    "say why Beacon logs this differently",
                ]));
            }
            Ok(Self {
                path: path.to_owned(),
                when: ConditionSet::parse(&written.when, &format!("[{index}].when"), path, text)?,
                change: written.change().map_err(flaw)?,
                reason: written.reason.trim().to_owned(),
            })
        };
        yaml::parse::<Vec<EventMappingYaml>>(path, text)?
            .iter()
            .enumerate()
            .map(mapping)
            .collect()
    }

    /// The action that it tells of, if it tells of one.
    pub fn declared_action(&self) -> Option<&str> {
        match &self.change {
            MappingChange::AddedAction(action) => Some(action),
            MappingChange::Field(field, MappedFieldValue::Literal(action))
                if field == "event.action" =>
            {
                action.as_str()
            }
            _ => None,
        }
    }
}
