//! Small things asked of this machine.

use std::io::Write;
use std::num::NonZeroUsize;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::base::error::{ErrorContext, Result};

pub fn cpu_count() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// The executable that PATH gives for a name.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let executable = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
    };
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(executable)
}

/// A file in the folder of `path`, which is made if need be, to be renamed to it when complete.
pub fn create_temp_file_beside(path: &Path) -> Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)
        .and_then(|()| {
            tempfile::Builder::new()
                .prefix(".partial-")
                .tempfile_in(folder)
        })
        .context(format!("cannot write in {}", folder.display()))
}

/// For a file of our own. Readers see the old content or the new, never a part.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let mut draft = create_temp_file_beside(path)?;
    let written = draft
        .write_all(content)
        .and_then(|()| Ok(draft.persist(path)?));
    written
        .map(drop)
        .context(format!("cannot write {}", path.display()))
}

/// Kills a child and all that it started, when dropped.
pub struct ProcessGroupGuard(Option<rustix::process::Pid>);

impl ProcessGroupGuard {
    pub fn spawn(
        command: &mut tokio::process::Command,
    ) -> std::io::Result<(tokio::process::Child, Self)> {
        let child = command.process_group(0).spawn()?;
        let leader = child
            .id()
            .and_then(|pid| rustix::process::Pid::from_raw(pid.try_into().ok()?));
        Ok((child, Self(leader)))
    }

    /// For a child that has ended by itself, whose daemons are not ours to stop.
    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for ProcessGroupGuard {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
    }
}
