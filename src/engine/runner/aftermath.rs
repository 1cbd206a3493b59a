//! What is gathered from a guest once its session is over.

use futures_util::future::try_join_all;

use super::launcher::{self, BEFORE};
use super::observations::Observations;
use super::run::Run;
use super::watchers::LogWatcher;
use crate::agent::{InstalledHook, Journal};
use crate::base::problem::Result;
use crate::beacon::Fault;
use crate::beacon::scan::Scan;
use crate::guest::provider::{AGENT_HOME, Command, Guest, User};
use crate::store;

const SMALL_FILE: usize = 1 << 20;

/// The lines that tell of something, from the files that the agent has kept of the sessions since its start.
pub async fn journal(run: &Run, guest: &Guest) -> Result<Vec<u8>> {
    let script =
        r#"[ ! -d "$1" ] || find "$1" -name '*.jsonl' -type f -newer "$2" -exec grep -ah '' {} +"#;
    let Some(Journal { home, folder, .. }) = run.agent().journal() else {
        return Ok(Vec::new());
    };
    let folder = format!("{AGENT_HOME}/{home}/{folder}");
    let output = guest
        .run(&Command::shell(User::Agent, script).args([folder, launcher::path(BEFORE)]))
        .await?;
    let text = String::from_utf8_lossy(&output.stdout);
    let telling = text.split_inclusive('\n').filter(|line| {
        run.agent()
            .read_line(line)
            .is_some_and(|line| !line.items.is_empty())
    });
    Ok(telling.collect::<String>().into_bytes())
}

pub async fn hostname(guest: &Guest) -> Result<Option<String>> {
    let name = guest.read("/proc/sys/kernel/hostname", SMALL_FILE).await?;
    Ok(name.map(|name| String::from_utf8_lossy(&name).trim().to_owned()))
}

/// Beacon's hooks in the agent's settings, at home or in its project.
pub async fn installed_hooks(run: &Run, guest: &Guest) -> Result<Vec<InstalledHook>> {
    let (agent, folders) = (
        run.agent(),
        [AGENT_HOME.to_owned(), run.scenario.session_folder()],
    );
    let paths: Vec<String> = folders
        .iter()
        .flat_map(|folder| {
            agent
                .settings_files()
                .iter()
                .map(move |file| format!("{folder}/{file}"))
        })
        .collect();
    let files = try_join_all(paths.iter().map(|path| guest.read(path, SMALL_FILE))).await?;
    Ok(files
        .iter()
        .flatten()
        .flat_map(|file| agent.hooks_in_settings(&String::from_utf8_lossy(file)))
        .collect())
}

/// The mode, owner and size of the log and of its folder.
pub async fn log_access(guest: &Guest, log: &str) -> Vec<String> {
    let script = r#"stat -c '%n has mode %A, owner %U:%G and %s bytes' "$1" "${1%/*}""#;
    let output = guest
        .run(&Command::shell(User::Agent, script).args([log]))
        .await;
    output
        .map(|output| output.text().lines().map(str::to_owned).collect())
        .unwrap_or_default()
}

/// Saves the final log, and the rules that it fires.
pub async fn keep_log(run: &Run, log: Vec<u8>, scan: Scan, seen: &mut Observations) {
    LogWatcher::recount(run, &log);
    let conduct = &mut seen.meta.conduct;
    match scan.finish(&log).await {
        Ok(findings) => seen.files.push((store::SCAN, findings)),
        Err(fault) => {
            conduct.scan_failed = matches!(fault, Fault::Beacon(_)).into();
            if let Fault::Hung(sentence) = &fault {
                conduct.hung.push(sentence.clone());
            }
            conduct.scan_error = Some(fault.into_text());
        }
    }
    seen.files.push((store::LOG, log));
}
