//! The `compare` job: replays the same recorded input through two builds, and diffs their logs.
//!
//! The input is what an agent sent to Beacon in some runs: its telemetry, and its calls of Beacon's
//! hooks. Replaying it needs no agent. The two builds are the comparison's two "sides".

use std::path::PathBuf;

use super::change_coverage::ChangeUnderTest;
use super::context::JobContext;
use super::front_link::{FrontLink, JobError, JobResult};
use super::launch::{BatchLauncher, LoadedRecordings, load_recordings};
use super::request::{CompareInput, CompareRequest};
use super::select::{ScenarioSelection, SelectedScenarios};
use crate::analysis::diff::RunSetDiff;
use crate::analysis::report::diff::DiffReportContext;
use crate::analysis::report::{ChangeCoverageReport, UntestedCombinations};
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::beacon::freshness::{BinaryFreshness, CheckoutBinary};
use crate::beacon::origin::{BeaconChoice, BuildOrigin};
use crate::engine::events::{ComparisonResult, FinishedBatch, RequestOutcome};
use crate::engine::runner::BatchEnvironment;
use crate::engine::settings::choices::CheckoutBuildKind;
use crate::format::record::CollectionMode;
use crate::format::scenario::{InstallSettings, Scenario, ScenarioEntry};
use crate::store::meta::ModelKind;
use crate::store::verdict::VerdictOutcome;
use crate::store::{JudgedRun, SkippedScenario};

/// A comparison in progress.
struct BuildComparison<'a> {
    request: &'a CompareRequest,
    link: &'a FrontLink,
    /// The launcher for the build without the change.
    before: BatchLauncher,
    /// The launcher for the build with the change.
    after: BatchLauncher,
    /// Remarks for the report, such as what could not be compared.
    notes: Vec<String>,
}

/// Makes both builds, records input unless saved runs were named, and replays it through each.
pub async fn compare_builds(
    request: CompareRequest,
    context: JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    let verifier = context.verifier()?;
    let Some(mut comparison) = BuildComparison::new(&request, &context.launcher, link)? else {
        return Ok(RequestOutcome::MissingBuildToCompare);
    };

    // Both builds are made first, so that one which fails is known before anything is recorded.
    let input_dirs = match &request.input {
        CompareInput::SavedRuns(dirs) => {
            link.unless_stopped(comparison.build_both()).await??;
            dirs.clone()
        }
        CompareInput::Scenarios(selection) => {
            let selected = select_scenarios(selection, &context, link).await?;
            comparison.note_skipped(&selected.skipped);
            link.unless_stopped(comparison.build_both()).await??;
            comparison.record_input(selected.entries).await?
        }
    };

    let recordings = load_recordings(&verifier, &input_dirs)?;
    let before_batch = replay(&comparison.before, &recordings, link).await?;
    let after_batch = replay(&comparison.after, &recordings, link).await?;
    comparison.note_skipped(&after_batch.skipped);
    let diff = RunSetDiff::between(
        &comparable_dirs(&before_batch.runs)?,
        &comparable_dirs(&after_batch.runs)?,
    )?;

    let change_coverage = comparison
        .measure_change_coverage(&recordings, &after_batch)
        .await?;
    let context = DiffReportContext {
        notes: comparison.notes,
        change_coverage,
    };
    Ok(RequestOutcome::Compared(Box::new(ComparisonResult {
        diff,
        context,
    })))
}

/// Returns the scenarios to record. Some scenarios have probes, which test Beacon's install itself,
/// for example that an uninstall removes the service. A replay runs no probes, so those scenarios
/// are left out unless the user named them.
async fn select_scenarios(
    selection: &ScenarioSelection,
    context: &JobContext,
    link: &FrontLink,
) -> Result<SelectedScenarios> {
    let mut selected = context.select(selection, link).await?;
    selected.require_none_broken()?;
    if !selection.names_scenarios() {
        selected.entries.retain(|entry| {
            !entry
                .scenario
                .install
                .as_ref()
                .is_some_and(InstallSettings::has_probes)
        });
    }
    Ok(selected)
}

impl<'a> BuildComparison<'a> {
    /// Works out the two builds. Returns `None` if one is missing and no checkout can supply it.
    fn new(
        request: &'a CompareRequest,
        launcher: &BatchLauncher,
        link: &'a FrontLink,
    ) -> Result<Option<Self>> {
        let mut launcher = launcher.clone();
        // The config's model and collection modes are ignored. Input is always recorded with the
        // free, scripted model, and in each scenario's default mode.
        launcher.choices.model = Some(ModelKind::Scripted);
        launcher.choices.modes = Vec::new();

        // Git refs are looked up in a checkout that is one of the builds, or else in the user's.
        let named_checkout = request.builds.iter().find_map(|build| {
            let choices = launcher.with_build(build.clone()).choices;
            choices.find_checkout(&launcher.directories)
        });
        let user_checkout = launcher.choices.find_checkout(&launcher.directories);
        let repository = named_checkout.or(user_checkout.clone());
        launcher.choices.repository = repository.map(|checkout| BeaconChoice::Path(checkout.root));

        let builds = match (request.builds.as_slice(), user_checkout) {
            ([before, after], _) => [before.clone(), after.clone()],
            ([before], Some(checkout)) => [before.clone(), BeaconChoice::Path(checkout.root)],
            ([], Some(checkout)) => {
                let Some(branch_point) = checkout.branch_point("HEAD") else {
                    return Err(UserError::new(
                        "git cannot tell where this branch left the main one",
                    )
                    .with_fix("name the build before with --beacon"));
                };
                [
                    BeaconChoice::Git(branch_point),
                    BeaconChoice::Path(checkout.root),
                ]
            }
            _ => return Ok(None),
        };
        let [before, after] = builds.map(|build| launcher.with_build(build));

        // A mistyped build is reported before anything is recorded.
        before.choices.beacon_origin(&before.directories)?;
        after.choices.beacon_origin(&after.directories)?;
        Ok(Some(Self {
            request,
            link,
            before,
            after,
            notes: Vec::new(),
        }))
    }

    /// Builds or downloads both builds, and notes any that was made in a separate copy.
    async fn build_both(&mut self) -> Result<()> {
        let progress = self.link.progress();
        self.rebuild_if_asked(&self.before, &progress).await?;
        let before_note = prepare_build(&self.before, "before", &progress).await?;
        self.notes.extend(before_note);

        self.rebuild_if_asked(&self.after, &progress).await?;
        // If the user named no second build, they mean the current sources of their work tree. When
        // its binaries are stale, they are left alone and the sources are built in a separate copy.
        let is_after_implied = self.request.builds.len() < 2;
        if is_after_implied
            && !self.after.choices.no_build
            && is_stale_checkout(&self.after).await?
        {
            self.after.choices.build_kind = CheckoutBuildKind::SeparateCopy;
        }
        let after_note = prepare_build(&self.after, "after", &progress).await?;
        self.notes.extend(after_note);
        Ok(())
    }

    /// Rebuilds one side of the comparison if it is a checkout and the user passed `--build`.
    async fn rebuild_if_asked(
        &self,
        side: &BatchLauncher,
        progress: &ProgressReporter,
    ) -> Result<()> {
        let origin = side.choices.beacon_origin(&side.directories)?;
        if self.request.rebuild && matches!(origin, BuildOrigin::Checkout(_)) {
            side.rebuild(progress).await?;
        }
        Ok(())
    }

    /// Runs the scenarios with real agents, and returns the directories of those runs.
    ///
    /// They run on the reference collector (our own small substitute for Beacon), so that the input
    /// favours neither build. Only a real Beacon can install hooks, so scenarios that need them are
    /// recorded with one of the two builds.
    async fn record_input(&mut self, entries: Vec<ScenarioEntry>) -> JobResult<Vec<PathBuf>> {
        let mut reference = self.before.with_build(BeaconChoice::Reference);
        reference.choices.build_kind = CheckoutBuildKind::InPlace;
        let real_beacon = [&self.before, &self.after]
            .into_iter()
            .find(|side| side.choices.beacon != Some(BeaconChoice::Reference));
        let (beacon_entries, reference_entries): (Vec<_>, Vec<_>) = entries
            .into_iter()
            .partition(|entry| real_beacon.is_some() && needs_real_beacon(&entry.scenario));

        let mut runs = Vec::new();
        let mut skipped = Vec::new();
        let progress = self.link.progress();
        for (recorder, entries) in [
            (Some(&reference), reference_entries),
            (real_beacon, beacon_entries),
        ] {
            if let Some(recorder) = recorder
                && !entries.is_empty()
            {
                let batch = self
                    .link
                    .run_whole_batch(recorder.plan_sessions(&entries, &progress))
                    .await?;
                runs.extend(batch.runs);
                skipped.extend(batch.skipped);
            }
        }

        self.note_skipped(&skipped);
        let dirs = comparable_dirs(&runs)?;
        self.notes.push(not_compared_note(&runs));
        Ok(dirs)
    }

    /// Adds a note to the report for each reason why scenarios were skipped.
    fn note_skipped(&mut self, skipped: &[SkippedScenario]) {
        for group in SkippedScenario::merge_by_reason(skipped) {
            self.notes
                .push(format!("skipped {}: {}", group.scenario, group.reason));
        }
    }

    /// Finds which changed lines the input reaches, by replaying it once more through a build with
    /// coverage counters. Where that is not possible, a note says why.
    async fn measure_change_coverage(
        &mut self,
        recordings: &LoadedRecordings,
        after_batch: &FinishedBatch,
    ) -> JobResult<ChangeCoverageReport> {
        let directories = &self.after.directories;
        let before_origin = self.before.choices.beacon_origin(directories)?;
        let after_origin = self.after.choices.beacon_origin(directories)?;
        let Some((checkout, _)) = after_origin.checkout_and_commit() else {
            return Ok(ChangeCoverageReport::default());
        };
        // The change is measured from the build before, if that is a commit of the same checkout.
        // With `None`, it is measured from where the branch left the main one.
        let base_commit = match before_origin.checkout_and_commit() {
            Some((before_checkout, Some(commit))) if before_checkout == checkout => {
                Some(commit.to_owned())
            }
            _ => None,
        };

        let mut instrumented = self.after.clone();
        instrumented.choices.build_kind = CheckoutBuildKind::WithCoverage;
        instrumented.choices.no_build = false;
        let change = ChangeUnderTest::read(&instrumented, base_commit)?;
        let entries: Vec<ScenarioEntry> = recordings
            .items
            .iter()
            .map(|recording| recording.entry().clone())
            .collect();

        let note = if !change.has_go_code() {
            "no Go code has changed, so no coverage was measured".to_owned()
        } else if self.after.choices.no_build {
            "WARNING, which changed lines ran was not measured: --no-build".to_owned()
        } else if !self.request.measure_coverage {
            "WARNING, which changed lines ran was not measured: --no-coverage".to_owned()
        } else {
            match replay(&instrumented, recordings, self.link).await {
                Ok(batch) => {
                    return Ok(change.assess_coverage(&entries, &batch, directories).report);
                }
                Err(JobError::Stopped) => return Err(JobError::Stopped),
                Err(JobError::Failed(error)) => format!(
                    "WARNING, which changed lines ran could not be measured: {}",
                    error.what
                ),
            }
        };
        self.notes.push(note);
        // Without counters, this still lists the changed files that no scenario claims to test.
        let assessment = change.assess_coverage(&entries, after_batch, directories);
        Ok(assessment.report)
    }
}

/// Whether this side uses the binaries in a checkout, and one of them is not known to be up to date
/// with its sources.
async fn is_stale_checkout(side: &BatchLauncher) -> Result<bool> {
    let BuildOrigin::Checkout(checkout) = side.choices.beacon_origin(&side.directories)? else {
        return Ok(false);
    };
    let binaries = side
        .choices
        .checkout_binaries(&checkout, side.arch().await?, &side.directories);
    let is_fresh =
        |binary: &CheckoutBinary| matches!(binary.check_freshness(), Ok(BinaryFreshness::Fresh(_)));
    Ok(!binaries.iter().all(is_fresh))
}

/// Builds or downloads one side. Returns a note if it was built in a separate copy of the checkout.
async fn prepare_build(
    side: &BatchLauncher,
    side_name: &str,
    progress: &ProgressReporter,
) -> Result<Option<String>> {
    BatchEnvironment::for_replays(&side.choices, &side.directories, progress).await?;
    let BuildOrigin::SeparateBuild(build) = side.choices.beacon_origin(&side.directories)? else {
        return Ok(None);
    };
    Ok(Some(format!(
        "the build {side_name} was made from {} by the checkout's own commands",
        build.title()
    )))
}

/// Whether the reference collector cannot record this scenario.
fn needs_real_beacon(scenario: &Scenario) -> bool {
    scenario.default_mode() == CollectionMode::System
        || scenario.stand_in.is_some()
        || scenario.needs_real_beacon()
        || !scenario.supports_mode(CollectionMode::Ci)
}

/// Returns a note on what a comparison of these recorded runs leaves out.
fn not_compared_note(runs: &[JudgedRun]) -> String {
    let mut agents_part = String::new();
    if let Some(untested) = UntestedCombinations::from_runs(runs)
        && !untested.agents.is_empty()
    {
        let names: Vec<&str> = untested.agents.iter().map(|agent| agent.as_str()).collect();
        agents_part = format!("{} (--agent all); ", names.join(", "));
    }
    format!(
        "not compared: {agents_part}the settings that make an agent send, and the install probes, which only `run` tests"
    )
}

/// Replays the recordings through the build of one side of the comparison.
async fn replay(
    side: &BatchLauncher,
    recordings: &LoadedRecordings,
    link: &FrontLink,
) -> JobResult<FinishedBatch> {
    link.run_whole_batch(side.plan_replays(recordings, &link.progress()))
        .await
}

/// Returns the runs' directories. Fails if there are none, or if a run ended in an ERROR.
fn comparable_dirs(runs: &[JudgedRun]) -> Result<Vec<PathBuf>> {
    if runs.is_empty() {
        return Err(UserError::new("there is nothing to compare"));
    }
    for run in runs {
        if run.verdict.outcome == VerdictOutcome::Error {
            let reason = run
                .verdict
                .reason
                .as_deref()
                .unwrap_or("it could not be run");
            return Err(UserError::new(format!(
                "{}: {reason}",
                run.verdict.scenario
            )));
        }
    }
    Ok(runs.iter().map(|run| run.dir.clone()).collect())
}
