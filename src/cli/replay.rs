//! `replay`, and the flags that `compare` shares with it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::args::{self, FolderArgs, ProviderArgs};
use super::console::{DIM, paint, print_error, print_stderr};
use super::context::CommandContext;
use super::frontend::ConsoleFrontend;
use super::live_progress;
use super::offline::ReportArgs;
use super::report_files::invalidate_earlier_reports;
use super::run;
use crate::analysis::judge;
use crate::base::error::{Result, UserError};
use crate::beacon::origin::BeaconChoice;
use crate::engine::jobs::RunVerifier;
use crate::engine::jobs::launch::{self, BatchFrontend, BatchLauncher};
use crate::engine::jobs::watch::FileSaveWatcher;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::RunChoices;
use crate::format::scenario::ScenarioSuite;
use crate::store::history;

#[derive(clap::Args)]
pub struct ReplayCompareArgs {
    /// Rebuild the checkout first, even if it is fresh
    #[arg(long, conflicts_with = "no_build")]
    pub build: bool,
    /// Test a checkout's binaries as they are, even if they are older than its sources
    #[arg(long)]
    no_build: bool,
    /// How many replay at once [default: twice the cores]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    folders: FolderArgs,
    #[command(flatten)]
    place: ProviderArgs,
}

/// Send saved runs' telemetry and hook calls through a build, with no agent and no model
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox replay latest --beacon v1.2.2\n  beacon-sandbox replay latest-batch --watch"
)]
pub struct ReplayArgs {
    /// A run's directory or name, a batch, a folder of runs, `latest` or `latest-batch`
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The build to replay through [default: the checkout you stand in, else reference]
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
    pub fn prepare(
        &self,
        judge: judge::JudgeOptions,
        setting: &CommandContext,
    ) -> Result<(BatchLauncher, RunVerifier, ScenarioSuite)> {
        let (usual, suite) = (
            args::default_runner_options(self.folders.runs_dir(setting), setting),
            self.folders.load_suite(setting)?,
        );
        let verifier = RunVerifier::new(
            &setting.directories,
            self.folders
                .suite
                .as_deref()
                .or(setting.suite_path.as_deref()),
            judge.clone(),
        )?;
        let launcher = BatchLauncher {
            directories: setting.directories.clone(),
            choices: RunChoices {
                no_build: self.no_build,
                ..self.place.to_choices()?
            }
            .with_fallback(setting.config.to_choices())?,
            standards: suite.gaps_and_mappings.clone(),
            options: BatchOptions {
                max_parallel_jobs: self.jobs.or(usual.max_parallel_jobs),
                judge,
                ..usual
            },
        };
        Ok((launcher, verifier, suite))
    }
}

pub fn resolve_run_dirs(launcher: &BatchLauncher, runs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    Ok(runs
        .iter()
        .map(|run| history::resolve(&launcher.options.output_dir, run))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

impl ReplayArgs {
    /// Reads the suite as it is now.
    fn load(&self, setting: &CommandContext) -> Result<(BatchLauncher, RunVerifier)> {
        let (mut launcher, verifier, _) =
            self.shared.prepare(self.report.judge_options(), setting)?;
        launcher
            .choices
            .repository
            .clone_from(&launcher.choices.beacon);
        launcher.choices.beacon = self.beacon.clone().or(launcher.choices.beacon);
        Ok((launcher, verifier))
    }

    /// `None` if the user stopped it before it began.
    async fn replay_once(
        &self,
        dirs: &[PathBuf],
        setting: &CommandContext,
        console: &mut ConsoleFrontend,
    ) -> Result<Option<ExitCode>> {
        let (launcher, verifier) = self.load(setting)?;
        let recordings = launch::load_recordings(&verifier, dirs)?;
        let plan = async {
            launcher
                .plan_replays(&recordings, &live_progress::preparation_progress())
                .await
        };
        let Some(mut results) = console.plan_and_run(plan, false).await? else {
            return Ok(None);
        };
        let ended = std::mem::take(&mut results.batch);
        let mut report = self.report.build_report(ended.runs, ended.skipped);
        if results.interrupted_by.is_some() {
            report.mark_as_stopped();
        }
        Ok(Some(run::batch_exit_code(
            &results,
            self.report.print_and_write(&report)?,
        )))
    }
}

pub async fn execute(args: ReplayArgs, setting: &CommandContext) -> Result<ExitCode> {
    let (launcher, verifier) = args.load(setting)?;
    // Named once, since `latest` would later be a replay.
    let dirs = resolve_run_dirs(&launcher, &args.runs)?;
    let mut console = ConsoleFrontend::new()?;
    if args.shared.build || args.watch {
        // A run that cannot be replayed is reported before anything is built or watched.
        launch::load_recordings(&verifier, &dirs)?;
    }
    if args.shared.build
        && console
            .run_unless_stopped(launcher.rebuild(&live_progress::preparation_progress()))
            .await
            .transpose()?
            .is_none()
    {
        return Ok(console.stopped_exit_code());
    }
    if args.watch {
        return watch(&args, &launcher, &dirs, setting, console).await;
    }
    Ok(args
        .replay_once(&dirs, setting, &mut console)
        .await?
        .unwrap_or(console.stopped_exit_code()))
}

async fn watch(
    args: &ReplayArgs,
    launcher: &BatchLauncher,
    dirs: &[PathBuf],
    setting: &CommandContext,
    mut console: ConsoleFrontend,
) -> Result<ExitCode> {
    let starting = console
        .run_unless_stopped(FileSaveWatcher::start(
            launcher,
            args.shared.folders.suite_path(setting),
        ))
        .await;
    let Some(mut saves) = starting.transpose()? else {
        return Ok(console.stopped_exit_code());
    };
    if !saves.has_build_files {
        return Err(UserError::new("--watch needs a build that can change")
            .with_fix("give --beacon a checkout or a folder"));
    }
    loop {
        invalidate_earlier_reports(&args.report.report_files())?;
        let mut outcome = Ok(());
        if !launcher.choices.no_build {
            outcome = console
                .run_unless_stopped(launcher.build_if_stale(&live_progress::preparation_progress()))
                .await
                .unwrap_or(Ok(()));
        }
        let tested_binaries = saves.binary_stamps();
        if outcome.is_ok() && !console.is_stopped() {
            outcome = args
                .replay_once(dirs, setting, &mut console)
                .await
                .map(drop);
        }
        outcome.err().iter().for_each(print_error);
        if console.is_stopped() {
            return Ok(console.stopped_exit_code());
        }
        print_stderr(paint(DIM, "watching for saves; Ctrl-C ends"));
        if console
            .run_unless_stopped(saves.wait_for_save_or_rebuild(&tested_binaries))
            .await
            .transpose()?
            .is_none()
        {
            return Ok(console.stopped_exit_code());
        }
    }
}
