//! Keeps a folder identical to a git commit or to a checkout's work tree, by writing only the files
//! that differ. Such a folder is called a mirror.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path};
use std::process::Stdio;

use serde::{Deserialize, Serialize};

use crate::base::cache::{self, FileStamp};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::beacon::checkout::BeaconCheckout;

const GIT_MODE_SYMLINK: &str = "120000";
const GIT_MODE_EXECUTABLE: &str = "100755";

/// Where the content of a mirror's file comes from.
///
/// This is saved in a [`MirrorManifest`], and `prepare_rules_folder` hashes the `Debug` output of
/// `Blob` to name a folder in the cache. Renaming a variant or field therefore invalidates cached
/// files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MirroredFileSource {
    /// An object in git.
    Blob {
        id: String,
        /// The file's mode as git prints it, such as `100644`.
        mode: String,
    },
    /// The file at the same path in the work tree. The stamp is its inode, size and ctime when it
    /// was listed, and changes whenever the file does.
    WorkTree(FileStamp),
}

/// The files that a mirror is to hold, by their paths relative to the checkout.
pub type MirrorFileList = BTreeMap<String, MirroredFileSource>;

/// The record of a mirror's files after its last update. It is saved as JSON beside the mirror.
///
/// Each path maps to a pair: what the file was copied from, and the stamp that the copy then had.
type MirrorManifest = BTreeMap<String, (MirroredFileSource, FileStamp)>;

/// Lists the files of a commit.
pub fn list_commit(checkout: &BeaconCheckout, commit: &str) -> Result<MirrorFileList> {
    let Some(output) = checkout.run_git(&["ls-tree", "-r", "-z", commit]) else {
        let error = UserError::new(format!("git cannot list {commit}"));
        return Err(error.with_fix("fetch that commit"));
    };

    let mut files = MirrorFileList::new();
    for entry in output.split_terminator('\0') {
        if let Some((description, path)) = entry.split_once('\t')
            && let Some(blob) = parse_blob(description)
            && is_inside_folder(path)
        {
            files.insert(path.to_owned(), blob);
        }
    }
    Ok(files)
}

/// Parses `MODE blob ID`, as `git ls-tree` prints it. Returns `None` for any other kind of entry,
/// such as a submodule.
fn parse_blob(description: &str) -> Option<MirroredFileSource> {
    let fields: Vec<&str> = description.split(' ').collect();
    let [mode, "blob", id] = fields[..] else {
        return None;
    };
    Some(MirroredFileSource::Blob {
        id: id.to_owned(),
        mode: mode.to_owned(),
    })
}

/// Whether a path stays inside any folder that it is joined to: it is relative and has no `..`.
fn is_inside_folder(path: &str) -> bool {
    Path::new(path)
        .components()
        .all(|component| matches!(component, Component::Normal(_)))
}

/// Lists the files of the work tree, tracked or not, that git does not ignore.
pub fn list_work_tree(checkout: &BeaconCheckout) -> Result<MirrorFileList> {
    let arguments = [
        "ls-files",
        "--cached",
        "--others",
        "--exclude-standard",
        "-z",
    ];
    let Some(output) = checkout.run_git(&arguments) else {
        let message = format!("git cannot list the files of {}", checkout.root.display());
        return Err(UserError::new(message).with_fix("use a git clone of Beacon"));
    };

    let mut files = MirrorFileList::new();
    for path in output.split_terminator('\0') {
        add_work_tree_file(&mut files, checkout, path);
    }
    Ok(files)
}

/// Adds the work tree's file at `path` to the list. Does nothing if there is no such regular file.
pub fn add_work_tree_file(files: &mut MirrorFileList, checkout: &BeaconCheckout, path: &str) {
    if let Ok(metadata) = checkout.root.join(path).metadata()
        && metadata.is_file()
    {
        let stamp = FileStamp::from_metadata(&metadata);
        files.insert(path.to_owned(), MirroredFileSource::WorkTree(stamp));
    }
}

/// Makes `folder` hold exactly the listed files, and saves its manifest as `FOLDER.json`. Returns
/// the paths that could not be written because git lacks their content, as in a partial clone.
pub fn sync_folder(
    checkout: &BeaconCheckout,
    files: &MirrorFileList,
    folder: &Path,
) -> Result<Vec<String>> {
    let manifest_path = folder.with_extension("json");
    let update = MirrorUpdate {
        checkout,
        files,
        folder,
        old_manifest: cache::read_cached_json(&manifest_path).unwrap_or_default(),
    };
    let missing_paths = update
        .apply()
        .context(format!("cannot copy the sources to {}", folder.display()))?;
    cache::write_cached_json(&manifest_path, &update.new_manifest())?;
    Ok(missing_paths)
}

/// One update of a mirror, from the state in its manifest to a wanted list of files.
struct MirrorUpdate<'a> {
    checkout: &'a BeaconCheckout,
    /// The files that the mirror is to hold.
    files: &'a MirrorFileList,
    /// The root of the mirror.
    folder: &'a Path,
    old_manifest: MirrorManifest,
}

impl MirrorUpdate<'_> {
    /// Deletes and writes files as needed. Returns the paths whose content the clone lacks.
    fn apply(&self) -> io::Result<Vec<String>> {
        std::fs::create_dir_all(self.folder)?;
        self.remove_outdated_files(self.folder)?;

        let outdated_files: Vec<_> = self
            .files
            .iter()
            .filter(|(path, _)| !self.is_up_to_date(path))
            .collect();
        let mut blobs = Vec::new();
        for (path, source) in outdated_files {
            let destination = self.folder.join(path);
            if let Some(parent) = destination.parent() {
                std::fs::create_dir_all(parent)?;
            }
            match source {
                MirroredFileSource::WorkTree(_) => {
                    std::fs::copy(self.checkout.root.join(path), destination)?;
                }
                MirroredFileSource::Blob { id, mode } => blobs.push(GitBlobFile { path, id, mode }),
            }
        }
        write_blobs(self.checkout, &blobs, self.folder)
    }

    /// Whether the mirror's file was copied from the wanted source and has not been touched since.
    fn is_up_to_date(&self, path: &str) -> bool {
        let Some((old_source, old_stamp)) = self.old_manifest.get(path) else {
            return false;
        };
        self.files.get(path) == Some(old_source) && self.read_stamp(path) == Some(*old_stamp)
    }

    /// Returns the stamp of one of the mirror's files, or `None` if the file does not exist.
    fn read_stamp(&self, path: &str) -> Option<FileStamp> {
        let metadata = self.folder.join(path).symlink_metadata().ok()?;
        Some(FileStamp::from_metadata(&metadata))
    }

    /// Removes every file under `subfolder` that is not up to date, and the folders that this
    /// empties. Nothing that an earlier build wrote survives.
    fn remove_outdated_files(&self, subfolder: &Path) -> io::Result<()> {
        for entry in subfolder.read_dir()? {
            let entry = entry?;
            let path = entry.path();
            if entry.file_type()?.is_dir() {
                self.remove_outdated_files(&path)?;
                // This fails, as intended, if the folder still holds files.
                let _ = std::fs::remove_dir(&path);
                continue;
            }

            let relative_path = path.strip_prefix(self.folder).ok().and_then(Path::to_str);
            if !relative_path.is_some_and(|relative_path| self.is_up_to_date(relative_path)) {
                std::fs::remove_file(&path)?;
            }
        }
        Ok(())
    }

    /// Returns the manifest that describes the mirror after [`Self::apply`].
    fn new_manifest(&self) -> MirrorManifest {
        let mut manifest = MirrorManifest::new();
        for (path, source) in self.files {
            if let Some(stamp) = self.read_stamp(path) {
                manifest.insert(path.clone(), (source.clone(), stamp));
            }
        }
        manifest
    }
}

/// A file that is to be written from an object in git.
struct GitBlobFile<'a> {
    /// The file's path in the mirror.
    path: &'a str,
    id: &'a str,
    /// The file's mode as git prints it.
    mode: &'a str,
}

/// Writes the blobs into `folder`, using one git process for all of them. Returns the paths of
/// those that the clone lacks.
fn write_blobs(
    checkout: &BeaconCheckout,
    blobs: &[GitBlobFile<'_>],
    folder: &Path,
) -> io::Result<Vec<String>> {
    // Git reads the ids from a file. With a pipe, we could block on writing ids while git blocks on
    // writing output that we have not read yet.
    let id_lines: String = blobs.iter().map(|blob| format!("{}\n", blob.id)).collect();
    let mut id_file = tempfile::tempfile()?;
    id_file.write_all(id_lines.as_bytes())?;
    id_file.rewind()?;

    let mut git = checkout
        .git_command(&["cat-file", "--batch"])
        .stdin(id_file)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let mut git_output = BufReader::new(git.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);

    let mut missing_paths = Vec::new();
    for blob in blobs {
        match read_next_blob(&mut git_output)? {
            Some(content) => create_file(&folder.join(blob.path), &content, blob.mode)?,
            None => missing_paths.push(blob.path.to_owned()),
        }
    }
    git.wait()?;
    Ok(missing_paths)
}

/// Reads one answer of `git cat-file --batch`, and returns the content. Returns `None` if git does
/// not have the object.
fn read_next_blob(git_output: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    // The first line is `ID blob SIZE` or `ID missing`.
    let mut header = String::new();
    git_output.read_line(&mut header)?;
    let size_field = header.split_whitespace().nth(2).unwrap_or_default();
    let Ok(size) = size_field.parse::<usize>() else {
        return Ok(None);
    };

    // A newline follows the content.
    let mut content = vec![0; size + 1];
    git_output.read_exact(&mut content)?;
    content.truncate(size);
    Ok(Some(content))
}

/// Creates a file as git would check it out. The content of a symbolic link is its target.
fn create_file(path: &Path, content: &[u8], git_mode: &str) -> io::Result<()> {
    if git_mode == GIT_MODE_SYMLINK {
        return symlink(OsStr::from_bytes(content), path);
    }

    let permissions = if git_mode == GIT_MODE_EXECUTABLE {
        0o755
    } else {
        0o644
    };
    let mut file = File::create_new(path)?;
    file.write_all(content)?;
    file.set_permissions(Permissions::from_mode(permissions))
}
