//! The command line: parses, calls the library, prints.

mod saved;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::places::Places;
use crate::problem::Result;

/// What every command may need, after the config file was read.
pub struct Setting {
    pub places: Places,
    /// Where runs are, unless a flag says otherwise.
    pub runs: PathBuf,
    /// The config's `suite`, unless a flag says otherwise.
    pub suite: Option<PathBuf>,
}

#[derive(Parser)]
#[command(name = "beacon-sandbox", version)]
struct Cli {
    #[command(subcommand)]
    command: saved::Command,
}

fn dispatch() -> Result<ExitCode> {
    let places = Places::discover()?;
    let setting = Setting { runs: places.default_runs(), suite: None, places };
    saved::execute(Cli::parse().command, &setting)
}

pub fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if let Some(code) = crate::sandbox::native::run_if_keeper() {
        return code;
    }
    dispatch().unwrap_or_else(|problem| {
        crate::cli::console::complain(&problem);
        ExitCode::FAILURE
    })
}

mod console;
