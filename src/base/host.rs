//! Helpers for the host, the machine that this program runs on: finding programs, replacing files
//! atomically and stopping child processes.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

use crate::base::error::{ErrorContext, Result};

/// The start of the name of a file that is still being written, and is renamed when complete.
pub(super) const TEMP_FILE_PREFIX: &str = ".partial-";
/// The permission bits that let the owner, the group or others execute a file.
const EXECUTE_BITS: u32 = 0o111;

/// Returns how many CPUs this process may use, or 1 if that is unknown.
pub fn cpu_count() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// Returns the first executable with this name on `PATH`, or `None` if there is none.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH")?;
    std::env::split_paths(&search_path)
        .map(|folder| folder.join(name))
        .find(|path| is_executable_file(path))
}

fn is_executable_file(path: &Path) -> bool {
    let Ok(metadata) = path.metadata() else {
        return false;
    };
    metadata.is_file() && metadata.permissions().mode() & EXECUTE_BITS != 0
}

/// Creates a temporary file in the folder of `path`, so that it can be renamed to `path` once it is
/// complete. The folder is created if necessary.
pub fn create_temp_file_beside(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let cannot_write = format!("cannot write in {}", folder.display());
    std::fs::create_dir_all(folder).context(&cannot_write)?;
    tempfile::Builder::new()
        .prefix(TEMP_FILE_PREFIX)
        .tempfile_in(folder)
        .context(&cannot_write)
}

/// Replaces a file so that readers see either the old content or the new, and never a part.
///
/// Use this only for files that this program owns: it does not preserve links, mode or owner.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let temp_file = create_temp_file_beside(path)?;
    write_and_rename(temp_file, content, path).context(format!("cannot write {}", path.display()))
}

fn write_and_rename(mut temp_file: NamedTempFile, content: &[u8], path: &Path) -> io::Result<()> {
    temp_file.write_all(content)?;
    temp_file.persist(path)?;
    Ok(())
}

/// A guard that, when dropped, kills a child process and every process that the child started.
pub struct ProcessGroupGuard {
    /// The id of the child, which leads the process group. `None` once the guard is disarmed.
    leader: Option<Pid>,
}

impl ProcessGroupGuard {
    /// Starts `command` in a new process group. Returns the child and the guard for its group.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.process_group(0).spawn()?;
        let leader = child
            .id()
            .and_then(|pid| i32::try_from(pid).ok())
            .and_then(Pid::from_raw);
        Ok((child, Self { leader }))
    }

    /// Drops the guard without killing anything. Call this when the child has ended by itself,
    /// because any daemons that it started are not ours to stop.
    pub fn disarm(mut self) {
        self.leader = None;
    }
}

impl Drop for ProcessGroupGuard {
    fn drop(&mut self) {
        if let Some(leader) = self.leader {
            // An error normally means that the whole group has already exited.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
