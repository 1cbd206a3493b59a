//! An agent that is a Node script, packed into one archive with conda-forge's build of Node.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::net;
use crate::base::progress::ProgressReporter;
use crate::guest::provider::CpuArchitecture;

/// Where Node is in the archive.
pub const NODE_PATH_IN_ARCHIVE: &str = "node/bin/node";
/// conda's own setting for a mirror, and its default.
const MIRROR_VARIABLE: &str = "CONDA_CHANNEL_ALIAS";
const PUBLIC_CHANNELS: &str = "https://conda.anaconda.org";

/// Node for amd64 and the libraries that it loads, each with its SHA-256.
const PACKAGES: [(&str, &str); 7] = [
    (
        "nodejs-22.22.3-h273caaf_0",
        "9516dbc3101c01d319286f4d8c51623b9ff7484614aafa66edcb35eccfef0b85",
    ),
    (
        "icu-78.3-py310h44b86e0_2",
        "9f07834f0c546ab14d885ce0366285f61f44e326c0edd1fc63b8294e113ae432",
    ),
    (
        "libuv-1.52.1-h280c20c_1",
        "67761d0206f84140047a367eaf9befe03a7e157a29ee25aee0047b40801cc6b6",
    ),
    (
        "libzlib-1.3.2-h25fd6f3_3",
        "eb8a0db0aa570124f7d2a93d7c7f596e3390df5e047818d873baad32985fc736",
    ),
    (
        "openssl-3.6.5-h781a0a9_0",
        "9c1533f1cf784f0e250919c0c9762d0b0e6bc727a79290ffb7cea1ceca1d038c",
    ),
    (
        "libstdcxx-16.2.0-h934c35e_7",
        "fa7018298629fc429971fffd6ecba3d27a7b02e4e890d6a93ea01ffebe8cb745",
    ),
    (
        "libgcc-16.2.0-ha9f2e26_7",
        "e031634c3a928f9594eba868bc46ef5230d6571a364a0c63215b06c4563bfcea",
    ),
];

/// Gives verified drafts beside `destination`.
pub async fn download(
    client: &reqwest::Client,
    arch: CpuArchitecture,
    destination: &Path,
    progress: &ProgressReporter,
) -> Result<Vec<NamedTempFile>> {
    if arch != CpuArchitecture::Amd64 {
        return Err(
            UserError::new(format!("no build of Node is pinned for {arch}"))
                .with_fix("use an amd64 guest, or another agent"),
        );
    }
    let channels = std::env::var(MIRROR_VARIABLE).unwrap_or_else(|_| PUBLIC_CHANNELS.to_owned());
    let mut packages = Vec::new();
    for (name, sha256) in PACKAGES {
        let url = format!(
            "{}/conda-forge/linux-64/{name}.conda",
            channels.trim_end_matches('/')
        );
        let (draft, digest) = net::download::<sha2::Sha256>(
            net::send(client.get(url)).await?,
            name,
            destination,
            progress,
        )
        .await?;
        if hex::encode(digest) != sha256 {
            let what =
                format!("the download of {name} does not match its hash, and was thrown away");
            return Err(UserError::new(what).with_fix(format!(
                "run the command again, or set {MIRROR_VARIABLE} to a sound mirror"
            )));
        }
        packages.push(draft);
    }
    Ok(packages)
}

/// Writes a plain tar of an npm package's files, and of Node's. A guest unpacks that in a tenth of a second.
pub fn pack_with_node(npm_package: &File, node: &[NamedTempFile], archive: &File) -> Result<()> {
    let pack = || {
        let mut builder = tar::Builder::new(io::BufWriter::new(archive));
        copy_entries(
            flate2::read::GzDecoder::new(npm_package),
            &mut builder,
            "",
            |_| true,
        )?;
        for package in node {
            let mut zip = zip::ZipArchive::new(package.as_file())?;
            for index in 0..zip.len() {
                let member = zip.by_index(index)?;
                if member.name_raw().starts_with(b"pkg-") {
                    let files = ruzstd::decoding::StreamingDecoder::new(member)
                        .map_err(io::Error::other)?;
                    copy_entries(files, &mut builder, "node", is_needed)?;
                }
            }
        }
        io::Write::flush(&mut builder.into_inner()?)
    };
    pack().context("cannot pack it with Node")
}

fn is_needed(path: &Path) -> bool {
    let is_library =
        path.parent() == Some(Path::new("lib")) && path.to_string_lossy().contains(".so");
    is_library || path == Path::new("bin/node")
}

fn copy_entries(
    from: impl Read,
    to: &mut tar::Builder<impl io::Write>,
    folder: &str,
    wanted: fn(&Path) -> bool,
) -> io::Result<()> {
    for entry in tar::Archive::new(from).entries()? {
        let entry = entry?;
        let (path, mut header) = (entry.path()?.into_owned(), entry.header().clone());
        if wanted(&path) {
            to.append_data(&mut header, Path::new(folder).join(path), entry)?;
        }
    }
    Ok(())
}
