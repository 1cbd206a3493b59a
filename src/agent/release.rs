//! The names and versions of agents, as the user types them and as they are saved with a run.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::interface::Agent;
use super::registry;
use crate::base::file::spelling_suggestion;
use crate::format::scenario::agent_file::{
    ALL_AGENTS_KEYWORD, AgentFile, BUILT_IN_AGENTS, is_agent_name,
};
use crate::format::scenario::snapshot::SNAPSHOT_LABEL;

/// The files in which Beacon configures agents, relative to a home directory. They are checked on
/// the user's own machine before and after each run, to detect any change. The list includes agents
/// that this program cannot run.
pub const HOST_AGENT_SETTINGS_PATHS: [&str; 5] = [
    ".claude/settings.json",
    ".codex/config.toml",
    ".cursor/hooks.json",
    ".gemini/settings.json",
    ".config/opencode/plugins/beacon.ts",
];

/// The name of an agent, such as `codex`. It need not be one that has a file; see
/// [`Self::require_known`]. The built-in agents sort first.
#[derive(Clone, Copy, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct AgentName(&'static str);

impl AgentName {
    /// Returns every agent that has a file, with the default one first.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        let mut agents: Vec<Self> = registry::known_names().into_iter().map(Self).collect();
        agents.sort();
        agents.dedup();
        agents.into_iter()
    }

    /// Returns the agents that have a reader. Every recent Beacon knows them.
    pub fn built_in() -> impl Iterator<Item = Self> + Clone {
        BUILT_IN_AGENTS.into_iter().map(Self)
    }

    /// Makes the agents of a user's files known to the whole program.
    pub fn register_files(files: &[AgentFile]) {
        registry::register_files(files);
    }

    /// Parses the name of an agent that has a file. The error suggests one.
    pub fn parse_known(text: &str) -> Result<Self, String> {
        if let Some(agent) = Self::all().find(|agent| agent.0 == text) {
            return Ok(agent);
        }
        let known_names: Vec<&str> = Self::all().map(Self::as_str).collect();
        let suggestion = spelling_suggestion(text, &known_names);
        Err(format!("no agent is called {text:?}; {suggestion}"))
    }

    /// Fails unless the agent has a file. Call it once the user's files are registered.
    pub fn require_known(self) -> Result<(), String> {
        Self::parse_known(self.0).map(drop)
    }

    /// Returns the implementation of [`Agent`] for this agent.
    pub fn adapter(self) -> &'static dyn Agent {
        registry::find_agent(self.0)
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }

    /// Whether this is the agent that runs when the user chooses none.
    pub fn is_default(self) -> bool {
        self == Self::default()
    }

    /// Whether we have code that reads the agent's output and telemetry.
    pub fn is_built_in(self) -> bool {
        BUILT_IN_AGENTS.contains(&self.0)
    }

    /// Returns the version that runs unless the user asks for another.
    pub fn pinned_version(self) -> AgentVersion {
        AgentVersion(self.adapter().file().version.clone())
    }

    fn sort_key(self) -> (usize, &'static str) {
        let position = BUILT_IN_AGENTS.iter().position(|name| *name == self.0);
        (position.unwrap_or(usize::MAX), self.0)
    }
}

impl Default for AgentName {
    fn default() -> Self {
        Self(BUILT_IN_AGENTS[0])
    }
}

impl Ord for AgentName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }
}

impl PartialOrd for AgentName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for AgentName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(agent) = Self::built_in().find(|agent| agent.0 == text) {
            Ok(agent)
        } else if is_agent_name(text) {
            Ok(Self(&registry::find_agent(text).file().name))
        } else {
            Self::parse_known(text)
        }
    }
}

impl fmt::Display for AgentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for AgentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One value of the `--agent` flag: `all`, `NAME` or `NAME@VERSION`.
#[derive(Clone, Debug, PartialEq, Eq, DeserializeFromStr)]
pub enum AgentChoice {
    All,
    /// One agent, with the version that was written after `@`, if any.
    One(AgentName, Option<AgentVersion>),
}

impl FromStr for AgentChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == ALL_AGENTS_KEYWORD {
            return Ok(Self::All);
        }
        match text.split_once('@') {
            Some((name, version)) => Ok(Self::One(name.parse()?, Some(version.parse()?))),
            None => Ok(Self::One(text.parse()?, None)),
        }
    }
}

impl fmt::Display for AgentChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str(ALL_AGENTS_KEYWORD),
            Self::One(name, None) => write!(f, "{name}"),
            Self::One(name, Some(version)) => write!(f, "{name}@{version}"),
        }
    }
}

/// An agent's version, such as `2.1.220` or `0.73.0-preview.1`, or an npm tag such as `latest`. It
/// is safe to put in a file path or a URL.
#[derive(Clone, Debug, PartialEq, Eq, DeserializeFromStr)]
pub struct AgentVersion(String);

impl AgentVersion {
    /// Whether this is a tag, which the registry has to turn into a version.
    pub fn is_tag(&self) -> bool {
        !self.0.starts_with(|c: char| c.is_ascii_digit())
    }
}

impl FromStr for AgentVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // As for npm, `v1.2.3` is a version.
        let version = text
            .strip_prefix('v')
            .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
            .unwrap_or(text);
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_+".contains(c);
        let is_part = |part: &str| !part.is_empty() && part.chars().all(is_allowed);
        let starts_well = version.starts_with(|c: char| c.is_ascii_alphanumeric());
        if starts_well && version.split('.').all(is_part) {
            return Ok(Self(version.to_owned()));
        }

        let example = AgentName::default().pinned_version();
        Err(format!(
            "{text:?} is not a version such as {example}, or a tag such as latest"
        ))
    }
}

impl fmt::Display for AgentVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The agent that a run used, and its version.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct AgentRelease {
    /// The agent. It did not run if `stand_in_harness` is set.
    pub name: AgentName,
    /// The agent's version, or `None` if that is not known.
    pub version: Option<String>,
    /// Set for a stand-in run, in which no agent ran and Beacon was handed prepared payloads. It is
    /// Beacon's name for the agent (the "harness") that those payloads imitate.
    pub stand_in_harness: Option<String>,
}

impl AgentRelease {
    /// Returns the name of the agent, or in a stand-in run the name of the imitated harness.
    pub fn label(&self) -> &str {
        self.stand_in_harness
            .as_deref()
            .unwrap_or(self.name.as_str())
    }

    /// Whether the run is of a snapshot scenario.
    pub fn is_snapshot(&self) -> bool {
        self.stand_in_harness.as_deref() == Some(SNAPSHOT_LABEL)
    }

    /// Returns the agent that ran, or `None` for a stand-in run.
    pub fn real_agent(&self) -> Option<AgentName> {
        self.stand_in_harness.is_none().then_some(self.name)
    }

    /// Returns [`Self::label`], or `None` if the default agent ran, which need not be mentioned.
    pub fn label_unless_default(&self) -> Option<&str> {
        if self.real_agent() == Some(AgentName::default()) {
            return None;
        }
        Some(self.label())
    }
}

/// Writes the name and the version, as in `claude 2.1.220`.
impl fmt::Display for AgentRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.label())?;
        if self.stand_in_harness.is_some() {
            f.write_str(" (no real agent)")?;
        }
        if let Some(version) = &self.version {
            write!(f, " {version}")?;
        }
        Ok(())
    }
}

/// Writes the keys `agent`, `agent_version` and `claude_version`. The last is kept for existing
/// readers of the JSON output, and is null for any agent but the default one.
impl Serialize for AgentRelease {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let claude_version = if self.name.is_default() {
            self.version.as_ref()
        } else {
            None
        };

        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("agent", self.label())?;
        map.serialize_entry("agent_version", &self.version)?;
        map.serialize_entry("claude_version", &claude_version)?;
        map.end()
    }
}

/// Formats agents and their versions, as in `claude 2.1.220, 2.1.358 + codex 0.177.3`. Neighbouring
/// versions of the same agent are listed under one name.
pub fn format_releases(releases: &[(AgentName, AgentVersion)]) -> String {
    let mut text = String::new();
    let mut previous_agent = None;
    for (agent, version) in releases {
        text += &match previous_agent {
            None => format!("{agent} {version}"),
            Some(previous) if previous == agent => format!(", {version}"),
            Some(_) => format!(" + {agent} {version}"),
        };
        previous_agent = Some(agent);
    }
    text
}
