//! Where Beacon lives in a guest, what it consists of, and whose fault a failed step is.

/// The guest's folder for our own files, away from the agent's work. systemd may mount over /tmp.
pub const GUEST_TEMP_DIR: &str = "/var/tmp/beacon-sandbox";
pub const GUEST_BIN: &str = "/opt/beacon/bin";

/// One of the two programs of a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
pub enum BeaconProgram {
    #[strum(serialize = "beacon")]
    Cli,
    #[strum(serialize = "beacon-otelcol")]
    Collector,
}

impl BeaconProgram {
    pub const BOTH: [Self; 2] = [Self::Cli, Self::Collector];

    pub fn file_name(self) -> &'static str {
        self.into()
    }
}

/// Why a step in the guest did not work, which decides between FAIL and ERROR.
#[derive(Debug)]
pub enum GuestStepError {
    /// Beacon did not start or install.
    BeaconFailed(String),
    /// One of its commands never ended, as this sentence says.
    BeaconHung(String),
    /// This build is from before something that the scenario needs.
    BuildTooOld(crate::base::error::UserError),
    Infrastructure(crate::base::error::UserError),
}

impl From<crate::base::error::UserError> for GuestStepError {
    fn from(problem: crate::base::error::UserError) -> Self {
        Self::Infrastructure(problem)
    }
}

impl GuestStepError {
    pub fn into_text(self) -> String {
        match self {
            Self::BeaconFailed(text) | Self::BeaconHung(text) => text,
            Self::BuildTooOld(problem) | Self::Infrastructure(problem) => problem.what,
        }
    }
}
