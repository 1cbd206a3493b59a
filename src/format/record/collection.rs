//! The ways by which an action reaches Beacon's log.

use serde::{Deserialize, Serialize};

/// How Beacon collects.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CollectionMode {
    /// `beacon ci exec` around the agent.
    #[default]
    Ci,
    /// An install for one user.
    User,
    /// An install for the machine, which adds hooks.
    System,
}

impl CollectionMode {
    pub const ALL: [Self; 3] = [Self::Ci, Self::User, Self::System];

    /// A choice of paths in a word or two. With none, each scenario takes its own.
    pub fn format_list(paths: &[Self]) -> String {
        match paths {
            [] => "own".to_owned(),
            _ if paths == Self::ALL => "all".to_owned(),
            _ => paths
                .iter()
                .map(Self::to_string)
                .collect::<Vec<_>>()
                .join(","),
        }
    }
}

/// A step from one record to the next, and so a place where something can go wrong.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceHop {
    /// The agent's telemetry and its calls of hooks, under the settings that Beacon gave it.
    #[strum(serialize = "did → sent")]
    DidToSent,
    /// Beacon's collector, or one of its hooks.
    #[strum(serialize = "sent → logged")]
    SentToLogged,
    /// The whole way, when what was sent is not known.
    #[strum(serialize = "did → logged")]
    DidToLogged,
    /// Beacon's exporter for a destination.
    #[strum(serialize = "logged → forwarded")]
    LoggedToForwarded,
}
