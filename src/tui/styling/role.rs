//! What a piece of text is for. Panes name these, and only a theme names colours.

use serde::Deserialize;

use crate::engine::doctor::DoctorCheckStatus;
use crate::store::verdict::{FindingSeverity, VerdictOutcome};

/// What a piece of text is, which the theme turns into a style.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(
    test,
    derive(strum::Display, strum::EnumIter),
    strum(serialize_all = "snake_case")
)]
#[serde(rename_all = "snake_case")]
pub enum StyleRole {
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

impl From<VerdictOutcome> for StyleRole {
    fn from(outcome: VerdictOutcome) -> Self {
        match outcome {
            VerdictOutcome::Pass => Self::Pass,
            VerdictOutcome::Inconclusive => Self::Inconclusive,
            VerdictOutcome::Error | VerdictOutcome::Fail => Self::Fail,
        }
    }
}

impl From<FindingSeverity> for StyleRole {
    fn from(severity: FindingSeverity) -> Self {
        match severity {
            FindingSeverity::Fail => Self::Fail,
            FindingSeverity::Warn => Self::Warn,
            FindingSeverity::Info => Self::Muted,
        }
    }
}

impl From<DoctorCheckStatus> for StyleRole {
    fn from(status: DoctorCheckStatus) -> Self {
        match status {
            DoctorCheckStatus::Ok => Self::Pass,
            DoctorCheckStatus::Warn => Self::Warn,
            DoctorCheckStatus::Fail => Self::Fail,
        }
    }
}
