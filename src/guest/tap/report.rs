//! What the tap has to say besides the exports.

use std::collections::BTreeSet;

/// What went wrong while it listened.
#[derive(Debug, Default)]
pub struct TapErrorReport {
    /// Addresses where nothing listened.
    pub refused_addresses: BTreeSet<String>,
    /// Why its record may be incomplete.
    pub error: Option<String>,
}
