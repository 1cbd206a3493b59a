//! Commands that work only on files: scenarios, known gaps (faults that do not fail a run) and
//! saved runs. None of them starts an agent or a guest (a run's disposable machine).
//!
//! The other commands also use the report flags and the terminal output that are defined here.

mod accept;
mod change_coverage;
mod clean;
mod diff;
mod export;
mod gap_list;
mod gaps;
mod history;
mod matrix;
pub(super) mod render;
mod report_args;
mod scenarios;
mod shared;
mod shipped_results;
mod verify;

use std::process::ExitCode;

pub use diff::{DiffReportArgs, print_changes};
pub use report_args::ReportArgs;

use crate::base::error::{ErrorContext, Result};
use crate::base::temp_folder;
use crate::cli::context::CommandContext;
use crate::cli::report_files::ReportFile;

// A command that works only on files, with its arguments. A doc comment here would become help.
#[derive(clap::Subcommand)]
pub enum OfflineCommand {
    Verify(verify::VerifyArgs),
    Accept(accept::AcceptArgs),
    Diff(diff::DiffCommandArgs),
    Runs(history::RunsArgs),
    Show(history::ShowArgs),
    Matrix(matrix::MatrixArgs),
    Gaps(gaps::GapsArgs),
    Export(export::ExportArgs),
    Clean(clean::CleanArgs),
    Check(scenarios::CheckArgs),
    New(scenarios::NewArgs),
    Schema(scenarios::SchemaArgs),
    #[command(hide = true)]
    RecordShippedResults(shipped_results::RecordShippedResultsArgs),
}

impl OfflineCommand {
    /// Returns the report files that the command's flags ask it to write.
    pub fn report_files(&self) -> Vec<ReportFile> {
        match self {
            Self::Verify(args) => args.report.report_files(),
            Self::Diff(args) => args.report.report_files(),
            Self::Matrix(args) => {
                let markdown_path = args.markdown.as_ref().and_then(Option::as_deref);
                ReportFile::from_flags(None, markdown_path)
            }
            _ => Vec::new(),
        }
    }
}

/// Runs `command` and returns its exit code.
pub fn execute(command: OfflineCommand, context: &CommandContext) -> Result<ExitCode> {
    temp_folder::remove_all_on_signal().context("cannot listen for signals")?;
    match command {
        OfflineCommand::Verify(args) => verify::execute(&args, context),
        OfflineCommand::Accept(args) => accept::execute(&args, context),
        OfflineCommand::Diff(args) => diff::execute(&args, context),
        OfflineCommand::Runs(args) => history::list_runs(&args, context),
        OfflineCommand::Show(args) => history::show_runs(&args, context),
        OfflineCommand::Matrix(args) => matrix::execute(&args, context),
        OfflineCommand::Gaps(args) => gaps::execute(&args, context),
        OfflineCommand::Export(args) => export::execute(&args, context),
        OfflineCommand::Clean(args) => clean::execute(&args, context),
        OfflineCommand::Check(args) => scenarios::check_files(&args, context),
        OfflineCommand::New(args) => scenarios::create_scenario(&args, context),
        OfflineCommand::Schema(args) => Ok(scenarios::print_schema(&args)),
        OfflineCommand::RecordShippedResults(args) => shipped_results::execute(&args, context),
    }
}
