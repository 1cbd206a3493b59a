//! Defines the items under a scenario's `expect` key: events that Beacon must, or must not, log.
//!
//! A collection mode says how Beacon is run: under `beacon ci`, or installed for a user or for the
//! system. A known gap is a confirmed fault that does not fail a run.
//!
//! The doc comments on types that derive `JsonSchema` are shown to users by the `schema` command.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::lenient;
use crate::format::record::CollectionMode;

/// An event that must be logged. A single event must meet all of the conditions.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an expectation, with `action` and `why`"
)]
pub struct EventExpectation {
    /// The value of the event's `event.action`, such as `command.executed`.
    #[serde(deserialize_with = "lenient::required_text")]
    pub action: String,
    /// Text that must appear in the event, outside its `raw` field. It may appear decoded or as
    /// written. `raw` does not count because threat rules cannot read it.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub contains: Vec<String>,
    /// The dotted paths of fields that must be populated. A field is not populated if it is
    /// missing, null, blank, `{}` or `[]`. A path may lead into `raw`.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub fields: Vec<String>,
    /// Dotted paths, each with the value that the field must have. The type must match too. `null`
    /// means that the field is absent.
    #[serde(default)]
    pub equals: BTreeMap<String, serde_json::Value>,
    /// Dotted paths, each with a regular expression that the field's value must match. The
    /// expression is not anchored, and has no look-around.
    #[serde(default)]
    pub matches: BTreeMap<String, String>,
    /// The fewest events that must match. The default is 1. Two reports of one action count once if
    /// a mapping `deduplicates` them, or if a hook and the collector made them while the gap
    /// `hook-duplicates` is known.
    pub min_count: Option<i64>,
    /// The most events that may match. With 0, the event must be absent.
    pub max_count: Option<u64>,
    /// An action that must be logged earlier in the same session.
    #[serde(default, deserialize_with = "lenient::text")]
    pub after: Option<String>,
    /// Checks this expectation only in runs with this kind of model. The Go tool's runs count as
    /// live.
    pub only: Option<ModelRestriction>,
    /// Checks this expectation only in these collection modes, from `ci`, `user` and `system`. A
    /// replay checks it only if this lists the modes of both the recording and the replay.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub via: Vec<CollectionMode>,
    /// If true, checks this expectation only in runs in which the agent has Beacon's hooks.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub needs_hooks: bool,
    /// Checks this expectation only with these agents.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub agents: Vec<String>,
    /// If true, an unmet expectation is reported but does not fail the run.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub optional: bool,
    /// The id of a known gap that explains a failure of this expectation, so that the run still
    /// passes. This is needed only if the judge cannot repair the log of that gap, as for a secret
    /// or a run of the Go tool, or if your branch adds or edits the expectation.
    #[serde(default, deserialize_with = "lenient::text")]
    pub known_gap: Option<String>,
    /// Why the event matters. This is shown when the expectation is not met.
    #[serde(deserialize_with = "lenient::required_text")]
    pub why: String,
}

impl EventExpectation {
    /// Returns how many events must match. This is at least 1, whatever `min_count` says, unless
    /// `max_count: 0` forbids the event. In that case a positive `min_count` is returned as it is,
    /// so that validation can report the contradiction.
    pub fn min_matches(&self) -> u64 {
        let min_count = self
            .min_count
            .and_then(|count| u64::try_from(count).ok())
            .unwrap_or(0);
        if self.max_count == Some(0) {
            min_count
        } else {
            min_count.max(1)
        }
    }
}

/// The kind of model that an expectation is limited to: the scripted one, or the real (live) one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ModelRestriction {
    Scripted,
    Live,
}
