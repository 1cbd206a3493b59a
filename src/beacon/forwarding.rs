//! How Beacon is told to forward to the destinations that a run serves.

use crate::format::record::forwarded::{Destination, INDEX};
use crate::guest::provider::Command;

/// The destinations of one run.
#[derive(Clone, Copy, Default)]
pub struct Forwarding<'a> {
    pub destinations: &'a [Destination],
    /// From which their tokens follow.
    pub canary: &'a str,
}

impl Forwarding<'_> {
    pub fn add_to_install(&self, command: Command) -> Command {
        command.args(self.destinations.iter().flat_map(|to| {
            let (url, token) = (to.url(), to.token(self.canary));
            [
                format!("--{to}-hec-endpoint={url}"),
                format!("--{to}-hec-token={token}"),
                format!("--{to}-index={INDEX}"),
            ]
        }))
    }

    pub fn add_to_ci(&self, command: Command) -> Command {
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
