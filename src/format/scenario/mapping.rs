//! Parses mapping files. A mapping is a contributor's declaration that Beacon logs something
//! differently from before, on purpose.
//!
//! A mapping excuses nothing. It changes what the judge (which checks a saved run) expects, and a
//! Beacon that then logs the old way fails.
//!
//! Here a *record* is something that the agent sends to Beacon, such as one entry of its telemetry.
//! An *event* is what Beacon writes to its log, normally one for each record.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::condition::ConditionSet;
use super::{lenient, yaml};
use crate::base::file::{FileError, read_text};

/// One declared change in what Beacon logs.
#[derive(Clone, Debug)]
pub struct EventMapping {
    /// The file that declares the mapping.
    pub path: PathBuf,
    /// The conditions that select the records to which the mapping applies, such as
    /// `record: ^assistant_response$`. With no conditions, it applies to all.
    pub when: ConditionSet,
    pub change: MappingChange,
    /// The contributor's explanation of the change.
    pub reason: String,
}

/// The difference that a mapping declares.
#[derive(Clone, Debug, PartialEq)]
pub enum MappingChange {
    /// In the events for the selected records, the field with this dotted path holds this value.
    Field(String, MappedFieldValue),
    /// Beacon logs no event for the selected records.
    Dropped,
    /// Beacon writes events with this action by itself, with no record from the agent behind them.
    AddedAction(String),
}

/// The value that a mapping declares for a log field.
#[derive(Clone, Debug, PartialEq)]
pub enum MappedFieldValue {
    /// Exactly this value.
    Literal(Value),
    /// A copy of the attribute with this name in the record that the agent sent.
    SentAttribute(String),
    /// The field appears on a further kind of event, and is filled in the same way as on the
    /// others. This is written `from: source`.
    ///
    /// For example, if Beacon starts to put `gen_ai.request.model` on events about prompts, it must
    /// name the model there, just as it does on events about requests to the model.
    UsualSource,
    /// The field is not logged.
    Absent,
}

impl EventMapping {
    /// Reads a mapping file, which is a list of mappings. Stops at the first error.
    pub(super) fn read_all(path: &Path) -> Result<Vec<Self>, FileError> {
        Self::parse_all(path, &read_text(path)?)
    }

    /// Parses the text of the mapping file at `path`. Stops at the first error.
    pub fn parse_all(path: &Path, text: &str) -> Result<Vec<Self>, FileError> {
        let items: Vec<EventMappingYaml> = yaml::parse(path, text)?;

        let mut mappings = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let key = format!("[{index}]");
            let to_file_error = |error: InvalidMappingError| {
                yaml::error_at_key(path, text, &key, error.message).with_fix(error.fix)
            };

            if item.reason.is_empty() {
                return Err(to_file_error(InvalidMappingError {
                    message: "`reason` is blank",
                    fix: "say why Beacon logs this differently",
                }));
            }
            mappings.push(Self {
                path: path.to_owned(),
                when: ConditionSet::parse(&item.when, &format!("{key}.when"), path, text)?,
                change: item.to_change().map_err(to_file_error)?,
                reason: item.reason.trim().to_owned(),
            });
        }
        Ok(mappings)
    }

    /// Returns the value of `event.action` that the mapping introduces, if it introduces one.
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

/// What is wrong with one item of a mapping file, before its line is known.
struct InvalidMappingError {
    message: &'static str,
    fix: &'static str,
}

/// One item of a mapping file, as it is written.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a mapping, with `reason` and one of `field`, `dropped` and `adds`"
)]
struct EventMappingYaml {
    #[serde(default)]
    when: BTreeMap<String, String>,
    /// The dotted path of a changed field. One of `is`, `from` and `absent` gives its value.
    field: Option<String>,
    /// The field's literal value.
    is: Option<Value>,
    /// Where the field's value comes from: `sent.NAME` for an attribute of the record, or the word
    /// `source` for [`MappedFieldValue::UsualSource`].
    from: Option<String>,
    /// Whether the field is not logged.
    #[serde(default, deserialize_with = "lenient::flag")]
    absent: bool,
    /// Whether Beacon logs no event for the records that `when` selects.
    #[serde(default, deserialize_with = "lenient::flag")]
    dropped: bool,
    /// The action of events that Beacon writes by itself.
    adds: Option<String>,
    #[serde(deserialize_with = "lenient::required_text")]
    reason: String,
}

impl EventMappingYaml {
    /// Returns the declared change. Fails unless the keys declare exactly one.
    fn to_change(&self) -> Result<MappingChange, InvalidMappingError> {
        let field_value = self.to_field_value()?;
        match (&self.field, field_value, self.dropped, &self.adds) {
            (Some(field), Some(value), false, None) => {
                Ok(MappingChange::Field(field.clone(), value))
            }
            (Some(_), None, false, None) => Err(InvalidMappingError {
                message: "it does not say what the field holds",
                fix: "add `is`, `from` or `absent`",
            }),
            (None, None, true, None) if self.when.is_empty() => Err(InvalidMappingError {
                message: "this would drop every record",
                fix: "add `when`",
            }),
            (None, None, true, None) => Ok(MappingChange::Dropped),
            (None, None, false, Some(action)) => Ok(MappingChange::AddedAction(action.clone())),
            _ => Err(InvalidMappingError {
                message: "a mapping says one thing",
                fix: "give exactly one of `field`, `dropped` and `adds`",
            }),
        }
    }

    /// Returns the value that `is`, `from` or `absent` declares, or `None` if none of them is set.
    fn to_field_value(&self) -> Result<Option<MappedFieldValue>, InvalidMappingError> {
        let value = match (&self.is, self.from.as_deref(), self.absent) {
            (None, None, false) => return Ok(None),
            (Some(value), None, false) => MappedFieldValue::Literal(value.clone()),
            (None, Some("source"), false) => MappedFieldValue::UsualSource,
            (None, Some(source), false) => {
                let attribute = source.strip_prefix("sent.").ok_or(InvalidMappingError {
                    message: "`from` names no source",
                    fix: "write `source`, or `sent.` and the name of an attribute",
                })?;
                MappedFieldValue::SentAttribute(attribute.to_owned())
            }
            (None, None, true) => MappedFieldValue::Absent,
            _ => {
                return Err(InvalidMappingError {
                    message: "a field can hold only one thing",
                    fix: "keep one of `is`, `from` and `absent`",
                });
            }
        };
        Ok(Some(value))
    }
}
