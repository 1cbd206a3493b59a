//! The scratch files in a guest through which the host and the agent's launch script communicate.

use crate::base::error::Result;
use crate::beacon::GUEST_TEMP_DIR;
use crate::guest::provider::{GuestConnection, GuestUser};

/// The name of the file that receives the agent's standard output.
pub const TRANSCRIPT_FILE: &str = "transcript";
/// The name of the file that receives the agent's standard error.
pub const STDERR_FILE: &str = "stderr";
/// The name of the file that lists the guest's processes just before the agent starts. Each line
/// has the form `PID (NAME)`.
pub const PROCESSES_BEFORE_FILE: &str = "before";
/// The name of the file that lists the guest's processes just after the agent ends.
pub const PROCESSES_AFTER_FILE: &str = "after";

/// The size limit for reading a file that should be small, such as settings or a process list.
pub const MAX_SMALL_FILE_BYTES: usize = 1 << 20;

/// Returns the full path in a guest of the scratch file with this name.
pub fn scratch_path(file_name: &str) -> String {
    format!("{GUEST_TEMP_DIR}/{file_name}")
}

/// Returns the path of the standard input of one of the agent's processes, counted from 0. The
/// input is a file that holds the only prompt, or a named pipe in an interactive conversation.
pub fn input_path(process_index: usize) -> String {
    scratch_path(&format!("input-{process_index}"))
}

/// Returns the path of the file in which the simulated user writes the id of the session to resume.
/// If the agent resumes by session id, the launch script starts this process only if the file
/// exists.
pub fn resume_file_path(process_index: usize) -> String {
    scratch_path(&format!("resume-{process_index}"))
}

/// Reads a small scratch file. Returns `None` if it does not exist.
pub async fn read_scratch_file(
    guest: &GuestConnection,
    file_name: &str,
) -> Result<Option<Vec<u8>>> {
    guest
        .read_file(&scratch_path(file_name), MAX_SMALL_FILE_BYTES)
        .await
}

/// Whether a file exists in the guest.
pub async fn has_file(guest: &GuestConnection, path: &str) -> Result<bool> {
    Ok(guest.read_file(path, 1).await?.is_some())
}

/// Writes a file that belongs to the Unix user `agent` and that every user can read.
pub async fn write_as_agent(guest: &GuestConnection, path: &str, content: &[u8]) -> Result<()> {
    guest
        .write_file(path, content, 0o644, GuestUser::Agent)
        .await
}
