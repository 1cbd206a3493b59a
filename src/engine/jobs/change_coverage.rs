//! Whether a batch has tested the user's change: by its counters, or else by what its scenarios claim.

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

/// A change as it stood when its batch began.
#[derive(Default)]
pub struct ChangeUnderTest {
    checkout: Option<BeaconCheckout>,
    files: Option<CheckoutChanges>,
    /// Read only for a batch with coverage.
    lines: Vec<ChangedSourceFile>,
    is_work_tree: bool,
}

impl ChangeUnderTest {
    /// Since `base`, or else since the branch point.
    pub fn read(launcher: &BatchLauncher, base: Option<String>) -> Result<Self> {
        let origin = launcher.choices.beacon_origin(&launcher.directories)?;
        let Some((checkout, tip)) = origin.checkout_and_commit() else {
            return Ok(Self::default());
        };
        let files = base.map_or_else(
            || origin.changes(),
            |base| CheckoutChanges::since(checkout, base, tip),
        );
        let lines = files
            .iter()
            .filter(|_| launcher.choices.build_kind == CheckoutBuildKind::WithCoverage)
            .flat_map(CheckoutChanges::read_changed_lines)
            .filter(|file| !file.path.starts_with("beacon-sandbox/"))
            .collect();
        Ok(Self {
            checkout: Some(checkout.clone()),
            files,
            lines,
            is_work_tree: tip.is_none(),
        })
    }

    pub fn has_go_code(&self) -> bool {
        self.lines.iter().any(ChangedSourceFile::has_go_source)
    }

    /// What a batch of these scenarios has made of it. Also gives all the counters, if the batch has any.
    pub fn assess_coverage(
        &self,
        entries: &[ScenarioEntry],
        ended: &FinishedBatch,
        places: &AppDirectories,
    ) -> (ChangeCoverageReport, Option<CoverageMeasurement>) {
        let has_run = |entry: &&ScenarioEntry| {
            ended
                .runs
                .iter()
                .any(|run| run.verdict.scenario == entry.scenario.id)
        };
        let ran: Vec<ScenarioEntry> = entries.iter().filter(has_run).cloned().collect();
        let measurement = ended
            .coverage_instrumentation
            .as_ref()
            .map(|gauges| self.measure(gauges, &ended.runs, &ran, places));
        let base = self
            .files
            .as_ref()
            .map(|changes| short_commit_id(&changes.base).to_owned());
        let mut unclaimed = self
            .files
            .as_ref()
            .map(|changes| {
                change_selection::uncovered_files(&ran, &changes.checkout.root, &changes.files)
            })
            .unwrap_or_default();
        // Counters say more than claims do.
        unclaimed.retain(|file| measurement.is_none() || !file.ends_with(".go"));
        (
            ChangeCoverageReport {
                unclaimed,
                coverage: measurement
                    .as_ref()
                    .map(|counted| counted.summary(base, &self.lines)),
            },
            measurement,
        )
    }

    fn measure(
        &self,
        gauges: &InstrumentedBuild,
        runs: &[JudgedRun],
        entries: &[ScenarioEntry],
        places: &AppDirectories,
    ) -> CoverageMeasurement {
        let mut measurement = self.blank(gauges);
        let mut reached = self
            .files
            .as_ref()
            .filter(|_| self.is_work_tree)
            .map(|changes| (ReachedFilesCache::load(changes, places), changes));
        let has_all_counters = measurement.missing_counters.is_empty();
        for run in runs.iter().filter(|run| run.meta.run.state.is_some()) {
            let hits = std::fs::read_to_string(run.dir.join(store::COVERAGE_PROFILE))
                .map(|text| GoCoverageProfile::parse(&text, &gauges.module));
            let noted = run
                .meta
                .build
                .counters_missing
                .iter()
                .filter_map(|line| line.split_once(": "));
            let mut lost: Vec<(InstrumentedProgram, &str)> = noted
                .filter_map(|(program, why)| Some((program.parse().ok()?, why)))
                .collect();
            if hits.is_err() && lost.is_empty() {
                lost.extend(
                    InstrumentedProgram::ALL
                        .map(|program| (program, "the run ended before its counters were read")),
                );
            }
            for (program, why) in &lost {
                measurement
                    .missing_counters
                    .entry(*program)
                    .or_default()
                    .insert(format!("in {}, {why}", run.name()));
            }
            let hits = hits.unwrap_or_default();
            measurement.profile.merge(&hits);
            let is_whole = has_all_counters
                && lost.is_empty()
                && run.meta.run.replay_of.is_none()
                && run.verdict.outcome == VerdictOutcome::Pass;
            let entry = entries
                .iter()
                .find(|entry| is_whole && entry.scenario.id == run.verdict.scenario);
            reached
                .iter_mut()
                .zip(entry)
                .for_each(|((reached, _), entry)| reached.record_run(run, entry, &hits));
        }
        if let Some((mut reached, changes)) = reached {
            reached.files = measurement.profile.0.keys().cloned().collect();
            reached.save(changes, places);
        }
        measurement
    }

    /// Every block of the build, and the programs that have none.
    fn blank(&self, gauges: &InstrumentedBuild) -> CoverageMeasurement {
        let mut measurement = CoverageMeasurement {
            module: gauges.module.clone(),
            ..CoverageMeasurement::default()
        };
        for program in InstrumentedProgram::ALL {
            if let Some(gauge) = gauges.programs.get(&program) {
                measurement.profile.merge(&gauge.blocks);
                measurement
                    .files_by_program
                    .insert(program, gauge.blocks.0.keys().cloned().collect());
                continue;
            }
            let (part, why) = match program {
                InstrumentedProgram::Collector => (
                    BeaconProgram::Collector,
                    "it has no counters: there is no `collector_build_command`, or that overrides GOFLAGS",
                ),
                InstrumentedProgram::Cli | InstrumentedProgram::Hooks => (
                    BeaconProgram::Cli,
                    "it has no counters: its make target overrides GOFLAGS, or leaves it elsewhere",
                ),
            };
            let read_inputs =
                |checkout| BuildInputs::read(checkout, part, None, &BuildInputs::default()).ok();
            let packages = self
                .checkout
                .iter()
                .filter_map(read_inputs)
                .flat_map(|inputs| inputs.go_package_folders());
            measurement
                .unmeasured_packages
                .extend(packages.filter(|folder| {
                    format!("{folder}/").starts_with(program.source_folders()[0])
                }));
            measurement
                .missing_counters
                .insert(program, BTreeSet::from([why.to_owned()]));
        }
        measurement
    }
}
