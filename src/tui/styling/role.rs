//! The roles that text can have on the dashboard. Panes name roles, and only a theme names colours.

use serde::Deserialize;

use crate::analysis::report::DisplayTone;
use crate::engine::doctor::DoctorCheckStatus;
use crate::store::verdict::{FindingSeverity, VerdictOutcome};

/// The purpose of a piece of text, which the theme turns into a style. Each variant is also a key
/// in theme files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(
    test,
    derive(strum::Display, strum::EnumIter),
    strum(serialize_all = "snake_case")
)]
#[serde(rename_all = "snake_case")]
pub enum StyleRole {
    /// Ordinary text. Its style also sets the background of the whole screen.
    Text,
    /// Secondary text, such as a hint or a label.
    Muted,
    /// Emphasised text, such as a name or a heading.
    Strong,
    /// Something active or linked, such as a running job or a line of evidence.
    Accent,
    /// The border of a pane that does not have the keyboard focus.
    Border,
    /// The border of the pane that has the keyboard focus.
    Focus,
    /// The selected row or cell.
    Selection,
    /// The tab of the current screen.
    Tab,
    /// The name of a key to press.
    Key,
    Pass,
    Fail,
    Inconclusive,
    Warn,
    /// A known gap, which is a known fault that does not fail a run.
    Gap,
    /// The part of a chart that counts the events in Beacon's log.
    Logged,
    /// The part of a chart that counts what the agent sent.
    Sent,
    /// Highlighted text, such as a match for a search.
    Mark,
    /// A key of a JSON object.
    JsonKey,
    /// A JSON string.
    JsonText,
    /// A JSON number, boolean or null.
    JsonLiteral,
}

impl From<DisplayTone> for StyleRole {
    fn from(tone: DisplayTone) -> Self {
        match tone {
            DisplayTone::Good => Self::Pass,
            DisplayTone::Bad => Self::Fail,
            DisplayTone::Caution => Self::Warn,
            DisplayTone::Inconclusive => Self::Inconclusive,
            DisplayTone::KnownGap => Self::Gap,
            DisplayTone::Muted => Self::Muted,
        }
    }
}

impl From<VerdictOutcome> for StyleRole {
    fn from(outcome: VerdictOutcome) -> Self {
        DisplayTone::from(outcome).into()
    }
}

impl From<FindingSeverity> for StyleRole {
    fn from(severity: FindingSeverity) -> Self {
        DisplayTone::from(severity).into()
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
