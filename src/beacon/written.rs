//! The files that Beacon wrote besides its log, fetched to be searched for secrets.

use std::path::Path;

use super::SCRATCH;
use crate::base::problem::Result;
use crate::format::scenario::WORKDIR;
use crate::guest::provider::{Command, Guest, RELAY_COMMAND, User};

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
pub async fn collect(guest: &Guest, user: User, log: &str) -> Result<Vec<u8>> {
    let folders = OF_THE_USER
        .into_iter()
        .chain(OF_ROOT.into_iter().filter(|_| user == User::Root));
    // A folder that holds the agent's own files is not Beacon's.
    let beside_log = Path::new(log)
        .parent()
        .filter(|folder| !Path::new(WORKDIR).starts_with(folder));
    let beside_log = beside_log
        .and_then(Path::to_str)
        .filter(|folder| !Path::new(SCRATCH).starts_with(folder));
    let command = Command::new(user, RELAY_COMMAND).args(["-c", include_str!("written.py"), log]);
    Ok(guest
        .require(
            "cannot fetch Beacon's files",
            &command.args(folders.chain(beside_log)),
        )
        .await?
        .stdout)
}
