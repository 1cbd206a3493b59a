//! Which saved runs the matrix is made from.

use std::collections::HashSet;
use std::path::PathBuf;

use rayon::prelude::*;

use super::verify::RunVerifier;
use crate::analysis::report::matrix::CapabilityMatrix;
use crate::store::JudgedRun;
use crate::store::history::RunHistoryEntry;
use crate::store::meta::ObservedFlag;
use crate::store::verdict::VerdictOutcome;

/// The matrix of the build that was tested last among `dirs`. Of each scenario, agent and path, the newest run counts.
pub fn build_from_runs(dirs: &[PathBuf], verifier: &RunVerifier) -> CapabilityMatrix {
    let mut runs: Vec<JudgedRun> = dirs
        .par_iter()
        .filter_map(|dir| JudgedRun::load(dir).ok())
        .filter(shows_capture)
        .collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.meta.run.started_at));
    let build = |run: &JudgedRun| {
        (
            run.meta.build.beacon_sha256.clone(),
            run.meta.build.collector_sha256.clone(),
        )
    };
    let (newest, mut seen) = (runs.first().map(build), HashSet::new());
    runs.retain(|run| {
        Some(build(run)) == newest
            && seen.insert((
                run.verdict.scenario.clone(),
                run.meta.agent().as_str(),
                run.meta.collection_mode(),
            ))
    });
    // A saved verdict without capabilities may gain some when the run is judged again.
    runs.par_iter_mut()
        .filter(|run| run.verdict.capabilities.is_empty())
        .for_each(|run| {
            run.verdict.capabilities = verifier
                .verdict(&run.dir)
                .map(|verdict| verdict.capabilities)
                .unwrap_or_default();
        });
    CapabilityMatrix::from_runs(&runs)
}

/// [`of_runs`] for a whole history, of which it reads only the runs of the last build.
pub fn build_from_history(history: &[RunHistoryEntry], verifier: &RunVerifier) -> CapabilityMatrix {
    let is_session =
        |run: &&RunHistoryEntry| run.replay_of.is_none() && run.tested.agent.real_agent().is_some();
    let sessions = history.iter().filter(is_session);
    let last = sessions
        .clone()
        .find(|run| JudgedRun::load(&run.dir).is_ok_and(|run| shows_capture(&run)));
    let of_build = sessions.filter(|run| {
        last.is_some_and(|last| last.tested.beacon_build_label() == run.tested.beacon_build_label())
    });
    build_from_runs(
        &of_build.map(|run| run.dir.clone()).collect::<Vec<_>>(),
        verifier,
    )
}

fn shows_capture(JudgedRun { verdict, meta, .. }: &JudgedRun) -> bool {
    let is_session = meta.run.replay_of.is_none() && verdict.real_agent;
    is_session
        && meta.build.tested != ObservedFlag::No
        && matches!(verdict.outcome, VerdictOutcome::Pass | VerdictOutcome::Fail)
}
