//! Records new shipped results from saved runs.

use std::collections::BTreeMap;
use std::path::Path;

use super::gaps::{self, GapStatus};
use super::matrix;
use super::rules::RULES_COMMAND;
use super::shipped_results::{ShippedGapResult, ShippedResults};
use super::verifier::RunVerifier;
use crate::base::error::Result;
use crate::format::scenario::ScenarioSuite;
use crate::store::history;

impl ShippedResults {
    /// Records new results from the runs in `runs_dir`.
    pub fn record(suite: &ScenarioSuite, runs_dir: &Path, verifier: &RunVerifier) -> Result<Self> {
        let run_dirs = matrix::runs_of_latest_build(&history::list_runs(runs_dir)?);
        let mut results = Self {
            matrix: matrix::add_up_runs(&run_dirs, verifier),
            gaps: BTreeMap::new(),
        };
        for cell in &mut results.matrix.cells {
            cell.run = None;
        }

        for entry in gaps::list_with_status(suite, runs_dir)? {
            if entry.state != GapStatus::Occurred {
                continue;
            }
            let report = gaps::build_bug_report(&entry.id, suite, runs_dir, verifier)?;
            let Some(mut occurrence) = report.occurrence else {
                continue;
            };
            // The values of such a session are the text of Beacon's fixtures, which is not ours.
            if occurrence
                .command_arguments
                .first()
                .is_some_and(|name| name == RULES_COMMAND)
            {
                occurrence.example = None;
            }
            let result = ShippedGapResult {
                disables: entry.disables,
                occurrence,
            };
            results.gaps.insert(entry.id, result);
        }
        Ok(results)
    }
}
