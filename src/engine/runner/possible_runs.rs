//! Lists the ways in which a scenario could be run against a real Beacon on this machine, without
//! building or downloading anything.

use std::collections::BTreeSet;

use super::planned_job::guest_requirement_for;
use super::skip_reason::find_skip_reason;
use crate::agent::{AgentName, ScenarioCompatibility};
use crate::engine::settings::batch_options::RunCombination;
use crate::engine::settings::choices::{ChosenProvider, RunChoices};
use crate::format::record::CollectionMode;
use crate::format::scenario::Scenario;
use crate::guest::provider::GuestRequirement;

/// One way to run a scenario.
pub struct PossibleRun {
    pub combination: RunCombination,
    /// Whether it is in the collection mode that its agent would use without `--via`.
    pub is_default_mode: bool,
}

/// Returns the scenario's runs with each chosen agent, in each chosen collection mode, or in every
/// mode if none is chosen.
pub async fn list_possible_runs(
    scenario: &Scenario,
    choices: &RunChoices,
    provider: &ChosenProvider,
) -> Vec<PossibleRun> {
    let mut runs = Vec::new();
    for (agent, modes) in modes_by_agent(scenario, choices) {
        let default_mode = if modes.contains(&scenario.default_mode()) {
            Some(scenario.default_mode())
        } else {
            modes.first().copied()
        };
        for mode in modes {
            let is_chosen =
                choices.modes.is_empty() || choices.modes.contains(&mode) || !scenario.has_agent();
            if is_chosen && can_run_here(scenario, mode, choices, provider).await {
                runs.push(PossibleRun {
                    combination: (scenario.id.clone(), agent, mode),
                    is_default_mode: Some(mode) == default_mode,
                });
            }
        }
    }
    runs
}

/// Returns each chosen agent that can play the scenario, with the modes that both support.
fn modes_by_agent(
    scenario: &Scenario,
    choices: &RunChoices,
) -> Vec<(AgentName, Vec<CollectionMode>)> {
    // A stand-in or a snapshot has no agent, so it is listed under the default one.
    if !scenario.has_agent() {
        return vec![(AgentName::default(), vec![CollectionMode::User])];
    }
    let agents: BTreeSet<AgentName> = choices
        .agent_releases()
        .into_iter()
        .map(|(agent, _)| agent)
        .collect();
    let mut modes_by_agent = Vec::new();
    for agent in agents {
        if matches!(
            agent.compatibility_with(scenario),
            ScenarioCompatibility::Compatible
        ) {
            let mut modes = agent.adapter().collection_modes().to_vec();
            modes.retain(|mode| scenario.supports_mode(*mode));
            modes_by_agent.push((agent, modes));
        }
    }
    modes_by_agent
}

async fn can_run_here(
    scenario: &Scenario,
    mode: CollectionMode,
    choices: &RunChoices,
    provider: &ChosenProvider,
) -> bool {
    if find_skip_reason(scenario, mode, choices.model(), true).is_some() {
        return false;
    }
    let requirement = guest_requirement_for(scenario, scenario.install_for_mode(mode).as_ref());
    requirement == GuestRequirement::Agent
        || provider.provider.check_support(requirement).await.is_ok()
}
