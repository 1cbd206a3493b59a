//! Predicts whether a batch would skip a scenario, so that the dashboard can say so before a run.
//!
//! A collection mode is how Beacon collects: under `beacon ci exec`, or installed for one user or
//! for the system.

use crate::agent::{AgentName, ScenarioCompatibility};
use crate::engine::runner::skip_reason::find_skip_reason;
use crate::engine::settings::choices::RunChoices;
use crate::format::record::CollectionMode;
use crate::format::scenario::{ResolvedScript, Scenario, ScenarioEntry};
use crate::store::meta::ModelKind;

/// Returns why a scenario would not run with these choices, or `None` if it can run with some
/// chosen agent and collection mode.
///
/// `has_beacon` is false when the reference collector (our own small substitute) is tested instead
/// of Beacon.
pub fn skip_reason(
    entry: &ScenarioEntry,
    choices: &RunChoices,
    has_beacon: bool,
) -> Option<String> {
    let scenario = &entry.scenario;
    // A stand-in or a snapshot needs neither an agent nor a model.
    if scenario.has_agent() {
        if let Some(reason) = incompatible_agent_reason(scenario, choices) {
            return Some(reason);
        }
        let has_no_script = matches!(entry.resolve_script(), ResolvedScript::Missing(_));
        if has_no_script && choices.model() == ModelKind::Scripted {
            return Some("it has no script for the scripted model".to_owned());
        }
    }

    let mut first_reason = None;
    for mode in requested_modes(scenario, choices, has_beacon) {
        if scenario.supports_mode(mode) {
            // One mode in which the scenario can run is enough, so `?` returns `None` for it.
            let error = find_skip_reason(scenario, mode, choices.model(), has_beacon)?;
            first_reason.get_or_insert(error.what);
        }
    }
    Some(
        first_reason
            .unwrap_or_else(|| "it supports none of the chosen collection modes".to_owned()),
    )
}

/// Returns why none of the chosen agents can play the scenario, or `None` if one can.
fn incompatible_agent_reason(scenario: &Scenario, choices: &RunChoices) -> Option<String> {
    let compatibilities: Vec<ScenarioCompatibility> = choices
        .agent_releases()
        .into_iter()
        .map(|(agent, _)| agent.compatibility_with(scenario))
        .collect();
    if compatibilities.contains(&ScenarioCompatibility::Compatible) {
        return None;
    }

    for compatibility in compatibilities {
        if let ScenarioCompatibility::Unsupported(limitation) = compatibility {
            return Some(format!("the agent {limitation}"));
        }
    }
    let compatible_agents: Vec<&str> = AgentName::compatible_with(scenario)
        .map(AgentName::as_str)
        .collect();
    Some(format!(
        "it runs only with {}",
        compatible_agents.join(", ")
    ))
}

/// Returns the collection modes that the user chose, or else the scenario's default one. Without
/// Beacon, the default is the CI mode if the scenario can run in that.
fn requested_modes(
    scenario: &Scenario,
    choices: &RunChoices,
    has_beacon: bool,
) -> Vec<CollectionMode> {
    if !choices.modes.is_empty() {
        return choices.unique_modes();
    }
    // The reference collector has only the CI mode. A scenario that prefers another mode, but does
    // not need it, then runs in that one.
    let falls_back_to_ci = !has_beacon
        && scenario.install.is_none()
        && scenario.has_agent()
        && scenario.supports_mode(CollectionMode::Ci);
    if falls_back_to_ci {
        vec![CollectionMode::Ci]
    } else {
        vec![scenario.default_mode()]
    }
}
