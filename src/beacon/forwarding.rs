//! The flags and environment variables that make Beacon forward its events to a destination such as
//! Splunk. The destinations are not the real services, but imitations that the run itself serves.
//!
//! HEC, in the names of the flags, is the HTTP Event Collector protocol that they speak.

use crate::format::record::forwarded::{FORWARDING_INDEX_NAME, ForwardDestination};
use crate::guest::provider::GuestCommand;

/// Where Beacon is to forward its events in one run. The default forwards nowhere.
#[derive(Clone, Copy, Default)]
pub struct ForwardingConfig<'a> {
    pub destinations: &'a [ForwardDestination],
    /// The run's random marker word, from which each destination's access token is derived.
    pub canary: &'a str,
}

impl ForwardingConfig<'_> {
    /// Adds each destination's flags to `beacon endpoint install` or `beacon endpoint repair`.
    pub fn add_to_install(&self, mut command: GuestCommand) -> GuestCommand {
        for destination in self.destinations {
            let url = destination.url();
            let token = destination.token(self.canary);
            command = command.args([
                format!("--{destination}-hec-endpoint={url}"),
                format!("--{destination}-hec-token={token}"),
                format!("--{destination}-index={FORWARDING_INDEX_NAME}"),
            ]);
        }
        command
    }

    /// Adds each destination's flags to a `beacon ci` command, which reads the token from an
    /// environment variable.
    pub fn add_to_ci(&self, mut command: GuestCommand) -> GuestCommand {
        for destination in self.destinations {
            let uppercase_name = destination.to_string().to_uppercase();
            let token_variable = format!("BEACON_CI_{uppercase_name}_HEC_TOKEN");
            command = command
                .args([
                    format!("--forward={destination}"),
                    format!("--forward-endpoint={}", destination.url()),
                ])
                .env(token_variable, destination.token(self.canary));
        }
        command
    }
}
