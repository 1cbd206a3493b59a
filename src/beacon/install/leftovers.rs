//! What an uninstall leaves behind, besides the log that it was asked to keep.

use serde_json::Value;

use crate::problem::{Context, Result};
use crate::sandbox::{AGENT_HOME, Command, Guest, User};

const LIST_FILES: &str = r#"
    for folder in /home/agent/.beacon /root/.beacon /etc/beacon /var/lib/beacon /etc/systemd/system /home/agent/.config/systemd; do
        [ ! -d "$folder" ] || find "$folder" ! -type d -path '*beacon*' ! -path '*/logs/*' || exit
    done"#;

fn in_settings(path: &str, settings: &Value) -> Vec<String> {
    let keys = |section: &str, wanted: &dyn Fn(&str, &Value) -> bool| -> Vec<&str> {
        settings[section]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| wanted(key, value))
            .map(|(key, _)| key.as_str())
            .collect()
    };
    let telemetry = keys("env", &|name, _| name.starts_with("OTEL_") || name == "CLAUDE_CODE_ENABLE_TELEMETRY");
    let hooks = keys("hooks", &|_, hook| hook.to_string().contains("beacon"));
    let left = [("settings", telemetry), ("hooks", hooks)].into_iter().filter(|(_, names)| !names.is_empty());
    left.map(|(kind, names)| format!("{kind}: {path} still has {}", names.join(", "))).collect()
}

pub async fn find(guest: &Guest, installer: User) -> Result<Vec<String>> {
    let mut left = Vec::new();
    for home in [AGENT_HOME].into_iter().chain((installer == User::Root).then_some("/root")) {
        let path = format!("{home}/.claude/settings.json");
        if let Some(settings) = guest.read(&path, 1 << 20).await? {
            left.extend(in_settings(&path, &serde_json::from_slice(&settings).context(format!("cannot read {path}"))?));
        }
    }
    let files =
        guest.require("cannot list Beacon's files", &Command::shell(installer, LIST_FILES)).await?.stdout_text();
    let mut files: Vec<String> = files.lines().map(|file| format!("file: {file}")).collect();
    files.sort();
    left.extend(files);
    Ok(left)
}
