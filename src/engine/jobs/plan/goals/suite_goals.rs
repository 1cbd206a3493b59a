//! The goals for a change to the scenarios, gaps and mappings.

use std::collections::BTreeMap;

use super::{Goal, GoalFinder};
use crate::beacon::changes::CheckoutChanges;
use crate::engine::jobs::plan::branch_scenarios::{
    changed_gaps, changed_mappings, is_scenario_changed,
};
use crate::format::record::CollectionMode;
use crate::format::scenario::{GapsAndMappings, SHIPPED_SUFFIX};

impl GoalFinder<'_> {
    /// Adds the goals for the changed scenarios, gaps and mappings.
    pub fn add_suite_changes(
        &mut self,
        gaps_and_mappings: &GapsAndMappings,
        changes: &CheckoutChanges,
    ) {
        let changed_runs = self.select(|run| is_scenario_changed(run.entry, changes));
        self.add_changed_scenarios(&changed_runs);

        for gap in changed_gaps(gaps_and_mappings, changes) {
            let shipped_id = format!("{}{SHIPPED_SUFFIX}", gap.scenario_id);
            let runs_of = |id: &str| {
                self.select(|run| run.entry.scenario.id == id && run.can_meet(&gap.when))
            };
            let shipped_runs = runs_of(&shipped_id);
            let runs = if shipped_runs.is_empty() {
                runs_of(&gap.scenario_id)
            } else {
                shipped_runs
            };
            self.add_usual_run(runs);
        }
        for mapping in changed_mappings(gaps_and_mappings, changes) {
            self.add_usual_run(self.select(|run| run.can_meet(&mapping.when)));
        }
    }

    /// Adds each changed scenario with each of its agents, and a run in which each expectation applies.
    fn add_changed_scenarios(&mut self, changed_runs: &Goal) {
        let candidates = self.candidates;
        let mut runs_by_scenario_and_agent: BTreeMap<_, Goal> = BTreeMap::new();
        for &position in changed_runs {
            let run = &candidates[position];
            let key = (&run.entry.scenario.id, run.agent());
            runs_by_scenario_and_agent
                .entry(key)
                .or_default()
                .insert(position);
        }

        for runs in runs_by_scenario_and_agent.into_values() {
            let expectations = runs
                .first()
                .map(|first| &candidates[*first].entry.scenario.expect);
            for expectation in expectations.into_iter().flatten() {
                let applies = |position: &usize| {
                    let mode = candidates[*position].mode();
                    (expectation.via.is_empty() || expectation.via.contains(&mode))
                        && (!expectation.needs_hooks || mode != CollectionMode::Ci)
                };
                self.add_usual_run(runs.iter().copied().filter(applies).collect());
            }
            self.add_usual_run(runs);
        }
    }
}
