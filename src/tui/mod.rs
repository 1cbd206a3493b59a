//! The dashboard.

use std::process::ExitCode;

use crate::problem::{Problem, Result};

pub struct Launch {
    pub patient: crate::doctor::Patient,
    pub options: crate::runner::Options,
    pub theme: Option<String>,
    /// A run to show first.
    pub open: Option<String>,
}

pub fn run(_launch: Launch) -> Result<ExitCode> {
    Err(Problem::new("the dashboard is not built yet").fix("use `beacon-sandbox run`"))
}
