//! Checks which hooks and files an install of Beacon set up.
//!
//! These are conventions, so each is a *behaviour*: a named set of words that the mappings list and
//! that `accept` can learn. A word therefore holds nothing that differs from run to run.

use std::collections::BTreeSet;

use super::comparison::RuleComparison;
use super::context::JudgeContext;
use super::ledger::ComparisonLedger;
use crate::format::record::EvidenceHop;
use crate::format::scenario::mapping::BeaconBehaviour;
use crate::format::scenario::{
    AGENT_HOME, CollectorServiceKind, InstallMode, InstallSettings, JudgeRule,
};
use crate::store::meta::ObservedFlag;

/// Checks what the install set up, unless the scenario may have had a part in that.
pub fn check(context: &JudgeContext<'_>, ledger: &mut ComparisonLedger<'_>) {
    let Some(install) = context.install_settings() else {
        return;
    };
    let meta = context.meta;
    // The runner can read the settings only of the agents that it has a reader for.
    let has_reader = meta.setup.stand_in.is_none() && context.telemetry_profile().has_reader;
    let is_recorded = meta.guest.install_was_fresh == ObservedFlag::Yes && has_reader;
    if !is_recorded || !install.args.is_empty() {
        return;
    }
    let hooks = meta.guest.hooks_after_install.iter().cloned().collect();
    check_install_behaviour(BeaconBehaviour::InstalledHooks, &hooks, ledger);

    if !has_default_files(context, &install) {
        return;
    }
    let lines = meta.guest.files_after_install.iter();
    let mut files: BTreeSet<String> = lines.map(|line| generalize_file_line(line)).collect();
    match install.service {
        Some(CollectorServiceKind::None) => {
            check_install_behaviour(BeaconBehaviour::InstalledFiles, &files, ledger);
        }
        Some(CollectorServiceKind::Systemd) if install.mode == InstallMode::System => {
            // A timer may start a job at once, so the other files depend on when we look.
            files.retain(|line| is_systemd_file(line));
            check_install_behaviour(BeaconBehaviour::InstalledUnits, &files, ledger);
        }
        // With any other service manager, the files depend on what the guest offers.
        _ => {}
    }
}

/// Compares the words that an install showed for a behaviour with those in the mappings.
pub fn check_install_behaviour(
    behaviour: BeaconBehaviour,
    words: &BTreeSet<String>,
    ledger: &mut ComparisonLedger<'_>,
) {
    let subject = match behaviour {
        BeaconBehaviour::InstalledHooks => "the hooks that the install set up",
        BeaconBehaviour::BrokenSettings => "what the install did with broken settings",
        _ => "the files that the install set up",
    };
    let comparison =
        RuleComparison::for_named(JudgeRule::Install, EvidenceHop::DidToLogged, subject);
    ledger.check_behaviour(behaviour, words, comparison);
}

/// Whether the scenario leaves it to Beacon which files there are, where, and with which modes.
fn has_default_files(context: &JudgeContext<'_>, install: &InstallSettings) -> bool {
    install.umask.is_none()
        && install.log_path.is_none()
        && install.folder.is_none()
        && install.upgrade_from.is_none()
        && !install.port_taken
        && context.scenario.forward.is_empty()
}

/// Whether a file is one with which systemd starts something.
pub fn is_systemd_file(path: &str) -> bool {
    path.contains("/systemd/")
}

/// Returns a path as a behaviour lists it. The agent's home is `~`, and a part of a name that has a
/// digit, as a time or an id does, is `*`.
pub fn generalize_path(path: &str) -> String {
    let path = match path.strip_prefix(AGENT_HOME) {
        Some(rest) => format!("~{rest}"),
        None => path.to_owned(),
    };

    // A dash does not end a part, so that an id such as a UUID is replaced as a whole.
    const SEPARATORS: [char; 2] = ['/', '.'];
    let mut general_path = String::new();
    for piece in path.split_inclusive(SEPARATORS) {
        let part = piece.trim_end_matches(SEPARATORS);
        if part.contains(|c: char| c.is_ascii_digit()) {
            general_path.push_str(&piece.replacen(part, "*", 1));
        } else {
            general_path.push_str(piece);
        }
    }
    general_path
}

/// Like [`generalize_path`], for a path that is followed by a space and its mode.
fn generalize_file_line(line: &str) -> String {
    match line.rsplit_once(' ') {
        Some((path, mode)) => format!("{} {mode}", generalize_path(path)),
        None => generalize_path(line),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_ids_are_taken_out_of_a_path_but_its_mode_stays() {
        assert_eq!(
            generalize_file_line("/home/agent/.beacon/hooks.json.20270101T120000Z.bak 0600"),
            "~/.beacon/hooks.json.*.bak 0600"
        );
        assert_eq!(
            generalize_path("/etc/beacon/state/3f2a1b7c-abcd-4e0f/cursor.json"),
            "/etc/beacon/state/*/cursor.json"
        );
    }
}
