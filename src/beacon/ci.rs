//! `beacon ci`: a temporary collector around one command, or between a start and a finish.

use std::collections::BTreeMap;

use super::console::Console;
use super::forwarding::Forwarding;
use super::{Fault, GUEST_BIN};
use crate::agent::AgentName;
use crate::format::record::Via;
use crate::format::record::commands::json_in;
use crate::guest::provider::{Command, Output, User};

pub const FOLDER: &str = "/var/tmp/beacon-sandbox/ci";
pub const LOG: &str = "/var/tmp/beacon-sandbox/ci/runtime.jsonl";
/// Its own validation fails a complete log whose session began and ended within one clock second, and our judge
/// checks more.
const NO_VALIDATION: &str = "--require-telemetry=false";

fn ci(verb: &str, agent: AgentName, forwarding: &Forwarding<'_>) -> Command {
    // A replay needs only the collector, which is the same for every agent.
    let agent = if agent.get().paths().contains(&Via::Ci) {
        agent
    } else {
        AgentName::default()
    };
    let command = Command::new(User::Agent, [format!("{GUEST_BIN}/beacon")]);
    forwarding.add_to_ci(command.args(["ci", verb, "--harness", agent.as_str(), "--log-path", LOG]))
}

pub fn exec(
    agent: AgentName,
    forwarding: &Forwarding<'_>,
    child: impl IntoIterator<Item = impl Into<String>>,
) -> Command {
    ci("exec", agent, forwarding)
        .args([NO_VALIDATION, "--"])
        .args(child)
}

pub fn never_started(output: &Output) -> String {
    format!(
        "`beacon ci exec` ended with exit {} before it started its command: {}",
        output.code,
        output.summary()
    )
}

/// Gives the variables that a later step of a CI job would get.
pub async fn start(
    console: &Console<'_>,
    forwarding: &Forwarding<'_>,
) -> Result<BTreeMap<String, String>, Fault> {
    let output = console
        .require(
            "ci start",
            &ci("start", console.agent, forwarding).args(["--json"]),
        )
        .await?;
    let exports = json_in(&output.stdout_text())
        .and_then(|mut answer| serde_json::from_value(answer.get_mut("exports")?.take()).ok());
    exports.ok_or_else(|| {
        Fault::Beacon(format!(
            "`beacon ci start --json` named no variables: {}",
            output.summary()
        ))
    })
}

pub fn finish(
    agent: AgentName,
    forwarding: &Forwarding<'_>,
    exports: &BTreeMap<String, String>,
) -> Command {
    ci("finish", agent, forwarding)
        .args([NO_VALIDATION])
        .envs(exports)
}
