//! `run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::args::{self, ChoiceArgs, FolderArgs, SelectionArgs};
use super::console::{DIM, paint, print_note, print_stderr};
use super::frontend::ConsoleFrontend;
use super::live_progress::{self, ConsoleBatchResult};
use super::offline::ReportArgs;
use super::report_files::ReportFile;
use super::watch::ConsoleWatchFrontend;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::{cache, user_file};
use crate::cli::context::CommandContext;
use crate::engine::jobs::change_coverage::ChangeUnderTest;
use crate::engine::jobs::changed;
use crate::engine::jobs::launch::{self, BatchLauncher, LoadedItems};
use crate::engine::jobs::select::{ScenarioQuery, SelectedScenarios};
use crate::engine::jobs::watch::WatchLoop;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::CheckoutBuildKind;
use crate::engine::settings::config::DollarAmount;
use crate::format::scenario::ScenarioSuite;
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
pub struct RunArgs {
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
    max_cost: Option<DollarAmount>,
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

impl RunArgs {
    pub fn report_files(&self) -> Vec<ReportFile> {
        self.report
            .report_files()
            .into_iter()
            .chain(self.lcov.clone().map(ReportFile::Lcov))
            .collect()
    }

    fn select(
        &self,
        suite: &ScenarioSuite,
        launcher: &mut BatchLauncher,
        setting: &CommandContext,
    ) -> Result<SelectedScenarios> {
        if self.failed {
            let history = history::list_runs(&self.folders.runs_dir(setting))?;
            let failed: Vec<_> = history::last_failed_runs(&history)
                .into_iter()
                .cloned()
                .collect();
            if failed.is_empty() {
                return Err(
                    UserError::new("nothing failed in the last batch, so nothing was run")
                        .with_fix("drop --failed"),
                );
            }
            launch::fill_choices_from_runs(&failed, &mut launcher.choices, suite);
            let picked = ScenarioQuery::from_ids(history::last_failed_scenario_ids(&history))
                .select(suite, &setting.directories);
            return picked.inspect(|picked| picked.notes.iter().for_each(|text| print_note(text)));
        }
        let picked = self.selection.select(suite, setting)?;
        if !self.changed {
            return Ok(picked);
        }
        let (entries, reason) = changed::select_changed_scenarios(picked.entries, launcher)?;
        print_stderr(paint(DIM, format!("--changed: {reason}")));
        Ok(SelectedScenarios { entries, ..picked })
    }

    fn options(&self, setting: &CommandContext) -> BatchOptions {
        let usual = args::default_runner_options(self.folders.runs_dir(setting), setting);
        BatchOptions {
            max_parallel_jobs: self.jobs.or(usual.max_parallel_jobs),
            repeat: self.repeat.into(),
            retry_inconclusive: self.retry_inconclusive.unwrap_or(usual.retry_inconclusive),
            max_cost: self.max_cost.map(|dollars| dollars.0).or(usual.max_cost),
            tap: !self.no_tap,
            keep_sandbox: self.keep_sandbox,
            judge: self.report.judge_options(),
            ..usual
        }
    }
}

pub async fn execute(args: RunArgs, setting: &CommandContext) -> Result<ExitCode> {
    let (mut choices, suite) = (
        args.choices.merge_with_config(setting)?,
        args.folders.load_suite(setting)?,
    );
    if args.coverage || args.fail_on_unexercised || args.lcov.is_some() {
        choices.build_kind = CheckoutBuildKind::WithCoverage;
    }
    let (standards, options) = (suite.gaps_and_mappings.clone(), args.options(setting));
    let mut launcher = BatchLauncher {
        directories: setting.directories.clone(),
        choices,
        standards,
        options,
    };
    if args.watch {
        return watch(&args, launcher, setting).await;
    }
    let picked = args.select(&suite, &mut launcher, setting)?;
    let (mut console, entries) = (
        ConsoleFrontend::new()?,
        LoadedItems::from_items(picked.entries),
    );
    let mut change = None;
    let plan = async {
        let progress = live_progress::preparation_progress();
        if args.build {
            launcher.rebuild(&progress).await?;
        }
        let batch = launcher.plan_sessions(&entries, &progress).await?;
        // Git is asked once the sources are built, while the batch starts.
        let reader = launcher.clone();
        change = Some(tokio::spawn(cache::run_blocking(move || {
            ChangeUnderTest::read(&reader, None)
        })));
        Ok(batch)
    };
    let Some(mut results) = console.plan_and_run(plan, args.events).await? else {
        return Ok(console.stopped_exit_code());
    };

    let change = match change {
        Some(reading) => reading.await.context("a background task failed")??,
        None => ChangeUnderTest::default(),
    };
    let (exercise, measurement) =
        change.assess_coverage(&entries.items, &results.batch, &setting.directories);
    let ended = std::mem::take(&mut results.batch);
    let mut report = args
        .report
        .build_report([ended.runs, picked.broken].concat(), ended.skipped);
    report.summary.exercise = exercise;
    if args.fail_on_unexercised {
        report.require_changed_code_covered();
    }
    if results.interrupted_by.is_some() {
        report.mark_as_stopped();
    }
    let code = if args.events {
        args.report.write_files(&report)
    } else {
        args.report.print_and_write(&report)
    }?;
    if let Some((path, measurement)) = args.lcov.as_ref().zip(measurement) {
        user_file::replace(path, measurement.to_lcov().as_bytes())?;
    }
    Ok(batch_exit_code(&results, code))
}

async fn watch(
    args: &RunArgs,
    launcher: BatchLauncher,
    setting: &CommandContext,
) -> Result<ExitCode> {
    let mut watch = WatchLoop::new(
        launcher,
        args.folders.suite_path(setting),
        args.selection.to_query(),
    )?;
    watch.first_round_changed_only = args.changed;
    let mut rounds = ConsoleWatchFrontend {
        console: ConsoleFrontend::new()?,
        report_args: &args.report,
    };
    watch
        .run(&mut rounds)
        .await
        .map(|()| rounds.console.stopped_exit_code())
}

/// A batch that was cut short never exits 0, whatever its report says.
pub fn batch_exit_code(results: &ConsoleBatchResult, of_report: ExitCode) -> ExitCode {
    results.interrupted_by.map_or(
        if results.may_leave_guests {
            ExitCode::FAILURE
        } else {
            of_report
        },
        ExitCode::from,
    )
}
