//! `compare`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::args::SelectionArgs;
use super::console::print_error;
use super::context::{CommandContext, USAGE_EXIT_CODE};
use super::frontend::ConsoleFrontend;
use super::offline::DiffReportArgs;
use super::replay::{ReplayCompareArgs, resolve_run_dirs};
use crate::agent::AgentChoice;
use crate::analysis::judge;
use crate::base::error::{Result, UserError};
use crate::beacon::origin::BeaconChoice;
use crate::engine::jobs::compare::{BuildComparison, ComparisonInput};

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

pub async fn execute(args: CompareArgs, setting: &CommandContext) -> Result<ExitCode> {
    let (mut launcher, verifier, suite) = args
        .shared
        .prepare(judge::JudgeOptions::default(), setting)?;
    if !args.agent.is_empty() {
        launcher.choices.agents.clone_from(&args.agent);
    }
    let Some(mut comparison) = BuildComparison::new(&launcher, &verifier, &args.beacon)? else {
        let problem = UserError::new(
            "compare takes two builds, and outside a checkout it needs --beacon twice",
        );
        print_error(&problem.with_fix("for example: --beacon v1.2.2 --beacon ."));
        return Ok(ExitCode::from(USAGE_EXIT_CODE));
    };
    (
        comparison.should_rebuild,
        comparison.should_measure_coverage,
    ) = (args.shared.build, !args.no_coverage);
    let input = if args.runs.is_empty() {
        let picked = args.selection.select(&suite, setting)?;
        picked.require_none_broken()?;
        if args.selection.scenario.is_empty() {
            ComparisonInput::from_suite(picked.entries)
        } else {
            ComparisonInput::Scenarios(picked.entries)
        }
    } else {
        ComparisonInput::Runs(resolve_run_dirs(&launcher, &args.runs)?)
    };
    let mut console = ConsoleFrontend::new()?;
    match comparison.run(input, &mut console).await? {
        Some((diff, around)) => args.diff.print_and_write(&diff, &around),
        None => Ok(console.stopped_exit_code()),
    }
}
