//! Lists what Beacon has put in a guest (the disposable Linux machine of a run): its own files, and
//! its entries in the agent's settings. A run takes such a list before the install, after it, and
//! after an uninstall.

use crate::agent::{Agent, InstalledHook};
use crate::base::error::{Result, UserError};
use crate::guest::provider::{AGENT_HOME, GuestCommand, GuestConnection, GuestUser};

/// The approximate limit on how much of a settings file is read.
const MAX_SETTINGS_BYTES: usize = 1 << 20;

/// A shell script that prints the path and the octal mode of each of Beacon's files and folders.
/// The path of a folder ends in a slash.
const LIST_FILES_SCRIPT: &str = r#"
    for folder in /home/agent/.beacon /root/.beacon /etc/beacon /var/lib/beacon /var/log/beacon-agent /etc/systemd/system /home/agent/.config/systemd; do
        [ ! -d "$folder" ] || find "$folder" -ignore_readdir_race -path '*beacon*' \( -type d -printf '%p/ %#m\n' -o -printf '%p %#m\n' \) || exit
    done"#;

/// Beacon's files, and the agent's settings, at one moment.
pub struct InstallFootprint {
    /// A line for each file and folder, in sorted order, such as `/etc/beacon/ 0755`.
    pub files: Vec<String>,
    settings_files: Vec<AgentSettingsFile>,
}

/// What one of the agent's settings files says about Beacon.
struct AgentSettingsFile {
    path: String,
    /// The names of its telemetry settings, or why the file cannot be parsed.
    telemetry_names: Result<Vec<String>, String>,
    hooks: Vec<InstalledHook>,
}

impl InstallFootprint {
    /// Reads the footprint. Root's own settings are included if root is the `installing_user`.
    pub async fn capture(
        guest: &GuestConnection,
        agent: &dyn Agent,
        installing_user: GuestUser,
    ) -> Result<Self> {
        let list_files = GuestCommand::shell(installing_user, LIST_FILES_SCRIPT);
        let (listing, settings_files) = tokio::try_join!(
            guest.run_checked("cannot list Beacon's files", &list_files),
            read_settings_files(guest, agent, installing_user)
        )?;
        let mut files: Vec<String> = listing.stdout_text().lines().map(str::to_owned).collect();
        files.sort();
        Ok(Self {
            files,
            settings_files,
        })
    }

    /// Whether the guest has none of Beacon's files or hooks.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.settings_files.iter().all(|file| file.hooks.is_empty())
    }

    /// Returns Beacon's hooks in the settings of the user who runs the agent.
    pub fn hooks_of_agent_user(&self) -> impl Iterator<Item = &InstalledHook> {
        self.settings_files
            .iter()
            .filter(|file| file.path.starts_with(AGENT_HOME))
            .flat_map(|file| &file.hooks)
    }

    /// Returns a line about each thing that an uninstall has left, other than the logs that it was
    /// asked to keep. The line starts with its kind: `settings:`, `hooks:` or `file:`. A telemetry
    /// setting that was there `before_install` is the user's own, and is left out.
    pub fn describe_leftovers(&self, before_install: Option<&Self>) -> Result<Vec<String>> {
        let mut leftovers = Vec::new();
        for file in &self.settings_files {
            let path = &file.path;
            let mut telemetry_names = file
                .telemetry_names
                .clone()
                .map_err(|reason| UserError::new(format!("cannot read {path}: {reason}")))?;
            if let Some(earlier) = before_install {
                telemetry_names.retain(|name| !earlier.has_telemetry_setting(path, name));
            }

            let event_names = file.hooks.iter().map(|hook| hook.event_name.clone());
            let mut hook_names: Vec<String> = event_names.collect();
            hook_names.dedup();

            for (kind, names) in [("settings", telemetry_names), ("hooks", hook_names)] {
                if !names.is_empty() {
                    leftovers.push(format!("{kind}: {path} still has {}", names.join(", ")));
                }
            }
        }

        for line in &self.files {
            let path = line
                .rsplit_once(' ')
                .map_or(line.as_str(), |(path, _mode)| path);
            let is_log = path.contains("/logs/") || path.starts_with("/var/log/");
            if !is_log && !path.ends_with('/') {
                leftovers.push(format!("file: {path}"));
            }
        }
        Ok(leftovers)
    }

    fn has_telemetry_setting(&self, path: &str, name: &str) -> bool {
        self.settings_files
            .iter()
            .filter(|file| file.path == path)
            .flat_map(|file| file.telemetry_names.iter().flatten())
            .any(|present_name| present_name == name)
    }
}

async fn read_settings_files(
    guest: &GuestConnection,
    agent: &dyn Agent,
    installing_user: GuestUser,
) -> Result<Vec<AgentSettingsFile>> {
    let mut homes = vec![AGENT_HOME];
    if installing_user == GuestUser::Root {
        homes.push("/root");
    }

    let mut files = Vec::new();
    for home in homes {
        for relative_path in agent.beacon_settings_paths() {
            let path = format!("{home}/{relative_path}");
            if let Some(content) = guest.read_file(&path, MAX_SETTINGS_BYTES).await? {
                let text = String::from_utf8_lossy(&content);
                files.push(AgentSettingsFile {
                    path,
                    telemetry_names: agent.telemetry_in_settings(&text),
                    hooks: agent.hooks_in_settings(&text),
                });
            }
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn footprint(files: &[&str], telemetry_names: &[&str]) -> InstallFootprint {
        InstallFootprint {
            files: files.iter().map(ToString::to_string).collect(),
            settings_files: vec![AgentSettingsFile {
                path: "/settings".to_owned(),
                telemetry_names: Ok(telemetry_names.iter().map(ToString::to_string).collect()),
                hooks: Vec::new(),
            }],
        }
    }

    #[test]
    fn logs_folders_and_the_users_own_settings_are_not_leftovers() {
        let files = [
            "/etc/beacon/ 0755",
            "/etc/beacon/a b 0644",
            "/var/log/beacon-agent/runtime.jsonl 0666",
        ];
        let after = footprint(&files, &["OWN", "ADDED"]);
        assert_eq!(
            after
                .describe_leftovers(Some(&footprint(&[], &["OWN"])))
                .unwrap(),
            [
                "settings: /settings still has ADDED",
                "file: /etc/beacon/a b"
            ]
        );
    }
}
