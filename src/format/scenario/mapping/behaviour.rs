//! The conventions that are about something other than the events in Beacon's log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that Beacon may do in more than one right way. A check describes the way that it saw
/// as a set of words, and a mapping says which words to expect.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum BeaconBehaviour {
    /// How a hook changes what the agent does, such as `put words before the model`.
    HookEffect,
}
