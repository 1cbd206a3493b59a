//! Remembers what a write did to some of the user's files, so that it can be taken back exactly.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::user_file;

/// What was at one path at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
struct FileSnapshot {
    /// Where the path points, if it is a symbolic link.
    link_target: Option<PathBuf>,
    /// `None` if there is no file.
    content: Option<(Vec<u8>, Permissions)>,
}

impl FileSnapshot {
    fn read(path: &Path) -> Result<Self> {
        let content = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            result => result.and_then(|bytes| Ok(Some((bytes, path.metadata()?.permissions())))),
        };
        Ok(Self {
            link_target: path.read_link().ok(),
            content: content.context(format!("cannot read {}", path.display()))?,
        })
    }
}

/// One file that a write has created, changed or deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RewrittenFile {
    pub path: PathBuf,
    before: FileSnapshot,
    after: FileSnapshot,
}

impl RewrittenFile {
    /// Whether undoing the write deletes the file.
    pub fn is_new(&self) -> bool {
        self.before.content.is_none()
    }

    fn restore(&self) -> Result<()> {
        let failure = || format!("cannot restore {}", self.path.display());
        if let Some(target) = &self.before.link_target
            && !self.path.is_symlink()
        {
            std::os::unix::fs::symlink(target, &self.path).context(failure())?;
        }
        if FileSnapshot::read(&self.path)? == self.before {
            return Ok(());
        }
        match &self.before.content {
            Some((bytes, permissions)) => {
                user_file::replace(&self.path, bytes)?;
                fs::set_permissions(&self.path, permissions.clone()).context(failure())
            }
            None => remove_behind_links(&self.path).context(failure()),
        }
    }
}

/// Deletes the file that `path` leads to, and leaves any link to it.
fn remove_behind_links(path: &Path) -> io::Result<()> {
    fs::remove_file(path.canonicalize()?)
}

/// A write that can be undone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UndoableWrite {
    pub files: Vec<RewrittenFile>,
    /// The folders that the write may have created, each before its parent.
    new_folders: Vec<PathBuf>,
}

impl UndoableWrite {
    /// Calls `write`, which must change no file other than `paths`. If it fails halfway, what it had
    /// written is taken back.
    pub fn record<T>(paths: &[PathBuf], write: impl FnOnce() -> Result<T>) -> Result<(T, Self)> {
        let mut record = Self::default();
        let mut snapshots = Vec::new();
        for path in paths {
            snapshots.push((path, FileSnapshot::read(path)?));
            let missing_folders = path.ancestors().skip(1).filter(|folder| !folder.exists());
            record
                .new_folders
                .extend(missing_folders.map(Path::to_owned));
        }
        record.new_folders.sort_by(|left, right| right.cmp(left));
        record.new_folders.dedup();

        let result = write();
        for (path, before) in snapshots {
            let after = FileSnapshot::read(path)?;
            if after != before {
                record.files.push(RewrittenFile {
                    path: path.clone(),
                    before,
                    after,
                });
            }
        }
        match result {
            Ok(value) => Ok((value, record)),
            Err(error) => {
                // The first error says more than one that follows from it.
                let _ = record.undo();
                Err(error)
            }
        }
    }

    /// Puts every file back as it was. Changes nothing if any of them has been edited since.
    pub fn undo(&self) -> Result<()> {
        for file in &self.files {
            let current = FileSnapshot::read(&file.path)?;
            if current != file.after && current != file.before {
                let message = format!(
                    "{} has been edited since, so nothing was undone",
                    file.path.display()
                );
                return Err(UserError::new(message)
                    .with_fix("revert that edit and undo again, or change the files by hand"));
            }
        }
        for file in &self.files {
            file.restore()?;
        }
        for folder in &self.new_folders {
            // This fails, as it should, if the user has put something in the folder.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn undoing_restores_bytes_modes_and_links_and_removes_what_was_created() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["edited", "deleted", "link", "new/deep/file", "untouched"]
            .map(|name| folder.path().join(name));
        let [edited, deleted, link, created, _] = &paths;
        fs::write(edited, b"\xef\xbb\xbfold\r\n").unwrap();
        fs::write(deleted, "mine").unwrap();
        fs::set_permissions(deleted, Permissions::from_mode(0o600)).unwrap();
        fs::write(folder.path().join("target"), "shared").unwrap();
        symlink("target", link).unwrap();
        let read_all = || {
            paths
                .each_ref()
                .map(|path| FileSnapshot::read(path).unwrap())
        };
        let before = read_all();

        let ((), write) = UndoableWrite::record(&paths, || {
            fs::remove_file(deleted).unwrap();
            fs::remove_file(link).unwrap();
            user_file::replace(edited, b"new")?;
            user_file::replace(created, b"new")
        })
        .unwrap();
        assert_eq!(write.files.len(), 4);

        write.undo().unwrap();
        assert_eq!(read_all(), before);
        assert!(!folder.path().join("new").exists());
    }

    #[test]
    fn an_edit_made_since_stops_the_whole_undo() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["first", "second"].map(|name| folder.path().join(name));
        let ((), write) = UndoableWrite::record(&paths, || {
            user_file::replace(&paths[0], b"ours")?;
            user_file::replace(&paths[1], b"ours")
        })
        .unwrap();
        fs::write(&paths[1], "the user's").unwrap();

        let error = write.undo().unwrap_err();
        assert!(error.what.contains("second has been edited since"));
        assert_eq!(fs::read(&paths[0]).unwrap(), b"ours");
        assert_eq!(fs::read(&paths[1]).unwrap(), b"the user's");
    }

    #[test]
    fn a_write_that_fails_halfway_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [folder.path().join("first")];
        let result = UndoableWrite::record(&paths, || -> Result<()> {
            user_file::replace(&paths[0], b"ours")?;
            Err(UserError::new("the disk is full"))
        });
        assert_eq!(result.unwrap_err().what, "the disk is full");
        assert!(!paths[0].exists());
    }
}
