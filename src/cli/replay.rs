//! The `replay` command, which gives a build of Beacon what the agent sent in some saved runs,
//! without running an agent. This module also has the flags that `compare` shares with it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::args::{FolderArgs, ProviderArgs, configured_batch_options};
use super::batch_report::take_batch_report;
use super::console::print_error;
use super::context::CommandContext;
use super::offline::ReportArgs;
use super::report_files::invalidate_earlier_reports;
use super::request::ConsoleRequest;
use super::watch::show_watch_event;
use crate::base::error::Result;
use crate::beacon::origin::BeaconChoice;
use crate::engine::EngineRequest;
use crate::engine::events::{EngineEvent, RequestOutcome, WatchEvent};
use crate::engine::jobs::request::{BuildStep, ReplayRequest};
use crate::store::history;

// The flags that the `replay` and `compare` commands share.
#[derive(clap::Args)]
pub struct ReplayCompareArgs {
    /// Rebuild Beacon first, even if it is up to date
    #[arg(long, conflicts_with = "no_build")]
    pub build: bool,
    /// Test a checkout's binaries as they are, even if they are older than its sources
    #[arg(long)]
    no_build: bool,
    /// How many runs go at once [default: three for every two cores, or two a core for replays]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    folders: FolderArgs,
    #[command(flatten)]
    guest: ProviderArgs,
}

/// Send a saved run's telemetry to a build, without the agent
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox replay latest --beacon v1.2.2\n  beacon-sandbox replay latest-batch --watch"
)]
pub struct ReplayArgs {
    /// A run's directory or name, a batch, a folder of runs, `latest` or `latest-batch`
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The build to replay through [default: the checkout that you are in, else reference]
    #[arg(long, value_name = "BUILD")]
    beacon: Option<BeaconChoice>,
    /// Build and replay again whenever a source, a binary, a gap or a mapping changes
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    shared: ReplayCompareArgs,
    #[command(flatten)]
    pub report: ReportArgs,
}

impl ReplayCompareArgs {
    /// Pairs a request with the settings that these flags and the config file give it.
    pub fn to_console_request(
        &self,
        request: EngineRequest,
        context: &CommandContext,
    ) -> Result<ConsoleRequest> {
        let mut choices = self.guest.to_choices()?;
        choices.no_build = self.no_build;
        let choices = choices.with_fallback(context.config.to_choices())?;
        let environment = self.folders.to_environment(choices, context);
        let options = configured_batch_options(&environment, self.jobs, context);
        Ok(ConsoleRequest::new(request, environment, options))
    }

    /// Expands names such as `latest` to the directories of saved runs.
    pub fn resolve_run_dirs(
        &self,
        names: &[PathBuf],
        context: &CommandContext,
    ) -> Result<Vec<PathBuf>> {
        let runs_dir = self.folders.runs_dir(context);
        let mut dirs = Vec::new();
        for name in names {
            dirs.extend(history::resolve_runs(&runs_dir, name)?);
        }
        Ok(dirs)
    }
}

/// Replays the runs and prints the report, once or with `--watch` after every save.
pub async fn execute(args: ReplayArgs, context: &CommandContext) -> Result<ExitCode> {
    let replay = ReplayRequest {
        run_dirs: args.shared.resolve_run_dirs(&args.runs, context)?,
        build: if args.shared.build {
            BuildStep::Always
        } else {
            BuildStep::Automatic
        },
        watch: args.watch,
    };
    let mut request = args
        .shared
        .to_console_request(EngineRequest::Replay(replay), context)?;
    request.options.judge = args.report.judge_options();
    // A git ref in --beacon is looked up in the checkout that the config names.
    let choices = &mut request.environment.choices;
    choices.repository.clone_from(&choices.beacon);
    if args.beacon.is_some() {
        choices.beacon.clone_from(&args.beacon);
    }

    let on_event = |event| {
        if let EngineEvent::Watch(event) = event
            && let Err(error) = show_replay_round(event, &args.report)
        {
            print_error(&error);
        }
    };
    let (outcome, exit) = request.run_with(on_event).await?;
    let RequestOutcome::Batch(mut result) = outcome else {
        return Ok(exit.without_result());
    };
    let report = take_batch_report(&mut result.batch, &args.report);
    let report_code = args.report.print_and_write(&report)?;
    Ok(exit.with_batch(&result.batch, report_code))
}

/// Shows one step of `replay --watch`, which prints a whole report for each round.
fn show_replay_round(event: WatchEvent, report_args: &ReportArgs) -> Result<()> {
    match event {
        WatchEvent::RoundStarting { approval, .. } => {
            // The last round's report files are marked as having no result. If that fails, the
            // approval is dropped, which ends the watch.
            invalidate_earlier_reports(&report_args.report_files())?;
            approval.grant();
        }
        WatchEvent::StageFinished { mut batch, .. } => {
            report_args.print_and_write(&take_batch_report(&mut batch, report_args))?;
        }
        other => show_watch_event(other, report_args),
    }
    Ok(())
}
