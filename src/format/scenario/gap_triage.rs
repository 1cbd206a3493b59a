//! The keys of a known gap that help a maintainer decide what to fix first. They never change which
//! failures the gap explains.

use clap::ValueEnum;
use serde::Serialize;

/// How much harm a gap does. The most severe sorts first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GapSeverity {
    /// Leaks a secret, loses events or settings, or hides common actions from threat rules
    High,
    /// Logs something wrong that an audit would rely on
    Medium,
    /// A detail is wrong or missing, or the case is rare
    Low,
}

/// Who would have to fix a gap.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum GapOwner {
    /// A bug in Beacon
    Beacon,
    /// The agent does not send what Beacon would need
    Agent,
    /// Beacon documents this behaviour, or its tests require it
    ByDesign,
}

/// What a maintainer sorts and groups a gap by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct GapTriage {
    pub severity: GapSeverity,
    pub owner: GapOwner,
    /// A name that all the gaps share which describe one fault for different agents.
    pub fault: String,
}

/// Those of the keys that a gap's file has.
#[derive(Clone, Debug, Default)]
pub(super) struct StatedTriage {
    pub severity: Option<GapSeverity>,
    pub owner: Option<GapOwner>,
    pub fault: Option<String>,
}

impl StatedTriage {
    pub fn with_defaults(&self, defaults: &GapTriage) -> GapTriage {
        GapTriage {
            severity: self.severity.unwrap_or(defaults.severity),
            owner: self.owner.unwrap_or(defaults.owner),
            fault: self.fault.as_ref().unwrap_or(&defaults.fault).clone(),
        }
    }
}

/// Parses a severity or an owner as people type it, such as `High` or `by design`. The error lists
/// the valid values.
pub fn parse_triage_value<T: ValueEnum + std::fmt::Display>(text: &str) -> Result<T, String> {
    let spelling = text.trim().replace([' ', '-'], "_");
    T::from_str(&spelling, true).map_err(|_| {
        let names: Vec<String> = T::value_variants().iter().map(T::to_string).collect();
        format!("use one of {}", names.join(", "))
    })
}

/// Returns what a severity or an owner means, in the words of `--help`.
pub fn triage_meaning(value: &impl ValueEnum) -> String {
    let help = value.to_possible_value();
    let help = help.as_ref().and_then(|value| value.get_help());
    help.map(ToString::to_string).unwrap_or_default()
}
