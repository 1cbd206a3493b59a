//! The `compare` command, which gives two builds of Beacon the same input and diffs their logs.

use std::path::PathBuf;
use std::process::ExitCode;

use super::args::SelectionArgs;
use super::console::print_error;
use super::context::{CommandContext, USAGE_EXIT_CODE};
use super::offline::DiffReportArgs;
use super::replay::ReplayCompareArgs;
use crate::agent::AgentChoice;
use crate::base::error::{Result, UserError};
use crate::beacon::origin::BeaconChoice;
use crate::engine::EngineRequest;
use crate::engine::events::RequestOutcome;
use crate::engine::jobs::request::{CompareInput, CompareRequest};

/// Give two builds identical input, and show how their logs differ
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox compare --markdown evidence.md
  beacon-sandbox compare --beacon main --agent codex
  beacon-sandbox compare --beacon v1.2.2 --beacon . --scenario m01")]
pub struct CompareArgs {
    /// Saved runs to use as the input [default: record the scenarios now]
    #[arg(value_name = "RUN", conflicts_with_all = ["scenario", "filter", "agent"])]
    runs: Vec<PathBuf>,
    /// The build before, and then the build after [default: where your branch left the main one, and your work tree]
    #[arg(long, value_name = "BUILD")]
    beacon: Vec<BeaconChoice>,
    #[command(flatten)]
    selection: SelectionArgs,
    /// The agent to record, or all; the flag may repeat
    #[arg(long, value_name = "AGENT[@VERSION]", value_delimiter = ',')]
    agent: Vec<AgentChoice>,
    /// Do not measure which changed lines ran, which takes one more build
    #[arg(long)]
    no_coverage: bool,
    #[command(flatten)]
    shared: ReplayCompareArgs,
    #[command(flatten)]
    pub diff: DiffReportArgs,
}

/// Compares the two builds, and prints how their logs differ.
pub async fn execute(args: CompareArgs, context: &CommandContext) -> Result<ExitCode> {
    let input = if args.runs.is_empty() {
        CompareInput::Scenarios(args.selection.to_selection())
    } else {
        CompareInput::SavedRuns(args.shared.resolve_run_dirs(&args.runs, context)?)
    };
    let compare = CompareRequest {
        builds: args.beacon,
        input,
        rebuild: args.shared.build,
        measure_coverage: !args.no_coverage,
    };
    let mut request = args
        .shared
        .to_console_request(EngineRequest::Compare(compare), context)?;
    if !args.agent.is_empty() {
        request.environment.choices.agents = args.agent;
    }

    let (outcome, exit) = request.run().await?;
    match outcome {
        RequestOutcome::Compared(result) => {
            let report_code = args.diff.print_and_write(&result.diff, &result.context)?;
            Ok(exit.with_result(report_code))
        }
        RequestOutcome::MissingBuildToCompare => {
            let error = UserError::new(
                "compare takes two builds, and outside a checkout it needs --beacon twice",
            );
            print_error(&error.with_fix("for example: --beacon v1.2.2 --beacon ."));
            Ok(ExitCode::from(USAGE_EXIT_CODE))
        }
        _ => Ok(exit.without_result()),
    }
}
