//! Adds what the runs of a batch with coverage reached to the index.

use std::collections::BTreeMap;

use super::reach_estimate::ReachEstimator;
use super::reach_index::{ReachIndex, declaration_key, line_key};
use super::run_numbers::RunNumbers;
use crate::format::coverage::{GoCoverageProfile, GoSourceTree, SourceLine};
use crate::format::scenario::SHIPPED_SUFFIX;
use crate::store::JudgedRun;

impl ReachIndex {
    /// Takes in what some runs reached. `tree` is the code of their build, and `all_blocks` lists
    /// every block of it that has a counter. A line that is new to the index is assumed to be reached
    /// by the runs that were not measured here as far as its neighbours are.
    pub fn record(
        &mut self,
        tree: &GoSourceTree,
        all_blocks: &GoCoverageProfile,
        runs: &[(&JudgedRun, GoCoverageProfile)],
    ) {
        let mut profiles_by_number = BTreeMap::new();
        for (run, profile) in runs {
            // Of a shipped scenario and its namesake, the shipped one is the one that plans choose.
            let shipped_id = format!("{}{SHIPPED_SUFFIX}", run.verdict.scenario);
            if runs
                .iter()
                .all(|(other, _)| other.verdict.scenario != shipped_id)
                && let Some(number) = self.add_run(run)
            {
                profiles_by_number.insert(number, profile);
            }
        }

        let estimator = ReachEstimator::new(self, tree);
        let mut measured: BTreeMap<String, BTreeMap<String, RunNumbers>> = BTreeMap::new();
        for (path, blocks) in &all_blocks.0 {
            let Some(file) = tree.file(path) else {
                continue;
            };
            for line in file.line_numbers().filter(|line| file.is_code_line(*line)) {
                let place = SourceLine { path, line };
                let line_blocks = file.blocks_of_line(line, blocks);
                let Some(declaration) = file
                    .declaration_at(line)
                    .filter(|_| !line_blocks.is_empty())
                else {
                    continue;
                };

                let mut reaching = estimator.runs_reaching(place);
                for (&number, profile) in &profiles_by_number {
                    let executed = profile.0.get(path);
                    if executed.is_some_and(|executed| {
                        line_blocks.iter().all(|block| executed.contains_key(block))
                    }) {
                        reaching.0.insert(number);
                    } else {
                        reaching.0.remove(&number);
                    }
                }
                let lines = measured
                    .entry(declaration_key(place, &declaration))
                    .or_default();
                lines
                    .entry(line_key(file, line, &declaration))
                    .or_default()
                    .add_all(&reaching);
            }
        }
        self.replace_lines(measured);
    }
}
