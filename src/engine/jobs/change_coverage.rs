//! Works out how much of the user's change to Beacon a batch has tested.
//!
//! If Beacon was built with Go's coverage counters, those show which changed lines ran. Any other
//! changed file counts as tested if a scenario that ran lists it in its `paths`, which are globs of
//! the Beacon source files that the scenario tests.

use std::collections::BTreeSet;

use super::coverage_cache::ReachedFilesCache;
use super::launch::BatchLauncher;
use crate::analysis::report::ChangeCoverageReport;
use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
use crate::beacon::BeaconProgram;
use crate::beacon::changes::CheckoutChanges;
use crate::beacon::checkout::{BeaconCheckout, short_commit_id};
use crate::beacon::coverage_counters::InstrumentedBuild;
use crate::beacon::inputs::BuildInputs;
use crate::engine::events::FinishedBatch;
use crate::engine::runner::change_selection;
use crate::engine::settings::choices::CheckoutBuildKind;
use crate::format::coverage::{
    ChangedSourceFile, CoverageMeasurement, GoCoverageProfile, InstrumentedProgram,
};
use crate::format::scenario::ScenarioEntry;
use crate::store::verdict::VerdictOutcome;
use crate::store::{self, JudgedRun};

/// The user's change to Beacon, as it was when a batch began. The default is no change at all.
#[derive(Default)]
pub struct ChangeUnderTest {
    /// The checkout that the build comes from, or `None` for a build such as a release.
    checkout: Option<BeaconCheckout>,
    /// The changed files, or `None` if git cannot list them.
    changes: Option<CheckoutChanges>,
    /// The changed lines of each file. They are read only for a batch that measures coverage.
    changed_lines: Vec<ChangedSourceFile>,
    /// Whether the build is of the work tree, and not of a git ref.
    is_work_tree: bool,
}

/// How much of a change a batch has tested.
pub struct ChangeCoverageAssessment {
    pub report: ChangeCoverageReport,
    /// The merged counters of all runs, or `None` if the build had no coverage counters.
    pub measurement: Option<CoverageMeasurement>,
}

impl ChangeUnderTest {
    /// Asks git how the launcher's build differs from `base_commit`, or by default from the commit
    /// where its branch left the main one.
    pub fn read(launcher: &BatchLauncher, base_commit: Option<String>) -> Result<Self> {
        let origin = launcher.choices.beacon_origin(&launcher.directories)?;
        let Some((checkout, built_commit)) = origin.checkout_and_commit() else {
            return Ok(Self::default());
        };
        let changes = match base_commit {
            Some(base_commit) => CheckoutChanges::since(checkout, base_commit, built_commit),
            None => origin.changes(),
        };

        let mut changed_lines = Vec::new();
        if launcher.choices.build_kind == CheckoutBuildKind::WithCoverage
            && let Some(changes) = &changes
        {
            changed_lines = changes.read_changed_lines();
            // That folder of the checkout holds test tooling, which is not part of Beacon's
            // binaries.
            changed_lines.retain(|file| !file.path.starts_with("beacon-sandbox/"));
        }
        Ok(Self {
            checkout: Some(checkout.clone()),
            changes,
            changed_lines,
            is_work_tree: built_commit.is_none(),
        })
    }

    /// Whether Go source has changed. It is always false unless the batch measures coverage.
    pub fn has_go_code(&self) -> bool {
        self.changed_lines
            .iter()
            .any(ChangedSourceFile::has_go_source)
    }

    /// Returns how much of the change `batch` has tested. `entries` are the scenarios that it was
    /// asked to run. If the batch measured the work tree, this also updates the
    /// [`ReachedFilesCache`], which `run --changed` reads.
    pub fn assess_coverage(
        &self,
        entries: &[ScenarioEntry],
        batch: &FinishedBatch,
        directories: &AppDirectories,
    ) -> ChangeCoverageAssessment {
        let has_run = |entry: &&ScenarioEntry| {
            let id = &entry.scenario.id;
            batch.runs.iter().any(|run| run.verdict.scenario == *id)
        };
        let run_entries: Vec<ScenarioEntry> = entries.iter().filter(has_run).cloned().collect();
        let measurement = batch
            .coverage_instrumentation
            .as_ref()
            .map(|build| self.merge_counters(build, &batch.runs, &run_entries, directories));

        let mut base_commit = None;
        let mut uncovered_files = Vec::new();
        if let Some(changes) = &self.changes {
            base_commit = Some(short_commit_id(&changes.base).to_owned());
            let root = &changes.checkout.root;
            uncovered_files = change_selection::uncovered_files(&run_entries, root, &changes.files);
        }

        let mut coverage = None;
        if let Some(measurement) = &measurement {
            // For Go files, the counters are better evidence than a scenario's `paths`.
            uncovered_files.retain(|file| !file.ends_with(".go"));
            coverage = Some(measurement.summary(base_commit, &self.changed_lines));
        }
        ChangeCoverageAssessment {
            report: ChangeCoverageReport {
                unclaimed: uncovered_files,
                coverage,
            },
            measurement,
        }
    }

    /// Adds up the coverage counters of all runs. For a build of the work tree, it also saves which
    /// files each run reached.
    fn merge_counters(
        &self,
        build: &InstrumentedBuild,
        runs: &[JudgedRun],
        entries: &[ScenarioEntry],
        directories: &AppDirectories,
    ) -> CoverageMeasurement {
        let mut measurement = self.empty_measurement(build);
        let is_fully_instrumented = measurement.missing_counters.is_empty();
        let mut reached_files = match &self.changes {
            Some(changes) if self.is_work_tree => {
                Some(ReachedFilesCache::load(changes, directories))
            }
            _ => None,
        };

        // A run has no `state` if it is only a placeholder for one that could not be saved.
        let saved_runs = runs.iter().filter(|run| run.meta.run.state.is_some());
        for run in saved_runs {
            let counters = SavedRunCounters::read(run, build);
            for (program, reason) in &counters.missing_reasons {
                let reasons = measurement.missing_counters.entry(*program).or_default();
                reasons.insert(format!("in {}, {reason}", run.name()));
            }
            measurement.profile.merge(&counters.profile);

            // Only a passing run of a real agent, with all its counters, is remembered. Any other
            // run may have reached fewer files than its scenario normally does.
            let is_representative = is_fully_instrumented
                && counters.missing_reasons.is_empty()
                && run.meta.run.replay_of.is_none()
                && run.verdict.outcome == VerdictOutcome::Pass;
            if is_representative
                && let Some(reached_files) = &mut reached_files
                && let Some(entry) = entries
                    .iter()
                    .find(|entry| entry.scenario.id == run.verdict.scenario)
            {
                reached_files.record_run(run, entry, &counters.profile);
            }
        }

        if let Some(mut reached_files) = reached_files
            && let Some(changes) = &self.changes
        {
            // The keys of a profile are the paths of source files.
            reached_files.instrumented_files = measurement.profile.0.keys().cloned().collect();
            reached_files.save(changes, directories);
        }
        measurement
    }

    /// Returns a measurement that lists every block of code in the build as not yet run, and says
    /// which programs have no counters.
    fn empty_measurement(&self, build: &InstrumentedBuild) -> CoverageMeasurement {
        let mut measurement = CoverageMeasurement {
            module: build.module.clone(),
            ..CoverageMeasurement::default()
        };
        for program in InstrumentedProgram::ALL {
            match build.programs.get(&program) {
                Some(instrumented) => {
                    measurement.profile.merge(&instrumented.blocks);
                    let files = instrumented.blocks.0.keys().cloned().collect();
                    measurement.files_by_program.insert(program, files);
                }
                None => self.mark_as_unmeasured(program, &mut measurement),
            }
        }
        measurement
    }

    /// Records that a program was built without counters, and which Go packages that affects.
    fn mark_as_unmeasured(
        &self,
        program: InstrumentedProgram,
        measurement: &mut CoverageMeasurement,
    ) {
        // The hooks are compiled as part of the CLI's build, so the two have the same build inputs.
        let (binary, reason) = match program {
            InstrumentedProgram::Collector => (
                BeaconProgram::Collector,
                "it has no counters: there is no `collector_build_command`, or that overrides GOFLAGS",
            ),
            InstrumentedProgram::Cli | InstrumentedProgram::Hooks => (
                BeaconProgram::Cli,
                "it has no counters: its make target overrides GOFLAGS, or leaves it elsewhere",
            ),
        };
        measurement
            .missing_counters
            .insert(program, BTreeSet::from([reason.to_owned()]));

        if let Some(checkout) = &self.checkout
            && let Ok(inputs) = BuildInputs::read(checkout, binary, None, &BuildInputs::default())
        {
            let [program_folder, _shared_folder] = program.source_folders();
            let packages = inputs
                .go_package_folders()
                .into_iter()
                .filter(|package| format!("{package}/").starts_with(program_folder));
            measurement.unmeasured_packages.extend(packages);
        }
    }
}

/// The coverage counters that one run saved.
struct SavedRunCounters<'a> {
    profile: GoCoverageProfile,
    /// Each program whose counters the run lacks, with the reason.
    missing_reasons: Vec<(InstrumentedProgram, &'a str)>,
}

impl<'a> SavedRunCounters<'a> {
    /// Reads a run's coverage profile. If it has none and recorded no reason for that, the counters
    /// of every program count as missing.
    fn read(run: &'a JudgedRun, build: &InstrumentedBuild) -> Self {
        let mut missing_reasons = Vec::new();
        // The runner saved each of these lines in the form `PROGRAM: REASON`.
        for line in &run.meta.build.counters_missing {
            if let Some((program_name, reason)) = line.split_once(": ")
                && let Ok(program) = program_name.parse()
            {
                missing_reasons.push((program, reason));
            }
        }

        let mut profile = GoCoverageProfile::default();
        if let Ok(text) = std::fs::read_to_string(run.dir.join(store::COVERAGE_PROFILE)) {
            profile = GoCoverageProfile::parse(&text, &build.module);
        } else if missing_reasons.is_empty() {
            for program in InstrumentedProgram::ALL {
                missing_reasons.push((program, "the run ended before its counters were read"));
            }
        }
        Self {
            profile,
            missing_reasons,
        }
    }
}
