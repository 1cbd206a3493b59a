//! `export`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::render::PLAIN;
use super::{RUN_HELP, RunsFolder, key_in_environment};
use crate::cli::Setting;
use crate::cli::console::{paint, print, tell};
use crate::problem::{Problem, Result};
use crate::store::{SavedRun, export, history};
use crate::text::count;

/// Pack a run into one archive to share, with its secrets masked
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  beacon-sandbox export latest --output bug.tar.gz\n  beacon-sandbox verify bug.tar.gz"
)]
pub struct Args {
    #[arg(help = RUN_HELP)]
    run: PathBuf,
    /// The file to write [default: the run's name and .tar.gz]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    folder: RunsFolder,
}

pub fn execute(args: &Args, setting: &Setting) -> Result<ExitCode> {
    let run = SavedRun::open(&history::resolve_one(&args.folder.path(setting), &args.run)?)?;
    let name = history::name_of(&run.path);
    let name = name.trim_end_matches(".tar.gz");
    let archive = args.output.clone().unwrap_or_else(|| format!("{name}.tar.gz").into());
    if archive.symlink_metadata().is_ok() {
        return Err(
            Problem::new(format!("{} exists", archive.display())).fix("remove it, or name another file with --output")
        );
    }
    let masked = export::export(&run, name, &archive, key_in_environment().as_ref())?;
    tell(format!(
        "masked {}; prompts, commands and their output remain, so look before you share",
        count(masked, "secret")
    ));
    print(paint(PLAIN, archive.display()));
    Ok(ExitCode::SUCCESS)
}
