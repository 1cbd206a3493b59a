//! Collects the Go coverage counters that Beacon's programs wrote during a run, and notes when some
//! are missing, so that their code is not wrongly reported as untested.

use super::guest_files::{PROCESSES_BEFORE_FILE, read_scratch_file};
use super::observations::RunObservations;
use crate::base::text::one_line;
use crate::beacon::BeaconProgram;
use crate::beacon::coverage_counters::InstrumentedBuild;
use crate::format::coverage::InstrumentedProgram;
use crate::guest::provider::{GuestConnection, GuestRequirement};
use crate::store;
use crate::store::meta::ObservedFlag;

/// Adds a coverage profile, which lists the blocks of code that ran, to the observations. A program
/// is listed in `counters_missing` if some process of it left no counters. If the counters cannot
/// be read at all, every program is listed.
pub(super) async fn save(
    build: &InstrumentedBuild,
    guest: &GuestConnection,
    requirement: GuestRequirement,
    observations: &mut RunObservations,
) {
    let (counters, process_list) = tokio::join!(
        build.collect_counters(guest, requirement),
        read_scratch_file(guest, PROCESSES_BEFORE_FILE)
    );
    let counters = match counters {
        Ok(counters) => counters,
        Err(error) => {
            let reason = one_line(&error.what);
            observations.meta.build.counters_missing = InstrumentedProgram::ALL
                .iter()
                .map(|program| format!("{program}: {reason}"))
                .collect();
            return;
        }
    };

    let profile = counters.profile.format_executed_blocks(&build.module);
    observations.add_file(store::COVERAGE_PROFILE, profile.into_bytes());

    // A list that is missing or unreadable counts as empty, which only makes the check of the
    // collector less strict.
    let process_list = process_list.ok().flatten().unwrap_or_default();
    let process_list = String::from_utf8_lossy(&process_list);
    let mut missing = Vec::new();
    for (&program, process_ids) in &counters.process_ids {
        if !has_all_counters(program, process_ids, &process_list, observations) {
            missing.push(format!(
                "{program}: a process wrote no coverage data, probably because it was killed or \
                 crashed"
            ));
        }
    }
    observations.meta.build.counters_missing = missing;
}

/// Whether every process of `program` that is known to have run wrote its counters.
///
/// `counted_ids` holds the ids of the processes that wrote counters. `process_list` lists the
/// guest's processes when the agent started, one `PID (NAME)` on each line, and is empty if no
/// agent ran.
fn has_all_counters(
    program: InstrumentedProgram,
    counted_ids: &[String],
    process_list: &str,
    observations: &RunObservations,
) -> bool {
    // A snapshot need not start every program. One that crashes or hangs there fails the run.
    if observations.meta.is_snapshot() {
        return true;
    }
    match program {
        InstrumentedProgram::Cli => {
            // `hung` lists the Beacon commands that never ended, and so wrote no counters.
            !counted_ids.is_empty() && observations.meta.conduct.hung.is_empty()
        }
        InstrumentedProgram::Collector => {
            let name_suffix = format!(" ({})", BeaconProgram::Collector);
            let is_every_collector_counted = process_list
                .lines()
                .filter_map(|process| process.strip_suffix(&name_suffix))
                .all(|id| counted_ids.iter().any(|counted_id| counted_id == id));
            !counted_ids.is_empty() && is_every_collector_counted
        }
        InstrumentedProgram::Hooks => counted_ids.len() >= min_hook_process_count(observations),
    }
}

/// Returns how many hook processes should have left counters. If hooks that the agent calls were
/// installed but their calls were not recorded, at least one should have.
fn min_hook_process_count(observations: &RunObservations) -> usize {
    let meta = &observations.meta;
    let agent = meta.agent().adapter();
    // `tap.hooks` says whether the hook calls were recorded.
    if meta.tap.hooks == ObservedFlag::Yes {
        observations
            .hook_runs()
            // A hook with no exit code was killed, so no counters are expected of it.
            .filter(|hook_run| hook_run.code.is_some())
            .count()
    } else if agent.must_call_any_hook(&meta.guest.hooks_at_start) {
        1
    } else {
        0
    }
}
