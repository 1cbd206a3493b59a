//! One item of a mapping file, as it is written. The comments on its keys are also the descriptions
//! in the JSON Schema of mapping files.

use std::collections::BTreeMap;
use std::ops::Not;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{ActionMeaning, BeaconBehaviour, EventFact, EventKindSet};
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::condition::conditions_schema;
use crate::format::scenario::{JudgeRule, lenient};

/// The value of `describes` in a file that the `accept` command wrote.
pub const THIS_CHECKOUT: &str = "this checkout";

/// The value of `limit` for a text that is never cut.
pub const NO_LIMIT: &str = "none";

/// One of Beacon's conventions.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a mapping, with `reason` and a key such as `field`, `dropped` or `adds`"
)]
pub struct MappingItem {
    /// Only in a file's first item: the commit that the file describes, or `this checkout`.
    pub describes: Option<String>,
    /// With `describes`: the agents whose runs have been accepted.
    #[serde(
        deserialize_with = "lenient::list",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "lenient::list_schema")]
    pub agents: Vec<String>,

    /// The dotted path of a field of the log.
    pub field: Option<String>,
    /// The action of an extra event that Beacon logs, in addition to a record's own event or by
    /// itself. `optional` allows the event without requiring it, and `absent` takes it back.
    pub adds: Option<String>,
    /// Whether Beacon deliberately leaves the matching records out of its log. This holds only for
    /// a minor kind of record, or if another event reports the same thing.
    #[serde(deserialize_with = "optional_flag")]
    pub dropped: Option<bool>,
    /// Something that Beacon does outside its log. `is` and `may` list the values that describe it.
    pub behaviour: Option<BeaconBehaviour>,
    /// The actions to which `means` gives a meaning.
    #[serde(
        deserialize_with = "lenient::list",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "lenient::list_schema")]
    pub actions: Vec<String>,
    /// What an event with one of `actions` claims to have happened.
    pub means: Option<ActionMeaning>,
    /// The text fields that a valid event has. `is` or `one_of` limits their values.
    #[serde(
        deserialize_with = "lenient::list",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "lenient::list_schema")]
    pub validates: Vec<String>,
    /// The actions whose repeated reports count once towards a scenario's expectations.
    #[serde(
        deserialize_with = "lenient::list",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "lenient::list_schema")]
    pub deduplicates: Vec<String>,
    /// With `deduplicates`: how far apart in time two reports of the same thing may be.
    pub within_seconds: Option<u32>,
    /// With `deduplicates`: the fields that are equal in two reports of the same thing.
    #[serde(
        deserialize_with = "lenient::list",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "lenient::list_schema")]
    pub same: Vec<String>,

    /// The kinds of event that this mapping applies to. The field is then allowed on no other kind,
    /// unless another mapping says so.
    #[serde(
        deserialize_with = "lenient::list",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "kinds_schema")]
    pub kinds: Vec<String>,
    /// Further kinds of event that may have the field. `accept` makes it required on those that do.
    #[serde(
        deserialize_with = "lenient::list",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "kinds_schema")]
    pub optional_kinds: Vec<String>,
    /// Conditions that must all hold. Each key names a value, and has a regular expression that the
    /// value must match.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "conditions_schema")]
    pub when: BTreeMap<String, String>,

    /// The field's value, or the values that describe a `behaviour`.
    pub is: Option<Value>,
    /// The values that the field may have.
    pub one_of: Option<Vec<Value>>,
    /// Further values that the field may have, besides what an earlier mapping says.
    pub also: Option<Vec<Value>>,
    /// Where the field's value comes from: the name of a known fact, `sent.NAME`, `hook.NAME` or
    /// `source`. The field may be left out if the source has no such value, and a count if it is
    /// zero. `sent.NAME` is an attribute of the record, `hook.NAME` is a dotted path in the hook's
    /// input, and `source` is whatever the field holds on other kinds of event.
    #[schemars(schema_with = "origin_schema")]
    pub from: Option<String>,
    /// The field's text, in which `{{FACT}}` stands for a fact.
    pub template: Option<String>,
    /// A regular expression that the field's text matches.
    pub matches: Option<String>,
    /// The field is logged, with any value.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "Not::not")]
    pub present: bool,
    /// The field, or the added event, is not logged.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "Not::not")]
    pub absent: bool,
    /// The field, or the added event, may be logged or left out.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "Not::not")]
    pub optional: bool,
    /// No two events of a run have the same value.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "Not::not")]
    pub unique: bool,
    /// Each event has a greater value than the one before it in its session.
    #[serde(deserialize_with = "lenient::flag", skip_serializing_if = "Not::not")]
    pub increasing: bool,
    /// The number of bytes at which texts are cut, or `none`. The `field` may end in `*`, or be
    /// `whole-event` for the size of a line.
    #[schemars(schema_with = "limit_schema")]
    pub limit: Option<Value>,
    /// Further values of a `behaviour`, which are allowed but not required.
    #[serde(
        deserialize_with = "lenient::list",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "lenient::list_schema")]
    pub may: Vec<String>,
    /// The check under which a wrong value is reported, for a field that is not copied from a fact.
    #[schemars(with = "Option<String>")]
    pub rule: Option<JudgeRule>,

    /// Why Beacon does this. Required, unless the file starts with `describes`.
    #[serde(deserialize_with = "lenient::text")]
    pub reason: Option<String>,
}

impl MappingItem {
    /// Returns what the item says of its subject, on one line, such as `must hold call.id`.
    pub fn statement(&self) -> String {
        let Ok(Value::Object(keys)) = serde_json::to_value(self) else {
            return String::new();
        };
        let mut parts = Vec::new();
        for (key, value) in &keys {
            match key.as_str() {
                "field" | "behaviour" | "kinds" | "optional_kinds" | "when" | "reason" => {}
                "adds" => parts.push(format!("on {}", self.kinds.join(", "))),
                "from" => parts.push(format!("must hold {}", value_to_text(value))),
                _ if *value == true && key != "is" => parts.push(key.clone()),
                _ => parts.push(format!("{key} {}", value_to_text(value))),
            }
        }
        parts.join(", ")
    }
}

fn optional_flag<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<bool>, D::Error> {
    lenient::flag(deserializer).map(Some)
}

fn kinds_schema(_: &mut SchemaGenerator) -> Schema {
    let names: Vec<&str> = EventKindSet::all_names().map(|(name, _)| name).collect();
    json_schema!({
        "anyOf": [{ "enum": names }, { "type": "array", "items": { "enum": names } }],
    })
}

fn origin_schema(_: &mut SchemaGenerator) -> Schema {
    let mut names: Vec<&str> = EventFact::all().into_iter().map(EventFact::name).collect();
    names.push("source");
    json_schema!({
        "anyOf": [{ "enum": names }, { "type": "string", "pattern": "^(sent|hook)\\.." }],
    })
}

fn limit_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [{ "type": "integer", "minimum": 1 }, { "const": NO_LIMIT }] })
}
