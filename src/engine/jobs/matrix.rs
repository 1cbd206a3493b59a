//! Selects the saved runs for the matrix, which is the table of what one build of Beacon captures
//! for each agent and collection mode.
//!
//! A collection mode is how Beacon collects: under `beacon ci exec`, or installed for one user or
//! for the system.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::PathBuf;

use rayon::prelude::*;

use super::verifier::RunVerifier;
use crate::analysis::report::matrix::CapabilityMatrix;
use crate::store::JudgedRun;
use crate::store::history::RunHistoryEntry;
use crate::store::meta::ObservedFlag;

/// Returns the matrix of the build that was tested last among these runs. For each scenario, agent
/// and collection mode, only the newest run counts. Runs that cannot be read, or that
/// [`is_usable_for_matrix`] rejects, are left out.
pub fn build_from_runs(run_dirs: &[PathBuf], verifier: &RunVerifier) -> CapabilityMatrix {
    let mut runs: Vec<JudgedRun> = run_dirs
        .par_iter()
        .filter_map(|dir| JudgedRun::load(dir).ok())
        .filter(is_usable_for_matrix)
        .collect();
    runs.sort_by_key(|run| Reverse(run.meta.run.started_at));

    if let Some(newest_run) = runs.first() {
        let newest_build = newest_run.meta.build.clone();
        runs.retain(|run| {
            run.meta.build.beacon_sha256 == newest_build.beacon_sha256
                && run.meta.build.collector_sha256 == newest_build.collector_sha256
        });
    }
    let mut counted_combinations = HashSet::new();
    runs.retain(|run| {
        let scenario = run.verdict.scenario.clone();
        let agent = run.meta.agent().as_str();
        counted_combinations.insert((scenario, agent, run.meta.collection_mode()))
    });

    // Capabilities are the matrix's rows, such as prompts or commands. If a saved verdict lists
    // none, judging the run again may supply them.
    runs.par_iter_mut().for_each(|run| {
        if run.verdict.capabilities.is_empty()
            && let Ok(verdict) = verifier.verdict(&run.dir)
        {
            run.verdict.capabilities = verdict.capabilities;
        }
    });
    CapabilityMatrix::from_runs(&runs)
}

/// Like [`build_from_runs`] for a whole `history`, which must have the newest run first. It reads
/// only the runs of the build that was tested last.
pub fn build_from_history(history: &[RunHistoryEntry], verifier: &RunVerifier) -> CapabilityMatrix {
    let sessions: Vec<&RunHistoryEntry> = history
        .iter()
        .filter(|entry| entry.replay_of.is_none() && entry.tested.agent.real_agent().is_some())
        .collect();
    let newest_usable_session = sessions
        .iter()
        .find(|entry| JudgedRun::load(&entry.dir).is_ok_and(|run| is_usable_for_matrix(&run)));

    let mut run_dirs = Vec::new();
    if let Some(newest) = newest_usable_session {
        let build_label = newest.tested.beacon_build_label();
        for session in &sessions {
            if session.tested.beacon_build_label() == build_label {
                run_dirs.push(session.dir.clone());
            }
        }
    }
    build_from_runs(&run_dirs, verifier)
}

/// Whether a run shows what Beacon captures. It must be a real agent's session and not a replay,
/// must have tested Beacon, and must have ended in a PASS or a FAIL.
fn is_usable_for_matrix(run: &JudgedRun) -> bool {
    let is_session = run.meta.run.replay_of.is_none() && run.verdict.real_agent;
    let is_conclusive = run.verdict.outcome.is_conclusive();
    // `build.tested` is `No` if our own substitute collector took Beacon's place. A run that did
    // not record this is taken to have tested Beacon.
    is_session && run.meta.build.tested != ObservedFlag::No && is_conclusive
}
