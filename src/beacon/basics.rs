//! Where Beacon lives in a guest, what it consists of, and whose fault a failed step is.

/// The guest's folder for our own files, away from the agent's work. systemd may mount over /tmp.
pub const SCRATCH: &str = "/var/tmp/beacon-sandbox";
pub const GUEST_BIN: &str = "/opt/beacon/bin";

/// One of the two programs of a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
pub enum Part {
    #[strum(serialize = "beacon")]
    Cli,
    #[strum(serialize = "beacon-otelcol")]
    Collector,
}

impl Part {
    pub const BOTH: [Self; 2] = [Self::Cli, Self::Collector];

    pub fn file_name(self) -> &'static str {
        self.into()
    }
}

/// Why a step in the guest did not work, which decides between FAIL and ERROR.
#[derive(Debug)]
pub enum Fault {
    /// Beacon did not start or install.
    Beacon(String),
    /// One of its commands never ended, as this sentence says.
    Hung(String),
    /// This build is from before something that the scenario needs.
    TooOld(crate::base::problem::Problem),
    Ours(crate::base::problem::Problem),
}

impl From<crate::base::problem::Problem> for Fault {
    fn from(problem: crate::base::problem::Problem) -> Self {
        Self::Ours(problem)
    }
}

impl Fault {
    pub fn into_text(self) -> String {
        match self {
            Self::Beacon(text) | Self::Hung(text) => text,
            Self::TooOld(problem) | Self::Ours(problem) => problem.what,
        }
    }
}
