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
    /// Text that should stand out and is neither good nor bad. Examples are a spinner, the status
    /// `running`, a setting's value in the header, and a place in a run's files that the user can
    /// jump to, such as `runtime.jsonl:12`.
    Accent,
    /// The border of a pane that does not have the keyboard focus, and the dividers inside panes.
    Border,
    /// The border and title of the pane that has the keyboard focus, and the marker beside its
    /// selected item.
    Focus,
    /// The selected row or cell.
    Selection,
    /// The header's tab for the current screen, and badges such as `watching`.
    Tab,
    /// The name of a key to press, such as `enter` in a hint in the footer.
    Key,
    /// A good result, such as the outcome PASS or an improvement in a diff.
    Pass,
    /// A bad result, such as the outcome FAIL or a regression in a diff.
    Fail,
    /// The outcome INCONCLUSIVE, of a run that neither passed nor failed.
    Inconclusive,
    /// Something that needs the user's attention, such as a warning or a setting that costs money.
    Warn,
    /// A known gap, which is a confirmed fault that does not fail a run. Tags such as `replay` and
    /// `subagent` have this role too.
    Gap,
    /// The solid part of a bar in the Events pane, which counts the events in Beacon's log. The
    /// Diff screen uses it for the bars of counts that changed.
    Logged,
    /// The shaded part of such a bar, which counts the events that the agent sent and Beacon did
    /// not log. The Diff screen uses it for the bars of counts that did not change.
    Sent,
    /// Highlighted text, such as a match for a search, or the field that the user jumped to in the
    /// JSON viewer.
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
