//! The names of agents, and their versions.

use std::fmt;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::LIST;
use super::interface::Agent;
use crate::base::file::spelling_suggestion;

/// The files under a home directory in which Beacon configures agents, also those that we do not run.
pub const HOST_AGENT_SETTINGS_PATHS: [&str; 5] = [
    ".claude/settings.json",
    ".codex/config.toml",
    ".cursor/hooks.json",
    ".gemini/settings.json",
    ".config/opencode/plugins/beacon.ts",
];
const ALL: &str = "all";

/// An agent that can be chosen, by its place in the list.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr,
)]
pub struct AgentName(usize);

impl AgentName {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..LIST.len()).map(Self)
    }

    pub fn adapter(self) -> &'static dyn Agent {
        LIST[self.0]
    }

    pub fn as_str(self) -> &'static str {
        self.adapter().name()
    }

    pub fn is_default(self) -> bool {
        self == Self::default()
    }

    pub fn pinned_version(self) -> AgentVersion {
        AgentVersion(self.adapter().pinned_version().to_owned())
    }
}

impl std::str::FromStr for AgentName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::all()
            .find(|agent| agent.as_str() == text)
            .ok_or_else(|| {
                let names: Vec<&str> = Self::all().map(Self::as_str).collect();
                format!(
                    "no agent is called {text:?}; {}",
                    spelling_suggestion(text, &names)
                )
            })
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

/// A word after `--agent`.
#[derive(Clone, Debug, PartialEq, Eq, DeserializeFromStr)]
pub enum AgentChoice {
    All,
    One(AgentName, Option<AgentVersion>),
}

impl std::str::FromStr for AgentChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.split_once('@') {
            None if text == ALL => Self::All,
            None => Self::One(text.parse()?, None),
            Some((name, version)) => Self::One(name.parse()?, Some(version.parse()?)),
        })
    }
}

impl fmt::Display for AgentChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str(ALL),
            Self::One(name, None) => write!(f, "{name}"),
            Self::One(name, Some(version)) => write!(f, "{name}@{version}"),
        }
    }
}

/// Digits and single inner dots, so it is safe in a path and a URL.
#[derive(Clone, Debug, PartialEq, Eq, DeserializeFromStr)]
pub struct AgentVersion(String);

impl std::str::FromStr for AgentVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let valid = text
            .split('.')
            .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
        let example = AgentName::default().pinned_version();
        valid
            .then(|| Self(text.into()))
            .ok_or_else(|| format!("{text:?} is not a version such as {example}"))
    }
}

impl fmt::Display for AgentVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The agent of a run, with its version where that is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct AgentRelease {
    pub name: AgentName,
    pub version: Option<String>,
    /// No agent ran. Beacon was handed payloads that were written for this harness.
    pub stand_in_harness: Option<String>,
}

impl AgentRelease {
    /// The name of the agent, or of the harness that payloads stood in for.
    pub fn label(&self) -> &str {
        self.stand_in_harness
            .as_deref()
            .unwrap_or(self.name.as_str())
    }

    /// The agent, unless none ran.
    pub fn real_agent(&self) -> Option<AgentName> {
        self.stand_in_harness.is_none().then_some(self.name)
    }

    /// Its word, unless it is the default agent, which goes without saying.
    pub fn label_unless_default(&self) -> Option<&str> {
        (self.real_agent() != Some(AgentName::default())).then(|| self.label())
    }
}

/// Such as `claude 2.1.220`.
impl fmt::Display for AgentRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.label())?;
        self.stand_in_harness
            .iter()
            .try_for_each(|_| f.write_str(" (no real agent)"))?;
        self.version
            .iter()
            .try_for_each(|version| write!(f, " {version}"))
    }
}

/// The keys `agent` and `agent_version`, and `claude_version`, which JSON output had before them.
impl Serialize for AgentRelease {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut keys = serializer.serialize_map(None)?;
        keys.serialize_entry("agent", self.label())?;
        keys.serialize_entry("agent_version", &self.version)?;
        keys.serialize_entry(
            "claude_version",
            &self.version.as_ref().filter(|_| self.name.is_default()),
        )?;
        keys.end()
    }
}

/// Such as `claude 2.1.220, 2.1.358 + codex 0.177.3`. The versions of one agent stand together.
pub fn format_releases(releases: &[(AgentName, AgentVersion)]) -> String {
    let of_agent = |releases: &[(AgentName, AgentVersion)]| {
        let versions: Vec<&str> = releases
            .iter()
            .map(|(_, version)| version.0.as_str())
            .collect();
        releases
            .first()
            .map(|(agent, _)| format!("{agent} {}", versions.join(", ")))
    };
    releases
        .chunk_by(|a, b| a.0 == b.0)
        .filter_map(of_agent)
        .collect::<Vec<_>>()
        .join(" + ")
}
