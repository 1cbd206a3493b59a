//! Detects whether a run changed the Beacon install or the agent settings on the host, the user's
//! own machine. A snapshot is taken before and after each run, and the two are compared.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use crate::agent::HOST_AGENT_SETTINGS_PATHS;
use crate::base::cache::{FileStamp, sha256};
use crate::store::meta::HostGuardResult;

// Each path in these lists is absolute, or relative to the home directory.

/// Files whose content and permissions are compared.
const WATCHED_BY_CONTENT: [&str; 5] = [
    ".beacon/endpoint/config.json",
    ".beacon/endpoint/otelcol.yaml",
    ".beacon/endpoint/install-manifest.json",
    "/etc/beacon/endpoint/config.json",
    "/Library/Application Support/Beacon/Endpoint/config.json",
];
/// Folders for which only existence and permissions are compared.
const WATCHED_BY_MODE: [&str; 4] = [
    ".beacon",
    ".beacon/endpoint/logs",
    "/opt/beacon",
    "/var/log/beacon-agent",
];
/// Folders of service definitions, in which the names of Beacon's entries are compared.
const WATCHED_BY_ENTRY_NAME: [&str; 4] = [
    ".config/systemd/user",
    "/etc/systemd/system",
    "Library/LaunchAgents",
    "/Library/LaunchDaemons",
];

const SERVICE_LISTING_TIMEOUT: Duration = Duration::from_secs(10);

/// The state of the host's files and services that no run may change.
pub struct HostSnapshot {
    /// A fingerprint of each watched path that exists.
    files: BTreeMap<PathBuf, String>,
    /// The names of Beacon's services. `None` if the host has a service manager that did not
    /// answer.
    services: Option<BTreeSet<String>>,
}

impl HostSnapshot {
    pub async fn take(home: &Path) -> Self {
        let services = list_beacon_services().await;
        Self {
            files: fingerprint_watched_files(home),
            services,
        }
    }

    /// Compares this snapshot with a later one. The result is `Partial` if no file changed, but the
    /// services could not be compared.
    pub fn compare(&self, after: &Self) -> HostGuardResult {
        let mut changes = Vec::new();

        let paths: BTreeSet<&PathBuf> = self.files.keys().chain(after.files.keys()).collect();
        for path in paths {
            let change = match (self.files.get(path), after.files.get(path)) {
                (None, _) => "created",
                (_, None) => "removed",
                (Some(old), Some(new)) if old != new => "changed",
                (Some(_), Some(_)) => continue,
            };
            changes.push(format!("{} was {change}", path.display()));
        }

        if let (Some(old), Some(new)) = (&self.services, &after.services) {
            for name in new.difference(old) {
                changes.push(format!("the service {name} appeared"));
            }
            for name in old.difference(new) {
                changes.push(format!("the service {name} went away"));
            }
        }

        if !changes.is_empty() {
            HostGuardResult::Changed(changes.join("; "))
        } else if self.services.is_some() && after.services.is_some() {
            HostGuardResult::Clean
        } else {
            HostGuardResult::Partial
        }
    }
}

fn is_beacon_name(name: &str) -> bool {
    name.to_lowercase().contains("beacon")
}

/// Returns, for each watched path that exists, a text that changes when the path does.
fn fingerprint_watched_files(home: &Path) -> BTreeMap<PathBuf, String> {
    let mut fingerprints = BTreeMap::new();

    let watched_paths = WATCHED_BY_CONTENT
        .iter()
        .chain(&HOST_AGENT_SETTINGS_PATHS)
        .chain(&WATCHED_BY_MODE);
    for name in watched_paths {
        let path = home.join(name);
        let Ok(metadata) = path.metadata() else {
            continue;
        };
        let is_content_watched = !WATCHED_BY_MODE.contains(name) && metadata.is_file();
        let content = is_content_watched.then(|| fingerprint_content(&path, &metadata));
        fingerprints.insert(path, format!("{:o} {content:?}", metadata.mode()));
    }

    for folder in WATCHED_BY_ENTRY_NAME {
        let Ok(entries) = std::fs::read_dir(home.join(folder)) else {
            continue;
        };
        for entry in entries.flatten() {
            if is_beacon_name(&entry.file_name().to_string_lossy()) {
                // Only the name is watched, so the fingerprint is empty.
                fingerprints.insert(entry.path(), String::new());
            }
        }
    }
    fingerprints
}

/// Returns a hash of the file, or a summary of its metadata if it cannot be read.
fn fingerprint_content(path: &Path, metadata: &Metadata) -> String {
    match std::fs::read(path) {
        Ok(content) => sha256(content),
        Err(_) => format!("{:?}", FileStamp::from_metadata(metadata)),
    }
}

/// Asks the host's service manager for Beacon's services. Returns `None` if it does not answer,
/// and an empty set if the host has no service manager.
async fn list_beacon_services() -> Option<BTreeSet<String>> {
    if cfg!(target_os = "macos") {
        let label_column = 2;
        run_service_listing("launchctl", &["list"], label_column).await
    } else if Path::new("/run/systemd/system").exists() {
        let arguments = [
            "list-units",
            "--all",
            "--plain",
            "--no-legend",
            "--type=service,socket,timer",
        ];
        let unit_column = 0;
        run_service_listing("systemctl", &arguments, unit_column).await
    } else {
        Some(BTreeSet::new())
    }
}

/// Runs a command that prints a table of services, and returns the names in `name_column` that
/// are Beacon's. Returns `None` if the command fails or times out.
async fn run_service_listing(
    program: &str,
    arguments: &[&str],
    name_column: usize,
) -> Option<BTreeSet<String>> {
    let mut command = tokio::process::Command::new(program);
    command
        .args(arguments)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let Ok(Ok(output)) = tokio::time::timeout(SERVICE_LISTING_TIMEOUT, command.output()).await
    else {
        return None;
    };
    if !output.status.success() {
        return None;
    }

    let names = String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| line.split_whitespace().nth(name_column))
        .filter(|name| is_beacon_name(name))
        .map(str::to_owned)
        .collect();
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns a snapshot of a host whose service manager behaves like the shell `script`.
    async fn snapshot_with_listing(script: &str) -> HostSnapshot {
        HostSnapshot {
            files: BTreeMap::new(),
            services: run_service_listing("sh", &["-c", script], 0).await,
        }
    }

    #[tokio::test]
    async fn services_are_compared_by_name_and_a_failed_listing_is_not_clean() {
        let before = snapshot_with_listing("echo cron.service runs beacon-sandbox").await;

        let no_services = snapshot_with_listing("true").await;
        assert_eq!(before.compare(&no_services), HostGuardResult::Clean);

        let failed_listing = snapshot_with_listing("exit 1").await;
        assert_eq!(before.compare(&failed_listing), HostGuardResult::Partial);

        let new_service = snapshot_with_listing("echo Beacon.service").await;
        assert_eq!(
            before.compare(&new_service),
            HostGuardResult::Changed("the service Beacon.service appeared".into())
        );
    }
}
