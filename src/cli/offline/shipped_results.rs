//! The hidden `record-shipped-results` command, with which this program's maintainers renew
//! `src/engine/jobs/shipped_results.json`.

use std::process::ExitCode;

use crate::analysis::judge::JudgeOptions;
use crate::base::error::{ErrorContext, Result};
use crate::cli::args::FolderArgs;
use crate::cli::console::print;
use crate::cli::context::CommandContext;
use crate::engine::jobs::RunVerifier;
use crate::engine::jobs::shipped_results::ShippedResults;

/// Print new shipped results, from saved runs of `run` and `rules` with `--agent all --via all`
#[derive(clap::Args)]
pub struct RecordShippedResultsArgs {
    #[command(flatten)]
    folders: FolderArgs,
}

pub fn execute(args: &RecordShippedResultsArgs, context: &CommandContext) -> Result<ExitCode> {
    let suite = args.folders.load_suite(context)?;
    let suite_path = args.folders.suite_path(context);
    let verifier = RunVerifier::new(&context.directories, suite_path, JudgeOptions::default())?;
    let results = ShippedResults::record(&suite, &args.folders.runs_dir(context), &verifier)?;
    print(serde_json::to_string(&results).context("cannot encode the results")?);
    Ok(ExitCode::SUCCESS)
}
