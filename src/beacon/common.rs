//! Definitions that all the code about Beacon shares: its folders in a guest (the disposable Linux
//! machine of a run), its two programs, and the error of a step that runs in a guest.

use crate::base::error::UserError;

/// The guest's folder for our own files, away from the agent's work. It is not under /tmp, because
/// systemd may mount over that.
pub const GUEST_TEMP_DIR: &str = "/var/tmp/beacon-sandbox";

/// The guest's folder for the programs of the build under test.
pub const GUEST_BIN: &str = "/opt/beacon/bin";

/// One of the two programs that make up a build of Beacon. It is displayed as its file name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
pub enum BeaconProgram {
    /// The command-line tool, which also embeds the program that an agent's hooks call.
    #[strum(serialize = "beacon")]
    Cli,
    /// The server that turns an agent's telemetry into events in Beacon's log.
    #[strum(serialize = "beacon-otelcol")]
    Collector,
}

impl BeaconProgram {
    /// Both programs. Every pair of binaries is in this order.
    pub const BOTH: [Self; 2] = [Self::Cli, Self::Collector];

    pub fn file_name(self) -> &'static str {
        self.into()
    }
}

/// Why a step in the guest failed. The variant says whose fault that is, which decides whether the
/// run ends as FAIL (Beacon's fault) or as ERROR.
#[derive(Debug)]
pub enum GuestStepError {
    /// Beacon did not start or install, or gave a wrong answer. The text is a sentence for the
    /// user.
    BeaconFailed(String),
    /// One of Beacon's commands never ended. The text is a sentence that names the command.
    BeaconHung(String),
    /// The build is older than a command or flag that the scenario needs.
    BuildTooOld(UserError),
    /// The guest, the provider that runs it (such as Docker) or our own code failed, so Beacon is
    /// not to blame.
    Infrastructure(UserError),
}

impl From<UserError> for GuestStepError {
    fn from(error: UserError) -> Self {
        Self::Infrastructure(error)
    }
}

impl GuestStepError {
    /// Returns the error's message, without any suggested fix.
    pub fn into_text(self) -> String {
        match self {
            Self::BeaconFailed(message) | Self::BeaconHung(message) => message,
            Self::BuildTooOld(error) | Self::Infrastructure(error) => error.what,
        }
    }
}
