//! Writing the files that belong to the user: config, gaps, mappings, scenarios and reports.
//!
//! A write that fails, as on a full disk, leaves the file as it was. A file keeps its links, its mode and its owner.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::error::{ErrorContext, Result, SuggestFix, UserError};
use super::file::read_text;
use super::lock::FolderLock;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
const WRITE_ADVICE: &str = "free some space, or make the file and its folder writable";

/// Gives a file this content, and creates it if need be.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || match resolve_regular_file(path)? {
        Some(target) => replace_regular(&target, content),
        None => File::options().append(true).open(path)?.write_all(content),
    };
    write()
        .context(format!("cannot write {}", path.display()))
        .suggest_fix(WRITE_ADVICE)
}

/// Creates a file, and fails if the name is taken.
pub fn create(path: &Path, content: &[u8]) -> Result<()> {
    if create_if_absent(path, content)? {
        return Ok(());
    }
    Err(UserError::new(format!("{} exists", path.display()))
        .with_fix("move that file, or choose another name"))
}

/// Creates a file. Returns false, having written nothing, if the name is taken.
pub fn create_if_absent(path: &Path, content: &[u8]) -> Result<bool> {
    Ok(!create_missing(&[(path.to_owned(), content)])?.is_empty())
}

/// Creates those of these files that do not exist, and returns their paths. If there is no room for all, none appears.
pub fn create_missing(files: &[(PathBuf, &[u8])]) -> Result<Vec<PathBuf>> {
    let cannot_create = |path: &Path| format!("cannot create {}", path.display());
    let mut drafts = Vec::new();
    for (path, content) in files {
        if path.symlink_metadata().is_err() {
            let draft = write_draft(path, content, None)
                .context(cannot_create(path))
                .suggest_fix(WRITE_ADVICE)?;
            drafts.push((path, draft.into_temp_path()));
        }
    }
    let mut created = Vec::new();
    for (path, draft) in drafts {
        match draft.persist_noclobber(path) {
            Ok(()) => created.push(path.clone()),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {}
            Err(failure) => {
                return Err(failure.error)
                    .context(cannot_create(path))
                    .suggest_fix(WRITE_ADVICE);
            }
        }
    }
    Ok(created)
}

/// Changes a text file, taking turns with other instances. `change` gets an empty text for a file that does not exist.
pub fn edit(path: &Path, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
    let target = resolve_regular_file(path).context(format!("cannot write {}", path.display()))?;
    let _lock = FolderLock::acquire_for_edit(folder_of(target.as_deref().unwrap_or(path)))?;
    let original = std::fs::read(path).ok();
    let earlier = if path.exists() {
        read_text(path)?
    } else {
        String::new()
    };
    let mut text = change(&earlier)?;
    if original
        .as_ref()
        .is_some_and(|bytes| bytes.windows(2).any(|pair| pair == b"\r\n"))
    {
        text = text.replace('\n', "\r\n");
    }
    // An editor does not take our lock.
    if std::fs::read(path).ok() != original {
        return Err(UserError::new(format!(
            "{} was saved meanwhile, so it was left",
            path.display()
        ))
        .with_fix("try again"));
    }
    replace(path, text.as_bytes())
}

/// Where a path's symbolic links lead, which may not exist yet. `None` for a stream, such as `/dev/stdout` or a pipe.
pub fn resolve_regular_file(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut target = path.to_owned();
    for _ in 0..MOST_LINKS {
        // These name a descriptor that is already open, even when it is redirected to a regular file.
        if target.starts_with("/proc") || target.starts_with("/dev/fd") {
            return Ok(None);
        }
        match target.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                target = folder_of(&target).join(target.read_link()?)
            }
            Ok(found) if !found.is_file() => return Ok(None),
            _ => return Ok(Some(target)),
        }
    }
    Err(io::Error::other("its links form a loop"))
}

fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if folder != Path::new("") => folder,
        _ => Path::new("."),
    }
}

fn replace_regular(target: &Path, content: &[u8]) -> io::Result<()> {
    // Opening it for writing refuses a file that the user has made read-only, which a rename would not.
    let existing = match File::options().write(true).open(target) {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return rename_over(target, content, None);
        }
        Err(error) => return Err(error),
    };
    let metadata = existing.metadata()?;
    if metadata.nlink() > 1 {
        return overwrite(&existing, content);
    }
    match rename_over(target, content, Some(&metadata)) {
        // The file is a mount point, has another owner, or is in a folder that we may not change.
        Err(error)
            if [ErrorKind::ResourceBusy, ErrorKind::PermissionDenied].contains(&error.kind()) =>
        {
            overwrite(&existing, content)
        }
        renamed => renamed,
    }
}

fn rename_over(target: &Path, content: &[u8], earlier: Option<&Metadata>) -> io::Result<()> {
    write_draft(target, content, earlier)?.persist(target)?;
    Ok(())
}

/// A complete copy beside `target`, with the mode and the owner of the file that it will replace.
fn write_draft(
    target: &Path,
    content: &[u8],
    earlier: Option<&Metadata>,
) -> io::Result<NamedTempFile> {
    let folder = folder_of(target);
    std::fs::create_dir_all(folder)?;
    // The umask narrows the mode of a new file.
    let mode = Permissions::from_mode(if earlier.is_some() { 0o600 } else { 0o666 });
    let draft = tempfile::Builder::new()
        .prefix(".partial-")
        .permissions(mode)
        .tempfile_in(folder)?;
    let mut file = draft.as_file();
    if let Some(earlier) = earlier {
        fchown(file, Some(earlier.uid()), Some(earlier.gid()))?;
        file.set_permissions(earlier.permissions())?;
    }
    file.write_all(content)?;
    file.sync_data()?;
    Ok(draft)
}

/// For a file that a rename would cut off from its other names. It grows first, so a full disk changes nothing.
fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    let old_length = file.metadata()?.len();
    let kept_length = usize::try_from(old_length)
        .unwrap_or(usize::MAX)
        .min(content.len());
    let (head, tail) = content.split_at(kept_length);
    if let Err(error) = file.write_all_at(tail, old_length) {
        file.set_len(old_length)?;
        return Err(error);
    }
    file.write_all_at(head, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_and_modes_survive() {
        let folder = tempfile::tempdir().unwrap();
        let [real, link, twin] = ["real", "link", "twin"].map(|name| folder.path().join(name));
        symlink("real", &link).unwrap();
        replace(&link, b"made through a dangling link").unwrap();
        fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
        replace(&link, b"second").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&real).unwrap(), b"second");
        assert_eq!(real.metadata().unwrap().mode() & 0o777, 0o640);

        fs::hard_link(&real, &twin).unwrap();
        for content in ["longer than the second", "short"] {
            replace(&link, content.as_bytes()).unwrap();
            assert_eq!(fs::read_to_string(&twin).unwrap(), content);
        }
    }

    #[test]
    fn a_name_that_is_taken_is_never_written() {
        let folder = tempfile::tempdir().unwrap();
        let [own, new] = ["own", "new"].map(|name| folder.path().join(name));
        fs::write(&own, "edited").unwrap();
        assert!(create(&own, b"ours").unwrap_err().what.ends_with("exists"));
        let created = create_missing(&[(own.clone(), b"ours"), (new.clone(), b"ours")]).unwrap();
        assert_eq!(created, [new]);
        assert_eq!(fs::read(&own).unwrap(), b"edited");
    }

    #[test]
    fn edits_at_the_same_time_all_land_and_keep_the_line_ends() {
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
    fn a_save_during_an_edit_wins() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");
        let edited = edit(&path, |_| {
            fs::write(&path, "the user's").unwrap();
            Ok("ours".to_owned())
        });
        assert!(edited.unwrap_err().what.contains("saved meanwhile"));
        assert_eq!(fs::read(&path).unwrap(), b"the user's");
    }
}
