//! The `export` command, which packs saved runs into an archive with their secrets masked.

use std::path::PathBuf;
use std::process::ExitCode;

use super::render::PLAIN;
use super::shared::{RUNS_HELP, RunsFolderArgs};
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::cli::console::{paint, print, print_stderr};
use crate::cli::context::CommandContext;
use crate::engine::jobs;
use crate::format::scenario::ScenarioSuite;
use crate::store::history;

/// Pack runs into an archive to share, with secrets masked
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  beacon-sandbox export latest --output bug.tar.gz\n  beacon-sandbox verify bug.tar.gz"
)]
pub struct ExportArgs {
    #[arg(help = RUNS_HELP)]
    run: PathBuf,
    /// The file to write [default: the run's or the batch's name and .tar.gz]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    folder: RunsFolderArgs,
}

/// Writes the archive and prints its path.
pub fn execute(args: &ExportArgs, context: &CommandContext) -> Result<ExitCode> {
    let run_dirs = history::resolve_runs(&args.folder.path(context), &args.run)?;
    // A scenario suite that does not load must not keep anyone from sharing a run.
    let suite =
        ScenarioSuite::load_without_shipped(&context.directories, context.suite_path.as_deref())
            .unwrap_or_default();

    let (archive_path, masked_count) =
        jobs::saved_runs::export(&run_dirs, args.output.as_deref(), &suite.gaps_and_mappings)?;

    print_stderr(format!(
        "masked {}; prompts, commands and their output remain, so look before you share",
        pluralize(masked_count, "secret")
    ));
    print(paint(PLAIN, archive_path.display()));
    Ok(ExitCode::SUCCESS)
}
