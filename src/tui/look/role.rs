//! What a piece of text is for. Panes name these, and only a theme names colours.

use serde::Deserialize;

use crate::engine::doctor::Status;
use crate::store::verdict::{Outcome, Severity};

/// What a piece of text is, which the theme turns into a style.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(
    test,
    derive(strum::Display, strum::EnumIter),
    strum(serialize_all = "snake_case")
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Also the background of the whole screen.
    Text,
    Muted,
    Strong,
    Accent,
    Border,
    Focus,
    Selection,
    Tab,
    Key,
    Pass,
    Fail,
    Inconclusive,
    Warn,
    Gap,
    Logged,
    Sent,
    Mark,
    JsonKey,
    JsonText,
    JsonLiteral,
}

impl From<Outcome> for Role {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::Pass,
            Outcome::Inconclusive => Self::Inconclusive,
            Outcome::Error | Outcome::Fail => Self::Fail,
        }
    }
}

impl From<Severity> for Role {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Fail => Self::Fail,
            Severity::Warn => Self::Warn,
            Severity::Info => Self::Muted,
        }
    }
}

impl From<Status> for Role {
    fn from(status: Status) -> Self {
        match status {
            Status::Ok => Self::Pass,
            Status::Warn => Self::Warn,
            Status::Fail => Self::Fail,
        }
    }
}
