//! The commands that work on files alone: scenarios and saved runs.

pub(super) mod render;
mod report;

use std::process::ExitCode;

pub use report::ReportArgs;

use super::Setting;
use crate::problem::Result;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn execute(command: Command, _setting: &Setting) -> Result<ExitCode> {
    match command {}
}

fn exit_code(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
