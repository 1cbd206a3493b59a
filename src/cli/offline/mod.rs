//! The commands that work on files alone: scenarios and saved runs.

mod change_coverage;
mod clean;
mod diff;
mod export;
mod gaps;
mod history;
mod matrix;
pub(super) mod render;
mod report_args;
mod scenarios;
mod shared;
mod verify;

use std::process::ExitCode;

pub use diff::{DiffReportArgs, print_changes};
pub use report_args::ReportArgs;

use crate::base::error::{ErrorContext, Result};
use crate::cli::context::CommandContext;
use crate::cli::report_files::ReportFile;

#[derive(clap::Subcommand)]
pub enum OfflineCommand {
    Verify(verify::VerifyArgs),
    Diff(diff::DiffCommandArgs),
    Runs(history::RunsArgs),
    Show(history::ShowArgs),
    Matrix(matrix::MatrixArgs),
    Gaps(gaps::GapsArgs),
    Export(export::ExportArgs),
    Clean(clean::CleanArgs),
    Check(scenarios::CheckArgs),
    New(scenarios::NewArgs),
    /// Print the JSON Schema of scenario files, for editors
    #[command(after_help = "Example:\n  beacon-sandbox schema > scenario.schema.json")]
    Schema,
}

impl OfflineCommand {
    pub fn report_files(&self) -> Vec<ReportFile> {
        match self {
            Self::Verify(args) => args.report.report_files(),
            Self::Diff(args) => args.report.report_files(),
            Self::Matrix(args) => {
                ReportFile::from_flags(None, args.markdown.as_ref().and_then(Option::as_deref))
            }
            _ => Vec::new(),
        }
    }
}

pub fn execute(command: OfflineCommand, setting: &CommandContext) -> Result<ExitCode> {
    crate::base::temp_folder::remove_all_on_signal().context("cannot listen for signals")?;
    match command {
        OfflineCommand::Verify(args) => verify::execute(&args, setting),
        OfflineCommand::Diff(args) => diff::execute(&args, setting),
        OfflineCommand::Runs(args) => history::list_runs(&args, setting),
        OfflineCommand::Show(args) => history::show_runs(&args, setting),
        OfflineCommand::Matrix(args) => matrix::execute(&args, setting),
        OfflineCommand::Gaps(args) => gaps::execute(&args, setting),
        OfflineCommand::Export(args) => export::execute(&args, setting),
        OfflineCommand::Clean(args) => clean::execute(&args, setting),
        OfflineCommand::Check(args) => scenarios::check_files(&args, setting),
        OfflineCommand::New(args) => scenarios::create_scenario(&args, setting),
        OfflineCommand::Schema => Ok(scenarios::print_schema()),
    }
}
