//! The fixed paths and accounts of a guest, the disposable Linux machine that a scenario runs in.

use std::path::{Path, PathBuf};

/// The home directory of the guest's Unix user `agent`, who runs the coding agent.
pub const AGENT_HOME: &str = "/home/agent";

/// The numeric user id of the guest's user `agent`.
pub const AGENT_UID: u32 = 1001;

/// The coding agent's work directory in a Linux guest.
pub const WORKDIR: &str = "/home/agent/work";

/// The guest folder that holds the build of Beacon which a scenario upgrades from.
pub const EARLIER_BUILD_DIRECTORY: &str = "/opt/beacon/earlier";

/// Returns the git branch that `directory` is on when a guest starts, or `None` if the directory
/// is outside the guest's sample repository.
pub fn initial_git_branch(directory: &str) -> Option<&'static str> {
    let is_in_sample_repository = Path::new(directory).starts_with(format!("{WORKDIR}/repo"));
    is_in_sample_repository.then_some("main")
}

/// Makes a path from a script absolute. `~/` stands for [`AGENT_HOME`], and any other relative path
/// starts at `session_directory`. `..` is not resolved.
pub fn absolute_guest_path(path: &str, session_directory: &str) -> String {
    let joined = match path.strip_prefix("~/") {
        Some(under_home) => Path::new(AGENT_HOME).join(under_home),
        None => Path::new(session_directory).join(path),
    };
    let normalized: PathBuf = joined.components().collect();
    normalized.to_string_lossy().into_owned()
}
