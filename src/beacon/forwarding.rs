//! How Beacon is told to forward to the destinations that a run serves.

use crate::format::record::forwarded::{FORWARDING_INDEX_NAME, ForwardDestination};
use crate::guest::provider::GuestCommand;

/// The destinations of one run.
#[derive(Clone, Copy, Default)]
pub struct ForwardingConfig<'a> {
    pub destinations: &'a [ForwardDestination],
    /// From which their tokens follow.
    pub canary: &'a str,
}

impl ForwardingConfig<'_> {
    pub fn add_to_install(&self, command: GuestCommand) -> GuestCommand {
        command.args(self.destinations.iter().flat_map(|to| {
            let (url, token) = (to.url(), to.token(self.canary));
            [
                format!("--{to}-hec-endpoint={url}"),
                format!("--{to}-hec-token={token}"),
                format!("--{to}-index={FORWARDING_INDEX_NAME}"),
            ]
        }))
    }

    pub fn add_to_ci(&self, command: GuestCommand) -> GuestCommand {
        self.destinations.iter().fold(command, |command, to| {
            let variable = format!("BEACON_CI_{}_HEC_TOKEN", to.to_string().to_uppercase());
            let flags = [
                format!("--forward={to}"),
                format!("--forward-endpoint={}", to.url()),
            ];
            command.args(flags).env(variable, to.token(self.canary))
        })
    }
}
