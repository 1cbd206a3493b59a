//! Pairs each recorded `beacon` command with its scenario step, and runs every check on commands.
//!
//! The runner, which carries out a run, saves every `beacon` command in `commands.jsonl`. Some are
//! steps from the scenario's `before` and `after` lists. The runner chooses the others itself, such
//! as the install.

use super::judged_command::JudgedCommand;
use super::{broken_settings, installs, reports, settings, steps, token_usage};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::findings::FindingCollector;
use crate::format::record::commands::CommandPhase;
use crate::format::scenario::{BeaconOperation, Scenario};

/// Checks all of the `beacon` commands that the run recorded.
pub fn check(
    context: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let commands = list_commands(context);
    steps::check(context, &commands, ledger, findings);
    token_usage::check(context, &commands, ledger, findings);
    if let Some(install) = context.install_settings() {
        installs::check(&install, &commands, ledger);
        settings::check(context.meta.agent().adapter(), &install, &commands, ledger);
        broken_settings::check(context, &install, &commands, ledger);
        reports::check(context, &install, &commands, ledger);
    }
}

/// Checks only what the recorded commands did to the agent's settings. This is for a run that ended
/// early, which it may have done because the agent could no longer read them.
pub fn check_settings(context: &JudgeContext<'_>, ledger: &mut ComparisonLedger<'_>) {
    if let Some(install) = context.install_settings() {
        let commands = list_commands(context);
        settings::check(context.meta.agent().adapter(), &install, &commands, ledger);
    }
}

fn list_commands<'a>(context: &'a JudgeContext<'_>) -> Vec<JudgedCommand<'a>> {
    let mut commands = Vec::new();
    for (place, run) in context.evidence.commands.iter() {
        commands.push(JudgedCommand {
            place: *place,
            run,
            // `moment` is the phase of the run in which the command started, such as `after[0]`.
            step: find_beacon_step(&context.scenario, run.moment),
        });
    }
    commands
}

/// Returns the scenario's step for this phase of the run, if that step is one `beacon`
/// command. For a step such as `again` (which repeats the install), the runner chooses the commands
/// instead.
fn find_beacon_step(scenario: &Scenario, phase: CommandPhase) -> Option<&BeaconOperation> {
    scenario
        .operations()
        .find(|(step_phase, step)| *step_phase == phase && step.is_command())
        .map(|(_, step)| step)
}
