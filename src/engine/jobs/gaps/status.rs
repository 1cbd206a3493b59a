//! What the saved runs say of a known gap.

use serde::Serialize;

/// Whether a gap occurred with the last build of Beacon that was tested for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum GapStatus {
    Occurred,
    /// The gap could have occurred, and did not.
    Fixed,
    /// No recent run could have shown the gap.
    #[default]
    #[strum(serialize = "not tested")]
    NotSeen,
    /// The user has declared the gap fixed, so it excuses nothing.
    Dropped,
}
