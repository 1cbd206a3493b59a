//! What one check has found.

use super::repair::AutomaticRepair;
use crate::base::error::UserError;
use serde::Serialize;

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DoctorCheckName {
    /// Listed only when the config file cannot be read, and then alone.
    Config,
    Sandbox,
    ModalAuth,
    GuestTools,
    InstallSupport,
    #[serde(rename = "claude_code")]
    #[strum(serialize = "claude_code")]
    Agent,
    AnthropicCredential,
    Go,
    BeaconBinary,
    CollectorBinary,
    BeaconFreshness,
    CollectorFreshness,
    Scenarios,
    RunsDirectory,
}

/// Only `Fail` stops a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DoctorCheckStatus {
    Ok,
    Warn,
    Fail,
}

/// What mends a problem, and who can do it.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum DoctorFix {
    /// We can do it: `doctor --fix`.
    Automatic(AutomaticRepair),
    /// A shell command that only the user may run, on their terminal.
    Interactive(String),
    Advice(String),
}

impl DoctorFix {
    /// The command, of a fix that comes down to the user running one.
    pub fn command(&self) -> Option<&str> {
        match self {
            Self::Interactive(command) => Some(command),
            Self::Advice(advice) => advice
                .strip_prefix("run `")?
                .strip_suffix('`')
                .filter(|command| !command.contains('`')),
            Self::Automatic(_) => None,
        }
    }
}

impl std::fmt::Display for DoctorFix {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Automatic(repair) => repair.fmt(f),
            Self::Interactive(text) | Self::Advice(text) => f.write_str(text),
        }
    }
}

/// The result of one of doctor's checks.
#[derive(Clone, Debug, PartialEq)]
pub struct DoctorCheck {
    pub name: DoctorCheckName,
    pub status: DoctorCheckStatus,
    pub detail: String,
    /// Every check that is not `Ok` has one.
    pub fix: Option<DoctorFix>,
}

impl DoctorCheck {
    pub fn failed(name: DoctorCheckName, problem: UserError) -> Self {
        DoctorCheckOutcome::from_error(DoctorCheckStatus::Fail, problem).into_check(name)
    }
}

/// A check before it has its name.
pub(super) struct DoctorCheckOutcome(pub DoctorCheckStatus, pub String, pub Option<DoctorFix>);

impl DoctorCheckOutcome {
    pub(super) fn ok(detail: impl Into<String>) -> Self {
        Self(DoctorCheckStatus::Ok, detail.into(), None)
    }

    pub(super) fn warn(detail: impl Into<String>, fix: DoctorFix) -> Self {
        Self(DoctorCheckStatus::Warn, detail.into(), Some(fix))
    }

    pub(super) fn into_check(self, name: DoctorCheckName) -> DoctorCheck {
        DoctorCheck {
            name,
            status: self.0,
            detail: self.1,
            fix: self.2,
        }
    }

    pub(super) fn from_error(status: DoctorCheckStatus, problem: UserError) -> Self {
        Self(
            status,
            problem.what,
            Some(DoctorFix::Advice(problem.fix.unwrap_or_else(|| {
                "correct that, and run doctor again".into()
            }))),
        )
    }
}
