//! `fingerprint.json`: the counts from which the Go tool's `diff` works.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::verdict::VerdictOutcome;

#[rustfmt::skip]
pub const TRACKED_FIELDS: [&str; 18] = [
    "session.id", "harness.name", "prompt.text", "command.command", "command.exit_code", "command.duration_ms",
    "file.path", "file.operation", "tool.name", "tool.command", "approval.decision", "model", "repository", "branch",
    "trace.id", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "gen_ai.usage.cost_usd",
];

/// The Go tool writes `null` for a map with nothing in it.
type FingerprintCounts = Option<BTreeMap<String, u64>>;

/// The outline of a run, as the Go tool saves it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunFingerprint {
    pub scenario: String,
    pub outcome: VerdictOutcome,
    pub actions: FingerprintCounts,
    pub harnesses: FingerprintCounts,
    /// Events per tracked field, zeros kept.
    pub populated_fields: FingerprintCounts,
    pub event_count: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quiescence_seconds: Option<String>,
}
