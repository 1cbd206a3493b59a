//! `beacon ci exec`: a temporary collector around one command.

use super::GUEST_BIN;
use crate::agent::AgentName;
use crate::record::Via;
use crate::sandbox::{Command, Output, User};

pub const LOG: &str = "/var/tmp/beacon-sandbox/ci/runtime.jsonl";

/// Its own validation is off: it fails a complete log whose session began and ended within one
/// clock second, and our judge checks more.
pub fn exec(agent: AgentName, child: impl IntoIterator<Item = impl Into<String>>) -> Command {
    // A replay needs only the collector, which is the same for every agent.
    let agent = if agent.get().paths().contains(&Via::Ci) { agent } else { AgentName::default() };
    Command::new(User::Agent, [format!("{GUEST_BIN}/beacon")])
        .args(["ci", "exec", "--harness", &agent.to_string(), "--log-path", LOG, "--require-telemetry=false", "--"])
        .args(child)
}

pub fn never_started(output: &Output) -> String {
    format!("`beacon ci exec` ended with exit {} before it started its command: {}", output.code, output.summary())
}
