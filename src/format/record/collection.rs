//! How an agent's action reaches Beacon's log: the modes in which Beacon can collect, and the steps
//! along the way.

use serde::{Deserialize, Serialize};

/// The way in which Beacon is set up to collect from the agent. The user chooses it with `--via`.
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
    /// The agent runs under `beacon ci exec`, and nothing is installed.
    #[default]
    Ci,
    /// Beacon is installed for one user.
    User,
    /// Beacon is installed for the whole machine.
    System,
}

impl CollectionMode {
    pub const ALL: [Self; 3] = [Self::Ci, Self::User, Self::System];

    /// Formats a choice of modes briefly: `all`, a comma-separated list, or `own` for an empty
    /// choice, with which each scenario runs in its own mode.
    pub fn format_list(modes: &[Self]) -> String {
        if modes.is_empty() {
            return "own".to_owned();
        }
        if modes == Self::ALL {
            return "all".to_owned();
        }
        let names: Vec<String> = modes.iter().map(Self::to_string).collect();
        names.join(",")
    }
}

/// A run keeps four records: what the agent did, what it sent to Beacon, what Beacon logged, and
/// what Beacon forwarded. A hop is the step from one of them to the next. Each failure names the
/// hop in which something was lost or changed, and that shows whose fault it is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceHop {
    /// The agent exports telemetry and calls hooks, under the settings that Beacon gave it.
    #[strum(serialize = "did → sent")]
    DidToSent,
    /// Beacon's collector, or one of its hooks, turns what was sent into events in the log.
    #[strum(serialize = "sent → logged")]
    SentToLogged,
    /// Both of the hops above, for when it is not known what was sent.
    #[strum(serialize = "did → logged")]
    DidToLogged,
    /// Beacon's exporter passes the logged events on to a destination such as Splunk.
    #[strum(serialize = "logged → forwarded")]
    LoggedToForwarded,
}
