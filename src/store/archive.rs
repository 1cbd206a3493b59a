//! Packs saved runs into a `.tar.gz` archive, and unpacks them again.
//!
//! An archive has one folder for each run. When it holds several, one of them is addressed as if
//! the archive were a directory: `runs.tar.gz/RUN_NAME`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use super::files::{ALL_RUN_FILES, META};
use crate::base::error::{ErrorContext, Result, SuggestFix};
use crate::base::temp_folder::TempFolder;

const MAX_UNPACKED_GIB: u64 = 4;
/// The most that is decompressed from one archive, so that a small file cannot fill the disk.
const MAX_UNPACKED_BYTES: u64 = MAX_UNPACKED_GIB << 30;

/// Packs the named run folders of `runs_dir` into a new archive. Only the files named in
/// [`ALL_RUN_FILES`] are included. Fails if `archive` already exists.
pub fn pack(runs_dir: &Path, run_names: &[String], archive: &Path) -> Result<()> {
    write_archive(runs_dir, run_names, archive)
        .context(format!("cannot write {}", archive.display()))
}

fn write_archive(runs_dir: &Path, run_names: &[String], archive: &Path) -> io::Result<()> {
    let absolute_path = std::path::absolute(archive)?;
    let parent_dir = absolute_path.parent().unwrap_or(&absolute_path);
    std::fs::create_dir_all(parent_dir)?;

    // The archive is written beside its destination and then moved, so it is never seen half done.
    let draft_folder = TempFolder::new_in(parent_dir, ".partial-")?;
    let draft = tempfile::NamedTempFile::new_in(draft_folder.path())?;
    let mut builder = tar::Builder::new(GzEncoder::new(draft, Compression::default()));
    builder.mode(tar::HeaderMode::Deterministic);

    for run_name in run_names {
        for file_name in ALL_RUN_FILES {
            let entry_path = Path::new(run_name).join(file_name);
            let source_path = runs_dir.join(&entry_path);
            if source_path.is_file() {
                builder.append_path_with_name(source_path, entry_path)?;
            }
        }
    }

    builder.into_inner()?.finish()?.persist_noclobber(archive)?;
    Ok(())
}

/// Returns the path `ARCHIVE/RUN_NAME` of each run in an archive that holds several. For any other
/// file, even one that cannot be read, returns just the file's own path.
pub(super) fn list_runs(archive: &Path) -> Vec<PathBuf> {
    match read_run_paths(archive) {
        Ok(run_paths) if run_paths.len() > 1 => Vec::from_iter(run_paths),
        _ => vec![archive.to_owned()],
    }
}

/// Returns `ARCHIVE/RUN_NAME` for each folder of the archive that has a `meta.json`.
fn read_run_paths(archive: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let mut run_paths = BTreeSet::new();
    for entry in open_archive(archive)?.entries()? {
        let entry = entry?;
        let entry_path = entry.path()?;
        if entry_path.ends_with(META)
            && let Some(run_name) = parent_folder_name(&entry_path)
        {
            run_paths.insert(archive.join(run_name));
        }
    }
    Ok(run_paths)
}

/// Unpacks the run at `path` into a temporary folder, if `path` is an archive or has the form
/// `ARCHIVE/RUN_NAME`. Returns `None` for any other path.
pub(super) fn unpack_if_archive(path: &Path) -> Result<Option<TempFolder>> {
    if let Some(archive) = path.parent()
        && archive.is_file()
    {
        return unpack(archive, path.file_name()).map(Some);
    }
    if path.is_file() {
        return unpack(path, None).map(Some);
    }
    Ok(None)
}

/// Unpacks the run called `run_name`. With no name, the archive must hold only one run.
fn unpack(archive: &Path, run_name: Option<&OsStr>) -> Result<TempFolder> {
    extract_run_files(archive, run_name)
        .context(format!(
            "cannot open {} as a run's archive",
            archive.display()
        ))
        .suggest_fix("make one with `beacon-sandbox export`")
}

/// Extracts a run's files into a new temporary folder.
///
/// An entry's path could point outside that folder, so the path is never used for writing. Only
/// regular files named in [`ALL_RUN_FILES`] are extracted, each under its bare name.
fn extract_run_files(archive: &Path, run_name: Option<&OsStr>) -> io::Result<TempFolder> {
    let folder = TempFolder::new()?;
    let mut reader = open_archive(archive)?;
    let mut total_bytes = 0_u64;
    for entry in reader.entries()? {
        let mut entry = entry?;
        total_bytes = total_bytes.saturating_add(entry.size());
        if total_bytes >= MAX_UNPACKED_BYTES {
            let message = format!("it unpacks to over {MAX_UNPACKED_GIB} GiB");
            return Err(io::Error::other(message));
        }

        let entry_path = entry.path()?.into_owned();
        let is_in_wanted_run = run_name.is_none() || parent_folder_name(&entry_path) == run_name;
        if !entry.header().entry_type().is_file() || !is_in_wanted_run {
            continue;
        }
        if let Some(file_name) = ALL_RUN_FILES.iter().find(|name| entry_path.ends_with(name)) {
            let mut file = create_extracted_file(&folder.path().join(file_name))?;
            io::copy(&mut entry, &mut file)?;
        }
    }

    // The gzip checksum comes last, so it is verified only by reading to the end.
    io::copy(&mut reader.into_inner(), &mut io::sink())?;
    Ok(folder)
}

/// Creates the file for one entry. A name that is already taken means that there is a second run.
fn create_extracted_file(path: &Path) -> io::Result<File> {
    File::create_new(path).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => io::Error::other("it holds more than one run"),
        _ => error,
    })
}

fn open_archive(archive: &Path) -> io::Result<tar::Archive<impl Read>> {
    let decoder = GzDecoder::new(BufReader::new(File::open(archive)?));
    Ok(tar::Archive::new(decoder.take(MAX_UNPACKED_BYTES)))
}

/// Returns the name of the folder that an entry is in, which is the name of its run.
fn parent_folder_name(entry_path: &Path) -> Option<&OsStr> {
    entry_path.parent()?.file_name()
}
