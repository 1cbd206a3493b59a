//! `beacon ci`: a temporary collector around one command, or between a start and a finish.

use std::collections::BTreeMap;

use super::command_runner::BeaconCommandRunner;
use super::forwarding::ForwardingConfig;
use super::{GUEST_BIN, GuestStepError};
use crate::agent::AgentName;
use crate::format::record::CollectionMode;
use crate::format::record::commands::find_json_in_output;
use crate::guest::provider::{GuestCommand, GuestCommandOutput, GuestUser};

pub const FOLDER: &str = "/var/tmp/beacon-sandbox/ci";
pub const LOG_PATH: &str = "/var/tmp/beacon-sandbox/ci/runtime.jsonl";
/// Its own validation fails a complete log whose session began and ended within one clock second, and our judge
/// checks more.
const NO_VALIDATION: &str = "--require-telemetry=false";

fn ci(verb: &str, agent: AgentName, forwarding: &ForwardingConfig<'_>) -> GuestCommand {
    // A replay needs only the collector, which is the same for every agent.
    let agent = if agent
        .adapter()
        .collection_modes()
        .contains(&CollectionMode::Ci)
    {
        agent
    } else {
        AgentName::default()
    };
    let command = GuestCommand::new(GuestUser::Agent, [format!("{GUEST_BIN}/beacon")]);
    forwarding.add_to_ci(command.args([
        "ci",
        verb,
        "--harness",
        agent.as_str(),
        "--log-path",
        LOG_PATH,
    ]))
}

pub fn exec_command(
    agent: AgentName,
    forwarding: &ForwardingConfig<'_>,
    child: impl IntoIterator<Item = impl Into<String>>,
) -> GuestCommand {
    ci("exec", agent, forwarding)
        .args([NO_VALIDATION, "--"])
        .args(child)
}

pub fn never_started_message(output: &GuestCommandOutput) -> String {
    format!(
        "`beacon ci exec` ended with exit {} before it started its command: {}",
        output.exit_code,
        output.summary()
    )
}

/// Gives the variables that a later step of a CI job would get.
pub async fn start(
    console: &BeaconCommandRunner<'_>,
    forwarding: &ForwardingConfig<'_>,
) -> Result<BTreeMap<String, String>, GuestStepError> {
    let output = console
        .run_checked(
            "ci start",
            &ci("start", console.agent, forwarding).args(["--json"]),
        )
        .await?;
    let exports = find_json_in_output(&output.stdout_text())
        .and_then(|mut answer| serde_json::from_value(answer.get_mut("exports")?.take()).ok());
    exports.ok_or_else(|| {
        GuestStepError::BeaconFailed(format!(
            "`beacon ci start --json` named no variables: {}",
            output.summary()
        ))
    })
}

pub fn finish_command(
    agent: AgentName,
    forwarding: &ForwardingConfig<'_>,
    exports: &BTreeMap<String, String>,
) -> GuestCommand {
    ci("finish", agent, forwarding)
        .args([NO_VALIDATION])
        .envs(exports)
}
