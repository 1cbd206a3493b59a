//! Names the thing that one of Beacon's conventions is about, such as a field of the log.

use std::fmt;

use crate::format::scenario::mapping::BeaconBehaviour;

/// The thing that a convention is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConventionSubject {
    /// Whether a source has an event at all.
    Logged,
    /// Whether a source has a further event with this action.
    AddedAction(String),
    /// What the field at this dotted path holds.
    Field(String),
    /// The length at which the field at this path is cut. The path may end in `*`.
    Limit(String),
    Behaviour(BeaconBehaviour),
}

impl fmt::Display for ConventionSubject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Logged => write!(formatter, "which records are logged"),
            Self::AddedAction(action) => write!(formatter, "the added event {action}"),
            Self::Field(path) | Self::Limit(path) => write!(formatter, "{path}"),
            Self::Behaviour(behaviour) => write!(formatter, "the behaviour {behaviour}"),
        }
    }
}
