//! The commands that work on files alone: scenarios and saved runs.

use std::process::ExitCode;

use super::Setting;
use crate::problem::Result;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn execute(command: Command, _setting: &Setting) -> Result<ExitCode> {
    match command {}
}
