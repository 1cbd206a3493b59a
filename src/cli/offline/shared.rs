//! What the commands on saved runs share.

use crate::cli::context::CommandContext;
use std::path::PathBuf;
use std::process::ExitCode;

pub(super) const RUN_HELP: &str =
    "A run's directory or archive, the start of its name, or `latest`";

pub(super) const RUNS_HELP: &str = "A run's directory or archive, a folder of runs, the start of a run's or batch's name, `latest` or `latest-batch`";

#[derive(clap::Args)]
pub(super) struct RunsFolderArgs {
    /// Where runs are kept [default: ./runs if it exists, else your data directory]
    #[arg(long, alias = "dir", value_name = "DIR")]
    pub(super) out: Option<PathBuf>,
}

impl RunsFolderArgs {
    pub(super) fn path(&self, setting: &CommandContext) -> PathBuf {
        self.out.as_ref().unwrap_or(&setting.runs_dir).clone()
    }
}

pub(super) fn exit_code(success: bool) -> ExitCode {
    if success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
