//! Whether an agent can run a scenario.

use super::release::AgentName;
use crate::format::scenario::{Feature, Scenario};

/// How a scenario suits an agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fitness {
    Fits,
    /// It is written for other agents.
    NotMeant,
    /// The agent cannot play it, for this reason.
    Cannot(String),
}

impl AgentName {
    /// Unless a scenario names others, it is the default agent's if it has a `tool:` step, or no script, as the Go
    /// tool's have none.
    pub fn fitness(self, scenario: &Scenario) -> Fitness {
        let is_meant = match scenario.agents.as_slice() {
            _ if scenario.stand_in.is_some() => false,
            [] => self.is_default() || (scenario.script.is_some() && !scenario.has_own_tools()),
            named => named.iter().any(|name| name == self.as_str()),
        };
        let lack = Feature::needed_by(scenario)
            .into_iter()
            .find_map(|feature| Some((feature, self.lack_of(feature)?)));
        match lack {
            _ if !is_meant => Fitness::NotMeant,
            Some((feature, reason)) => {
                Fitness::Cannot(format!("cannot play `{feature}`: {reason}"))
            }
            None => Fitness::Fits,
        }
    }

    /// Why it cannot do something that a scenario may ask; `None` if it can.
    pub fn lack_of(self, feature: Feature) -> Option<&'static str> {
        let keeps_its_shell = feature == Feature::InertShell && self.get().shell_choice().is_none();
        keeps_its_shell
            .then_some("its shell cannot be replaced")
            .or_else(|| self.get().lack_of(feature))
    }

    pub fn fitting(scenario: &Scenario) -> impl Iterator<Item = Self> {
        Self::all().filter(|agent| agent.fitness(scenario) == Fitness::Fits)
    }

    /// Each `agents` key of a scenario that has an unknown name, with the complaint.
    pub fn faults_in(scenario: &Scenario) -> Vec<(String, String)> {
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
