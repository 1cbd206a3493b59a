//! Checks what an install did about a settings file of the agent's that has a syntax error.
//!
//! Beacon may rewrite the file, or refuse to install. Which of the two it does is a convention. A
//! refusal must leave the file as it was, and must name it. That a rewrite keeps the user's text is
//! checked in `settings.rs`.

use std::collections::BTreeSet;

use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::install_footprint::check_install_behaviour;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::commands::CommandPhase;
use crate::format::scenario::mapping::BeaconBehaviour;
use crate::format::scenario::{InstallSettings, JudgeRule};

/// Checks the install if the scenario gave the user any broken settings.
pub fn check(
    context: &JudgeContext<'_>,
    install: &InstallSettings,
    commands: &[JudgedCommand<'_>],
    ledger: &mut ComparisonLedger<'_>,
) {
    let agent = context.meta.agent().adapter();
    let broken_files: Vec<(&String, &String)> = install
        .settings
        .iter()
        .filter(|(file, text)| agent.is_broken_settings_file(file, text))
        .collect();
    // Another build, from which the scenario upgrades, would be the first to meet the file.
    if broken_files.is_empty() || install.upgrades_other_build() || commands.is_empty() {
        return;
    }

    let mut reaction = "rewritten";
    for command in commands {
        if command.run.moment == CommandPhase::SettingsRefused {
            reaction = "refused";
            check_refusal(command, &broken_files, ledger);
        }
    }
    let words = BTreeSet::from([reaction.to_owned()]);
    check_install_behaviour(BeaconBehaviour::BrokenSettings, &words, ledger);
}

/// Checks a command that failed. `broken_files` has the path and the user's text of each file.
fn check_refusal(
    command: &JudgedCommand<'_>,
    broken_files: &[(&String, &String)],
    ledger: &mut ComparisonLedger<'_>,
) {
    // Beacon may stop at the first broken file that it reads.
    let output = command.run.combined_output();
    let names_file = broken_files.iter().any(|(file, _)| {
        let file_name = file.rsplit('/').next().unwrap_or_default();
        output.contains(file_name)
    });
    let expected = "a refusal that names the broken file";
    command.record_exit_check(JudgeRule::Install, names_file, expected, ledger);

    // Despite its name, `host` is the snapshot of the guest.
    let Some(snapshot) = &command.run.host else {
        return;
    };
    for &(file, user_text) in broken_files {
        let assertion = CommandAssertion {
            field: file,
            expected: user_text,
            actual: snapshot
                .settings
                .get(file)
                .map_or("nothing", String::as_str),
        };
        command.check_equal(JudgeRule::Settings, assertion, ledger);
    }
}
