//! Puts a run's commands through each check.

use super::judged_command::JudgedCommand;
use super::{installs, reports, settings, steps, token_usage};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::findings::FindingCollector;

pub fn check(
    case: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let step_at = |at| {
        case.scenario
            .operations()
            .find(|(moment, step)| *moment == at && step.beacon.is_some())
    };
    let runs = case.evidence.commands.iter();
    let all: Vec<JudgedCommand<'_>> = runs
        .map(|(place, run)| JudgedCommand {
            place: *place,
            run,
            step: step_at(run.moment).map(|(_, step)| step),
        })
        .collect();
    steps::check(case, &all, ledger, findings);
    token_usage::check(case, &all, ledger, findings);
    if let Some(plan) = case.install_plan() {
        installs::check(&plan, &all, ledger);
        settings::check(&plan, &all, ledger);
        reports::check(case, &plan, &all, ledger);
    }
}
