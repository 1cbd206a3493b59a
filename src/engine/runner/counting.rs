//! Saving a run's coverage counters.

use super::launcher::{self, BEFORE};
use super::observations::Observations;
use crate::base::text::one_line;
use crate::beacon::Part;
use crate::beacon::counters::{Gauges, Reading};
use crate::format::coverage::Program;
use crate::guest::provider::{Guest, Needs};
use crate::guest::tap::hooks;
use crate::store::{self, meta::Observed};

const LARGEST_PROCESS_LIST: usize = 1 << 20;

/// Saves the blocks that ran, and notes each program that ran and left too few counters.
pub(super) async fn save(gauges: &Gauges, guest: &Guest, needs: Needs, seen: &mut Observations) {
    let (reading, before) = tokio::join!(gauges.read(guest, needs), async {
        guest
            .read(&launcher::path(BEFORE), LARGEST_PROCESS_LIST)
            .await
    });
    let lost = match reading {
        Ok(reading) => {
            seen.files.push((
                store::COUNTERS,
                reading.profile.text_of_hits(&gauges.module).into_bytes(),
            ));
            losses(
                &reading,
                &String::from_utf8_lossy(&before.ok().flatten().unwrap_or_default()),
                seen,
            )
        }
        Err(problem) => Program::ALL
            .map(|program| (program, one_line(&problem.what)))
            .into(),
    };
    seen.meta.build.counters_missing = lost
        .iter()
        .map(|(program, why)| format!("{program}: {why}"))
        .collect();
}

/// `before` lists the guest's processes as the agent started, if one did.
fn losses(reading: &Reading, before: &str, seen: &Observations) -> Vec<(Program, String)> {
    let collector = format!(" ({})", Part::Collector);
    let recorded = seen
        .files
        .iter()
        .filter(|(name, _)| *name == store::HOOKS)
        .flat_map(|(_, lines)| hooks::from_lines(lines));
    let hook_calls = match (seen.meta.tap.hooks, seen.meta.guest.hooks_installed) {
        (Observed::Yes, _) => recorded.filter(|call| call.code.is_some()).count(),
        (_, installed) => usize::from(installed == Observed::Yes),
    };
    let is_whole = |program: Program, left: &[String]| match program {
        Program::Cli => !left.is_empty() && seen.meta.conduct.hung.is_empty(),
        Program::Collector => {
            let mut served = before
                .lines()
                .filter_map(|process| process.strip_suffix(&collector));
            !left.is_empty() && served.all(|id| left.iter().any(|other| other == id))
        }
        Program::Hooks => left.len() >= hook_calls,
    };
    let short = reading
        .processes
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
