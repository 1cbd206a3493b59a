//! The list of agents, and their versions.

use std::fmt;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use super::claude::Claude;
use super::contract::Agent;

/// The files under a home directory in which Beacon configures agents, also those that we do not run.
pub const HOST_SETTINGS: [&str; 3] = [".claude/settings.json", ".codex/config.toml", ".cursor/hooks.json"];

/// An agent that can be chosen. Its text is also Beacon's word for it after `--harness`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AgentName {
    #[default]
    Claude,
}

impl AgentName {
    pub fn get(self) -> &'static dyn Agent {
        match self {
            Self::Claude => &Claude,
        }
    }

    pub fn pinned(self) -> Version {
        Version(self.get().pinned_version().to_owned())
    }
}

/// Digits and single inner dots, so it is safe in a path and a URL.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Version(String);

impl std::str::FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let valid = text.split('.').all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
        let example = AgentName::default().pinned();
        valid.then(|| Self(text.into())).ok_or_else(|| format!("{text:?} is not a version such as {example}"))
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The agent of a run, with its version where that is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    pub name: AgentName,
    pub version: Option<String>,
}

/// Such as `claude 2.1.220`.
impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name)?;
        self.version.iter().try_for_each(|version| write!(f, " {version}"))
    }
}

/// The keys `agent` and `agent_version`, and `claude_version`, which JSON output had before them.
impl Serialize for Release {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut keys = serializer.serialize_map(None)?;
        keys.serialize_entry("agent", &self.name)?;
        keys.serialize_entry("agent_version", &self.version)?;
        keys.serialize_entry("claude_version", &self.version.as_ref().filter(|_| self.name == AgentName::Claude))?;
        keys.end()
    }
}
