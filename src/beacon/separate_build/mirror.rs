//! Keeping a folder equal to a commit or to the work tree, by writing only what differs.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path};
use std::process::Stdio;

use crate::base::cache::{self, FileStamp};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::beacon::checkout::BeaconCheckout;

/// Where a file's content is.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum MirroredFileSource {
    /// In git, with its mode there.
    Blob {
        id: String,
        mode: String,
    },
    WorkTree(FileStamp),
}

/// Files by their paths in the checkout.
pub type MirrorFileList = BTreeMap<String, MirroredFileSource>;

/// What each file of a mirror was copied from, and how the copy stood.
type MirrorManifest = BTreeMap<String, (MirroredFileSource, FileStamp)>;

pub fn list_commit(checkout: &BeaconCheckout, commit: &str) -> Result<MirrorFileList> {
    let listed = checkout.run_git(&["ls-tree", "-r", "-z", commit]);
    let listed = listed.ok_or_else(|| {
        UserError::new(format!("git cannot list {commit}")).with_fix("fetch that commit")
    })?;
    let entry = |line: &str| {
        let (about, path) = line.split_once('\t')?;
        let [mode, "blob", id] = about.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_inside = Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        is_inside.then(|| {
            (
                path.to_owned(),
                MirroredFileSource::Blob {
                    id: id.to_owned(),
                    mode: mode.to_owned(),
                },
            )
        })
    };
    Ok(listed.split_terminator('\0').filter_map(entry).collect())
}

/// The files that git does not ignore.
pub fn list_work_tree(checkout: &BeaconCheckout) -> Result<MirrorFileList> {
    let listed = checkout
        .run_git(&[
            "ls-files",
            "--cached",
            "--others",
            "--exclude-standard",
            "-z",
        ])
        .ok_or_else(|| {
            UserError::new(format!(
                "git cannot list the files of {}",
                checkout.root.display()
            ))
            .with_fix("use a git clone of Beacon")
        })?;
    Ok(listed
        .split_terminator('\0')
        .filter_map(|path| work_tree_entry(checkout, path))
        .collect())
}

/// `None` for what is no file there.
pub fn work_tree_entry(
    checkout: &BeaconCheckout,
    path: &str,
) -> Option<(String, MirroredFileSource)> {
    let file = checkout
        .root
        .join(path)
        .metadata()
        .ok()
        .filter(|file| file.is_file())?;
    Some((
        path.to_owned(),
        MirroredFileSource::WorkTree(FileStamp::from_metadata(&file)),
    ))
}

/// Leaves these files in `folder`, and no other. Returns those whose content the clone lacks.
pub fn sync_folder(
    checkout: &BeaconCheckout,
    listing: &MirrorFileList,
    folder: &Path,
) -> Result<Vec<String>> {
    let note = folder.with_extension("json");
    let known: MirrorManifest = cache::read_cached_json(&note).unwrap_or_default();
    let stamp = |path: &str| {
        folder
            .join(path)
            .symlink_metadata()
            .ok()
            .map(|file| FileStamp::from_metadata(&file))
    };
    let is_current = |path: &str| {
        known.get(path).is_some_and(|(content, copy)| {
            listing.get(path) == Some(content) && stamp(path) == Some(*copy)
        })
    };
    let write = || {
        std::fs::create_dir_all(folder)?;
        prune(folder, folder, &is_current)?;
        let wanted: MirrorFileList = listing
            .clone()
            .into_iter()
            .filter(|(path, _)| !is_current(path))
            .collect();
        for (path, content) in &wanted {
            folder
                .join(path)
                .parent()
                .map_or(Ok(()), std::fs::create_dir_all)?;
            if let MirroredFileSource::WorkTree(_) = content {
                std::fs::copy(checkout.root.join(path), folder.join(path))?;
            }
        }
        write_blobs(checkout, &wanted, folder)
    };
    let lacking = write().context(format!("cannot copy the sources to {}", folder.display()))?;
    let copies = listing
        .iter()
        .filter_map(|(path, content)| Some((path.clone(), (content.clone(), stamp(path)?))));
    cache::write_cached_json(&note, &copies.collect::<MirrorManifest>())?;
    Ok(lacking)
}

/// Removes every file but those to keep, and the folders that this empties. Nothing of an earlier build stays.
fn prune(root: &Path, folder: &Path, keep: &dyn Fn(&str) -> bool) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let (is_folder, path) =
            entry.and_then(|entry| Ok((entry.file_type()?.is_dir(), entry.path())))?;
        if is_folder {
            prune(root, &path, keep)?;
            let _ = std::fs::remove_dir(&path);
        } else if !path
            .strip_prefix(root)
            .ok()
            .and_then(Path::to_str)
            .is_some_and(keep)
        {
            std::fs::remove_file(&path)?;
        }
    }
    Ok(())
}

fn write_blobs(
    checkout: &BeaconCheckout,
    wanted: &MirrorFileList,
    folder: &Path,
) -> io::Result<Vec<String>> {
    let blobs = || {
        wanted.iter().filter_map(|(path, content)| match content {
            MirroredFileSource::Blob { id, mode } => Some((path, id, mode.as_str())),
            MirroredFileSource::WorkTree(_) => None,
        })
    };
    let mut ids = tempfile::tempfile()?;
    ids.write_all(
        blobs()
            .map(|(_, id, _)| format!("{id}\n"))
            .collect::<String>()
            .as_bytes(),
    )?;
    ids.rewind()?;
    let mut git = checkout
        .git_command(&["cat-file", "--batch"])
        .stdin(ids)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (mut answers, mut lacking) = (
        BufReader::new(git.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?),
        Vec::new(),
    );
    for (path, _, mode) in blobs() {
        // `ID blob SIZE`, the content and a newline, or `ID missing`.
        let mut header = String::new();
        answers.read_line(&mut header)?;
        let Some(size) = header
            .split_whitespace()
            .nth(2)
            .and_then(|size| size.parse::<usize>().ok())
        else {
            lacking.push(path.clone());
            continue;
        };
        let mut content = vec![0; size + 1];
        answers.read_exact(&mut content)?;
        if mode == "120000" {
            symlink(OsStr::from_bytes(&content[..size]), folder.join(path))?;
        } else {
            let mut file = File::create_new(folder.join(path))?;
            file.write_all(&content[..size])?;
            file.set_permissions(Permissions::from_mode(if mode == "100755" {
                0o755
            } else {
                0o644
            }))?;
        }
    }
    git.wait().map(|_| lacking)
}
