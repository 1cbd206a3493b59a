//! `replay` and `compare`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use super::args::{self, FolderArgs, ProviderArgs};
use super::console::{CAUTION, DIM, complain, paint, tell};
use super::live::{self, Results};
use super::saved::{DiffArgs, ReportArgs};
use super::signals::Signals;
use super::{Setting, run};
use crate::beacon::Part;
use crate::beacon::build::BeaconChoice;
use crate::cache::Stamp;
use crate::choices::Choices;
use crate::judge::{self, Outcome, Skipped, Verifier};
use crate::problem::{Problem, Result};
use crate::runner::{Batch, Options, Recording, Rig};
use crate::scenario::Suite;
use crate::store::history;
use crate::store::meta::ModelKind;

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

/// Send saved runs' telemetry through a build, with no Claude Code and no model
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
    /// Replay again whenever the collector's binary changes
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

struct Replayer<'a> {
    setting: &'a Setting,
    choices: Choices,
    suite: Suite,
    verifier: Verifier,
    options: Options,
    signals: Signals,
}

/// What can be replayed, and why the rest cannot.
#[derive(Default)]
struct Input {
    recordings: Vec<Arc<Recording>>,
    skipped: Vec<Skipped>,
}

impl<'a> Replayer<'a> {
    fn new(shared: &SharedArgs, judge: judge::Options, setting: &'a Setting) -> Result<Self> {
        let usual = args::options(shared.folders.runs(setting), setting);
        Ok(Self {
            setting,
            choices: shared.place.choices()?.or(setting.config.choices())?,
            suite: shared.folders.suite(setting)?,
            verifier: Verifier::new(
                &setting.places,
                shared.folders.suite.as_deref().or(setting.suite.as_deref()),
                judge.clone(),
            )?,
            options: Options { jobs: shared.jobs.or(usual.jobs), judge, ..usual },
            signals: Signals::listen()?,
        })
    }

    fn resolve(&self, runs: &[PathBuf]) -> Result<Vec<PathBuf>> {
        Ok(runs.iter().map(|run| history::resolve(&self.options.out, run)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn load(&self, dirs: &[PathBuf]) -> Result<Input> {
        let mut input = Input::default();
        for dir in dirs {
            match Recording::load(dir, &self.verifier) {
                Ok(recording) => input.recordings.push(Arc::new(recording)),
                Err(problem) if dirs.len() == 1 => return Err(problem),
                Err(Problem { what, fix }) => {
                    input.skipped.push(Skipped { scenario: history::name_of(dir), reason: what, fix, strict: true })
                }
            }
        }
        Ok(input)
    }

    fn through(&self, beacon: Option<&BeaconChoice>) -> Choices {
        Choices { beacon: beacon.or(self.choices.beacon.as_ref()).cloned(), ..self.choices.clone() }
    }

    async fn start(signals: &mut Signals, plan: impl Future<Output = Result<Batch>>) -> Result<Results> {
        Ok(match signals.unless_interrupted(plan).await {
            Ok(batch) => live::watch(batch?, false, signals).await,
            Err(signal) => Results { interrupted: Some(signal), ..Results::default() },
        })
    }

    async fn replay(&mut self, input: &Input, beacon: Option<&BeaconChoice>) -> Result<Results> {
        let choices = self.through(beacon);
        let plan = async {
            let rig = Rig::for_replays(&choices, &self.setting.places, &live::preparation()).await?;
            let mut batch = Batch::of_recordings(rig, &input.recordings, &self.suite.gaps, self.options.clone())?;
            batch.skipped.clone_from(&input.skipped);
            Ok(batch)
        };
        Self::start(&mut self.signals, plan).await
    }

    /// On the reference collector, so that the input favours neither build.
    async fn record(&mut self, ids: &[String]) -> Result<Results> {
        let mut entries = run::named(&self.suite, ids)?;
        entries.retain(|entry| !ids.is_empty() || entry.scenario.install.is_none());
        let choices = Choices { model: Some(ModelKind::Scripted), ..self.through(Some(&BeaconChoice::Reference)) };
        let plan = async {
            let rig = Rig::for_sessions(&choices, &self.setting.places, &live::preparation()).await?;
            Batch::of_scenarios(rig, &entries, &self.suite.gaps, self.options.clone()).await
        };
        Self::start(&mut self.signals, plan).await
    }
}

fn stamp(binary: &Path) -> Option<Stamp> {
    binary.metadata().ok().map(|file| Stamp::of(&file))
}

/// Returns once the file is there, differs from `replayed`, and has stopped changing.
async fn rebuilt(binary: &Path, replayed: Option<Stamp>) {
    let mut last = replayed;
    loop {
        tokio::time::sleep(WATCH_INTERVAL).await;
        let now = stamp(binary);
        if std::mem::replace(&mut last, now) == now && now.is_some() && now != replayed {
            return;
        }
    }
}

pub async fn replay(args: ReplayArgs, setting: &Setting) -> Result<ExitCode> {
    let mut replayer = Replayer::new(&args.shared, args.report.options(), setting)?;
    let input = replayer.load(&replayer.resolve(&args.runs)?)?;
    if !args.watch {
        return run::conclude(replayer.replay(&input, args.beacon.as_ref()).await?, &args.report, false);
    }
    let choices = replayer.through(args.beacon.as_ref());
    let origin = choices.origin(&setting.places)?;
    let binary = origin.binary(Part::Collector, origin.arch(&choices.venue(&setting.places).await?.provider.arches()));
    let binary = binary.ok_or_else(|| {
        Problem::new("--watch needs a build that can change").fix("give --beacon a checkout or a folder")
    })?;
    loop {
        let replayed = stamp(&binary);
        match replayer.replay(&input, args.beacon.as_ref()).await {
            Ok(Results { interrupted: Some(signal), .. }) => return Ok(signal.into()),
            Ok(results) => drop(run::conclude(results, &args.report, false)?),
            Err(problem) => complain(&problem),
        }
        tell(paint(DIM, format!("watching {}; Ctrl-C ends", setting.places.short(&binary))));
        if let Err(signal) = replayer.signals.unless_interrupted(rebuilt(&binary, replayed)).await {
            return Ok(signal.into());
        }
    }
}

/// The runs' directories, if every one of them can be compared.
fn complete(results: &Results) -> Result<Vec<PathBuf>> {
    for skipped in &results.skipped {
        tell(format!(
            "{} {}",
            paint(CAUTION, "skipped:"),
            crate::text::one_line(&format!("{}: {}", skipped.scenario, skipped.reason))
        ));
    }
    match results.runs.iter().find(|run| run.verdict.outcome == Outcome::Error) {
        Some(run) => Err(Problem::new(format!(
            "{}: {}",
            run.verdict.scenario,
            run.verdict.reason.as_deref().unwrap_or("it could not be run")
        ))),
        None if results.runs.is_empty() || results.unsettled => Err(Problem::new("there is nothing to compare")),
        None => Ok(results.runs.iter().map(|run| run.dir.clone()).collect()),
    }
}

pub async fn compare(args: CompareArgs, setting: &Setting) -> Result<ExitCode> {
    let [before, after] = args.beacon.as_slice() else {
        complain(&Problem::new("compare needs --beacon exactly twice").fix("for example: --beacon v1.2.2 --beacon ."));
        return Ok(ExitCode::from(super::USAGE_ERROR));
    };
    let mut replayer = Replayer::new(&args.shared, judge::Options::default(), setting)?;
    // A mistyped build is reported before anything is recorded.
    [before, after]
        .into_iter()
        .try_for_each(|build| replayer.through(Some(build)).origin(&setting.places).map(drop))?;
    let mut dirs = replayer.resolve(&args.runs)?;
    if args.runs.is_empty() {
        match replayer.record(&args.scenario).await? {
            Results { interrupted: Some(signal), .. } => return Ok(signal.into()),
            results => dirs = complete(&results)?,
        }
    }
    let (input, mut sides) = (replayer.load(&dirs)?, [Vec::new(), Vec::new()]);
    for (side, build) in sides.iter_mut().zip([before, after]) {
        match replayer.replay(&input, Some(build)).await? {
            Results { interrupted: Some(signal), .. } => return Ok(signal.into()),
            results => *side = complete(&results)?,
        }
    }
    args.diff.finish(&sides[0], &sides[1])
}
