//! `export`.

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

/// Pack a run or a batch into one archive to share, with its secrets masked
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

pub fn execute(args: &ExportArgs, setting: &CommandContext) -> Result<ExitCode> {
    let runs = history::resolve(&args.folder.path(setting), &args.run)?;
    // A broken suite must not keep anyone from sharing a run.
    let suite =
        ScenarioSuite::load_without_shipped(&setting.directories, setting.suite_path.as_deref())
            .unwrap_or_default();
    let (archive, masked) =
        jobs::saved_runs::export(&runs, args.output.as_deref(), &suite.gaps_and_mappings)?;
    print_stderr(format!(
        "masked {}; prompts, commands and their output remain, so look before you share",
        pluralize(masked, "secret")
    ));
    print(paint(PLAIN, archive.display()));
    Ok(ExitCode::SUCCESS)
}
