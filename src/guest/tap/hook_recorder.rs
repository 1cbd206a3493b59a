//! The recorder of hook calls. The agent runs each hook through it, so nothing that Beacon installed is changed.

use std::collections::BTreeMap;
use std::io::Read;

use jiff::Timestamp;

use crate::agent::InstalledHook;
use crate::base::error::{ErrorContext, Result};
use crate::base::text::shell_quote;
use crate::format::record::hook::HookRun;
use crate::guest::provider::{Guest, GuestCommand, GuestUser};

const FOLDER: &str = "/var/tmp/beacon-sandbox/recorder";
/// The program that takes a hook's command as its one argument.
pub const HOOK_RECORDER_PATH: &str = "/var/tmp/beacon-sandbox/recorder/run";
/// What `timeout` exits with: after SIGTERM, and after SIGKILL.
const TIMED_OUT: [i32; 2] = [124, 137];
/// The recorder gives a hook at least this long.
const SHORTEST_LIMIT_MS: f64 = 1000.0;

/// Makes [`PROGRAM`] record these hooks.
pub async fn install(guest: &Guest, hooks: &[InstalledHook]) -> Result<()> {
    let commands: String = hooks
        .iter()
        .map(|hook| format!("{}\0", hook.command))
        .collect();
    let lines: String = hooks
        .iter()
        .map(|hook| format!("{}\n", hook.command))
        .collect();
    let [list, marks, keep] =
        ["commands", "marks", "calls/.keep"].map(|file| format!("{FOLDER}/{file}"));
    guest
        .write_file(&keep, b"", 0o644, GuestUser::Agent)
        .await?;
    tokio::try_join!(
        guest.write_file(
            HOOK_RECORDER_PATH,
            include_bytes!("record_hook.sh"),
            0o755,
            GuestUser::Agent
        ),
        guest.write_file(&list, commands.as_bytes(), 0o644, GuestUser::Agent),
        guest.write_file(&marks, lines.as_bytes(), 0o644, GuestUser::Agent),
    )
    .map(drop)
}

/// Adds to the user's profile, so that a login shell that was started for one of these hooks becomes the recorder.
pub async fn divert_login_shells(guest: &Guest, hooks: &[InstalledHook]) -> Result<()> {
    let line = |hook: &InstalledHook| {
        format!(
            "if grep -qzxF -e {0} /proc/$$/cmdline; then exec {HOOK_RECORDER_PATH} {0}; fi\n",
            shell_quote(&hook.command)
        )
    };
    let append = GuestCommand::shell(GuestUser::Agent, r#"printf '\n%s' "$1" >> ~/.profile"#)
        .args([hooks.iter().map(line).collect::<String>()]);
    guest
        .run_checked("cannot add the hook recorder to the profile", &append)
        .await
        .map(drop)
}

/// The calls so far, in the order in which they began.
pub async fn collect_hook_runs(guest: &Guest) -> Result<Vec<HookRun>> {
    // A hook may outlive its agent. One that outlasts the wait may still be writing, for which tar exits 1.
    let script = r#"
        for _ in $(seq 100); do grep -qszxF -f "$1/marks" /proc/[0-9]*/cmdline || break; sleep 0.02; done
        tar -c -C "$1/calls" . || [ $? = 1 ]"#;
    let pack = GuestCommand::shell(GuestUser::Agent, script).args([FOLDER]);
    let archive = guest
        .run_checked("cannot collect the hook calls", &pack)
        .await?
        .stdout;
    let calls = unpack(&archive).context("cannot read the hook calls")?;
    let mut runs: Vec<HookRun> = calls
        .into_iter()
        .filter_map(|(name, parts)| run_of(&name, parts))
        .collect();
    runs.sort_by_key(|run| run.started);
    Ok(runs)
}

/// The texts of a call's files, by their endings.
type HookCallFiles = BTreeMap<String, String>;

fn unpack(archive: &[u8]) -> std::io::Result<BTreeMap<String, HookCallFiles>> {
    let mut calls: BTreeMap<String, HookCallFiles> = BTreeMap::new();
    for entry in tar::Archive::new(archive).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        entry.read_to_end(&mut content)?;
        if let Some((call, ending)) = entry
            .path()?
            .to_string_lossy()
            .trim_start_matches("./")
            .rsplit_once('.')
        {
            calls
                .entry(call.to_owned())
                .or_default()
                .insert(ending.to_owned(), String::from_utf8_lossy(&content).into());
        }
    }
    Ok(calls)
}

/// Bash writes seconds with six decimals, after the locale's point or comma.
fn time_of(seconds: &str) -> Option<Timestamp> {
    Timestamp::from_microsecond(seconds.replace(['.', ','], "").parse().ok()?).ok()
}

/// `name` is the time at which the recorder began, and its process id.
fn run_of(name: &str, mut parts: HookCallFiles) -> Option<HookRun> {
    let end = parts.remove("end").unwrap_or_default();
    let mut end = end.split_whitespace();
    let code = end.next().and_then(|code| code.parse().ok());
    let (started, ended) = (end.next().and_then(time_of), end.next().and_then(time_of));
    let ms = started
        .zip(ended)
        .map(|(started, ended)| ended.duration_since(started).as_micros() as f64 / 1e3);
    Some(HookRun {
        command: parts.remove("command")?,
        started: started.or_else(|| time_of(name.split_once('-')?.0))?,
        hung: code.is_some_and(|code| TIMED_OUT.contains(&code))
            && ms.is_some_and(|ms| ms >= SHORTEST_LIMIT_MS),
        ms,
        code,
        input: parts.remove("input").unwrap_or_default(),
        stdout: parts.remove("stdout").unwrap_or_default(),
        stderr: parts.remove("stderr").unwrap_or_default(),
    })
}

/// The calls as the lines of `hooks.jsonl`.
pub fn parse_hook_runs(lines: &[u8]) -> impl Iterator<Item = HookRun> {
    serde_json::Deserializer::from_slice(lines)
        .into_iter()
        .map_while(Result::ok)
}
