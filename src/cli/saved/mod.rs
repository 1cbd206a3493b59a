//! The commands that work on files alone: scenarios and saved runs.

mod clean;
mod diff;
mod export;
mod history;
pub(super) mod render;
mod report;
mod scenarios;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;

pub use diff::DiffArgs;
pub use report::ReportArgs;

use super::Setting;
use crate::problem::Result;

const RUN_HELP: &str = "A run's directory or archive, the start of its name, or `latest`";
const RUNS_HELP: &str =
    "A run's directory or archive, a folder of runs, the start of a run's or batch's name, `latest` or `latest-batch`";

#[derive(clap::Subcommand)]
pub enum Command {
    Verify(verify::Args),
    Diff(diff::Args),
    Runs(history::RunsArgs),
    Show(history::ShowArgs),
    Export(export::Args),
    Clean(clean::Args),
    Check(scenarios::CheckArgs),
    New(scenarios::NewArgs),
    /// Print the JSON Schema of scenario files, for editors
    #[command(after_help = "Example:\n  beacon-sandbox schema > scenario.schema.json")]
    Schema,
}

pub fn execute(command: Command, setting: &Setting) -> Result<ExitCode> {
    match command {
        Command::Verify(args) => verify::execute(&args, setting),
        Command::Diff(args) => diff::execute(&args, setting),
        Command::Runs(args) => history::runs(&args, setting),
        Command::Show(args) => history::show(&args, setting),
        Command::Export(args) => export::execute(&args, setting),
        Command::Clean(args) => clean::execute(&args, setting),
        Command::Check(args) => scenarios::check(&args, setting),
        Command::New(args) => scenarios::new(&args, setting),
        Command::Schema => Ok(scenarios::schema()),
    }
}

#[derive(clap::Args)]
struct RunsFolder {
    /// Where runs are kept [default: ./runs if it exists, else your data directory]
    #[arg(long, alias = "dir", value_name = "DIR")]
    out: Option<PathBuf>,
}

impl RunsFolder {
    fn path(&self, setting: &Setting) -> PathBuf {
        self.out.as_ref().unwrap_or(&setting.runs).clone()
    }
}

fn exit_code(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
