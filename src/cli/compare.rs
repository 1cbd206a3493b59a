//! `compare`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::args::SelectionArgs;
use super::console::complain;
use super::replay::{SharedArgs, resolve};
use super::saved::DiffArgs;
use super::setting::{Setting, USAGE_ERROR};
use super::viewer::Console;
use crate::agent::AgentChoice;
use crate::analysis::judge;
use crate::base::problem::{Problem, Result};
use crate::beacon::origin::BeaconChoice;
use crate::engine::jobs::compare::{Comparison, Input};

/// Give two builds identical input, and show how their logs differ
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox compare --markdown evidence.md
  beacon-sandbox compare --beacon main --agent codex
  beacon-sandbox compare --beacon v1.2.2 --beacon . --scenario m01")]
pub struct Args {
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
    shared: SharedArgs,
    #[command(flatten)]
    pub diff: DiffArgs,
}

pub async fn execute(args: Args, setting: &Setting) -> Result<ExitCode> {
    let (mut launcher, verifier, suite) =
        args.shared.prepare(judge::Options::default(), setting)?;
    if !args.agent.is_empty() {
        launcher.choices.agents.clone_from(&args.agent);
    }
    let Some(mut comparison) = Comparison::of(&launcher, &verifier, &args.beacon)? else {
        let problem = Problem::new(
            "compare takes two builds, and outside a checkout it needs --beacon twice",
        );
        complain(&problem.fix("for example: --beacon v1.2.2 --beacon ."));
        return Ok(ExitCode::from(USAGE_ERROR));
    };
    (comparison.rebuild, comparison.coverage) = (args.shared.build, !args.no_coverage);
    let input = if args.runs.is_empty() {
        let picked = args.selection.pick(&suite, setting)?;
        picked.require_whole()?;
        if args.selection.scenario.is_empty() {
            Input::of_suite(picked.entries)
        } else {
            Input::Scenarios(picked.entries)
        }
    } else {
        Input::Runs(resolve(&launcher, &args.runs)?)
    };
    let mut console = Console::new()?;
    match comparison.run(input, &mut console).await? {
        Some((diff, around)) => args.diff.finish(&diff, &around),
        None => Ok(console.exit_code()),
    }
}
