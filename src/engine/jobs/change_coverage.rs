//! Works out how much of the user's change to Beacon some runs have tested, from the counters of a
//! build with Go's coverage. Without those, no changed file is known to have run.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use super::plan::ReachIndex;
use crate::analysis::report::ChangeCoverageReport;
use crate::base::app_directories::AppDirectories;
use crate::beacon::BeaconProgram;
use crate::beacon::changes::{CheckoutChanges, is_test_tooling};
use crate::beacon::checkout::{BeaconCheckout, short_commit_id};
use crate::beacon::coverage_counters::InstrumentedBuild;
use crate::beacon::inputs::BuildInputs;
use crate::beacon::origin::BuildOrigin;
use crate::format::coverage::{
    ChangedLineRange, CoverageMeasurement, GoCoverageProfile, GoSourceTree, InstrumentedProgram,
    SourceChange,
};
use crate::store::{self, JudgedRun};

/// The user's change to Beacon. The default is no change at all.
#[derive(Default)]
pub struct ChangeUnderTest {
    /// The checkout that the build comes from, or `None` for a build such as a release.
    checkout: Option<BeaconCheckout>,
    /// The changed files, or `None` if git cannot list them.
    changes: Option<CheckoutChanges>,
    /// The changed lines. They are read when they are first needed.
    source_change: OnceLock<SourceChange>,
}

impl ChangeUnderTest {
    pub fn new(origin: &BuildOrigin, changes: Option<CheckoutChanges>) -> Self {
        Self {
            checkout: origin
                .checkout_and_commit()
                .map(|(checkout, _)| checkout.clone()),
            changes,
            source_change: OnceLock::new(),
        }
    }

    pub fn changes(&self) -> Option<&CheckoutChanges> {
        self.changes.as_ref()
    }

    pub fn source_change(&self) -> &SourceChange {
        self.source_change.get_or_init(|| {
            let changes = self.changes.as_ref();
            changes
                .map(CheckoutChanges::read_source_change)
                .unwrap_or_default()
        })
    }

    /// Adds up the coverage counters of some runs. Returns `None` if their build has none.
    pub fn measure(
        &self,
        build: Option<&InstrumentedBuild>,
        runs: &[&JudgedRun],
    ) -> Option<CoverageMeasurement> {
        let build = build?;
        let mut measurement = self.empty_measurement(build);
        // A run has no `state` if it is only a placeholder for one that could not be saved.
        for run in runs.iter().filter(|run| run.meta.run.state.is_some()) {
            let counters = SavedRunCounters::read(run, build);
            for (program, reason) in &counters.missing_reasons {
                let reasons = measurement.missing_counters.entry(*program).or_default();
                reasons.insert(format!("in {}, {reason}", run.name()));
            }
            measurement.profile.merge(&counters.profile);
            measurement.run_count += 1;
            measurement
                .fired_rules
                .extend(run.verdict.rules_fired.iter().flatten().cloned());
        }
        Some(measurement)
    }

    /// Returns how much of the change is known to have run.
    pub fn report(&self, measurement: Option<&CoverageMeasurement>) -> ChangeCoverageReport {
        let Some(measurement) = measurement else {
            let files = self.changes.iter().flat_map(|changes| &changes.files);
            return ChangeCoverageReport {
                untested_files: files
                    .filter(|file| !is_test_tooling(file))
                    .cloned()
                    .collect(),
                coverage: None,
            };
        };
        let base = self
            .changes
            .as_ref()
            .map(|changes| short_commit_id(&changes.base).to_owned());
        let coverage = measurement.summary(base, self.source_change());
        ChangeCoverageReport {
            untested_files: coverage
                .unused_files
                .iter()
                .map(|range| range.file.clone())
                .collect(),
            coverage: Some(coverage),
        }
    }

    /// Returns the parts of the change that ran according to `report`, but in none of these `runs`.
    pub fn ran_only_without(
        &self,
        report: &ChangeCoverageReport,
        build: Option<&InstrumentedBuild>,
        runs: &[&JudgedRun],
    ) -> Vec<ChangedLineRange> {
        let (Some(coverage), Some(measurement)) = (&report.coverage, self.measure(build, runs))
        else {
            return Vec::new();
        };
        let ran_there = measurement.summary(None, self.source_change()).exercised;
        let mut ranges = coverage.exercised.clone();
        ranges.retain(|range| {
            let is_same_code = |other: &ChangedLineRange| {
                (&other.file, &other.function) == (&range.file, &range.function)
            };
            // A changed condition makes a difference also where it keeps a line from running.
            !ran_there.iter().any(is_same_code)
                && !measurement.has_entered_function_of(range, &self.source_change().tree)
        });
        ranges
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
                "it was built without coverage: `collector_build_command` is not set, or \
                 overrides GOFLAGS",
            ),
            InstrumentedProgram::Cli | InstrumentedProgram::Hooks => (
                BeaconProgram::Cli,
                "it was built without coverage: its make target overrides GOFLAGS, or writes the \
                 binary elsewhere",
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

/// Notes for later plans which lines these runs reached. `tree` is the code of their build.
///
/// Only a session that was judged and has all its counters counts. Any other run may have reached
/// less than its scenario normally does.
pub fn remember_reach(
    build: &InstrumentedBuild,
    tree: &GoSourceTree,
    runs: &[&JudgedRun],
    directories: &AppDirectories,
) {
    let mut measured_runs = Vec::new();
    for &run in runs {
        let counters = SavedRunCounters::read(run, build);
        let is_representative = build.programs.len() == InstrumentedProgram::ALL.len()
            && counters.missing_reasons.is_empty()
            && run.meta.run.replay_of.is_none()
            && run.meta.conduct.failure.is_none()
            && run.verdict.outcome.is_conclusive();
        if is_representative {
            measured_runs.push((run, counters.profile));
        }
    }
    if measured_runs.is_empty() {
        return;
    }

    let mut all_blocks = GoCoverageProfile::default();
    for program in build.programs.values() {
        all_blocks.merge(&program.blocks);
    }
    let mut index = ReachIndex::load(directories);
    index.record(tree, &all_blocks, &measured_runs);
    index.save(directories);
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
                missing_reasons.push((program, "the run ended before its coverage data was read"));
            }
        }
        Self {
            profile,
            missing_reasons,
        }
    }
}
