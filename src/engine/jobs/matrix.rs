//! Selects the saved runs for the matrix, which is the table of what one build of Beacon captures
//! for each agent and collection mode.
//!
//! A collection mode is how Beacon collects: under `beacon ci exec`, or installed for one user or
//! for the system.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use rayon::prelude::*;

use super::shipped_results::ShippedResults;
use super::verifier::RunVerifier;
use crate::agent::ScenarioCompatibility;
use crate::analysis::report::matrix::{
    CapabilityMatrix, CapabilityMatrixCell, ShippedCell, ShippedVersions,
};
use crate::engine::runner::skip_reason::find_skip_reason;
use crate::format::scenario::{SHIPPED_SUFFIX, Scenario, ScenarioSuite};
use crate::store::JudgedRun;
use crate::store::history::{RunHistoryEntry, TestedConfiguration};
use crate::store::meta::{ModelKind, ObservedFlag};

/// Returns the matrix of the build that was tested last among these runs, with the shipped results
/// beside it. A cell is captured only once every scenario of `suite` that tests it has run.
pub fn build_from_runs(
    run_dirs: &[PathBuf],
    suite: &ScenarioSuite,
    verifier: &RunVerifier,
) -> CapabilityMatrix {
    let mut matrix = add_up_runs(run_dirs, verifier);
    add_shipped_results(&mut matrix, suite);
    matrix
}

/// Returns the runs in `history`, which must have the newest run first, that are of the build that
/// was tested last.
pub fn runs_of_latest_build(history: &[RunHistoryEntry]) -> Vec<PathBuf> {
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
    run_dirs
}

/// Adds up the runs of the build, and of each agent's version, that was tested last. For each
/// scenario, agent and collection mode, only the newest run counts. Runs that cannot be read, or
/// that [`is_usable_for_matrix`] rejects, are left out.
pub(super) fn add_up_runs(run_dirs: &[PathBuf], verifier: &RunVerifier) -> CapabilityMatrix {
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
    let mut newest_versions = BTreeMap::new();
    runs.retain(|run| {
        let agent = TestedConfiguration::from_meta(&run.meta).agent;
        *newest_versions
            .entry(agent.name)
            .or_insert(agent.version.clone())
            == agent.version
    });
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

fn add_shipped_results(matrix: &mut CapabilityMatrix, suite: &ScenarioSuite) {
    let shipped = &ShippedResults::get().matrix;
    matrix.shipped = shipped.beacon.clone().map(|beacon| ShippedVersions {
        beacon,
        agent_versions: shipped.agent_versions.clone(),
    });
    for cell in &mut matrix.cells {
        let shipped_cell = shipped.matching_cell(cell);
        cell.shipped = shipped_cell.map(|shipped_cell| ShippedCell {
            status: shipped_cell.status,
            gaps: shipped_cell.gaps.clone(),
        });
        if cell.run.is_some() {
            cell.require_scenarios(&scenarios_testing(cell, shipped_cell, suite));
        }
    }
}

/// Returns the ids of the scenarios that may test a cell. The shipped results say which shipped
/// scenarios do. Any scenario that they do not cover might, until a run of it shows what it does.
fn scenarios_testing(
    cell: &CapabilityMatrixCell,
    shipped_cell: Option<&CapabilityMatrixCell>,
    suite: &ScenarioSuite,
) -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    for id in shipped_cell.iter().flat_map(|cell| &cell.scenarios) {
        // A shipped scenario gets a suffix if the checkout has another one with its id.
        let suffixed_id = format!("{id}{SHIPPED_SUFFIX}");
        if suite.get(&suffixed_id).is_some() {
            ids.insert(suffixed_id);
        } else {
            ids.insert(id.clone());
        }
    }
    for entry in &suite.entries {
        let is_in_shipped_results = shipped_cell.is_some() && entry.source.path().is_none();
        if !is_in_shipped_results && can_run_in_column(&entry.scenario, cell) {
            ids.insert(entry.scenario.id.clone());
        }
    }
    ids
}

fn can_run_in_column(scenario: &Scenario, cell: &CapabilityMatrixCell) -> bool {
    let compatibility = cell.agent.compatibility_with(scenario);
    scenario.has_agent()
        && matches!(compatibility, ScenarioCompatibility::Compatible)
        && scenario.supports_mode(cell.via)
        && find_skip_reason(scenario, cell.via, ModelKind::Scripted, true).is_none()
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
