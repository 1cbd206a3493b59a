//! Runs as one `.tar.gz` file. Among several, a run is named as if the archive were a folder.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use super::{ALL_RUN_FILES, META};
use crate::base::error::{ErrorContext, Result, SuggestFix};
use crate::base::temp_folder::TempFolder;

const MAX_UNPACKED_BYTES: u64 = 4 << 30;

/// Packs the run files in these folders of `dir`.
pub fn pack(dir: &Path, names: &[String], archive: &Path) -> Result<()> {
    let write = || -> io::Result<()> {
        let absolute = std::path::absolute(archive)?;
        let folder = absolute.parent().unwrap_or(&absolute);
        std::fs::create_dir_all(folder)?;
        let beside = TempFolder::new_in(folder, ".partial-")?;
        let draft = tempfile::NamedTempFile::new_in(beside.path())?;
        let mut builder = tar::Builder::new(GzEncoder::new(draft, Compression::default()));
        builder.mode(tar::HeaderMode::Deterministic);
        let files = names
            .iter()
            .flat_map(|name| ALL_RUN_FILES.map(|file| Path::new(name).join(file)));
        for file in files.filter(|file| dir.join(file).is_file()) {
            builder.append_path_with_name(dir.join(&file), file)?;
        }
        builder.into_inner()?.finish()?.persist_noclobber(archive)?;
        Ok(())
    };
    write().context(format!("cannot write {}", archive.display()))
}

fn reader(archive: &Path) -> io::Result<tar::Archive<impl Read>> {
    Ok(tar::Archive::new(
        GzDecoder::new(BufReader::new(File::open(archive)?)).take(MAX_UNPACKED_BYTES),
    ))
}

/// The name of the folder that an entry is in.
fn run_of(entry: &Path) -> Option<&OsStr> {
    entry.parent()?.file_name()
}

/// The runs of an archive that has several. Any other file stands for itself.
pub(super) fn list_runs(archive: &Path) -> Vec<PathBuf> {
    let list = || -> io::Result<BTreeSet<PathBuf>> {
        let paths: Vec<PathBuf> = reader(archive)?
            .entries()?
            .map(|entry| Ok(entry?.path()?.into_owned()))
            .collect::<io::Result<_>>()?;
        Ok(paths
            .iter()
            .filter(|path| path.ends_with(META))
            .filter_map(|path| Some(archive.join(run_of(path)?)))
            .collect())
    };
    list()
        .ok()
        .filter(|runs| runs.len() > 1)
        .map_or_else(|| vec![archive.to_owned()], Vec::from_iter)
}

/// `None` for a path that is neither an archive nor a run in one.
pub(super) fn unpack_if_archive(path: &Path) -> Result<Option<TempFolder>> {
    match path.parent().filter(|around| around.is_file()) {
        Some(archive) => unpack(archive, path.file_name()).map(Some),
        None => path.is_file().then(|| unpack(path, None)).transpose(),
    }
}

/// Takes out only regular files with the names of a run's, so no entry can reach outside the folder.
fn unpack(archive: &Path, only: Option<&OsStr>) -> Result<TempFolder> {
    let read = || -> io::Result<TempFolder> {
        let folder = TempFolder::new()?;
        let mut reader = reader(archive)?;
        let mut total = 0_u64;
        for entry in reader.entries()? {
            let mut entry = entry?;
            total = total.saturating_add(entry.size());
            if total >= MAX_UNPACKED_BYTES {
                return Err(io::Error::other(format!(
                    "it unpacks to over {} GiB",
                    MAX_UNPACKED_BYTES >> 30
                )));
            }
            let path = entry.path()?.into_owned();
            let is_wanted = entry.header().entry_type().is_file()
                && only.is_none_or(|run| run_of(&path) == Some(run));
            if let Some(name) = ALL_RUN_FILES
                .iter()
                .find(|name| is_wanted && path.ends_with(name))
            {
                let mut file = File::create_new(folder.path().join(name)).map_err(|error| {
                    match error.kind() {
                        io::ErrorKind::AlreadyExists => {
                            io::Error::other("it holds more than one run")
                        }
                        _ => error,
                    }
                })?;
                io::copy(&mut entry, &mut file)?;
            }
        }
        // The checksum comes last.
        io::copy(&mut reader.into_inner(), &mut io::sink())?;
        Ok(folder)
    };
    read()
        .context(format!(
            "cannot open {} as a run's archive",
            archive.display()
        ))
        .suggest_fix("make one with `beacon-sandbox export`")
}
