//! `replay` and `compare`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::args::{self, FolderArgs, ProviderArgs};
use super::console::{CAUTION, DIM, complain, paint, tell};
use super::live::{self, Results};
use super::run;
use super::saved::{DiffArgs, ReportArgs};
use super::setting::{Setting, USAGE_ERROR};
use super::signals::{Interrupted, Signals};
use crate::app::Verifier;
use crate::app::compare::{self, Input, Viewer};
use crate::app::launch::{self, Launcher};
use crate::beacon::Part;
use crate::beacon::build::BeaconChoice;
use crate::cache::Stamp;
use crate::judge;
use crate::problem::{Problem, Result};
use crate::progress::Progress;
use crate::runner::{Batch, Options};
use crate::scenario::{Install, Suite};
use crate::store::{Judged, history};
use crate::text::one_line;

/// Polled, because a build may replace the folders above the binary too.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
struct SharedArgs {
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

/// Give two builds identical input, and show how their logs differ
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox compare --beacon v1.2.2 --beacon .\n  beacon-sandbox compare --beacon ../old --beacon . --scenario m01 --markdown evidence.md"
)]
pub struct CompareArgs {
    /// Saved runs to use as the input [default: record the scenarios now]
    #[arg(value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Give it twice: the build before, then the build after
    #[arg(long, value_name = "BUILD", required = true)]
    beacon: Vec<BeaconChoice>,
    /// Record only this scenario; the flag may repeat
    #[arg(long, value_name = "ID", conflicts_with = "runs")]
    scenario: Vec<String>,
    #[command(flatten)]
    shared: SharedArgs,
    #[command(flatten)]
    diff: DiffArgs,
}

impl SharedArgs {
    fn prepare(&self, judge: judge::Options, setting: &Setting) -> Result<(Launcher, Verifier, Suite)> {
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

fn resolve(launcher: &Launcher, runs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    Ok(runs.iter().map(|run| history::resolve(&launcher.options.out, run)).collect::<Result<Vec<_>>>()?.concat())
}

/// Shows batches on the console, until a signal comes.
struct Console {
    signals: Signals,
    interrupted: Option<Interrupted>,
}

impl Console {
    fn new() -> Result<Self> {
        Ok(Self { signals: Signals::listen()?, interrupted: None })
    }

    async fn run(&mut self, plan: impl Future<Output = Result<Batch>>) -> Result<Results> {
        Ok(match self.signals.unless_interrupted(plan).await {
            Ok(batch) => live::watch(batch?, false, &mut self.signals).await,
            Err(signal) => Results { interrupted: Some(signal), ..Results::default() },
        })
    }
}

impl Viewer for Console {
    fn progress(&self) -> Progress {
        live::preparation()
    }

    async fn watch(&mut self, plan: impl Future<Output = Result<Batch>>) -> Result<Option<Vec<Judged>>> {
        let Results { runs, skipped, interrupted, unsettled } = self.run(plan).await?;
        for skipped in skipped {
            tell(format!(
                "{} {}",
                paint(CAUTION, "skipped:"),
                one_line(&format!("{}: {}", skipped.scenario, skipped.reason))
            ));
        }
        self.interrupted = interrupted;
        Ok(interrupted.is_none().then(|| if unsettled { Vec::new() } else { runs }))
    }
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
    launcher.choices.beacon = args.beacon.clone().or(launcher.choices.beacon);
    let (recordings, mut console) = (launch::recordings(&verifier, &resolve(&launcher, &args.runs)?)?, Console::new()?);
    let plan = async || launcher.replays(&recordings, &live::preparation()).await;
    if !args.watch {
        return run::conclude(console.run(plan()).await?, &args.report, false);
    }
    let origin = launcher.choices.origin(&setting.places)?;
    let arch = origin.arch(&launcher.choices.venue(&setting.places).await?.provider.arches());
    let binaries: Option<Vec<PathBuf>> = Part::BOTH.into_iter().map(|part| origin.binary(part, arch)).collect();
    let binaries = binaries.ok_or_else(|| {
        Problem::new("--watch needs a build that can change").fix("give --beacon a checkout or a folder")
    })?;
    loop {
        let replayed = stamps(&binaries);
        match console.run(plan()).await {
            Ok(Results { interrupted: Some(signal), .. }) => return Ok(signal.into()),
            Ok(results) => drop(run::conclude(results, &args.report, false)?),
            Err(problem) => complain(&problem),
        }
        let names: Vec<String> = binaries.iter().map(|binary| setting.places.short(binary)).collect();
        tell(paint(DIM, format!("watching {}; Ctrl-C ends", names.join(" and "))));
        if let Err(signal) = console.signals.unless_interrupted(rebuilt(&binaries, replayed)).await {
            return Ok(signal.into());
        }
    }
}

pub async fn compare(args: CompareArgs, setting: &Setting) -> Result<ExitCode> {
    let [before, after] = args.beacon.as_slice() else {
        complain(&Problem::new("compare needs --beacon exactly twice").fix("for example: --beacon v1.2.2 --beacon ."));
        return Ok(ExitCode::from(USAGE_ERROR));
    };
    let (launcher, verifier, suite) = args.shared.prepare(judge::Options::default(), setting)?;
    let input = if args.runs.is_empty() {
        let mut entries = suite.named(&args.scenario)?;
        entries.retain(|entry| {
            !args.scenario.is_empty() || !entry.scenario.install.as_ref().is_some_and(Install::has_probes)
        });
        Input::Scenarios(entries)
    } else {
        Input::Runs(resolve(&launcher, &args.runs)?)
    };
    let mut console = Console::new()?;
    match compare::compare(&launcher, &verifier, [before, after], input, &mut console).await? {
        Some(diff) => args.diff.finish(&diff),
        None => Ok(console.interrupted.map_or(ExitCode::FAILURE, ExitCode::from)),
    }
}
