//! The `compare` command, which makes the same runs with two builds of Beacon and reports what differs.

use std::path::PathBuf;
use std::process::ExitCode;

use super::args::SelectionArgs;
use super::console::print_error;
use super::context::{CommandContext, USAGE_EXIT_CODE};
use super::offline::DiffReportArgs;
use super::plan::print_plan;
use super::replay::ReplayCompareArgs;
use crate::agent::AgentChoice;
use crate::base::error::{Result, UserError};
use crate::beacon::origin::BeaconChoice;
use crate::engine::EngineRequest;
use crate::engine::events::RequestOutcome;
use crate::engine::jobs::request::{CompareInput, CompareRequest};
use crate::engine::settings::choices::CollectionModeChoice;

/// Show what your change makes worse, better or different
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox compare --markdown evidence.md
  beacon-sandbox compare --plan
  beacon-sandbox compare --fail-on-change
  beacon-sandbox compare --beacon main --agent codex
  beacon-sandbox compare --beacon v1.2.2 --beacon . --scenario m01

It builds your work tree and its base (the commit where your branch left the main one), makes the
same runs with both, and exits 1 if something got worse.")]
pub struct CompareArgs {
    /// Saved runs to replay through both builds, in place of real agents
    #[arg(value_name = "RUN", conflicts_with_all = ["scenario", "filter", "agent", "via", "plan"])]
    runs: Vec<PathBuf>,
    /// The build before, and then the build after [default: where your branch left the main one, and your work tree]
    #[arg(long, value_name = "BUILD")]
    beacon: Vec<BeaconChoice>,
    #[command(flatten)]
    selection: SelectionArgs,
    /// The agent to run, or all; the flag may repeat [default: each that executes the changed code]
    #[arg(long, value_name = "AGENT[@VERSION]", value_delimiter = ',')]
    agent: Vec<AgentChoice>,
    /// The collection mode: how Beacon is set up; the flag may repeat [default: each that executes the changed code]
    #[arg(long, value_name = "MODE", value_delimiter = ',')]
    via: Vec<CollectionModeChoice>,
    /// Print the chosen runs and their expected time, and stop
    #[arg(long, conflicts_with_all = ["junit", "markdown"])]
    plan: bool,
    /// Build without Go's coverage, and so do not measure which changed lines ran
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
        modes: CollectionModeChoice::to_modes(&args.via),
        is_plan_only: args.plan,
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
        RequestOutcome::PlanOnly(plan) => {
            print_plan(&plan, args.diff.json);
            Ok(exit.with_success(true))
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
