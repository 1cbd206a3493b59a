//! Notices if a run changed this machine's own Beacon or agent settings.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use crate::agent::HOST_AGENT_SETTINGS_PATHS;
use crate::store::meta::HostGuardResult;

/// Paths are absolute, or under the home directory.
const BY_CONTENT: [&str; 5] = [
    ".beacon/endpoint/config.json",
    ".beacon/endpoint/otelcol.yaml",
    ".beacon/endpoint/install-manifest.json",
    "/etc/beacon/endpoint/config.json",
    "/Library/Application Support/Beacon/Endpoint/config.json",
];
const BY_MODE: [&str; 4] = [
    ".beacon",
    ".beacon/endpoint/logs",
    "/opt/beacon",
    "/var/log/beacon-agent",
];
const BY_ENTRY_NAME: [&str; 4] = [
    ".config/systemd/user",
    "/etc/systemd/system",
    "Library/LaunchAgents",
    "/Library/LaunchDaemons",
];

/// The state of the host's files and services that no run may change.
pub struct HostSnapshot {
    /// The state of each watched path that exists.
    files: BTreeMap<PathBuf, String>,
    /// `None` if a service manager runs and would not answer.
    services: Option<BTreeSet<String>>,
}

fn is_beacons(name: &str) -> bool {
    name.to_lowercase().contains("beacon")
}

fn files(home: &Path) -> BTreeMap<PathBuf, String> {
    let mut files = BTreeMap::new();
    for name in BY_CONTENT
        .iter()
        .chain(&HOST_AGENT_SETTINGS_PATHS)
        .chain(&BY_MODE)
    {
        let path = home.join(name);
        let Ok(file) = path.metadata() else { continue };
        let content =
            (!BY_MODE.contains(name) && file.is_file()).then(|| match std::fs::read(&path) {
                Ok(content) => crate::base::cache::sha256(content),
                Err(_) => format!("{:?}", crate::base::cache::FileStamp::from_metadata(&file)),
            });
        files.insert(path, format!("{:o} {content:?}", file.mode()));
    }
    let entries = BY_ENTRY_NAME
        .iter()
        .filter_map(|folder| std::fs::read_dir(home.join(folder)).ok())
        .flatten()
        .flatten();
    files.extend(
        entries
            .filter(|entry| is_beacons(&entry.file_name().to_string_lossy()))
            .map(|entry| (entry.path(), String::new())),
    );
    files
}

async fn services(listing: &[&str], name_column: usize) -> Option<BTreeSet<String>> {
    let mut command = tokio::process::Command::new(listing.first()?);
    let output = command
        .args(&listing[1..])
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let output = tokio::time::timeout(Duration::from_secs(10), output)
        .await
        .ok()?
        .ok()
        .filter(|output| output.status.success())?;
    let text = String::from_utf8_lossy(&output.stdout);
    Some(
        text.lines()
            .filter_map(|line| line.split_whitespace().nth(name_column))
            .filter(|name| is_beacons(name))
            .map(str::to_owned)
            .collect(),
    )
}

impl HostSnapshot {
    pub async fn take(home: &Path) -> Self {
        let services = if cfg!(target_os = "macos") {
            services(&["launchctl", "list"], 2).await
        } else if Path::new("/run/systemd/system").exists() {
            services(
                &[
                    "systemctl",
                    "list-units",
                    "--all",
                    "--plain",
                    "--no-legend",
                    "--type=service,socket,timer",
                ],
                0,
            )
            .await
        } else {
            Some(BTreeSet::new())
        };
        Self {
            files: files(home),
            services,
        }
    }

    pub fn compare(&self, after: &Self) -> HostGuardResult {
        let paths: BTreeSet<&PathBuf> = self.files.keys().chain(after.files.keys()).collect();
        let mut changes: Vec<String> = paths
            .into_iter()
            .filter_map(|path| match (self.files.get(path), after.files.get(path)) {
                (None, _) => Some(format!("{} was created", path.display())),
                (_, None) => Some(format!("{} was removed", path.display())),
                (old, new) => (old != new).then(|| format!("{} was changed", path.display())),
            })
            .collect();
        let services = self.services.as_ref().zip(after.services.as_ref());
        if let Some((old, new)) = services {
            changes.extend(
                new.difference(old)
                    .map(|name| format!("the service {name} appeared")),
            );
            changes.extend(
                old.difference(new)
                    .map(|name| format!("the service {name} went away")),
            );
        }
        match services {
            _ if !changes.is_empty() => HostGuardResult::Changed(changes.join("; ")),
            Some(_) => HostGuardResult::Clean,
            None => HostGuardResult::Partial,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn services_are_compared_by_name_and_a_failed_listing_is_not_clean() {
        let listed = async |script| HostSnapshot {
            files: BTreeMap::new(),
            services: services(&["sh", "-c", script], 0).await,
        };
        let before = listed("echo cron.service runs beacon-sandbox").await;
        assert_eq!(
            before.compare(&listed("true").await),
            HostGuardResult::Clean
        );
        assert_eq!(
            before.compare(&listed("exit 1").await),
            HostGuardResult::Partial
        );
        assert_eq!(
            before.compare(&listed("echo Beacon.service").await),
            HostGuardResult::Changed("the service Beacon.service appeared".into())
        );
    }
}
