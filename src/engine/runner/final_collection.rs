//! What is gathered from a guest once its session is over.

use futures_util::future::try_join_all;

use super::launcher::{self, PROCESSES_BEFORE_FILE};
use super::observations::RunObservations;
use super::run::ActiveRun;
use super::watchers::BeaconLogWatcher;
use crate::agent::{InstalledHook, SessionFilesLocation};
use crate::base::error::Result;
use crate::beacon::GuestStepError;
use crate::beacon::scan::PendingRuleScan;
use crate::guest::provider::{AGENT_HOME, Guest, GuestCommand, GuestUser};
use crate::store;

const SMALL_FILE: usize = 1 << 20;

/// The lines that tell of something, from the files that the agent has kept of the sessions since its start.
pub async fn read_journal(run: &ActiveRun, guest: &Guest) -> Result<Vec<u8>> {
    let script =
        r#"[ ! -d "$1" ] || find "$1" -name '*.jsonl' -type f -newer "$2" -exec grep -ah '' {} +"#;
    let Some(SessionFilesLocation {
        agent_directory: home,
        sessions_subdirectory: folder,
        ..
    }) = run.agent().session_files_location()
    else {
        return Ok(Vec::new());
    };
    let folder = format!("{AGENT_HOME}/{home}/{folder}");
    let output = guest
        .run(
            &GuestCommand::shell(GuestUser::Agent, script)
                .args([folder, launcher::scratch_path(PROCESSES_BEFORE_FILE)]),
        )
        .await?;
    let text = String::from_utf8_lossy(&output.stdout);
    let telling = text.split_inclusive('\n').filter(|line| {
        run.agent()
            .parse_transcript_line(line)
            .is_some_and(|line| !line.items.is_empty())
    });
    Ok(telling.collect::<String>().into_bytes())
}

pub async fn read_hostname(guest: &Guest) -> Result<Option<String>> {
    let name = guest
        .read_file("/proc/sys/kernel/hostname", SMALL_FILE)
        .await?;
    Ok(name.map(|name| String::from_utf8_lossy(&name).trim().to_owned()))
}

/// Beacon's hooks in the agent's settings, at home or in its project.
pub async fn read_installed_hooks(run: &ActiveRun, guest: &Guest) -> Result<Vec<InstalledHook>> {
    let (agent, folders) = (
        run.agent(),
        [AGENT_HOME.to_owned(), run.scenario.session_directory()],
    );
    let paths: Vec<String> = folders
        .iter()
        .flat_map(|folder| {
            agent
                .beacon_settings_paths()
                .iter()
                .map(move |file| format!("{folder}/{file}"))
        })
        .collect();
    let files = try_join_all(paths.iter().map(|path| guest.read_file(path, SMALL_FILE))).await?;
    Ok(files
        .iter()
        .flatten()
        .flat_map(|file| agent.hooks_in_settings(&String::from_utf8_lossy(file)))
        .collect())
}

/// The mode, owner and size of the log and of its folder.
pub async fn describe_log_permissions(guest: &Guest, log: &str) -> Vec<String> {
    let script = r#"stat -c '%n has mode %A, owner %U:%G and %s bytes' "$1" "${1%/*}""#;
    let output = guest
        .run(&GuestCommand::shell(GuestUser::Agent, script).args([log]))
        .await;
    output
        .map(|output| output.combined_text().lines().map(str::to_owned).collect())
        .unwrap_or_default()
}

/// Saves the final log, and the rules that it fires.
pub async fn scan_and_save_log(
    run: &ActiveRun,
    log: Vec<u8>,
    scan: PendingRuleScan,
    seen: &mut RunObservations,
) {
    BeaconLogWatcher::report_final_tally(run, &log);
    let conduct = &mut seen.meta.conduct;
    match scan.finish(&log).await {
        Ok(findings) => seen.files.push((store::SCAN, findings)),
        Err(fault) => {
            conduct.scan_failed = matches!(fault, GuestStepError::BeaconFailed(_)).into();
            if let GuestStepError::BeaconHung(sentence) = &fault {
                conduct.hung.push(sentence.clone());
            }
            conduct.scan_error = Some(fault.into_text());
        }
    }
    seen.files.push((store::LOG, log));
}
