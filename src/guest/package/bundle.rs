//! Packs an agent's npm packages and Node into one tar archive. It is not compressed, so that a
//! guest can unpack it quickly.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Component, Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::Value;
use tar::{Archive, Builder, EntryType, Header};
use tempfile::TempPath;

use super::node;
use crate::base::error::{ErrorContext, Result, UserError};

/// The folder of the bundle that holds the agent's own package.
pub const PACKAGE_FOLDER: &str = "package";
/// The folder of the bundle that holds `node`, and the link to the agent's command.
pub const PROGRAMS_FOLDER: &str = "node/bin";

/// A downloaded package, and its folder under the agent's own. That one has the empty path.
pub struct DownloadedPackage {
    pub folder: PathBuf,
    pub tarball: TempPath,
}

/// A link in [`PROGRAMS_FOLDER`] to one of the package's commands.
pub struct CommandLink {
    pub name: String,
    /// The command's file in the package.
    pub target: PathBuf,
}

/// Returns the file of the package's command `wanted_name`, or with `None` of its first command.
pub fn find_command(tarball: &Path, wanted_name: Option<&str>) -> Result<PathBuf> {
    let manifest = read_manifest(tarball).context("cannot read its package.json")?;
    let target = match (&manifest["bin"], wanted_name) {
        (Value::Object(commands), Some(name)) => commands.get(name),
        (Value::Object(commands), None) => commands.values().next(),
        (only_command, _) => Some(only_command),
    };
    let path = target.and_then(Value::as_str).map(Path::new);
    path.and_then(plain_relative_path).ok_or_else(|| {
        let message = format!(
            "its package has no such command; `bin` is {}",
            manifest["bin"]
        );
        UserError::new(message).with_fix("correct `package` or `command` in the agent's file")
    })
}

fn read_manifest(tarball: &Path) -> io::Result<Value> {
    for entry in Archive::new(GzDecoder::new(File::open(tarball)?)).entries()? {
        let entry = entry?;
        if path_in_package(&entry.path()?).is_some_and(|path| path == Path::new("package.json")) {
            return Ok(serde_json::from_reader(entry)?);
        }
    }
    Ok(Value::Null)
}

/// Returns `path` without any `.`, or `None` if it could lead out of its folder.
pub(super) fn plain_relative_path(path: &Path) -> Option<PathBuf> {
    let mut plain_path = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => plain_path.push(name),
            Component::CurDir => {}
            _ => return None,
        }
    }
    Some(plain_path)
}

/// Drops the top folder of a path in an npm tarball, which is usually called `package`.
pub(super) fn path_in_package(path: &Path) -> Option<PathBuf> {
    Some(plain_relative_path(path)?.iter().skip(1).collect())
}

/// Writes the bundle to `bundle`.
pub fn write_bundle(
    packages: &[DownloadedPackage],
    command: Option<&CommandLink>,
    node_packages: &[PathBuf],
    bundle: &File,
) -> io::Result<()> {
    let mut builder = Builder::new(BufWriter::new(bundle));
    for package in packages {
        let tarball = GzDecoder::new(File::open(&package.tarball)?);
        let folder = Path::new(PACKAGE_FOLDER).join(&package.folder);
        copy_package_files(tarball, &mut builder, &folder)?;
    }
    node::copy_files(node_packages, &mut builder)?;

    if let Some(CommandLink { name, target }) = command {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Symlink);
        header.set_mode(0o777);
        header.set_size(0);
        let target = Path::new("../..").join(PACKAGE_FOLDER).join(target);
        builder.append_link(&mut header, Path::new(PROGRAMS_FOLDER).join(name), target)?;
    }
    builder.into_inner()?.flush()
}

/// Like npm, copies only regular files. All become executable, because no install script runs that
/// could make them so.
fn copy_package_files(
    tarball: impl Read,
    builder: &mut Builder<impl Write>,
    folder: &Path,
) -> io::Result<()> {
    for entry in Archive::new(tarball).entries()? {
        let entry = entry?;
        let Some(path) = path_in_package(&entry.path()?) else {
            continue;
        };
        if entry.header().entry_type().is_file() {
            let mut header = Header::new_gnu();
            header.set_size(entry.size());
            header.set_mode(0o755);
            builder.append_data(&mut header, folder.join(path), entry)?;
        }
    }
    Ok(())
}
