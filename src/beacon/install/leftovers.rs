//! What an uninstall leaves behind, besides the log that it was asked to keep.

use crate::agent::Agent;
use crate::base::error::{Result, UserError};
use crate::guest::provider::{AGENT_HOME, Guest, GuestCommand, GuestUser};

const LIST_FILES: &str = r#"
    for folder in /home/agent/.beacon /root/.beacon /etc/beacon /var/lib/beacon /etc/systemd/system /home/agent/.config/systemd; do
        [ ! -d "$folder" ] || find "$folder" ! -type d -path '*beacon*' ! -path '*/logs/*' || exit
    done"#;

fn in_settings(agent: &dyn Agent, path: &str, settings: &str) -> Result<Vec<String>> {
    let telemetry = agent
        .telemetry_in_settings(settings)
        .map_err(|flaw| UserError::new(format!("cannot read {path}: {flaw}")))?;
    let mut hooks: Vec<String> = agent
        .hooks_in_settings(settings)
        .into_iter()
        .map(|hook| hook.event_name)
        .collect();
    hooks.dedup();
    let left = [("settings", telemetry), ("hooks", hooks)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty());
    Ok(left
        .map(|(kind, names)| format!("{kind}: {path} still has {}", names.join(", ")))
        .collect())
}

pub async fn find(guest: &Guest, agent: &dyn Agent, installer: GuestUser) -> Result<Vec<String>> {
    let mut left = Vec::new();
    let homes = [AGENT_HOME]
        .into_iter()
        .chain((installer == GuestUser::Root).then_some("/root"));
    let paths: Vec<String> = homes
        .flat_map(|home| {
            agent
                .beacon_settings_paths()
                .iter()
                .map(move |file| format!("{home}/{file}"))
        })
        .collect();
    for path in paths {
        if let Some(settings) = guest.read_file(&path, 1 << 20).await? {
            left.extend(in_settings(
                agent,
                &path,
                &String::from_utf8_lossy(&settings),
            )?);
        }
    }
    let files = guest
        .run_checked(
            "cannot list Beacon's files",
            &GuestCommand::shell(installer, LIST_FILES),
        )
        .await?
        .stdout_text();
    let mut files: Vec<String> = files.lines().map(|file| format!("file: {file}")).collect();
    files.sort();
    left.extend(files);
    Ok(left)
}
