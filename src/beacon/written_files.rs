//! Fetches the files that Beacon wrote in a guest (the disposable Linux machine of a run) besides
//! its log. The judge, which later checks the saved run, searches them for secrets.

use std::path::Path;

use super::{GUEST_TEMP_DIR, ci};
use crate::base::error::Result;
use crate::format::scenario::WORKDIR;
use crate::guest::provider::{GUEST_PYTHON_COMMAND, GuestCommand, GuestConnection, GuestUser};

/// The guest's folder in which a scenario's own Beacon commands run, so that we find what they
/// write.
pub const COMMAND_FOLDER: &str = "/var/tmp/beacon-sandbox/commands";

/// The folders in which Beacon writes when the Unix user `agent` runs it.
const USER_FOLDERS: [&str; 4] = [
    "/home/agent/.beacon",
    "/home/agent/.config/systemd",
    ci::FOLDER,
    COMMAND_FOLDER,
];

/// The further folders in which Beacon writes when root runs it.
const ROOT_FOLDERS: [&str; 4] = [
    "/root/.beacon",
    "/etc/beacon",
    "/var/lib/beacon",
    "/var/log/beacon-agent",
];

/// Reads Beacon's files as `user`, except for the log at `log_path`. Returns the content of a run's
/// `files.jsonl`, which has one line of JSON for each file.
pub async fn collect(guest: &GuestConnection, user: GuestUser, log_path: &str) -> Result<Vec<u8>> {
    let mut folders = USER_FOLDERS.to_vec();
    if user == GuestUser::Root {
        folders.extend(ROOT_FOLDERS);
    }
    if let Some(log_folder) = dedicated_log_folder(log_path) {
        folders.push(log_folder);
    }

    let command = GuestCommand::new(user, GUEST_PYTHON_COMMAND)
        .args(["-c", include_str!("written.py"), log_path])
        .args(folders);
    let output = guest
        .run_checked(
            "cannot fetch the files that Beacon wrote in the guest",
            &command,
        )
        .await?;
    Ok(output.stdout)
}

/// Returns the folder that the log is in. Returns `None` if that folder also holds the agent's work
/// or our own files, which must not be taken for Beacon's.
fn dedicated_log_folder(log_path: &str) -> Option<&str> {
    let folder = Path::new(log_path).parent()?;
    let holds_other_files =
        Path::new(WORKDIR).starts_with(folder) || Path::new(GUEST_TEMP_DIR).starts_with(folder);
    if holds_other_files {
        return None;
    }
    folder.to_str()
}
