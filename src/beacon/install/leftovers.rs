//! Finds what `beacon endpoint uninstall` has left behind in a guest (the disposable Linux machine
//! of a run), other than the logs that it was asked to keep.

use crate::agent::Agent;
use crate::base::error::{Result, UserError};
use crate::guest::provider::{AGENT_HOME, GuestCommand, GuestConnection, GuestUser};

/// The approximate limit on how much of a settings file is read.
const MAX_SETTINGS_BYTES: usize = 1 << 20;

/// A shell script that prints the path of each of Beacon's files, except for its logs.
const LIST_FILES_SCRIPT: &str = r#"
    for folder in /home/agent/.beacon /root/.beacon /etc/beacon /var/lib/beacon /etc/systemd/system /home/agent/.config/systemd; do
        [ ! -d "$folder" ] || find "$folder" ! -type d -path '*beacon*' ! -path '*/logs/*' || exit
    done"#;

/// Returns a line about each leftover, which starts with its kind: `settings:`, `hooks:` or
/// `file:`.
pub async fn find(
    guest: &GuestConnection,
    agent: &dyn Agent,
    installing_user: GuestUser,
) -> Result<Vec<String>> {
    let mut homes = vec![AGENT_HOME];
    if installing_user == GuestUser::Root {
        homes.push("/root");
    }

    let mut leftovers = Vec::new();
    for home in homes {
        for relative_path in agent.beacon_settings_paths() {
            let path = format!("{home}/{relative_path}");
            if let Some(content) = guest.read_file(&path, MAX_SETTINGS_BYTES).await? {
                let text = String::from_utf8_lossy(&content);
                leftovers.extend(find_in_settings(agent, &path, &text)?);
            }
        }
    }

    let list_files = GuestCommand::shell(installing_user, LIST_FILES_SCRIPT);
    let output = guest
        .run_checked("cannot list Beacon's files", &list_files)
        .await?;
    let mut file_leftovers: Vec<String> = output
        .stdout_text()
        .lines()
        .map(|path| format!("file: {path}"))
        .collect();
    file_leftovers.sort();
    leftovers.extend(file_leftovers);
    Ok(leftovers)
}

/// Returns up to two lines about one of the agent's settings files: one for any telemetry settings
/// that it still has, and one for any of Beacon's hooks.
fn find_in_settings(agent: &dyn Agent, path: &str, text: &str) -> Result<Vec<String>> {
    let telemetry_names = agent
        .telemetry_in_settings(text)
        .map_err(|reason| UserError::new(format!("cannot read {path}: {reason}")))?;
    let mut hook_names: Vec<String> = agent
        .hooks_in_settings(text)
        .into_iter()
        .map(|hook| hook.event_name)
        .collect();
    hook_names.dedup();

    let mut leftovers = Vec::new();
    for (kind, names) in [("settings", telemetry_names), ("hooks", hook_names)] {
        if !names.is_empty() {
            leftovers.push(format!("{kind}: {path} still has {}", names.join(", ")));
        }
    }
    Ok(leftovers)
}
