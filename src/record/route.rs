//! The ways by which an action reaches Beacon's log.

use serde::{Deserialize, Serialize};

/// How Beacon collects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Via {
    /// `beacon ci exec` around the agent.
    #[default]
    Ci,
    /// An install for one user.
    User,
    /// An install for the machine, which adds hooks.
    System,
}

/// A step from one record to the next, and so a place where something can go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Hop {
    /// The agent's telemetry, under the settings that Beacon gave it.
    #[strum(serialize = "did → sent")]
    DidToSent,
    /// Beacon's collector.
    #[strum(serialize = "sent → logged")]
    SentToLogged,
    /// Beacon's hooks, or the whole way when what was sent is not known.
    #[strum(serialize = "did → logged")]
    DidToLogged,
}
