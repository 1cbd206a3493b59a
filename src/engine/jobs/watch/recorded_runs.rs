//! The runs that a watch has made so far, kept for replaying and for comparing with later rounds.
//!
//! A watch tests Beacon again in a new round after each save. A run is either a session, in which a
//! real agent plays a scenario, or a replay, which gives Beacon what the agent sent in an earlier
//! session. A round runs its replays and its sessions as two separate stages.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::analysis::diff::{ChangeTopic, RunSetDiff};
use crate::engine::events::WatchStage;
use crate::engine::settings::batch_options::RunCombination;
use crate::format::scenario::GapsAndMappings;
use crate::store::JudgedRun;
use crate::store::verdict::VerdictOutcome;

/// The runs of earlier rounds, by scenario, agent and collection mode (how Beacon collects).
#[derive(Default)]
pub struct WatchRunHistory {
    /// The session to replay: the last one that passed, or else the last one.
    sessions_to_replay: BTreeMap<RunCombination, JudgedRun>,
    /// The directory of the last run, whether that was a session or a replay.
    last_run_dirs: BTreeMap<RunCombination, PathBuf>,
    /// The directory of the last session.
    last_session_dirs: BTreeMap<RunCombination, PathBuf>,
}

impl WatchRunHistory {
    /// Returns the directories of the sessions whose scenario `is_wanted`. To put the quickest
    /// first, they are sorted by collection mode and then by their number of events.
    pub fn dirs_to_replay(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let mut sessions: Vec<&JudgedRun> = self
            .sessions_to_replay
            .values()
            .filter(|run| is_wanted(&run.verdict.scenario))
            .collect();
        sessions.sort_by_key(|run| (run.meta.collection_mode(), run.verdict.event_count));
        sessions.iter().map(|run| run.dir.clone()).collect()
    }

    /// Remembers the runs of one stage, and returns how they differ from those before.
    pub fn record_stage(
        &mut self,
        stage: WatchStage,
        runs: &[JudgedRun],
        gaps_and_mappings: &GapsAndMappings,
    ) -> RunSetDiff {
        let mut changes = RunSetDiff::default();
        for run in runs {
            // A run has no `state` if it is only a placeholder for one that could not be saved.
            let was_saved = run.meta.run.state.is_some();
            if was_saved
                && let Some(previous_dir) = self.record_run(stage, run)
                && let Ok(pair) =
                    RunSetDiff::of_one_pair(&previous_dir, &run.dir, gaps_and_mappings)
            {
                changes.scenarios.push(pair);
            }
        }

        // A replay has no install and no work folder, so its log always differs from a session's in
        // some details. Only what became wrong or right is kept.
        if stage == WatchStage::Replay {
            for pair in &mut changes.scenarios {
                pair.changes.retain(|change| {
                    ![
                        ChangeTopic::Convention,
                        ChangeTopic::Event,
                        ChangeTopic::Field,
                    ]
                    .contains(&change.key.topic)
                });
            }
        }
        changes
    }

    /// Remembers a run, and returns the directory of the earlier run to compare it with. A replay
    /// is compared with the last run of the same combination, and a session with the last session.
    /// Returns `None` if there is no such run.
    fn record_run(&mut self, stage: WatchStage, run: &JudgedRun) -> Option<PathBuf> {
        let combination = self.combination_of(run);
        let previous_run_dir = self
            .last_run_dirs
            .insert(combination.clone(), run.dir.clone());
        if stage == WatchStage::Replay {
            return previous_run_dir;
        }

        let has_passed = |run: &JudgedRun| run.verdict.outcome == VerdictOutcome::Pass;
        let has_passing_session = self
            .sessions_to_replay
            .get(&combination)
            .is_some_and(has_passed);
        if has_passed(run) || !has_passing_session {
            self.sessions_to_replay
                .insert(combination.clone(), run.clone());
        }
        self.last_session_dirs.insert(combination, run.dir.clone())
    }

    /// Returns the key of a run. A replay has the key of the session that it replays.
    fn combination_of(&self, run: &JudgedRun) -> RunCombination {
        for (combination, session) in &self.sessions_to_replay {
            if run.meta.run.replay_of == Some(session.name()) {
                return combination.clone();
            }
        }
        run.combination()
    }
}
