//! `export`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::render::PLAIN;
use super::shared::{RUNS_HELP, RunsFolder};
use crate::base::problem::Result;
use crate::base::text::count;
use crate::cli::console::{paint, print, tell};
use crate::cli::setting::Setting;
use crate::engine::jobs;
use crate::format::scenario::Suite;
use crate::store::history;

/// Pack a run or a batch into one archive to share, with its secrets masked
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  beacon-sandbox export latest --output bug.tar.gz\n  beacon-sandbox verify bug.tar.gz"
)]
pub struct Args {
    #[arg(help = RUNS_HELP)]
    run: PathBuf,
    /// The file to write [default: the run's or the batch's name and .tar.gz]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    folder: RunsFolder,
}

pub fn execute(args: &Args, setting: &Setting) -> Result<ExitCode> {
    let runs = history::resolve(&args.folder.path(setting), &args.run)?;
    // A broken suite must not keep anyone from sharing a run.
    let suite =
        Suite::without_shipped(&setting.places, setting.suite.as_deref()).unwrap_or_default();
    let (archive, masked) = jobs::saved::export(&runs, args.output.as_deref(), &suite.standards)?;
    tell(format!(
        "masked {}; prompts, commands and their output remain, so look before you share",
        count(masked, "secret")
    ));
    print(paint(PLAIN, archive.display()));
    Ok(ExitCode::SUCCESS)
}
