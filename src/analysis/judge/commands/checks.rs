//! Puts a run's commands through each check.

use super::ran::Ran;
use super::{installs, reports, settings, steps, token_usage};
use crate::analysis::judge::case::Case;
use crate::analysis::judge::findings::Findings;
use crate::analysis::judge::ledger::Ledger;

pub fn check(case: &Case<'_>, ledger: &mut Ledger<'_>, findings: &mut Findings) {
    let step_at = |at| {
        case.scenario
            .operations()
            .find(|(moment, step)| *moment == at && step.beacon.is_some())
    };
    let runs = case.evidence.commands.iter();
    let all: Vec<Ran<'_>> = runs
        .map(|(place, run)| Ran {
            place: *place,
            run,
            step: step_at(run.moment).map(|(_, step)| step),
        })
        .collect();
    steps::check(case, &all, ledger, findings);
    token_usage::check(case, &all, ledger, findings);
    if let Some(plan) = case.install() {
        installs::check(&plan, &all, ledger);
        settings::check(&plan, &all, ledger);
        reports::check(case, &plan, &all, ledger);
    }
}
