//! `run`.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use super::args::{self, ChoiceArgs, FolderArgs};
use super::console::{DIM, paint, tell};
use super::live::{self, Results};
use super::saved::ReportArgs;
use super::signals::Signals;
use crate::app::launch::{self, Launcher, Loaded};
use crate::choices::Choices;
use crate::cli::setting::Setting;
use crate::config::Dollars;
use crate::problem::{Problem, Result};
use crate::report::Report;
use crate::runner::{Options, Rig};
use crate::scenario::{Entry, Suite};
use crate::store::history;

const EXAMPLES: &str = "\
Examples:
  beacon-sandbox run --scenario s02 --scenario t03
  beacon-sandbox run --agent all --via all --strict
  beacon-sandbox run --build --changed --markdown evidence.md
  beacon-sandbox run --beacon v1.2.2 --claude-version 2.1.220 --claude-version 2.1.358
  beacon-sandbox run --model live --max-cost 2 --scenario s05";

/// Run scenarios, and judge what Beacon logged
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Run this scenario; a unique prefix will do, and the flag may repeat [default: all]
    #[arg(long, value_name = "ID")]
    scenario: Vec<String>,
    /// Run the scenarios that did not pass in the last batch
    #[arg(long, conflicts_with_all = ["scenario", "changed"])]
    failed: bool,
    /// Run the scenarios, agents and paths that the checkout's branch has changed; all of them when unsure
    #[arg(long)]
    changed: bool,
    /// Rebuild the checkout first
    #[arg(long)]
    build: bool,
    /// Run each scenario this many times, and report its pass rate
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// How many run at once [default: one for each core, besides those that only wait]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run an INCONCLUSIVE scenario again, up to this many times
    #[arg(long, value_name = "N")]
    retry_inconclusive: Option<u8>,
    /// The most that the whole batch may cost
    #[arg(long, value_name = "USD")]
    max_cost: Option<Dollars>,
    /// Do not record what the agent sends
    #[arg(long)]
    no_tap: bool,
    /// Leave each guest up for an hour
    #[arg(long)]
    keep_sandbox: bool,
    /// Print the run's events as JSON lines instead of the report
    #[arg(long, conflicts_with = "json")]
    events: bool,
    #[command(flatten)]
    folders: FolderArgs,
    #[command(flatten)]
    choices: ChoiceArgs,
    #[command(flatten)]
    report: ReportArgs,
}

impl Args {
    fn select(&self, suite: &Suite, choices: &mut Choices, setting: &Setting) -> Result<Vec<Entry>> {
        if self.failed {
            let history = history::list(&self.folders.runs(setting))?;
            let failed: Vec<_> = history::last_failed_runs(&history).into_iter().cloned().collect();
            if failed.is_empty() {
                return Err(Problem::new("nothing failed in the last batch, so nothing was run").fix("drop --failed"));
            }
            launch::choose_as_in(&failed, choices, suite);
            return suite.named(&history::last_failures(&history));
        }
        let entries = suite.named(&self.scenario)?;
        if !self.changed {
            return Ok(entries);
        }
        let (entries, reason) = launch::choose_for_changes(entries, choices, &setting.places)?;
        tell(paint(DIM, format!("--changed: {reason}")));
        Ok(entries)
    }

    fn options(&self, setting: &Setting) -> Options {
        let usual = args::options(self.folders.runs(setting), setting);
        Options {
            jobs: self.jobs.or(usual.jobs),
            repeat: self.repeat.into(),
            retry_inconclusive: self.retry_inconclusive.unwrap_or(usual.retry_inconclusive),
            max_cost: self.max_cost.map(|dollars| dollars.0).or(usual.max_cost),
            tap: !self.no_tap,
            keep_sandbox: self.keep_sandbox,
            judge: self.report.options(),
            ..usual
        }
    }
}

pub async fn execute(args: Args, setting: &Setting) -> Result<ExitCode> {
    let (mut choices, suite) = (args.choices.resolve(setting)?, args.folders.suite(setting)?);
    let entries = args.select(&suite, &mut choices, setting)?;
    let mut signals = Signals::listen()?;
    let plan = async {
        let progress = live::preparation();
        if args.build {
            Rig::rebuild(&choices, &setting.places, &progress).await?;
        }
        let launcher = Launcher {
            places: setting.places.clone(),
            choices,
            standards: suite.standards,
            options: args.options(setting),
        };
        launcher.sessions(&Loaded::all(entries), &progress).await
    };
    match signals.unless_interrupted(plan).await {
        Ok(batch) => conclude(live::watch(batch?, args.events, &mut signals).await, &args.report, args.events),
        Err(signal) => Ok(signal.into()),
    }
}

/// Reports a batch and gives its exit code. One that was cut short never exits 0.
pub fn conclude(results: Results, report: &ReportArgs, quiet: bool) -> Result<ExitCode> {
    let Results { runs, skipped, interrupted, unsettled } = results;
    let code = if quiet {
        report.write_files(&Report::new(runs, skipped, report.strict))
    } else {
        report.finish(runs, skipped)
    }?;
    Ok(interrupted.map_or(if unsettled { ExitCode::FAILURE } else { code }, ExitCode::from))
}
