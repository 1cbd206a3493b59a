//! The types that describe the result of one of doctor's checks, and the fix that it suggests.

use std::fmt;

use serde::Serialize;

use super::repair::AutomaticRepair;
use crate::base::error::UserError;

/// Identifies one of doctor's checks. The variants are in the order in which results are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DoctorCheckName {
    /// The config file can be read. This is listed only when it fails, and is then the only check.
    Config,
    /// The chosen provider (native, Docker or Modal) can start a guest, the disposable Linux
    /// machine of a run. `--fix` builds the Docker image.
    Sandbox,
    /// The Modal cloud service accepts the user's token.
    ModalAuth,
    /// The guest has the programs that a run needs, such as bash and git.
    GuestTools,
    /// The provider offers the root user or the systemd that install scenarios need.
    InstallSupport,
    /// The chosen agents work with the chosen model, and are downloaded. `--fix` downloads them.
    #[serde(rename = "claude_code")]
    #[strum(serialize = "claude_code")]
    Agent,
    /// There is an API key for the live model. It is not tried.
    AnthropicCredential,
    /// Go is installed, so that Beacon can be built. This is only a warning while nothing has to be
    /// built.
    Go,
    /// The `beacon` program is available. `--fix` builds it, or downloads the release. For either
    /// binary, a problem is a `warn` if a run would build it, and a `fail` if a run would stop.
    BeaconBinary,
    /// Beacon's collector is available. `--fix` runs `collector_build_command`, or without one
    /// downloads a missing collector.
    CollectorBinary,
    /// The checkout's `beacon` was built from its current sources.
    BeaconFreshness,
    /// The checkout's collector was built from its current sources.
    CollectorFreshness,
    /// The scenario files are valid, as are the files of gaps (known faults) and of mappings
    /// (intended changes of a field). An unknown key in a checkout's scenario is only a `warn`.
    Scenarios,
    /// The folder in which runs are saved is writable.
    RunsDirectory,
}

/// How a check ended, from the least to the most severe. Only `Fail` would stop a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DoctorCheckStatus {
    Ok,
    Warn,
    Fail,
}

/// How to fix what a check has found. The variant says who can do it.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum DoctorFix {
    /// A repair that `doctor --fix` can carry out.
    Automatic(AutomaticRepair),
    /// A shell command that only the user may run, on their own terminal, such as signing in.
    Interactive(String),
    /// Instructions for the user.
    Advice(String),
}

impl DoctorFix {
    /// Returns the shell command, if the fix is nothing more than a command for the user to run.
    /// Advice counts too if it has exactly the form ``run `COMMAND` ``.
    pub fn command(&self) -> Option<&str> {
        match self {
            Self::Automatic(_) => None,
            Self::Interactive(command) => Some(command),
            Self::Advice(advice) => {
                let command = advice.strip_prefix("run `")?.strip_suffix('`')?;
                let is_single_command = !command.contains('`');
                is_single_command.then_some(command)
            }
        }
    }
}

impl fmt::Display for DoctorFix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
    /// What the check found, in words for the user.
    pub detail: String,
    /// How to fix it. This is `None` only if the status is `Ok`.
    pub fix: Option<DoctorFix>,
}

impl DoctorCheck {
    /// Returns the result of a check that failed with this error.
    pub fn failed(name: DoctorCheckName, error: UserError) -> Self {
        DoctorCheckOutcome::from_error(DoctorCheckStatus::Fail, error).into_check(name)
    }
}

/// What a check's function returns: a [`DoctorCheck`] without the name, which the caller adds.
pub(super) struct DoctorCheckOutcome {
    status: DoctorCheckStatus,
    detail: String,
    fix: Option<DoctorFix>,
}

impl DoctorCheckOutcome {
    pub(super) fn ok(detail: impl Into<String>) -> Self {
        Self {
            status: DoctorCheckStatus::Ok,
            detail: detail.into(),
            fix: None,
        }
    }

    pub(super) fn warn(detail: impl Into<String>, fix: DoctorFix) -> Self {
        Self {
            status: DoctorCheckStatus::Warn,
            detail: detail.into(),
            fix: Some(fix),
        }
    }

    pub(super) fn fail(detail: impl Into<String>, fix: DoctorFix) -> Self {
        Self {
            status: DoctorCheckStatus::Fail,
            detail: detail.into(),
            fix: Some(fix),
        }
    }

    /// Reports an error, with its suggested fix as the advice. An error with no fix gets general
    /// advice.
    pub(super) fn from_error(status: DoctorCheckStatus, error: UserError) -> Self {
        let advice = error
            .fix
            .unwrap_or_else(|| "fix that, and run doctor again".into());
        Self {
            status,
            detail: error.what,
            fix: Some(DoctorFix::Advice(advice)),
        }
    }

    pub(super) fn into_check(self, name: DoctorCheckName) -> DoctorCheck {
        DoctorCheck {
            name,
            status: self.status,
            detail: self.detail,
            fix: self.fix,
        }
    }
}
