//! The `run` command, which has real agents play scenarios and reports what Beacon logged.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::args::{ChoiceArgs, FolderArgs, SelectionArgs, configured_batch_options};
use super::batch_progress::BatchProgressFormat;
use super::batch_report::take_batch_report;
use super::context::CommandContext;
use super::offline::ReportArgs;
use super::plan::print_plan;
use super::report_files::ReportFile;
use super::request::ConsoleRequest;
use super::watch::show_watch_event;
use crate::base::error::Result;
use crate::base::user_file;
use crate::engine::EngineRequest;
use crate::engine::events::{EngineEvent, RequestOutcome};
use crate::engine::jobs::request::{BuildStep, RunRequest, RunSelection, WatchRequest};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::config::DollarAmount;
use crate::engine::settings::environment::RunEnvironment;
use crate::engine::settings::partition::BatchPartition;

const EXAMPLES: &str = "\
Examples:
  beacon-sandbox run --scenario s02 --scenario t03
  beacon-sandbox run --agent all --via all --strict
  beacon-sandbox run --changed --markdown evidence.md
  beacon-sandbox run --coverage --fail-on-unexercised
  beacon-sandbox run --watch --filter mcp
  beacon-sandbox run --beacon v1.2.2 --claude-version 2.1.220 --claude-version 2.1.358
  beacon-sandbox run --model live --max-cost 2 --scenario s05";

/// Run the scenarios, and check what Beacon logged
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("measure").multiple(true))]
pub struct RunArgs {
    #[command(flatten)]
    selection: SelectionArgs,
    /// Run the scenarios that did not pass in the last batch
    #[arg(long, conflicts_with_all = ["scenario", "filter", "changed"])]
    failed: bool,
    /// Choose the fewest runs that execute the code that your branch changed
    #[arg(long)]
    changed: bool,
    /// With --changed, print the chosen runs and their expected time, and stop
    #[arg(long, requires = "changed", conflicts_with_all = ["watch", "events", "junit", "markdown", "lcov"])]
    plan: bool,
    /// Rebuild Beacon first, even if it is up to date
    #[arg(long, conflicts_with = "no_build")]
    build: bool,
    /// Build and check again on every save
    #[arg(long, conflicts_with_all = ["failed", "events", "keep_sandbox", "measure"])]
    watch: bool,
    /// Build a separate copy with Go coverage, and report which statements and changed lines ran
    #[arg(long, group = "measure")]
    coverage: bool,
    /// Measure coverage, and also exit 1 unless every changed line ran
    #[arg(long, group = "measure")]
    fail_on_unexercised: bool,
    /// Measure coverage, and write it to this LCOV file
    #[arg(long, value_name = "FILE", group = "measure")]
    lcov: Option<PathBuf>,
    /// Run each scenario this many times, and report its pass rate
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// Split the runs into N parts that take about equally long, and run only part K
    #[arg(long, value_name = "K/N", conflicts_with_all = ["watch", "failed", "plan", "fail_on_unexercised"])]
    partition: Option<BatchPartition>,
    /// How many runs go at once [default: three for every two cores, not counting idle runs]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// If the agent did nothing (INCONCLUSIVE), try again up to this many times
    #[arg(long, value_name = "N")]
    retry_inconclusive: Option<u8>,
    /// The most that all the runs together may cost, with the live model or on Modal
    #[arg(long, value_name = "USD")]
    max_cost: Option<DollarAmount>,
    /// Do not capture the telemetry that the agent sends; a fault then cannot be traced to its stage
    #[arg(long)]
    no_tap: bool,
    /// Keep each guest running for an hour, for `sandboxes enter`
    #[arg(long)]
    keep_sandbox: bool,
    /// Print progress events as JSON lines instead of the report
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
    /// Returns the files that `--junit`, `--markdown` and `--lcov` name.
    pub fn report_files(&self) -> Vec<ReportFile> {
        let mut files = self.report.report_files();
        if let Some(path) = &self.lcov {
            files.push(ReportFile::Lcov(path.clone()));
        }
        files
    }

    /// Returns a request for one batch, or with `--watch` for a batch after every save.
    fn to_engine_request(&self) -> EngineRequest {
        if self.watch {
            return EngineRequest::Watch(WatchRequest {
                query: self.selection.to_query(),
                first_round_changed_only: self.changed,
            });
        }
        let selection = if self.failed {
            RunSelection::LastFailures
        } else if self.changed {
            RunSelection::Changed {
                scenarios: self.selection.to_selection(),
                is_plan_only: self.plan,
            }
        } else {
            RunSelection::Scenarios(self.selection.to_selection())
        };
        EngineRequest::Run(RunRequest {
            selection,
            build: if self.build {
                BuildStep::Always
            } else {
                BuildStep::Automatic
            },
            measure_coverage: self.coverage || self.fail_on_unexercised || self.lcov.is_some(),
            diff_against_previous: false,
        })
    }

    /// Returns the options from the config file, overridden by the flags.
    fn to_batch_options(
        &self,
        environment: &RunEnvironment,
        context: &CommandContext,
    ) -> BatchOptions {
        let configured = configured_batch_options(environment, self.jobs, context);
        BatchOptions {
            repeat: self.repeat.into(),
            retry_inconclusive: self
                .retry_inconclusive
                .unwrap_or(configured.retry_inconclusive),
            max_cost_usd: self
                .max_cost
                .map(|dollars| dollars.0)
                .or(configured.max_cost_usd),
            partition: self.partition,
            tap: !self.no_tap,
            keep_sandbox: self.keep_sandbox,
            judge: self.report.judge_options(),
            ..configured
        }
    }
}

/// Runs the scenarios, prints the report, and writes the files that the flags ask for.
pub async fn execute(args: RunArgs, context: &CommandContext) -> Result<ExitCode> {
    let environment = args
        .folders
        .to_environment(args.choices.merge_with_config(context)?, context);
    let options = args.to_batch_options(&environment, context);
    let mut request = ConsoleRequest::new(args.to_engine_request(), environment, options);
    if args.events {
        request.format = BatchProgressFormat::JsonLines;
    }

    let on_event = |event| {
        if let EngineEvent::Watch(event) = event {
            show_watch_event(event, &args.report);
        }
    };
    let (outcome, exit) = request.run_with(on_event).await?;
    let mut result = match outcome {
        RequestOutcome::Batch(result) => result,
        RequestOutcome::PlanOnly(plan) => {
            print_plan(&plan, args.report.json);
            return Ok(exit.with_success(true));
        }
        _ => return Ok(exit.without_result()),
    };

    let mut report = take_batch_report(&mut result.batch, &args.report);
    // `exercise` is how much of the user's change to Beacon the runs tested.
    report.summary.exercise = result.change_coverage;
    if result.needs_no_runs {
        report.allow_no_runs();
    }
    if args.fail_on_unexercised {
        report.require_changed_code_covered();
    }
    let report_code = if args.events {
        args.report.write_files(&report)?
    } else {
        args.report.print_and_write(&report)?
    };
    if let Some(path) = &args.lcov
        && let Some(measurement) = &result.measurement
    {
        user_file::replace(path, measurement.to_lcov().as_bytes())?;
    }
    Ok(exit.with_batch(&result.batch, report_code))
}
