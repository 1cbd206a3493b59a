//! Whether an agent can run a scenario.

use super::release::AgentName;
use crate::format::scenario::{AgentFeature, Scenario};

/// How a scenario suits an agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScenarioCompatibility {
    Compatible,
    /// It is written for other agents.
    ForOtherAgents,
    /// The agent cannot play it, for this reason.
    Unsupported(String),
}

impl AgentName {
    /// Unless a scenario names others, it is the default agent's if it has a `tool:` step, or no script, as the Go
    /// tool's have none.
    pub fn compatibility_with(self, scenario: &Scenario) -> ScenarioCompatibility {
        let is_meant = match scenario.agents.as_slice() {
            _ if scenario.stand_in.is_some() => false,
            [] => {
                self.is_default()
                    || (scenario.script.is_some() && !scenario.has_native_tool_calls())
            }
            named => named.iter().any(|name| name == self.as_str()),
        };
        let lack = AgentFeature::required_by(scenario)
            .into_iter()
            .find_map(|feature| Some((feature, self.unsupported_reason(feature)?)));
        match lack {
            _ if !is_meant => ScenarioCompatibility::ForOtherAgents,
            Some((feature, reason)) => {
                ScenarioCompatibility::Unsupported(format!("cannot play `{feature}`: {reason}"))
            }
            None => ScenarioCompatibility::Compatible,
        }
    }

    /// Why it cannot do something that a scenario may ask; `None` if it can.
    pub fn unsupported_reason(self, feature: AgentFeature) -> Option<&'static str> {
        let keeps_its_shell =
            feature == AgentFeature::InertShell && self.adapter().shell_override().is_none();
        keeps_its_shell
            .then_some("its shell cannot be replaced")
            .or_else(|| self.adapter().unsupported_reason(feature))
    }

    pub fn compatible_with(scenario: &Scenario) -> impl Iterator<Item = Self> {
        Self::all()
            .filter(|agent| agent.compatibility_with(scenario) == ScenarioCompatibility::Compatible)
    }

    /// Each `agents` key of a scenario that has an unknown name, with the complaint.
    pub fn unknown_agent_errors(scenario: &Scenario) -> Vec<(String, String)> {
        let of_expectations = scenario
            .expect
            .iter()
            .enumerate()
            .map(|(index, one)| (format!("expect[{index}].agents"), &one.agents));
        let unknown = |(key, names): (String, &Vec<String>)| {
            Some((
                key,
                names.iter().find_map(|name| name.parse::<Self>().err())?,
            ))
        };
        [("agents".to_owned(), &scenario.agents)]
            .into_iter()
            .chain(of_expectations)
            .filter_map(unknown)
            .collect()
    }
}
