//! `replay`, and the flags that `compare` shares with it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::args::{self, FolderArgs, ProviderArgs};
use super::console::{DIM, complain, paint, tell};
use super::live;
use super::report_files::withdraw_earlier_reports;
use super::run;
use super::saved::ReportArgs;
use super::setting::Setting;
use super::viewer::Console;
use crate::analysis::judge;
use crate::base::problem::{Problem, Result};
use crate::beacon::origin::BeaconChoice;
use crate::engine::jobs::Verifier;
use crate::engine::jobs::launch::{self, Launcher, Viewer};
use crate::engine::jobs::watch::Saves;
use crate::engine::runner::Options;
use crate::engine::settings::choices::Choices;
use crate::format::scenario::Suite;
use crate::store::history;

#[derive(clap::Args)]
pub struct SharedArgs {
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
    shared: SharedArgs,
    #[command(flatten)]
    pub report: ReportArgs,
}

impl SharedArgs {
    pub fn prepare(
        &self,
        judge: judge::Options,
        setting: &Setting,
    ) -> Result<(Launcher, Verifier, Suite)> {
        let (usual, suite) = (
            args::options(self.folders.runs(setting), setting),
            self.folders.suite(setting)?,
        );
        let verifier = Verifier::new(
            &setting.places,
            self.folders.suite.as_deref().or(setting.suite.as_deref()),
            judge.clone(),
        )?;
        let launcher = Launcher {
            places: setting.places.clone(),
            choices: Choices {
                no_build: self.no_build,
                ..self.place.choices()?
            }
            .or(setting.config.choices())?,
            standards: suite.standards.clone(),
            options: Options {
                jobs: self.jobs.or(usual.jobs),
                judge,
                ..usual
            },
        };
        Ok((launcher, verifier, suite))
    }
}

pub fn resolve(launcher: &Launcher, runs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    Ok(runs
        .iter()
        .map(|run| history::resolve(&launcher.options.out, run))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

impl ReplayArgs {
    /// Reads the suite as it is now.
    fn load(&self, setting: &Setting) -> Result<(Launcher, Verifier)> {
        let (mut launcher, verifier, _) = self.shared.prepare(self.report.options(), setting)?;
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
        setting: &Setting,
        console: &mut Console,
    ) -> Result<Option<ExitCode>> {
        let (launcher, verifier) = self.load(setting)?;
        let recordings = launch::recordings(&verifier, dirs)?;
        let plan = async { launcher.replays(&recordings, &live::preparation()).await };
        let Some(mut results) = console.run(plan, false).await? else {
            return Ok(None);
        };
        let ended = std::mem::take(&mut results.ended);
        let mut report = self.report.report(ended.runs, ended.skipped);
        if results.interrupted.is_some() {
            report.mark_as_stopped();
        }
        Ok(Some(run::exit_code(&results, self.report.finish(&report)?)))
    }
}

pub async fn replay(args: ReplayArgs, setting: &Setting) -> Result<ExitCode> {
    let (launcher, verifier) = args.load(setting)?;
    // Named once, since `latest` would later be a replay.
    let dirs = resolve(&launcher, &args.runs)?;
    let mut console = Console::new()?;
    if args.shared.build || args.watch {
        // A run that cannot be replayed is reported before anything is built or watched.
        launch::recordings(&verifier, &dirs)?;
    }
    if args.shared.build
        && console
            .unless_stopped(launcher.rebuild(&live::preparation()))
            .await
            .transpose()?
            .is_none()
    {
        return Ok(console.exit_code());
    }
    if args.watch {
        return watch(&args, &launcher, &dirs, setting, console).await;
    }
    Ok(args
        .replay_once(&dirs, setting, &mut console)
        .await?
        .unwrap_or(console.exit_code()))
}

async fn watch(
    args: &ReplayArgs,
    launcher: &Launcher,
    dirs: &[PathBuf],
    setting: &Setting,
    mut console: Console,
) -> Result<ExitCode> {
    let starting = console
        .unless_stopped(Saves::watch(
            launcher,
            args.shared.folders.named_suite(setting),
        ))
        .await;
    let Some(mut saves) = starting.transpose()? else {
        return Ok(console.exit_code());
    };
    if !saves.has_build_files {
        return Err(Problem::new("--watch needs a build that can change")
            .fix("give --beacon a checkout or a folder"));
    }
    loop {
        withdraw_earlier_reports(&args.report.files())?;
        let mut outcome = Ok(());
        if !launcher.choices.no_build {
            outcome = console
                .unless_stopped(launcher.build_if_stale(&live::preparation()))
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
        outcome.err().iter().for_each(complain);
        if console.is_stopped() {
            return Ok(console.exit_code());
        }
        tell(paint(DIM, "watching for saves; Ctrl-C ends"));
        if console
            .unless_stopped(saves.between_rounds(&tested_binaries))
            .await
            .transpose()?
            .is_none()
        {
            return Ok(console.exit_code());
        }
    }
}
