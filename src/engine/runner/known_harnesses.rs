//! Asks a Beacon build which agents it knows, before any of them is downloaded. "Harness" is
//! Beacon's word for an agent.

use std::time::Duration;

use crate::agent::AgentName;
use crate::base::error::Result;
use crate::base::progress::ProgressReporter;
use crate::beacon::build::BuildUnderTest;
use crate::beacon::install::rejects_harness;
use crate::engine::settings::choices::ChosenProvider;
use crate::guest::provider::{CpuArchitecture, GuestConnection, GuestRequirement, GuestSpec};

const GUEST_LIFETIME: Duration = Duration::from_secs(120);

/// Returns those of `agents` that `build` has no install for. The built-in agents are not asked
/// about, so that a build which has lost one of them fails.
pub(super) async fn find_unknown_agents(
    mut agents: Vec<AgentName>,
    provider: &ChosenProvider,
    build: &BuildUnderTest,
    arch: CpuArchitecture,
    progress: &ProgressReporter,
) -> Result<Vec<AgentName>> {
    agents.dedup();
    agents.retain(|agent| !agent.is_built_in() && agent.adapter().harness_flag_value().is_some());
    if agents.is_empty() || build.binaries().is_none() {
        return Ok(Vec::new());
    }

    let spec = GuestSpec {
        name: "harnesses".into(),
        requirement: GuestRequirement::Agent,
        arch,
        executables: build.guest_tools(),
        lifetime: GUEST_LIFETIME,
        provider_secret: None,
    };
    let sandbox = provider.provider.start(&spec, progress).await?;
    let unknown_agents = ask_about_agents(&sandbox.connection, agents).await;
    sandbox.destroy().await?;
    unknown_agents
}

async fn ask_about_agents(
    guest: &GuestConnection,
    agents: Vec<AgentName>,
) -> Result<Vec<AgentName>> {
    let mut unknown_agents = Vec::new();
    for agent in agents {
        let harness = agent.adapter().harness_flag_value().unwrap_or_default();
        if rejects_harness(guest, harness).await? {
            unknown_agents.push(agent);
        }
    }
    Ok(unknown_agents)
}
