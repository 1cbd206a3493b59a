//! Compares two sets of runs, pair by pair.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use super::change::ChangeDirection;
use super::pairing::pair_runs;
use super::run_pair::{RunPairDiff, RunToCompare};
use crate::base::error::{Result, UserError};
use crate::format::scenario::GapsAndMappings;

/// The comparison of two sets of runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct RunSetDiff {
    /// The compared pairs of runs. Pairs with a regression come first.
    pub scenarios: Vec<RunPairDiff>,
    /// The runs that only the earlier set has. Each is its scenario's id, followed by its agent and
    /// collection mode if another run of that scenario was compared.
    pub only_before: BTreeSet<String>,
    /// The runs that only the later set has, named in the same way.
    pub only_after: BTreeSet<String>,
}

impl RunSetDiff {
    /// Reads the runs at these paths, pairs them, and compares each pair. Fails if there is no pair.
    pub fn between(
        before: &[PathBuf],
        after: &[PathBuf],
        gaps_and_mappings: &GapsAndMappings,
    ) -> Result<Self> {
        let open_all = |paths: &[PathBuf]| -> Result<Vec<RunToCompare>> {
            paths
                .par_iter()
                .map(|path| RunToCompare::open(path))
                .collect()
        };
        let earlier_runs = open_all(before)?;
        let later_runs = open_all(after)?;
        let paired = pair_runs(&earlier_runs, &later_runs);

        let scenarios = paired
            .pairs
            .par_iter()
            .map(|[before, after]| RunPairDiff::between(before, after, gaps_and_mappings))
            .collect::<Result<_>>()?;
        let mut diff = Self {
            scenarios,
            ..Self::default()
        };
        diff.only_before = diff.name_unpaired_runs(&paired.only_before);
        diff.only_after = diff.name_unpaired_runs(&paired.only_after);
        diff.put_regressions_first();

        if diff.scenarios.is_empty() {
            let message = format!(
                "the two sides have no scenario in common: one has {}, the other {}",
                join_names(&diff.only_before),
                join_names(&diff.only_after)
            );
            return Err(UserError::new(message).with_fix("compare runs of the same scenario"));
        }
        Ok(diff)
    }

    /// Reads and compares two runs, whatever their scenarios.
    pub fn of_one_pair(
        before: &Path,
        after: &Path,
        gaps_and_mappings: &GapsAndMappings,
    ) -> Result<RunPairDiff> {
        RunPairDiff::between(
            &RunToCompare::open(before)?,
            &RunToCompare::open(after)?,
            gaps_and_mappings,
        )
    }

    fn name_unpaired_runs(&self, runs: &[&RunToCompare]) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for unpaired in runs {
            let mut name = unpaired.run.scenario_id().to_owned();
            if self.scenarios.iter().any(|pair| pair.scenario == name) {
                let meta = &unpaired.run.meta;
                name += &format!(" {} {}", meta.agent(), meta.collection_mode());
            }
            names.insert(name);
        }
        names
    }

    /// Whether some run on either side used `--no-build`, and so tested binaries that may be stale.
    pub fn is_no_build(&self) -> bool {
        self.scenarios
            .iter()
            .any(|pair| pair.before.tested.no_build || pair.after.tested.no_build)
    }

    pub fn put_regressions_first(&mut self) {
        self.scenarios
            .sort_by_key(|pair| pair.count(ChangeDirection::Regression) == 0);
    }

    /// Returns the distinct causes of the faults that both sides have.
    pub fn inherited(&self) -> BTreeSet<&String> {
        self.scenarios
            .iter()
            .flat_map(|pair| &pair.inherited)
            .collect()
    }

    /// Returns the fields that neither side logs as the mappings say.
    pub fn broken_mappings(&self) -> BTreeSet<String> {
        let pairs = self.scenarios.iter();
        pairs
            .flat_map(|pair| pair.broken_mappings.clone())
            .collect()
    }
}

fn join_names(names: &BTreeSet<String>) -> String {
    if names.is_empty() {
        return "nothing".to_owned();
    }
    Vec::from_iter(names.iter().cloned()).join(", ")
}
