//! Writes the files that belong to the user: the config, scenarios, reports, and the YAML files
//! that declare known faults and intended changes.
//!
//! A write that fails, for example on a full disk, leaves the file as it was. A file that is
//! replaced keeps its links, its mode and its owner.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::error::{ErrorContext, Result, SuggestFix, UserError};
use super::file::read_text;
use super::host::TEMP_FILE_PREFIX;
use super::lock::FolderLock;

/// A chain of this many symbolic links is taken for a loop.
const MAX_SYMLINK_DEPTH: usize = 40;
/// The mode of a new file, before the umask narrows it.
const NEW_FILE_MODE: u32 = 0o666;
/// The mode of a temporary file until it is given the mode of the file that it replaces.
const OWNER_ONLY_MODE: u32 = 0o600;
const WRITE_ADVICE: &str = "free some space, or make the file and its folder writable";

/// Replaces the content of a file, creating the file if necessary. If `path` is a stream, such as
/// `/dev/stdout` or a pipe, the content is appended to it.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    write_file_or_stream(path, content)
        .context(format!("cannot write {}", path.display()))
        .suggest_fix(WRITE_ADVICE)
}

fn write_file_or_stream(path: &Path, content: &[u8]) -> io::Result<()> {
    match resolve_regular_file(path)? {
        Some(target) => replace_regular_file(&target, content),
        None => File::options().append(true).open(path)?.write_all(content),
    }
}

/// Creates a file, and fails if the path already exists.
pub fn create(path: &Path, content: &[u8]) -> Result<()> {
    let was_created = create_if_absent(path, content)?;
    if !was_created {
        return Err(UserError::new(format!("{} already exists", path.display()))
            .with_fix("move that file, or choose another name"));
    }
    Ok(())
}

/// Creates a file and returns true. If the path already exists, writes nothing and returns false.
pub fn create_if_absent(path: &Path, content: &[u8]) -> Result<bool> {
    let created = create_missing(&[(path.to_owned(), content)])?;
    Ok(!created.is_empty())
}

/// Creates each of `files`, given as a path and its content, that does not exist yet. Returns the
/// paths that were created. If the disk has no room for all of them, none is created.
pub fn create_missing(files: &[(PathBuf, &[u8])]) -> Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    for (path, content) in files {
        let exists = path.symlink_metadata().is_ok();
        if !exists {
            let temp_file = write_temp_file(path, content, None)
                .map_err(|error| creation_error(path, &error))?;
            written.push((path, temp_file.into_temp_path()));
        }
    }

    let mut created = Vec::new();
    for (path, temp_path) in written {
        match temp_path.persist_noclobber(path) {
            Ok(()) => created.push(path.clone()),
            // Another process created the file after the check above, and its version is kept.
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {}
            Err(failure) => return Err(creation_error(path, &failure.error)),
        }
    }
    Ok(created)
}

fn creation_error(path: &Path, cause: &io::Error) -> UserError {
    UserError::from_error(cause)
        .with_context(format!("cannot create {}", path.display()))
        .with_fix(WRITE_ADVICE)
}

/// Rewrites a text file while holding a lock that excludes other instances of this program.
///
/// `change` receives the current text, which is empty if the file does not exist, and returns the
/// new text. Windows line endings are preserved. If another program saves the file in the meantime,
/// its version is kept and this function fails. The file is always written as UTF-8 without a byte
/// order mark, even if it was UTF-16.
pub fn edit(path: &Path, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
    let target = resolve_regular_file(path).context(format!("cannot write {}", path.display()))?;
    let _lock = FolderLock::acquire_for_edit(parent_folder(target.as_deref().unwrap_or(path)))?;

    let original_bytes = std::fs::read(path).ok();
    let original_text = if path.exists() {
        read_text(path)?
    } else {
        String::new()
    };

    let mut new_text = change(&original_text)?;
    if original_bytes.as_deref().is_some_and(has_crlf) {
        new_text = new_text.replace('\n', "\r\n");
    }

    // A text editor does not take our lock, so it may have saved the file since we read it.
    if std::fs::read(path).ok() != original_bytes {
        let message = format!(
            "{} was changed by another program meanwhile, so it was not overwritten",
            path.display()
        );
        return Err(UserError::new(message).with_fix("try again"));
    }
    replace(path, new_text.as_bytes())
}

fn has_crlf(bytes: &[u8]) -> bool {
    bytes.windows(2).any(|pair| pair == b"\r\n")
}

/// Follows symbolic links, and returns the path of the file that they lead to, which may not exist
/// yet. Returns `None` for anything other than a regular file, such as `/dev/stdout` or a pipe.
pub fn resolve_regular_file(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut target = path.to_owned();
    for _ in 0..MAX_SYMLINK_DEPTH {
        // These paths name an open descriptor, even when it is redirected to a regular file.
        if target.starts_with("/proc") || target.starts_with("/dev/fd") {
            return Ok(None);
        }
        let Ok(metadata) = target.symlink_metadata() else {
            return Ok(Some(target));
        };
        if metadata.is_file() {
            return Ok(Some(target));
        }
        if !metadata.is_symlink() {
            return Ok(None);
        }
        target = parent_folder(&target).join(target.read_link()?);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// Returns the folder that contains `path`, which is `.` for a bare file name.
fn parent_folder(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if folder != Path::new("") => folder,
        _ => Path::new("."),
    }
}

/// Replaces a file with an atomic rename where that is possible, and otherwise in place.
fn replace_regular_file(target: &Path, content: &[u8]) -> io::Result<()> {
    // Opening for writing fails if the user has made the file read-only. A rename would not.
    let existing = match File::options().write(true).open(target) {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return replace_by_rename(target, content, None);
        }
        Err(error) => return Err(error),
    };

    let metadata = existing.metadata()?;
    // A rename would leave the file's other hard links with the old content.
    if metadata.nlink() > 1 {
        return overwrite_in_place(&existing, content);
    }
    match replace_by_rename(target, content, Some(&metadata)) {
        Err(error) if is_rename_refused(&error) => overwrite_in_place(&existing, content),
        result => result,
    }
}

/// Returns whether the error means that the file is a mount point, has another owner, or is in a
/// folder that we may not change.
fn is_rename_refused(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::ResourceBusy | ErrorKind::PermissionDenied
    )
}

fn replace_by_rename(target: &Path, content: &[u8], replaced: Option<&Metadata>) -> io::Result<()> {
    let temp_file = write_temp_file(target, content, replaced)?;
    temp_file.persist(target)?;
    Ok(())
}

/// Writes `content` to a temporary file beside `target`, and flushes it to disk. The file takes its
/// mode and owner from `replaced`, the metadata of the file that it will replace, if there is one.
fn write_temp_file(
    target: &Path,
    content: &[u8],
    replaced: Option<&Metadata>,
) -> io::Result<NamedTempFile> {
    let folder = parent_folder(target);
    std::fs::create_dir_all(folder)?;
    let initial_mode = match replaced {
        Some(_) => OWNER_ONLY_MODE,
        None => NEW_FILE_MODE,
    };
    let temp_file = tempfile::Builder::new()
        .prefix(TEMP_FILE_PREFIX)
        .permissions(Permissions::from_mode(initial_mode))
        .tempfile_in(folder)?;

    let mut file = temp_file.as_file();
    if let Some(replaced) = replaced {
        fchown(file, Some(replaced.uid()), Some(replaced.gid()))?;
        file.set_permissions(replaced.permissions())?;
    }
    file.write_all(content)?;
    file.sync_data()?;
    Ok(temp_file)
}

/// Replaces the content of an open file. The part that extends the file is written first, so that a
/// full disk leaves the old content unchanged.
fn overwrite_in_place(file: &File, content: &[u8]) -> io::Result<()> {
    let old_length = file.metadata()?.len();
    let overlap_length = usize::try_from(old_length)
        .unwrap_or(usize::MAX)
        .min(content.len());
    let (overlap, extension) = content.split_at(overlap_length);

    if let Err(error) = file.write_all_at(extension, old_length) {
        file.set_len(old_length)?;
        return Err(error);
    }
    file.write_all_at(overlap, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn replacing_a_file_preserves_its_links_and_mode() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("target");
        let symbolic_link = folder.path().join("symbolic-link");
        let hard_link = folder.path().join("hard-link");

        symlink("target", &symbolic_link).unwrap();
        replace(&symbolic_link, b"made through a dangling link").unwrap();
        fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
        replace(&symbolic_link, b"second").unwrap();
        assert!(symbolic_link.is_symlink());
        assert_eq!(fs::read(&target).unwrap(), b"second");
        assert_eq!(target.metadata().unwrap().mode() & 0o777, 0o640);

        fs::hard_link(&target, &hard_link).unwrap();
        for content in ["longer than the second", "short"] {
            replace(&symbolic_link, content.as_bytes()).unwrap();
            assert_eq!(fs::read_to_string(&hard_link).unwrap(), content);
        }
    }

    #[test]
    fn creating_never_overwrites_an_existing_file() {
        let folder = tempfile::tempdir().unwrap();
        let existing = folder.path().join("existing");
        let missing = folder.path().join("missing");
        fs::write(&existing, "edited").unwrap();

        let error = create(&existing, b"ours").unwrap_err();
        assert!(error.what.ends_with("exists"));

        let created =
            create_missing(&[(existing.clone(), b"ours"), (missing.clone(), b"ours")]).unwrap();
        assert_eq!(created, [missing]);
        assert_eq!(fs::read(&existing).unwrap(), b"edited");
    }

    #[test]
    fn concurrent_edits_are_all_applied_and_keep_the_line_endings() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("list");
        fs::write(path, "first\r\n").unwrap();

        std::thread::scope(|scope| {
            for number in 0..8 {
                scope.spawn(move || edit(path, |text| Ok(format!("{text}{number}\n"))).unwrap());
            }
        });
        assert_eq!(fs::read_to_string(path).unwrap().matches("\r\n").count(), 9);
    }

    #[test]
    fn a_save_by_the_user_during_an_edit_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");

        let result = edit(&path, |_| {
            fs::write(&path, "the user's").unwrap();
            Ok("ours".to_owned())
        });
        assert!(
            result
                .unwrap_err()
                .what
                .contains("changed by another program")
        );
        assert_eq!(fs::read(&path).unwrap(), b"the user's");
    }
}
