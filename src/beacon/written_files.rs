//! The files that Beacon wrote besides its log, fetched to be searched for secrets.

use std::path::Path;

use super::GUEST_TEMP_DIR;
use crate::base::error::Result;
use crate::format::scenario::WORKDIR;
use crate::guest::provider::{Guest, GuestCommand, GuestUser, RELAY_COMMAND};

/// Where a scenario's own commands run, so that what they write is found.
pub const COMMAND_FOLDER: &str = "/var/tmp/beacon-sandbox/commands";

const OF_THE_USER: [&str; 4] = [
    "/home/agent/.beacon",
    "/home/agent/.config/systemd",
    super::ci::FOLDER,
    COMMAND_FOLDER,
];
const OF_ROOT: [&str; 4] = [
    "/root/.beacon",
    "/etc/beacon",
    "/var/lib/beacon",
    "/var/log/beacon-agent",
];

/// The content of `files.jsonl`.
pub async fn collect(guest: &Guest, user: GuestUser, log: &str) -> Result<Vec<u8>> {
    let folders = OF_THE_USER
        .into_iter()
        .chain(OF_ROOT.into_iter().filter(|_| user == GuestUser::Root));
    // A folder that holds the agent's own files is not Beacon's.
    let beside_log = Path::new(log)
        .parent()
        .filter(|folder| !Path::new(WORKDIR).starts_with(folder));
    let beside_log = beside_log
        .and_then(Path::to_str)
        .filter(|folder| !Path::new(GUEST_TEMP_DIR).starts_with(folder));
    let command =
        GuestCommand::new(user, RELAY_COMMAND).args(["-c", include_str!("written.py"), log]);
    Ok(guest
        .run_checked(
            "cannot fetch Beacon's files",
            &command.args(folders.chain(beside_log)),
        )
        .await?
        .stdout)
}
