//! `run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::args::{self, ChoiceArgs, FolderArgs, SelectionArgs};
use super::console::{DIM, note, paint, tell};
use super::live::{self, Results};
use super::report_files::ReportFile;
use super::saved::ReportArgs;
use super::viewer::Console;
use super::watch::Rounds;
use crate::base::problem::{Context, Problem, Result};
use crate::base::{cache, user_file};
use crate::cli::setting::Setting;
use crate::engine::jobs::changed;
use crate::engine::jobs::exercise::Change;
use crate::engine::jobs::launch::{self, Launcher, Loaded};
use crate::engine::jobs::select::{Picked, Query};
use crate::engine::jobs::watch::Watch;
use crate::engine::runner::Options;
use crate::engine::settings::choices::Making;
use crate::engine::settings::config::Dollars;
use crate::format::scenario::Suite;
use crate::store::history;

const EXAMPLES: &str = "\
Examples:
  beacon-sandbox run --scenario s02 --scenario t03
  beacon-sandbox run --agent all --via all --strict
  beacon-sandbox run --changed --markdown evidence.md
  beacon-sandbox run --coverage --fail-on-unexercised
  beacon-sandbox run --watch --filter mcp
  beacon-sandbox run --beacon v1.2.2 --claude-version 2.1.220 --claude-version 2.1.358
  beacon-sandbox run --model live --max-cost 2 --scenario s05";

/// Run scenarios, and judge what Beacon logged
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("measure").multiple(true))]
pub struct Args {
    #[command(flatten)]
    selection: SelectionArgs,
    /// Run the scenarios that did not pass in the last batch
    #[arg(long, conflicts_with_all = ["scenario", "filter", "changed"])]
    failed: bool,
    /// Run the scenarios, agents and paths that the checkout's branch has changed; all of them when unsure
    #[arg(long)]
    changed: bool,
    /// Rebuild the checkout first, even if it is fresh
    #[arg(long, conflicts_with = "no_build")]
    build: bool,
    /// Build and check again on every save
    #[arg(long, conflicts_with_all = ["failed", "events", "keep_sandbox", "measure"])]
    watch: bool,
    /// Build apart with Go's coverage on, and report which statements and changed lines ran
    #[arg(long, group = "measure")]
    coverage: bool,
    /// With coverage, also exit 1 if a changed line is not known to have run
    #[arg(long, group = "measure")]
    fail_on_unexercised: bool,
    /// With coverage, also write it as LCOV
    #[arg(long, value_name = "FILE", group = "measure")]
    lcov: Option<PathBuf>,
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
    pub fn report_files(&self) -> Vec<ReportFile> {
        self.report
            .files()
            .into_iter()
            .chain(self.lcov.clone().map(ReportFile::Lcov))
            .collect()
    }

    fn select(&self, suite: &Suite, launcher: &mut Launcher, setting: &Setting) -> Result<Picked> {
        if self.failed {
            let history = history::list(&self.folders.runs(setting))?;
            let failed: Vec<_> = history::last_failed_runs(&history)
                .into_iter()
                .cloned()
                .collect();
            if failed.is_empty() {
                return Err(
                    Problem::new("nothing failed in the last batch, so nothing was run")
                        .fix("drop --failed"),
                );
            }
            launch::choose_as_in(&failed, &mut launcher.choices, suite);
            let picked =
                Query::of_ids(history::last_failures(&history)).pick(suite, &setting.places);
            return picked.inspect(|picked| picked.notes.iter().for_each(|text| note(text)));
        }
        let picked = self.selection.pick(suite, setting)?;
        if !self.changed {
            return Ok(picked);
        }
        let (entries, reason) = changed::choose(picked.entries, launcher)?;
        tell(paint(DIM, format!("--changed: {reason}")));
        Ok(Picked { entries, ..picked })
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
    if args.coverage || args.fail_on_unexercised || args.lcov.is_some() {
        choices.making = Making::WithCoverage;
    }
    let (standards, options) = (suite.standards.clone(), args.options(setting));
    let mut launcher = Launcher {
        places: setting.places.clone(),
        choices,
        standards,
        options,
    };
    if args.watch {
        return watch(&args, launcher, setting).await;
    }
    let picked = args.select(&suite, &mut launcher, setting)?;
    let (mut console, entries) = (Console::new()?, Loaded::all(picked.entries));
    let mut change = None;
    let plan = async {
        let progress = live::preparation();
        if args.build {
            launcher.rebuild(&progress).await?;
        }
        let batch = launcher.sessions(&entries, &progress).await?;
        // Git is asked once the sources are built, while the batch starts.
        let reader = launcher.clone();
        change = Some(tokio::spawn(cache::blocking(move || {
            Change::of(&reader, None)
        })));
        Ok(batch)
    };
    let Some(mut results) = console.run(plan, args.events).await? else {
        return Ok(console.exit_code());
    };

    let change = match change {
        Some(reading) => reading.await.context("a background task failed")??,
        None => Change::default(),
    };
    let (exercise, measurement) = change.exercise(&entries.items, &results.ended, &setting.places);
    let ended = std::mem::take(&mut results.ended);
    let mut report = args
        .report
        .report([ended.runs, picked.broken].concat(), ended.skipped);
    report.summary.exercise = exercise;
    if args.fail_on_unexercised {
        report.require_exercised();
    }
    if results.interrupted.is_some() {
        report.mark_as_stopped();
    }
    let code = if args.events {
        args.report.write_files(&report)
    } else {
        args.report.finish(&report)
    }?;
    if let Some((path, measurement)) = args.lcov.as_ref().zip(measurement) {
        user_file::replace(path, measurement.lcov().as_bytes())?;
    }
    Ok(exit_code(&results, code))
}

async fn watch(args: &Args, launcher: Launcher, setting: &Setting) -> Result<ExitCode> {
    let mut watch = Watch::new(
        launcher,
        args.folders.named_suite(setting),
        args.selection.query(),
    )?;
    watch.starts_with_changes = args.changed;
    let mut rounds = Rounds {
        console: Console::new()?,
        report: &args.report,
    };
    watch
        .run(&mut rounds)
        .await
        .map(|()| rounds.console.exit_code())
}

/// A batch that was cut short never exits 0, whatever its report says.
pub fn exit_code(results: &Results, of_report: ExitCode) -> ExitCode {
    results.interrupted.map_or(
        if results.may_leave_guests {
            ExitCode::FAILURE
        } else {
            of_report
        },
        ExitCode::from,
    )
}
