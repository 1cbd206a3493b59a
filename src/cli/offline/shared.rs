//! The help texts, the `--out` flag and the exit code that the commands on saved runs share.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::context::CommandContext;

/// The help for an argument that names exactly one saved run.
pub(super) const RUN_HELP: &str =
    "A run's directory or archive, the start of its name, or `latest`";

/// The help for an argument that names one saved run or several.
pub(super) const RUNS_HELP: &str = "A run's directory or archive, a folder of runs, the start of \
                                    a run's or batch's name, `latest` or `latest-batch`";

// The flag that says where saved runs are. A doc comment here would become help.
#[derive(clap::Args)]
pub(super) struct RunsFolderArgs {
    /// Where runs are kept [default: ./runs if it exists, else your data directory]
    #[arg(long, alias = "dir", value_name = "DIR")]
    pub(super) out: Option<PathBuf>,
}

impl RunsFolderArgs {
    /// Returns the folder that `--out` names, or else the configured or default folder of runs.
    pub(super) fn path(&self, context: &CommandContext) -> PathBuf {
        self.out.as_ref().unwrap_or(&context.runs_dir).clone()
    }
}

pub(super) fn exit_code(success: bool) -> ExitCode {
    if success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
