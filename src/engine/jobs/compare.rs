//! Giving two builds identical input, to see how their logs differ.

use std::path::PathBuf;
use std::sync::Arc;

use super::change_coverage::ChangeUnderTest;
use super::launch::{self, BatchFrontend, BatchLauncher, FinishedBatch, LoadedItems};
use super::verify::RunVerifier;
use crate::analysis::diff::RunSetDiff;
use crate::analysis::report::diff::DiffReportContext;
use crate::analysis::report::{ChangeCoverageReport, UntestedCombinations};
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::beacon::freshness::{BinaryFreshness, CheckoutBinary};
use crate::beacon::origin::{BeaconChoice, BuildOrigin};
use crate::engine::runner::{BatchEnvironment, ReplayRecording};
use crate::engine::settings::choices::CheckoutBuildKind;
use crate::format::record::CollectionMode;
use crate::format::scenario::{InstallSettings, ScenarioEntry};
use crate::store::meta::ModelKind;
use crate::store::verdict::VerdictOutcome;
use crate::store::{JudgedRun, SkippedScenario};

/// What both builds are given.
pub enum ComparisonInput {
    Runs(Vec<PathBuf>),
    /// They are recorded first.
    Scenarios(Vec<ScenarioEntry>),
}

impl ComparisonInput {
    /// Of a whole suite, all but the scenarios about an install, whose probes no replay has.
    pub fn from_suite(mut entries: Vec<ScenarioEntry>) -> Self {
        entries.retain(|entry| {
            !entry
                .scenario
                .install
                .as_ref()
                .is_some_and(InstallSettings::has_probes)
        });
        Self::Scenarios(entries)
    }
}

/// Two builds, and what is asked of them.
pub struct BuildComparison<'a> {
    /// Before and after.
    sides: [BatchLauncher; 2],
    verifier: &'a RunVerifier,
    /// The work tree was not named, and so stands for its sources, whatever its binaries are.
    is_after_implied: bool,
    /// Rebuild the checkouts among them first.
    pub should_rebuild: bool,
    /// Measure which changed lines the input exercises.
    pub should_measure_coverage: bool,
    notes: Vec<String>,
}

impl<'a> BuildComparison<'a> {
    /// A missing build after is the work tree, and a missing one before is its branch point. `None` if there is no
    /// checkout for that.
    pub fn new(
        launcher: &BatchLauncher,
        verifier: &'a RunVerifier,
        builds: &[BeaconChoice],
    ) -> Result<Option<Self>> {
        let mut launcher = launcher.clone();
        (launcher.choices.model, launcher.choices.modes) = (Some(ModelKind::Scripted), Vec::new());
        let named = builds.iter().find_map(|build| {
            launcher
                .with_build(build.clone())
                .choices
                .find_checkout(&launcher.directories)
        });
        let usual = launcher.choices.find_checkout(&launcher.directories);
        launcher.choices.repository = named
            .or(usual.clone())
            .map(|checkout| BeaconChoice::Path(checkout.root));
        let is_after_implied = builds.len() < 2;
        let builds = match (builds, usual) {
            ([before, after], _) => [before.clone(), after.clone()],
            ([before], Some(checkout)) => [before.clone(), BeaconChoice::Path(checkout.root)],
            ([], Some(checkout)) => {
                let unknown = || {
                    UserError::new("git cannot tell where this branch left the main one")
                        .with_fix("name the build before with --beacon")
                };
                let point = checkout.branch_point("HEAD").ok_or_else(unknown)?;
                [BeaconChoice::Git(point), BeaconChoice::Path(checkout.root)]
            }
            _ => return Ok(None),
        }
        .map(|build| launcher.with_build(build));
        // A mistyped build is reported before anything is recorded.
        builds
            .iter()
            .try_for_each(|side| side.choices.beacon_origin(&side.directories).map(drop))?;
        Ok(Some(Self {
            sides: builds,
            verifier,
            is_after_implied,
            should_rebuild: false,
            should_measure_coverage: true,
            notes: Vec::new(),
        }))
    }

    /// `None` if the user stopped it.
    pub async fn run(
        mut self,
        input: ComparisonInput,
        viewer: &mut impl BatchFrontend,
    ) -> Result<Option<(RunSetDiff, DiffReportContext)>> {
        if viewer
            .run_unless_stopped(self.build(&viewer.progress()))
            .await
            .transpose()?
            .is_none()
        {
            return Ok(None);
        }
        let dirs = match input {
            ComparisonInput::Runs(dirs) => Some(dirs),
            ComparisonInput::Scenarios(entries) => self.record(entries, viewer).await?,
        };
        let Some(dirs) = dirs else { return Ok(None) };
        let (recordings, mut sides) = (launch::load_recordings(self.verifier, &dirs)?, Vec::new());
        for side in &self.sides {
            let Some(ended) = replay(side, &recordings, viewer).await? else {
                return Ok(None);
            };
            sides.push(ended);
        }
        let [before, after] = sides.as_slice() else {
            return Ok(None);
        };
        self.note_skipped(&after.skipped);
        let diff = RunSetDiff::between(&comparable(&before.runs)?, &comparable(&after.runs)?)?;
        let Some(exercise) = self.exercise(&recordings, after, viewer).await? else {
            return Ok(None);
        };
        Ok(Some((
            diff,
            DiffReportContext {
                notes: self.notes,
                change_coverage: exercise,
            },
        )))
    }

    /// Makes both builds ready, so that one which does not build is known before anything is recorded.
    async fn build(&mut self, progress: &ProgressReporter) -> Result<()> {
        for (side, name) in self.sides.iter_mut().zip(["before", "after"]) {
            if let BuildOrigin::Checkout(checkout) =
                side.choices.beacon_origin(&side.directories)?
            {
                if self.should_rebuild {
                    side.rebuild(progress).await?;
                }
                let may_build_apart =
                    name == "after" && self.is_after_implied && !side.choices.no_build;
                let binaries = side.choices.checkout_binaries(
                    &checkout,
                    side.arch().await?,
                    &side.directories,
                );
                let is_fresh = |binary: &CheckoutBinary| {
                    matches!(binary.check_freshness(), Ok(BinaryFreshness::Fresh(_)))
                };
                if may_build_apart && !binaries.iter().all(is_fresh) {
                    side.choices.build_kind = CheckoutBuildKind::SeparateCopy;
                }
            }
            BatchEnvironment::for_replays(&side.choices, &side.directories, progress).await?;
            if let BuildOrigin::SeparateBuild(apart) =
                side.choices.beacon_origin(&side.directories)?
            {
                self.notes.push(format!(
                    "the build {name} was made from {} by the checkout's own commands",
                    apart.title()
                ));
            }
        }
        Ok(())
    }

    /// On the reference collector, so that the input favours neither build. Only a Beacon can install hooks, so their
    /// input is recorded with one of the two.
    async fn record(
        &mut self,
        entries: Vec<ScenarioEntry>,
        viewer: &mut impl BatchFrontend,
    ) -> Result<Option<Vec<PathBuf>>> {
        let mut neutral = self.sides[0].with_build(BeaconChoice::Reference);
        neutral.choices.build_kind = CheckoutBuildKind::InPlace;
        let installer = self
            .sides
            .iter()
            .find(|side| side.choices.beacon != Some(BeaconChoice::Reference));
        let needs_install = |entry: &ScenarioEntry| {
            entry.scenario.default_mode() == CollectionMode::System
                || entry.scenario.stand_in.is_some()
                || entry.scenario.needs_real_beacon()
                || !entry.scenario.supports_mode(CollectionMode::Ci)
        };
        let (with_hooks, plain): (Vec<ScenarioEntry>, Vec<ScenarioEntry>) = entries
            .into_iter()
            .partition(|entry| installer.is_some() && needs_install(entry));
        let mut all = FinishedBatch::default();
        for (recorder, entries) in [(Some(&neutral), plain), (installer, with_hooks)] {
            let Some(recorder) = recorder.filter(|_| !entries.is_empty()) else {
                continue;
            };
            let (entries, progress) = (LoadedItems::from_items(entries), viewer.progress());
            let Some(ended) = viewer
                .run_batch(recorder.plan_sessions(&entries, &progress))
                .await?
            else {
                return Ok(None);
            };
            all.runs.extend(ended.runs);
            all.skipped.extend(ended.skipped);
        }
        self.note_skipped(&all.skipped);
        let dirs = comparable(&all.runs)?;
        let untried = UntestedCombinations::from_runs(&all.runs)
            .map(|left| left.agents)
            .unwrap_or_default();
        let untried: Vec<&str> = untried.iter().map(|agent| agent.as_str()).collect();
        let agents = if untried.is_empty() {
            String::new()
        } else {
            format!("{} (--agent all); ", untried.join(", "))
        };
        self.notes.push(format!(
            "not compared: {agents}the settings that make an agent send, and the install probes, which only `run` tests"
        ));
        Ok(Some(dirs))
    }

    fn note_skipped(&mut self, skipped: &[SkippedScenario]) {
        self.notes.extend(
            SkippedScenario::merge_by_reason(skipped)
                .iter()
                .map(|one| format!("skipped {}: {}", one.scenario, one.reason)),
        );
    }

    /// Replays the input once more, through a build with counters, if any Go code has changed.
    async fn exercise(
        &mut self,
        recordings: &LoadedItems<Arc<ReplayRecording>>,
        after: &FinishedBatch,
        viewer: &mut impl BatchFrontend,
    ) -> Result<Option<ChangeCoverageReport>> {
        let ([before, plain], places) = (&self.sides, &self.sides[1].directories);
        let (older, newer) = (
            before.choices.beacon_origin(places)?,
            plain.choices.beacon_origin(places)?,
        );
        let Some((checkout, _)) = newer.checkout_and_commit() else {
            return Ok(Some(ChangeCoverageReport::default()));
        };
        let base = older
            .checkout_and_commit()
            .filter(|(own, _)| *own == checkout)
            .and_then(|(_, commit)| commit)
            .map(str::to_owned);
        let mut counting = plain.clone();
        counting.choices.build_kind = CheckoutBuildKind::WithCoverage;
        counting.choices.no_build = false;
        let change = ChangeUnderTest::read(&counting, base)?;
        let entries: Vec<ScenarioEntry> = recordings
            .items
            .iter()
            .map(|recording| recording.entry().clone())
            .collect();
        let measured = match (change.has_go_code(), self.should_measure_coverage) {
            (false, _) => Err("no Go code has changed, so no coverage was measured".to_owned()),
            (true, _) if plain.choices.no_build => {
                Err("WARNING, which changed lines ran was not measured: --no-build".to_owned())
            }
            (true, false) => {
                Err("WARNING, which changed lines ran was not measured: --no-coverage".to_owned())
            }
            (true, true) => replay(&counting, recordings, viewer)
                .await
                .map_err(|problem| {
                    format!(
                        "WARNING, which changed lines ran could not be measured: {}",
                        problem.what
                    )
                }),
        };
        Ok(match measured {
            Ok(ended) => ended.map(|ended| change.assess_coverage(&entries, &ended, places).0),
            Err(note) => {
                let exercise = change.assess_coverage(&entries, after, places).0;
                self.notes.push(note);
                Some(exercise)
            }
        })
    }
}

async fn replay(
    side: &BatchLauncher,
    recordings: &LoadedItems<Arc<ReplayRecording>>,
    viewer: &mut impl BatchFrontend,
) -> Result<Option<FinishedBatch>> {
    let progress = viewer.progress();
    viewer
        .run_batch(side.plan_replays(recordings, &progress))
        .await
}

/// The runs' directories, if every one of them can be compared.
fn comparable(runs: &[JudgedRun]) -> Result<Vec<PathBuf>> {
    match runs
        .iter()
        .map(|run| &run.verdict)
        .find(|verdict| verdict.outcome == VerdictOutcome::Error)
    {
        Some(broken) => Err(UserError::new(format!(
            "{}: {}",
            broken.scenario,
            broken.reason.as_deref().unwrap_or("it could not be run")
        ))),
        None if runs.is_empty() => Err(UserError::new("there is nothing to compare")),
        None => Ok(runs.iter().map(|run| run.dir.clone()).collect()),
    }
}
