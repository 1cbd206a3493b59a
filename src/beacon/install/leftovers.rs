//! What an uninstall leaves behind, besides the log that it was asked to keep.

use serde_json::Value;

use crate::agent::Agent;
use crate::problem::{Context, Result};
use crate::sandbox::{AGENT_HOME, Command, Guest, User};

const LIST_FILES: &str = r#"
    for folder in /home/agent/.beacon /root/.beacon /etc/beacon /var/lib/beacon /etc/systemd/system /home/agent/.config/systemd; do
        [ ! -d "$folder" ] || find "$folder" ! -type d -path '*beacon*' ! -path '*/logs/*' || exit
    done"#;

fn in_settings(agent: &dyn Agent, path: &str, settings: &Value) -> Vec<String> {
    let mut hooks: Vec<String> = agent.hooks_in_settings(settings).into_iter().map(|hook| hook.name).collect();
    hooks.dedup();
    let left = [("settings", agent.telemetry_in_settings(settings)), ("hooks", hooks)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty());
    left.map(|(kind, names)| format!("{kind}: {path} still has {}", names.join(", "))).collect()
}

pub async fn find(guest: &Guest, agent: &dyn Agent, installer: User) -> Result<Vec<String>> {
    let mut left = Vec::new();
    let homes = [AGENT_HOME].into_iter().chain((installer == User::Root).then_some("/root"));
    let paths: Vec<String> =
        homes.flat_map(|home| agent.settings_files().iter().map(move |file| format!("{home}/{file}"))).collect();
    for path in paths {
        if let Some(settings) = guest.read(&path, 1 << 20).await? {
            left.extend(in_settings(
                agent,
                &path,
                &serde_json::from_slice(&settings).context(format!("cannot read {path}"))?,
            ));
        }
    }
    let files =
        guest.require("cannot list Beacon's files", &Command::shell(installer, LIST_FILES)).await?.stdout_text();
    let mut files: Vec<String> = files.lines().map(|file| format!("file: {file}")).collect();
    files.sort();
    left.extend(files);
    Ok(left)
}
