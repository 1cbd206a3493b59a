//! What one check has found.

use super::repair::Repair;
use crate::base::problem::Problem;
use serde::Serialize;

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckName {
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
pub enum Status {
    Ok,
    Warn,
    Fail,
}

/// What mends a problem, and who can do it.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Fix {
    /// We can do it: `doctor --fix`.
    Automatic(Repair),
    /// A shell command that only the user may run, on their terminal.
    Interactive(String),
    Advice(String),
}

impl Fix {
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

impl std::fmt::Display for Fix {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Automatic(repair) => repair.fmt(f),
            Self::Interactive(text) | Self::Advice(text) => f.write_str(text),
        }
    }
}

/// The result of one of doctor's checks.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub name: CheckName,
    pub status: Status,
    pub detail: String,
    /// Every check that is not `Ok` has one.
    pub fix: Option<Fix>,
}

impl Check {
    pub fn failed(name: CheckName, problem: Problem) -> Self {
        Finding::of(Status::Fail, problem).named(name)
    }
}

/// A check before it has its name.
pub(super) struct Finding(pub Status, pub String, pub Option<Fix>);

impl Finding {
    pub(super) fn ok(detail: impl Into<String>) -> Self {
        Self(Status::Ok, detail.into(), None)
    }

    pub(super) fn warn(detail: impl Into<String>, fix: Fix) -> Self {
        Self(Status::Warn, detail.into(), Some(fix))
    }

    pub(super) fn named(self, name: CheckName) -> Check {
        Check {
            name,
            status: self.0,
            detail: self.1,
            fix: self.2,
        }
    }

    pub(super) fn of(status: Status, problem: Problem) -> Self {
        Self(
            status,
            problem.what,
            Some(Fix::Advice(problem.fix.unwrap_or_else(|| {
                "correct that, and run doctor again".into()
            }))),
        )
    }
}
