//! `replay`, and the flags that `compare` shares with it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::args::{self, FolderArgs, ProviderArgs};
use super::console::{DIM, complain, paint, tell};
use super::live::{self, Results};
use super::run;
use super::saved::ReportArgs;
use super::setting::Setting;
use super::viewer::Console;
use crate::app::Verifier;
use crate::app::launch::{self, Launcher, Viewer};
use crate::base::cache::Stamp;
use crate::base::problem::{Problem, Result};
use crate::beacon::Part;
use crate::beacon::origin::BeaconChoice;
use crate::judge;
use crate::runner::Options;
use crate::scenario::Suite;
use crate::store::history;

/// Polled, because a build may replace the folders above the binary too.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct SharedArgs {
    /// Rebuild the checkout first
    #[arg(long)]
    pub build: bool,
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
    /// Replay again whenever one of the build's binaries changes
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    shared: SharedArgs,
    #[command(flatten)]
    report: ReportArgs,
}

impl SharedArgs {
    pub fn prepare(&self, judge: judge::Options, setting: &Setting) -> Result<(Launcher, Verifier, Suite)> {
        let (usual, suite) = (args::options(self.folders.runs(setting), setting), self.folders.suite(setting)?);
        let verifier =
            Verifier::new(&setting.places, self.folders.suite.as_deref().or(setting.suite.as_deref()), judge.clone())?;
        let launcher = Launcher {
            places: setting.places.clone(),
            choices: self.place.choices()?.or(setting.config.choices())?,
            standards: suite.standards.clone(),
            options: Options { jobs: self.jobs.or(usual.jobs), judge, ..usual },
        };
        Ok((launcher, verifier, suite))
    }
}

pub fn resolve(launcher: &Launcher, runs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    Ok(runs.iter().map(|run| history::resolve(&launcher.options.out, run)).collect::<Result<Vec<_>>>()?.concat())
}

/// `None` while one of the files is missing.
fn stamps(binaries: &[PathBuf]) -> Option<Vec<Stamp>> {
    binaries.iter().map(|binary| binary.metadata().ok().map(|file| Stamp::of(&file))).collect()
}

/// Returns once the files are there, differ from `replayed`, and have stopped changing.
async fn rebuilt(binaries: &[PathBuf], replayed: Option<Vec<Stamp>>) {
    let mut last = replayed.clone();
    loop {
        tokio::time::sleep(WATCH_INTERVAL).await;
        let now = stamps(binaries);
        if std::mem::replace(&mut last, now.clone()) == now && now.is_some() && now != replayed {
            return;
        }
    }
}

pub async fn replay(args: ReplayArgs, setting: &Setting) -> Result<ExitCode> {
    let (mut launcher, verifier, _) = args.shared.prepare(args.report.options(), setting)?;
    launcher.choices.repository.clone_from(&launcher.choices.beacon);
    launcher.choices.beacon = args.beacon.clone().or(launcher.choices.beacon);
    let (recordings, mut console) = (launch::recordings(&verifier, &resolve(&launcher, &args.runs)?)?, Console::new()?);
    if args.shared.build
        && console.unless_stopped(launcher.rebuild(&Part::BOTH, &live::preparation())).await.transpose()?.is_none()
    {
        return Ok(console.exit_code());
    }
    let plan = async || launcher.replays(&recordings, &live::preparation()).await;
    let conclude = |mut results: Results| {
        let report =
            args.report.report(std::mem::take(&mut results.ended.runs), std::mem::take(&mut results.ended.skipped));
        args.report.finish(&report).map(|code| run::exit_code(&results, code))
    };
    if !args.watch {
        return console.run(plan(), false).await?.map_or(Ok(console.exit_code()), conclude);
    }
    let (origin, arch) = (launcher.choices.origin(&setting.places)?, launcher.arch().await?);
    let binaries: Option<Vec<PathBuf>> = Part::BOTH.into_iter().map(|part| origin.binary(part, arch)).collect();
    let binaries = binaries.ok_or_else(|| {
        Problem::new("--watch needs a build that can change").fix("give --beacon a checkout or a folder")
    })?;
    loop {
        let replayed = stamps(&binaries);
        match console.run(plan(), false).await {
            Ok(None | Some(Results { interrupted: Some(_), .. })) => return Ok(console.exit_code()),
            Ok(Some(results)) => drop(conclude(results)?),
            Err(problem) => complain(&problem),
        }
        let names: Vec<String> = binaries.iter().map(|binary| setting.places.short(binary)).collect();
        tell(paint(DIM, format!("watching {}; Ctrl-C ends", names.join(" and "))));
        if console.unless_stopped(rebuilt(&binaries, replayed)).await.is_none() {
            return Ok(console.exit_code());
        }
    }
}
