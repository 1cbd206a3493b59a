//! Parses the values of the `--filter` flag, and matches scenarios against them.

use std::str::FromStr;

use crate::agent::{AgentName, ScenarioCompatibility};
use crate::format::record::CollectionMode;
use crate::format::scenario::Scenario;

/// One condition that a scenario must meet to be selected.
#[derive(Clone, Debug)]
pub enum ScenarioFilter {
    /// `agent:NAME`: the agent can play the scenario, or the scenario has a stand-in for it, which
    /// gives Beacon that agent's payloads from files instead of running it.
    Agent(String),
    /// `via:MODE`: this is the scenario's default collection mode, which is how Beacon collects
    /// (`ci`, `user` or `system`).
    Mode(CollectionMode),
    /// `path:FILE`: the scenario's `paths` cover this file or folder of Beacon's source.
    SourcePath(String),
    /// Any other text: the scenario's id or description contains it, ignoring case. It is stored in
    /// lower case.
    Keyword(String),
}

impl FromStr for ScenarioFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            Some(("agent", name)) => Ok(Self::Agent(name.to_owned())),
            Some(("via", mode_name)) => match mode_name.parse() {
                Ok(mode) => Ok(Self::Mode(mode)),
                Err(_) => Err("the collection modes are ci, user and system".to_owned()),
            },
            // `path:ci` is an older spelling of `via:ci`.
            Some(("path", path)) => match path.parse() {
                Ok(mode) => Ok(Self::Mode(mode)),
                Err(_) => Ok(Self::SourcePath(path.to_owned())),
            },
            _ => Ok(Self::Keyword(text.to_lowercase())),
        }
    }
}

impl ScenarioFilter {
    pub(super) fn matches(&self, scenario: &Scenario) -> bool {
        match self {
            Self::Agent(name) => is_for_agent(scenario, name),
            Self::Mode(mode) => scenario.default_mode() == *mode,
            Self::SourcePath(path) => {
                // A folder matches if the scenario would cover a Go file inside it.
                let file_in_folder = format!("{}/any.go", path.trim_end_matches('/'));
                scenario.covers_source_file(path) || scenario.covers_source_file(&file_in_folder)
            }
            Self::Keyword(keyword) => {
                let has_keyword = |text: &str| text.to_lowercase().contains(keyword);
                has_keyword(&scenario.id)
                    || scenario.description.as_deref().is_some_and(has_keyword)
            }
        }
    }
}

fn is_for_agent(scenario: &Scenario, agent_name: &str) -> bool {
    if let Some(substitute) = scenario.agent_substitute() {
        return substitute == agent_name;
    }
    AgentName::all().any(|agent| {
        agent.as_str() == agent_name
            && agent.compatibility_with(scenario) == ScenarioCompatibility::Compatible
    })
}
