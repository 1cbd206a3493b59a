//! The errors that the tap, which records an agent's telemetry, noticed while it was recording.

use std::collections::BTreeSet;

/// What went wrong while the tap was recording. The default value means that nothing did.
#[derive(Debug, Default)]
pub struct TapErrorReport {
    /// The addresses, as `host:port`, that refused a connection because nothing listened there.
    /// Telemetry that was meant for one of them never reached Beacon.
    pub refused_addresses: BTreeSet<String>,
    /// The reason why the recording may be incomplete. If there were several, only one is kept.
    pub error: Option<String>,
}
