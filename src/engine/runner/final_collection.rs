//! Collects evidence from a guest at the end of a run: the agent's session files, the installed
//! hooks, facts about the machine, and Beacon's final log with the result of scanning it.

use futures_util::future::try_join_all;

use super::guest_files::{MAX_SMALL_FILE_BYTES, PROCESSES_BEFORE_FILE, scratch_path};
use super::log_watcher::BeaconLogWatcher;
use super::observations::RunObservations;
use super::run::ActiveRun;
use crate::agent::InstalledHook;
use crate::base::error::Result;
use crate::beacon::GuestStepError;
use crate::beacon::scan::PendingRuleScan;
use crate::guest::provider::{AGENT_HOME, GuestCommand, GuestConnection, GuestUser};
use crate::store;

/// Returns the lines of the session files that the agent has written since it was launched, leaving
/// out those in which the agent's parser finds nothing of interest. The result is empty if the
/// agent keeps no such files.
pub async fn read_session_files(run: &ActiveRun, guest: &GuestConnection) -> Result<Vec<u8>> {
    let Some(location) = run.agent().session_files_location() else {
        return Ok(Vec::new());
    };
    let sessions_folder = format!(
        "{AGENT_HOME}/{}/{}",
        location.agent_directory, location.sessions_subdirectory
    );

    // The launch script writes the process list just before the agent starts, so any newer file is
    // from this run. `grep ''` acts like `cat`, but ends each file with a newline.
    let script =
        r#"[ ! -d "$1" ] || find "$1" -name '*.jsonl' -type f -newer "$2" -exec grep -ah '' {} +"#;
    let print_new_files = GuestCommand::shell(GuestUser::Agent, script)
        .args([sessions_folder, scratch_path(PROCESSES_BEFORE_FILE)]);
    let output = guest.run(&print_new_files).await?;

    let has_items = |line: &&str| {
        let parsed = run.agent().parse_transcript_line(line);
        parsed.is_some_and(|parsed| !parsed.items.is_empty())
    };
    let text = String::from_utf8_lossy(&output.stdout);
    let relevant_lines: String = text.split_inclusive('\n').filter(has_items).collect();
    Ok(relevant_lines.into_bytes())
}

/// Returns the guest's hostname, or `None` if its kernel does not expose one.
pub async fn read_hostname(guest: &GuestConnection) -> Result<Option<String>> {
    let content = guest
        .read_file("/proc/sys/kernel/hostname", MAX_SMALL_FILE_BYTES)
        .await?;
    Ok(content.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
}

/// Returns Beacon's hooks from the agent's settings, in both its home directory and its project.
pub async fn read_installed_hooks(
    run: &ActiveRun,
    guest: &GuestConnection,
) -> Result<Vec<InstalledHook>> {
    let agent = run.agent();
    let mut paths = Vec::new();
    for folder in [AGENT_HOME.to_owned(), run.scenario.session_directory()] {
        for file in agent.beacon_settings_paths() {
            paths.push(format!("{folder}/{file}"));
        }
    }

    let reads = paths
        .iter()
        .map(|path| guest.read_file(path, MAX_SMALL_FILE_BYTES));
    let contents = try_join_all(reads).await?;

    let mut hooks = Vec::new();
    for settings in contents.iter().flatten() {
        hooks.extend(agent.hooks_in_settings(&String::from_utf8_lossy(settings)));
    }
    Ok(hooks)
}

/// Returns a line each for the log and its folder, with the mode, owner and size. The result is
/// empty if the guest cannot be asked.
pub async fn describe_log_permissions(
    guest: &GuestConnection,
    reader: GuestUser,
    log_path: &str,
) -> Vec<String> {
    let script = r#"stat -c '%n has mode %A, owner %U:%G and %s bytes' "$1" "${1%/*}""#;
    let command = GuestCommand::shell(reader, script).args([log_path]);
    match guest.run(&command).await {
        Ok(output) => output.combined_text().lines().map(str::to_owned).collect(),
        Err(_) => Vec::new(),
    }
}

/// Checks the final log against Beacon's threat rules with `beacon scan`, and adds both the log and
/// the scan's findings to the observations. A scan that fails is recorded, and does not stop the
/// run. Also reports the log's final event counts as progress.
pub async fn scan_and_save_log(
    run: &ActiveRun,
    log: Vec<u8>,
    scan: PendingRuleScan,
    observations: &mut RunObservations,
) {
    BeaconLogWatcher::report_final_tally(run, &log);

    match scan.finish(&log).await {
        Ok(findings) => observations.add_file(store::SCAN, findings),
        Err(error) => {
            let conduct = &mut observations.meta.conduct;
            // `scan_failed` is set only if Beacon's scan itself failed. `scan_error` is set for any
            // error, including a hang or a fault of the guest.
            conduct.scan_failed = matches!(error, GuestStepError::BeaconFailed(_)).into();
            if let GuestStepError::BeaconHung(message) = &error {
                conduct.hung.push(message.clone());
            }
            conduct.scan_error = Some(error.into_text());
        }
    }

    observations.add_file(store::LOG, log);
}
