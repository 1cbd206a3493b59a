//! Small things asked of this machine.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::problem::{Context, Result};

/// The executable that PATH gives for a name.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let executable =
        |path: &PathBuf| path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0);
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(executable)
}

/// A file in the folder of `path`, which is made if need be, to be renamed to it when complete.
pub fn draft_of(path: &Path) -> Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(".partial-").tempfile_in(folder))
        .context(format!("cannot write in {}", folder.display()))
}

/// Readers see the old content or the new, never a part.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let mut draft = draft_of(path)?;
    let written = draft.write_all(content).and_then(|()| Ok(draft.persist(path)?));
    written.map(drop).context(format!("cannot write {}", path.display()))
}
