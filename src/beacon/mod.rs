//! The Beacon under test: finding it, running it in a guest, and listening to what it is sent.

pub mod build;
pub mod checkout;
pub mod ci;
mod executable;
pub mod freshness;
pub mod install;
pub mod log;
pub mod rebuild;
pub mod reference;
pub mod release;
pub mod scan;
pub mod tap;

/// The guest's folder for our own files, away from the agent's work. systemd may mount over /tmp.
pub const SCRATCH: &str = "/var/tmp/beacon-sandbox";
pub const GUEST_BIN: &str = "/opt/beacon/bin";
pub const GRPC_PORT: u16 = 4317;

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
    Ours(crate::problem::Problem),
}

impl From<crate::problem::Problem> for Fault {
    fn from(problem: crate::problem::Problem) -> Self {
        Self::Ours(problem)
    }
}
