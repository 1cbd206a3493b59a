//! Records an agent's calls to Beacon's hooks, the programs that the agent runs around each step.
//!
//! The agent is made to run each hook through a wrapper script, `record_hook.sh`, so nothing that
//! Beacon installed has to change. For each call, the script writes a few files in the guest, named
//! `TIME-PID.EXTENSION`. This module installs the script and reads those files back.

use std::collections::BTreeMap;
use std::io::{self, Read};

use jiff::Timestamp;

use crate::agent::InstalledHook;
use crate::base::error::{ErrorContext, Result};
use crate::base::text::shell_quote;
use crate::format::record::hook::HookRun;
use crate::guest::provider::{GuestCommand, GuestConnection, GuestUser};

/// The guest folder that holds the wrapper script, its lists of hooks and the recorded calls.
const RECORDER_FOLDER: &str = "/var/tmp/beacon-sandbox/recorder";
/// The guest path of the wrapper script, which takes a hook's command as its only argument.
pub const HOOK_RECORDER_PATH: &str = "/var/tmp/beacon-sandbox/recorder/run";

/// The guest path of the file that routes `bash -c` to the wrapper script.
const BASH_STARTUP_PATH: &str = "/var/tmp/beacon-sandbox/recorder/bash-startup";

/// The exit code of `timeout` when it has stopped a command with SIGTERM.
const TIMEOUT_TERMINATED_CODE: i32 = 124;
/// The exit code of `timeout` when it has stopped a command with SIGKILL.
const TIMEOUT_KILLED_CODE: i32 = 137;
/// The shortest time limit that the wrapper script gives a hook. A call that ended sooner did not
/// time out, whatever its exit code.
const SHORTEST_TIME_LIMIT_MS: f64 = 1000.0;

/// Installs the wrapper script in the guest, and tells it which commands are hooks to record.
pub async fn install(guest: &GuestConnection, hooks: &[InstalledHook]) -> Result<()> {
    // Both files list the hooks' commands. The wrapper script reads `commands` to recognise a hook,
    // and `collect_hook_runs` greps for the lines of `marks` to find hooks still running.
    let commands_path = format!("{RECORDER_FOLDER}/commands");
    let commands = join_commands(hooks, '\0');
    let marks_path = format!("{RECORDER_FOLDER}/marks");
    let marks = join_commands(hooks, '\n');
    let script = include_bytes!("record_hook.sh");

    // Writing a placeholder file creates the folder for the calls.
    let placeholder_path = format!("{RECORDER_FOLDER}/calls/.keep");
    guest
        .write_file(&placeholder_path, b"", 0o644, GuestUser::Agent)
        .await?;
    tokio::try_join!(
        guest.write_file(HOOK_RECORDER_PATH, script, 0o755, GuestUser::Agent),
        guest.write_file(&commands_path, commands.as_bytes(), 0o644, GuestUser::Agent),
        guest.write_file(&marks_path, marks.as_bytes(), 0o644, GuestUser::Agent),
    )?;
    Ok(())
}

/// Puts a script in the place of Beacon's hook program, which calls that program through the wrapper
/// script. This needs no knowledge of how the agent calls hooks. Returns false if the install left
/// no such program in the agent's home directory.
pub async fn wrap_hook_program(guest: &GuestConnection) -> Result<bool> {
    let find = "find ~/.beacon -type f -name 'beacon-hooks*' -executable -writable -print -quit";
    let found = guest
        .run(&GuestCommand::shell(GuestUser::Agent, find))
        .await?;
    let program = found.stdout_text();
    if program.is_empty() {
        return Ok(false);
    }

    // While a hook runs, some process has one of these paths as an argument.
    let moved_program = format!("{RECORDER_FOLDER}/beacon-hooks");
    let marks = [program.as_str(), &moved_program, HOOK_RECORDER_PATH].map(|path| InstalledHook {
        event_name: String::new(),
        matcher: None,
        command: path.to_owned(),
    });
    install(guest, &marks).await?;

    let script =
        format!("#!/bin/bash\nexec {HOOK_RECORDER_PATH} \"{moved_program} ${{*@Q}}\" always\n");
    let replace = r#"mv "$1" "$2" && printf %s "$3" > "$1" && chmod 755 "$1""#;
    let replace =
        GuestCommand::shell(GuestUser::Agent, replace).args([program, moved_program, script]);
    guest
        .run_checked("cannot wrap Beacon's hook program", &replace)
        .await?;
    Ok(true)
}

/// Returns the commands of the hooks, each followed by `terminator`.
fn join_commands(hooks: &[InstalledHook], terminator: char) -> String {
    let mut commands = String::new();
    for hook in hooks {
        commands.push_str(&hook.command);
        commands.push(terminator);
    }
    commands
}

/// Routes hooks through the wrapper script for an agent that has no environment variable for naming
/// a wrapper. This relies on the agent running each hook in a login shell.
///
/// The lines that are appended to `~/.profile` check whether one of the shell's arguments is a
/// hook's command. If so, the shell replaces itself with the wrapper script.
pub async fn divert_login_shells(guest: &GuestConnection, hooks: &[InstalledHook]) -> Result<()> {
    let mut profile_lines = String::new();
    for hook in hooks {
        let command = shell_quote(&hook.command);
        profile_lines.push_str(&format!(
            "if grep -qzxF -e {command} /proc/$$/cmdline; \
             then exec {HOOK_RECORDER_PATH} {command}; fi\n"
        ));
    }

    let append = GuestCommand::shell(GuestUser::Agent, r#"printf '\n%s' "$1" >> ~/.profile"#)
        .args([profile_lines]);
    guest
        .run_checked("cannot add the hook recorder to the profile", &append)
        .await?;
    Ok(())
}

/// Writes a file that routes hooks through the wrapper script for an agent that runs them with
/// `bash -c`. Returns its path, which must be the agent's `BASH_ENV`.
pub async fn write_bash_startup_file(
    guest: &GuestConnection,
    hooks: &[InstalledHook],
) -> Result<&'static str> {
    let mut script = String::new();
    for hook in hooks {
        let command = shell_quote(&hook.command);
        script.push_str(&format!(
            "if [ \"${{BASH_EXECUTION_STRING-}}\" = {command} ]; \
             then unset BASH_ENV; exec {HOOK_RECORDER_PATH} {command}; fi\n"
        ));
    }
    guest
        .write_file(
            BASH_STARTUP_PATH,
            script.as_bytes(),
            0o644,
            GuestUser::Agent,
        )
        .await?;
    Ok(BASH_STARTUP_PATH)
}

/// Fetches the hook calls that have been recorded in the guest, in the order in which they began.
pub async fn collect_hook_runs(guest: &GuestConnection) -> Result<Vec<HookRun>> {
    // A hook may outlive its agent, so the script first waits about 2 s for hooks to end. One that
    // runs longer may still be writing its files, which makes tar exit with 1.
    let script = r#"
        for _ in $(seq 100); do grep -qszxF -f "$1/marks" /proc/[0-9]*/cmdline || break; sleep 0.02; done
        tar -c -C "$1/calls" . || [ $? = 1 ]"#;
    let archive_calls = GuestCommand::shell(GuestUser::Agent, script).args([RECORDER_FOLDER]);
    let output = guest
        .run_checked("cannot collect the hook calls", &archive_calls)
        .await?;

    let calls = group_files_by_call(&output.stdout).context("cannot read the hook calls")?;
    let mut runs: Vec<HookRun> = calls
        .into_iter()
        .filter_map(|(call_name, files)| parse_call(&call_name, files))
        .collect();
    runs.sort_by_key(|run| run.started);
    Ok(runs)
}

/// The content of the files that were recorded for one call, by file extension.
type HookCallFiles = BTreeMap<String, String>;

/// Reads a tar archive of recorded files, and groups them by their name without the extension.
fn group_files_by_call(archive: &[u8]) -> io::Result<BTreeMap<String, HookCallFiles>> {
    let mut calls: BTreeMap<String, HookCallFiles> = BTreeMap::new();
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let mut content = Vec::new();
        entry.read_to_end(&mut content)?;

        let path = entry.path()?;
        let path = path.to_string_lossy();
        if let Some((call_name, extension)) = path.trim_start_matches("./").rsplit_once('.') {
            let files = calls.entry(call_name.to_owned()).or_default();
            let text = String::from_utf8_lossy(&content).into_owned();
            files.insert(extension.to_owned(), text);
        }
    }
    Ok(calls)
}

/// Parses Bash's `$EPOCHREALTIME`: seconds with six decimals, after the locale's point or comma.
fn parse_bash_time(text: &str) -> Option<Timestamp> {
    let microseconds = text.replace(['.', ','], "").parse().ok()?;
    Timestamp::from_microsecond(microseconds).ok()
}

/// Builds the record of one call from its files. `call_name` is the time at which the wrapper
/// script began, a dash and its process id. That time serves as the start of an unfinished call,
/// which has no exit code or duration and does not count as hung. Returns `None` if the command or
/// the start is unknown.
fn parse_call(call_name: &str, mut files: HookCallFiles) -> Option<HookRun> {
    // The `end` file holds the exit code, the start and the end. An unfinished call has none.
    let end_file = files.remove("end").unwrap_or_default();
    let mut fields = end_file.split_whitespace();
    let exit_code = fields.next().and_then(|code| code.parse().ok());
    let started = fields.next().and_then(parse_bash_time);
    let ended = fields.next().and_then(parse_bash_time);

    let duration_ms = match (started, ended) {
        (Some(started), Some(ended)) => {
            Some(ended.duration_since(started).as_micros() as f64 / 1e3)
        }
        _ => None,
    };
    let timed_out = matches!(
        exit_code,
        Some(TIMEOUT_TERMINATED_CODE | TIMEOUT_KILLED_CODE)
    ) && duration_ms.is_some_and(|duration| duration >= SHORTEST_TIME_LIMIT_MS);

    let started = match started {
        Some(started) => started,
        None => {
            let (script_start, _process_id) = call_name.split_once('-')?;
            parse_bash_time(script_start)?
        }
    };
    Some(HookRun {
        command: files.remove("command")?,
        started,
        hung: timed_out,
        ms: duration_ms,
        code: exit_code,
        input: files.remove("input").unwrap_or_default(),
        stdout: files.remove("stdout").unwrap_or_default(),
        stderr: files.remove("stderr").unwrap_or_default(),
    })
}

/// Parses the content of a run's `hooks.jsonl`, and stops at the first line that is not valid.
pub fn parse_hook_runs(json_lines: &[u8]) -> impl Iterator<Item = HookRun> {
    serde_json::Deserializer::from_slice(json_lines)
        .into_iter()
        .map_while(Result::ok)
}
