//! Decides whether an agent can run a scenario.

use super::release::AgentName;
use crate::format::scenario::{AgentFeature, Scenario};

/// Whether an agent can run a scenario, and if not, why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScenarioCompatibility {
    Compatible,
    /// The scenario is not written for this agent.
    ForOtherAgents,
    /// The scenario needs a feature that the agent lacks. The text explains that to the user.
    Unsupported(String),
}

impl AgentName {
    /// Checks that the scenario is written for this agent, and that the agent has every feature
    /// that the scenario needs.
    pub fn compatibility_with(self, scenario: &Scenario) -> ScenarioCompatibility {
        if !self.is_intended_for(scenario) {
            return ScenarioCompatibility::ForOtherAgents;
        }

        for feature in AgentFeature::required_by(scenario) {
            if let Some(reason) = self.unsupported_reason(feature) {
                let message = format!("does not support the scenario's `{feature}`: {reason}");
                return ScenarioCompatibility::Unsupported(message);
            }
        }
        ScenarioCompatibility::Compatible
    }

    /// Whether the scenario is meant to be run with this agent.
    fn is_intended_for(self, scenario: &Scenario) -> bool {
        // A stand-in or a snapshot runs no agent.
        if !scenario.has_agent() {
            return false;
        }
        if !scenario.agents.is_empty() {
            return scenario.agents.iter().any(|name| name == self.as_str());
        }

        // A scenario that names no agent is for all of them, with two exceptions that are only for
        // the default agent. One is a script with a `tool:` step, which names an agent's own tool.
        // The other is a scenario with no script, like those written for the Go version of this
        // program.
        self.is_default() || (scenario.script.is_some() && !scenario.has_native_tool_calls())
    }

    /// Returns why this agent lacks a feature that a scenario may need, or `None` if it has it.
    pub fn unsupported_reason(self, feature: AgentFeature) -> Option<&'static str> {
        let agent = self.adapter();
        // The inert shell is our shell that executes nothing, so it must replace the agent's own.
        if feature == AgentFeature::InertShell && agent.shell_override().is_none() {
            return Some("its shell cannot be replaced with one that executes nothing");
        }
        agent.unsupported_reason(feature)
    }

    /// Returns every agent that can run the scenario.
    pub fn compatible_with(scenario: &Scenario) -> impl Iterator<Item = Self> {
        Self::all()
            .filter(|agent| agent.compatibility_with(scenario) == ScenarioCompatibility::Compatible)
    }

    /// Checks every `agents` list in a scenario. For each list with an unknown name, returns the
    /// list's key, such as `expect[0].agents`, and the error message for the first such name. An
    /// expectation's list is also an error if the scenario is for none of its agents.
    pub fn unknown_agent_errors(scenario: &Scenario) -> Vec<(String, String)> {
        let mut errors = Vec::new();
        if let Some(message) = first_unknown_name_error(&scenario.agents) {
            errors.push(("agents".to_owned(), message));
        }
        for (index, expectation) in scenario.expect.iter().enumerate() {
            let names = &expectation.agents;
            let error =
                first_unknown_name_error(names).or_else(|| never_judged_error(names, scenario));
            if let Some(message) = error {
                errors.push((format!("expect[{index}].agents"), message));
            }
        }
        errors
    }
}

/// Returns an error if an expectation is limited to these agents, and none of them runs `scenario`.
fn never_judged_error(names: &[String], scenario: &Scenario) -> Option<String> {
    let mut agents = names
        .iter()
        .filter_map(|name| AgentName::parse_known(name).ok());
    let is_judged = names.is_empty()
        || !scenario.has_agent()
        || agents.any(|agent| agent.is_intended_for(scenario));
    let message =
        "the scenario runs with none of these agents, so this expectation would never be checked";
    (!is_judged).then(|| message.to_owned())
}

fn first_unknown_name_error(names: &[String]) -> Option<String> {
    names
        .iter()
        .find_map(|name| AgentName::parse_known(name).err())
}
