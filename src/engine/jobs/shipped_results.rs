//! The results that ship with this program, so that the matrix and the known gaps have something to
//! show before the user has run anything. They are recorded from real runs of the shipped scenarios
//! and of `rules`, with the Beacon commit that the shipped gaps describe.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::analysis::report::GapOccurrence;
use crate::analysis::report::matrix::CapabilityMatrix;

/// The content of `shipped_results.json`.
#[derive(Default, Serialize, Deserialize)]
pub struct ShippedResults {
    pub matrix: CapabilityMatrix,
    /// The gaps that occurred, by id.
    pub gaps: BTreeMap<String, ShippedGapResult>,
}

/// What the recorded runs showed of one gap.
#[derive(Serialize, Deserialize)]
pub struct ShippedGapResult {
    /// The threat rules that stayed silent because of it.
    pub disables: BTreeSet<String>,
    pub occurrence: GapOccurrence,
}

impl ShippedResults {
    pub fn get() -> &'static Self {
        // A unit test checks that the file is valid.
        static RESULTS: LazyLock<ShippedResults> = LazyLock::new(|| {
            serde_json::from_str(include_str!("shipped_results.json")).unwrap_or_default()
        });
        &RESULTS
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::AgentName;
    use crate::format::scenario::known_gaps::find_shipped_gap;
    use crate::format::scenario::shipped_entries;

    #[test]
    fn the_results_are_of_the_pinned_agents_and_have_no_failure() {
        let matrix = &ShippedResults::get().matrix;
        for agent in AgentName::built_in() {
            let pinned_version = agent.pinned_version().to_string();
            assert_eq!(matrix.agent_versions.get(&agent), Some(&pinned_version));
        }
        assert!(matrix.cells.iter().all(|cell| cell.failures.is_empty()));
    }

    #[test]
    fn the_results_name_only_shipped_gaps_and_scenarios() {
        let results = ShippedResults::get();
        let scenarios: BTreeSet<String> = shipped_entries()
            .map(|entry| entry.unwrap().scenario.id)
            .collect();
        let mut gap_ids = BTreeSet::from_iter(results.gaps.keys());
        for cell in &results.matrix.cells {
            assert!(cell.scenarios.is_subset(&scenarios), "{cell:?}");
            gap_ids.extend(&cell.gaps);
        }
        assert!(!gap_ids.is_empty());
        for id in gap_ids {
            assert!(find_shipped_gap(id).is_some(), "{id}");
        }
    }
}
