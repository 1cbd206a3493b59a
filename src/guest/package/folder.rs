//! Keeps an unpacked tar archive in the cache, for native guests to share. They see it read-only,
//! so no run can affect another.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::bundle::plain_relative_path;
use crate::base::cache;
use crate::base::error::{ErrorContext, Result};

/// The mode of every file and folder, whatever the user's umask.
const SHARED_MODE: u32 = 0o755;

/// How much a folder holds. It is noted once the folder is complete, and shows later whether files
/// have been lost.
#[derive(Default, PartialEq, Eq, Serialize, Deserialize)]
struct FolderContentSize {
    file_count: u64,
    bytes: u64,
}

impl FolderContentSize {
    fn measure(folder: &Path) -> io::Result<Self> {
        let mut size = Self::default();
        let mut pending_folders = vec![folder.to_owned()];
        while let Some(folder) = pending_folders.pop() {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    pending_folders.push(entry.path());
                } else {
                    size.file_count += 1;
                    size.bytes += entry.metadata()?.len();
                }
            }
        }
        Ok(size)
    }
}

fn size_note_path(folder: &Path) -> PathBuf {
    folder.with_extension("json")
}

/// Whether `folder` was unpacked completely, and still has all of its files.
pub fn is_unpacked(folder: &Path) -> bool {
    let noted_size: Option<FolderContentSize> = cache::read_cached_json(&size_note_path(folder));
    noted_size.is_some() && noted_size == FolderContentSize::measure(folder).ok()
}

/// Replaces `folder` with the files and symbolic links of a tar archive. The caller must hold the
/// lock of the folder above it.
pub fn unpack(archive: impl Read, folder: &Path) -> Result<()> {
    let size = replace_folder(archive, folder).context(format!(
        "cannot unpack the package into {}",
        folder.display()
    ))?;
    cache::write_cached_json(&size_note_path(folder), &size)
}

fn replace_folder(archive: impl Read, folder: &Path) -> io::Result<FolderContentSize> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    create_shared_folders(folder, Path::new(""))?;

    let mut links = Vec::new();
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let Some(path) = plain_relative_path(&entry.path()?) else {
            continue;
        };
        let entry_type = entry.header().entry_type();
        if entry_type.is_dir() {
            create_shared_folders(folder, &path)?;
            continue;
        }

        create_shared_folders(folder, path.parent().unwrap_or(Path::new("")))?;
        if entry_type.is_file() {
            let mut file = File::create(folder.join(path))?;
            io::copy(&mut entry, &mut file)?;
            file.set_permissions(Permissions::from_mode(SHARED_MODE))?;
        } else if entry_type.is_symlink()
            && let Some(target) = entry.link_name()?
        {
            links.push((target.into_owned(), folder.join(path)));
        }
    }

    // Every parent is a real folder by now, so nothing is ever written through a link.
    for (target, path) in links {
        symlink(target, path)?;
    }
    FolderContentSize::measure(folder)
}

fn create_shared_folders(root: &Path, relative_path: &Path) -> io::Result<()> {
    let folder = root.join(relative_path);
    if folder.is_dir() {
        return Ok(());
    }
    if let Some(parent) = relative_path.parent() {
        create_shared_folders(root, parent)?;
    }
    fs::create_dir(&folder)?;
    fs::set_permissions(&folder, Permissions::from_mode(SHARED_MODE))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn append(builder: &mut tar::Builder<Vec<u8>>, path: &str, link_target: Option<&Path>) {
        let mut header = tar::Header::new_gnu();
        header.set_size(0);
        match link_target {
            Some(target) => {
                header.set_entry_type(tar::EntryType::Symlink);
                builder.append_link(&mut header, path, target).unwrap();
            }
            None => builder.append_data(&mut header, path, io::empty()).unwrap(),
        }
    }

    #[test]
    fn nothing_is_written_through_a_link() {
        let temp = tempfile::tempdir().unwrap();
        let outside = temp.path().join("outside");
        fs::create_dir(&outside).unwrap();
        let mut builder = tar::Builder::new(Vec::new());
        append(&mut builder, "link", Some(&outside));
        append(&mut builder, "link/file", None);

        let folder = temp.path().join("unpacked");
        assert!(unpack(&builder.into_inner().unwrap()[..], &folder).is_err());
        assert_eq!(outside.read_dir().unwrap().count(), 0);
        assert!(!is_unpacked(&folder));
    }

    #[test]
    fn a_folder_that_has_lost_a_file_is_not_unpacked() {
        let temp = tempfile::tempdir().unwrap();
        let mut builder = tar::Builder::new(Vec::new());
        append(&mut builder, "a/b", None);

        let folder = temp.path().join("unpacked");
        unpack(&builder.into_inner().unwrap()[..], &folder).unwrap();
        assert!(is_unpacked(&folder));
        fs::remove_file(folder.join("a/b")).unwrap();
        assert!(!is_unpacked(&folder));
    }
}
