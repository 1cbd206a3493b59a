//! A run as one `.tar.gz` file.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use tempfile::TempDir;

use super::FILES;
use crate::host::draft_of;
use crate::problem::{Advise, Context, Result};

const MAX_UNPACKED_BYTES: u64 = 4 << 30;

/// Packs the run files in `dir` under a folder called `name`.
pub fn pack(dir: &Path, name: &str, archive: &Path) -> Result<()> {
    let draft = draft_of(&std::path::absolute(archive).context(archive.display())?)?;
    let write = || -> io::Result<()> {
        let mut builder = tar::Builder::new(GzEncoder::new(draft, Compression::default()));
        builder.mode(tar::HeaderMode::Deterministic);
        for file in FILES.iter().filter(|file| dir.join(file).is_file()) {
            builder.append_path_with_name(dir.join(file), Path::new(name).join(file))?;
        }
        builder.into_inner()?.finish()?.persist(archive)?;
        Ok(())
    };
    write().context(format!("cannot write {}", archive.display()))
}

/// Takes out only regular files with the names of a run's, so no entry can reach outside the folder.
pub(super) fn unpack(archive: &Path) -> Result<TempDir> {
    let read = || -> io::Result<TempDir> {
        let folder = tempfile::Builder::new().prefix("beacon-sandbox-").tempdir()?;
        let mut reader =
            tar::Archive::new(GzDecoder::new(BufReader::new(File::open(archive)?)).take(MAX_UNPACKED_BYTES));
        let mut total = 0_u64;
        for entry in reader.entries()? {
            let mut entry = entry?;
            total = total.saturating_add(entry.size());
            if total >= MAX_UNPACKED_BYTES {
                return Err(io::Error::other(format!("it unpacks to over {} GiB", MAX_UNPACKED_BYTES >> 30)));
            }
            let path = entry.path()?.into_owned();
            if let Some(name) = FILES.iter().find(|name| path.ends_with(name) && entry.header().entry_type().is_file())
            {
                let mut file = File::create_new(folder.path().join(name)).map_err(|error| match error.kind() {
                    io::ErrorKind::AlreadyExists => io::Error::other("it holds more than one run"),
                    _ => error,
                })?;
                io::copy(&mut entry, &mut file)?;
            }
        }
        // The checksum comes last.
        io::copy(&mut reader.into_inner(), &mut io::sink())?;
        Ok(folder)
    };
    read()
        .context(format!("cannot open {} as a run's archive", archive.display()))
        .advise("make one with `beacon-sandbox export`")
}
