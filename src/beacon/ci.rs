//! The commands of `beacon ci`, with which Beacon collects an agent's telemetry without being
//! installed.
//!
//! Beacon runs a temporary collector, either around one command (`ci exec`) or between `ci start`
//! and `ci finish`.

use std::collections::BTreeMap;

use super::command_runner::BeaconCommandRunner;
use super::forwarding::ForwardingConfig;
use super::{GUEST_BIN, GuestStepError};
use crate::agent::AgentName;
use crate::format::record::CollectionMode;
use crate::format::record::commands::find_json_in_output;
use crate::guest::provider::{GuestCommand, GuestCommandOutput, GuestUser};

/// The guest's folder in which `beacon ci` keeps its log and its other files.
pub const FOLDER: &str = "/var/tmp/beacon-sandbox/ci";

/// The guest's file to which `beacon ci` is told to write its log.
pub const LOG_PATH: &str = "/var/tmp/beacon-sandbox/ci/runtime.jsonl";

/// The flag that turns off Beacon's own validation of its log. That validation rejects a complete
/// log whose session began and ended within one clock second, and our judge (which later checks the
/// saved run) is more thorough anyway.
const SKIP_VALIDATION_FLAG: &str = "--require-telemetry=false";

/// Returns `beacon ci SUBCOMMAND` with the flags that all its subcommands share.
fn ci_command(
    subcommand: &str,
    agent: AgentName,
    forwarding: &ForwardingConfig<'_>,
) -> GuestCommand {
    // A replay, which resends the telemetry of an earlier run, may be for an agent that `beacon ci`
    // does not support. It needs only the collector, which is the same for every agent, so the
    // default agent is named instead. `--harness` is Beacon's word for the agent.
    let supported_modes = agent.adapter().collection_modes();
    let harness = if supported_modes.contains(&CollectionMode::Ci) {
        agent
    } else {
        AgentName::default()
    };

    let command = GuestCommand::new(GuestUser::Agent, [format!("{GUEST_BIN}/beacon")])
        .args(["ci", subcommand])
        .args(["--harness", harness.as_str()])
        .args(["--log-path", LOG_PATH]);
    forwarding.add_to_ci(command)
}

/// Returns the `beacon ci exec` command that collects telemetry while `child_command` runs.
pub fn exec_command(
    agent: AgentName,
    forwarding: &ForwardingConfig<'_>,
    child_command: impl IntoIterator<Item = impl Into<String>>,
) -> GuestCommand {
    ci_command("exec", agent, forwarding)
        .args([SKIP_VALIDATION_FLAG, "--"])
        .args(child_command)
}

/// Returns the error message for a `beacon ci exec` that ended without starting its child command.
pub fn never_started_message(output: &GuestCommandOutput) -> String {
    format!(
        "`beacon ci exec` ended with exit {} before it started its command: {}",
        output.exit_code,
        output.summary()
    )
}

/// Runs `beacon ci start`, and returns the environment variables that it exports to the later steps
/// of a CI job.
pub async fn start(
    command_runner: &BeaconCommandRunner<'_>,
    forwarding: &ForwardingConfig<'_>,
) -> Result<BTreeMap<String, String>, GuestStepError> {
    let command = ci_command("start", command_runner.agent, forwarding).args(["--json"]);
    let output = command_runner.run_checked("ci start", &command).await?;
    parse_exports(&output.stdout_text()).ok_or_else(|| {
        GuestStepError::BeaconFailed(format!(
            "`beacon ci start --json` printed no environment variables: {}",
            output.summary()
        ))
    })
}

fn parse_exports(stdout: &str) -> Option<BTreeMap<String, String>> {
    let mut json = find_json_in_output(stdout)?;
    let exports = json.get_mut("exports")?.take();
    serde_json::from_value(exports).ok()
}

/// Returns the `beacon ci finish` command. `exports` holds the variables that [`start`] returned.
pub fn finish_command(
    agent: AgentName,
    forwarding: &ForwardingConfig<'_>,
    exports: &BTreeMap<String, String>,
) -> GuestCommand {
    ci_command("finish", agent, forwarding)
        .args([SKIP_VALIDATION_FLAG])
        .envs(exports)
}
