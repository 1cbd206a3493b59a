//! Saving a run's coverage counters.

use super::launcher::{self, PROCESSES_BEFORE_FILE};
use super::observations::RunObservations;
use crate::base::text::one_line;
use crate::beacon::BeaconProgram;
use crate::beacon::coverage_counters::{InstrumentedBuild, RunCoverageCounters};
use crate::format::coverage::InstrumentedProgram;
use crate::guest::provider::{Guest, GuestRequirement};
use crate::guest::tap::hook_recorder;
use crate::store::{self, meta::ObservedFlag};

const LARGEST_PROCESS_LIST: usize = 1 << 20;

/// Saves the blocks that ran, and notes each program that ran and left too few counters.
pub(super) async fn save(
    gauges: &InstrumentedBuild,
    guest: &Guest,
    needs: GuestRequirement,
    seen: &mut RunObservations,
) {
    let (reading, before) = tokio::join!(gauges.collect_counters(guest, needs), async {
        guest
            .read_file(
                &launcher::scratch_path(PROCESSES_BEFORE_FILE),
                LARGEST_PROCESS_LIST,
            )
            .await
    });
    let lost = match reading {
        Ok(reading) => {
            seen.files.push((
                store::COVERAGE_PROFILE,
                reading
                    .profile
                    .format_executed_blocks(&gauges.module)
                    .into_bytes(),
            ));
            losses(
                &reading,
                &String::from_utf8_lossy(&before.ok().flatten().unwrap_or_default()),
                seen,
            )
        }
        Err(problem) => InstrumentedProgram::ALL
            .map(|program| (program, one_line(&problem.what)))
            .into(),
    };
    seen.meta.build.counters_missing = lost
        .iter()
        .map(|(program, why)| format!("{program}: {why}"))
        .collect();
}

/// `before` lists the guest's processes as the agent started, if one did.
fn losses(
    reading: &RunCoverageCounters,
    before: &str,
    seen: &RunObservations,
) -> Vec<(InstrumentedProgram, String)> {
    let collector = format!(" ({})", BeaconProgram::Collector);
    let recorded = seen
        .files
        .iter()
        .filter(|(name, _)| *name == store::HOOKS)
        .flat_map(|(_, lines)| hook_recorder::parse_hook_runs(lines));
    let hook_calls = match (seen.meta.tap.hooks, seen.meta.guest.hooks_installed) {
        (ObservedFlag::Yes, _) => recorded.filter(|call| call.code.is_some()).count(),
        (_, installed) => usize::from(installed == ObservedFlag::Yes),
    };
    let is_whole = |program: InstrumentedProgram, left: &[String]| match program {
        InstrumentedProgram::Cli => !left.is_empty() && seen.meta.conduct.hung.is_empty(),
        InstrumentedProgram::Collector => {
            let mut served = before
                .lines()
                .filter_map(|process| process.strip_suffix(&collector));
            !left.is_empty() && served.all(|id| left.iter().any(|other| other == id))
        }
        InstrumentedProgram::Hooks => left.len() >= hook_calls,
    };
    let short = reading
        .process_ids
        .iter()
        .filter(|(program, left)| !is_whole(**program, left));
    short
        .map(|(program, _)| {
            (
                *program,
                "a process left no counters, as one that is killed or crashes does".to_owned(),
            )
        })
        .collect()
}
