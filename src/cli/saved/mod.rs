//! The commands that work on files alone: scenarios and saved runs.

mod clean;
mod diff;
mod exercise;
mod export;
mod gaps;
mod history;
mod matrix;
pub(super) mod render;
mod report;
mod scenarios;
mod shared;
mod verify;

use std::process::ExitCode;

pub use diff::{DiffArgs, show_changes};
pub use report::ReportArgs;

use crate::base::problem::{Context, Result};
use crate::cli::report_files::ReportFile;
use crate::cli::setting::Setting;

#[derive(clap::Subcommand)]
pub enum Command {
    Verify(verify::Args),
    Diff(diff::Args),
    Runs(history::RunsArgs),
    Show(history::ShowArgs),
    Matrix(matrix::Args),
    Gaps(gaps::Args),
    Export(export::Args),
    Clean(clean::Args),
    Check(scenarios::CheckArgs),
    New(scenarios::NewArgs),
    /// Print the JSON Schema of scenario files, for editors
    #[command(after_help = "Example:\n  beacon-sandbox schema > scenario.schema.json")]
    Schema,
}

impl Command {
    pub fn report_files(&self) -> Vec<ReportFile> {
        match self {
            Self::Verify(args) => args.report.files(),
            Self::Diff(args) => args.report.files(),
            Self::Matrix(args) => {
                ReportFile::named(None, args.markdown.as_ref().and_then(Option::as_deref))
            }
            _ => Vec::new(),
        }
    }
}

pub fn execute(command: Command, setting: &Setting) -> Result<ExitCode> {
    crate::base::scratch::sweep_at_signal().context("cannot listen for signals")?;
    match command {
        Command::Verify(args) => verify::execute(&args, setting),
        Command::Diff(args) => diff::execute(&args, setting),
        Command::Runs(args) => history::runs(&args, setting),
        Command::Show(args) => history::show(&args, setting),
        Command::Matrix(args) => matrix::execute(&args, setting),
        Command::Gaps(args) => gaps::execute(&args, setting),
        Command::Export(args) => export::execute(&args, setting),
        Command::Clean(args) => clean::execute(&args, setting),
        Command::Check(args) => scenarios::check(&args, setting),
        Command::New(args) => scenarios::new(&args, setting),
        Command::Schema => Ok(scenarios::schema()),
    }
}
