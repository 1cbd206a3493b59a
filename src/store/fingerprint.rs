//! Defines `fingerprint.json`, a small summary of a run: its outcome and counts of its events.
//!
//! The Go version of this tool compares runs by this file, so the format must stay compatible with
//! that version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::verdict::VerdictOutcome;

/// The fields of Beacon's log that a fingerprint tracks. For each, it counts the events that have a
/// value there.
pub const TRACKED_FIELDS: [&str; 18] = [
    "session.id",
    "harness.name",
    "prompt.text",
    "command.command",
    "command.exit_code",
    "command.duration_ms",
    "file.path",
    "file.operation",
    "tool.name",
    "tool.command",
    "approval.decision",
    "model",
    "repository",
    "branch",
    "trace.id",
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.cost_usd",
];

/// Numbers of events by name. The format allows `null` in place of an empty map.
type FingerprintCounts = Option<BTreeMap<String, u64>>;

/// The content of `fingerprint.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunFingerprint {
    /// The id of the scenario that was played.
    pub scenario: String,
    pub outcome: VerdictOutcome,
    /// How many events were logged with each action, such as `command.executed`.
    pub actions: FingerprintCounts,
    /// How many events were logged for each harness, which is Beacon's word for an agent.
    pub harnesses: FingerprintCounts,
    /// How many events have a value in each of the [`TRACKED_FIELDS`]. Counts of zero are included.
    pub populated_fields: FingerprintCounts,
    /// How many events the log has in all.
    pub event_count: u64,
    /// How long the log took to stop growing, or `None` if the run did not measure that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quiescence_seconds: Option<String>,
}
