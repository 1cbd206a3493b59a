//! Chooses the snapshots for a change. Each records another part of Beacon, so all that reach it are needed.

use super::source_goals::ways_to_and_through;
use super::{Goal, GoalFinder};
use crate::beacon::changes::CheckoutChanges;
use crate::engine::jobs::plan::branch_scenarios::is_scenario_changed;
use crate::engine::jobs::plan::run_numbers::RunNumbers;
use crate::format::coverage::{ChangedFileRole, ChangedSourceFile, SourceChange, SourceLine};

impl GoalFinder<'_> {
    /// Returns the candidates, which must be snapshots, that reach a change or are changed by it.
    pub fn snapshots_reaching(&self, changes: &CheckoutChanges, change: &SourceChange) -> Goal {
        let mut chosen = self.select(|run| is_scenario_changed(run.entry, changes));
        for file in &change.files {
            chosen.extend(self.snapshots_reaching_file(file));
        }
        chosen
    }

    fn snapshots_reaching_file(&self, file: &ChangedSourceFile) -> Goal {
        let mut reaching = RunNumbers::default();
        let mut nearby = RunNumbers::default();
        match file.role {
            ChangedFileRole::TestTooling | ChangedFileRole::OutsideBuild => return Goal::new(),
            ChangedFileRole::BuildSetting | ChangedFileRole::OtherSource => {
                return self.select(|_| true);
            }
            ChangedFileRole::ThreatRule(_) => {
                return self.select(|run| run.entry.scenario.covers_source_file(&file.path));
            }
            ChangedFileRole::Embedded => reaching = self.runs_using_embedded_file(&file.path),
            ChangedFileRole::GoCode => {
                for hunk in &file.hunks {
                    for (estimator, lines) in [
                        (&self.before, &hunk.old_lines),
                        (&self.after, &hunk.new_lines),
                    ] {
                        let mut last_declaration = None;
                        for line in estimator.tree.code_lines(&file.path, lines) {
                            let place = SourceLine {
                                path: &file.path,
                                line,
                            };
                            reaching.add_all(&estimator.runs_reaching(place));
                            let declaration = estimator.tree.declaration_at(place);
                            if declaration != last_declaration {
                                for way in ways_to_and_through(estimator, place) {
                                    nearby.add_all(&way);
                                }
                            }
                            last_declaration = declaration;
                        }
                    }
                }
            }
        }

        self.select(|run| {
            let scenario = &run.entry.scenario;
            let Some(number) = run.number else {
                return scenario.paths.is_empty() || scenario.covers_source_file(&file.path);
            };
            // The search for inputs can get from anywhere in a function, or a caller, to its change.
            let can_search = scenario
                .snapshot
                .as_ref()
                .is_some_and(|scope| !scope.searched_programs().is_empty());
            reaching.0.contains(&number) || (can_search && nearby.0.contains(&number))
        })
    }
}
