//! Downloads conda-forge's build of Node, for the agents that need one.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use ruzstd::decoding::StreamingDecoder;
use sha2::Sha256;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::{cache, net};
use crate::guest::provider::CpuArchitecture;

/// The environment variable with which conda's users select a mirror.
const MIRROR_VARIABLE: &str = "CONDA_CHANNEL_ALIAS";
const DEFAULT_CONDA_URL: &str = "https://conda.anaconda.org";

/// One exact build of a conda-forge package.
struct PinnedCondaPackage {
    /// The package's file name, without `.conda`.
    name: &'static str,
    sha256: &'static str,
}

/// Node for amd64, and the shared libraries that it loads.
const NODE_PACKAGES: [PinnedCondaPackage; 7] = [
    PinnedCondaPackage {
        name: "nodejs-22.22.3-h273caaf_0",
        sha256: "9516dbc3101c01d319286f4d8c51623b9ff7484614aafa66edcb35eccfef0b85",
    },
    PinnedCondaPackage {
        name: "icu-78.3-py310h44b86e0_2",
        sha256: "9f07834f0c546ab14d885ce0366285f61f44e326c0edd1fc63b8294e113ae432",
    },
    PinnedCondaPackage {
        name: "libuv-1.52.1-h280c20c_1",
        sha256: "67761d0206f84140047a367eaf9befe03a7e157a29ee25aee0047b40801cc6b6",
    },
    PinnedCondaPackage {
        name: "libzlib-1.3.2-h25fd6f3_3",
        sha256: "eb8a0db0aa570124f7d2a93d7c7f596e3390df5e047818d873baad32985fc736",
    },
    PinnedCondaPackage {
        name: "openssl-3.6.5-h781a0a9_0",
        sha256: "9c1533f1cf784f0e250919c0c9762d0b0e6bc727a79290ffb7cea1ceca1d038c",
    },
    PinnedCondaPackage {
        name: "libstdcxx-16.2.0-h934c35e_7",
        sha256: "fa7018298629fc429971fffd6ecba3d27a7b02e4e890d6a93ea01ffebe8cb745",
    },
    PinnedCondaPackage {
        name: "libgcc-16.2.0-ha9f2e26_7",
        sha256: "e031634c3a928f9594eba868bc46ef5230d6571a364a0c63215b06c4563bfcea",
    },
];

/// Returns the paths of the conda packages that make up Node, which every agent shares in `folder`.
/// Downloads and verifies those that are not there. Fails for any architecture other than amd64.
pub async fn find_or_download_packages(
    client: &reqwest::Client,
    arch: CpuArchitecture,
    folder: &Path,
    progress: &ProgressReporter,
) -> Result<Vec<PathBuf>> {
    if arch != CpuArchitecture::Amd64 {
        let message = format!("beacon-sandbox has no Node.js build for {arch}");
        return Err(UserError::new(message).with_fix("use an amd64 guest, or another agent"));
    }
    let base_url = std::env::var(MIRROR_VARIABLE).unwrap_or_else(|_| DEFAULT_CONDA_URL.to_owned());
    let base_url = base_url.trim_end_matches('/');

    let _lock = cache::lock_and_clean_folder(folder, progress).await?;
    let mut paths = Vec::new();
    for PinnedCondaPackage { name, sha256 } in NODE_PACKAGES {
        let path = folder.join(format!("{name}.conda"));
        paths.push(path.clone());
        if std::fs::read(&path).is_ok_and(|content| cache::sha256(content) == sha256) {
            continue;
        }

        let url = format!("{base_url}/conda-forge/linux-64/{name}.conda");
        let response = net::send_with_retries(client.get(url)).await?;
        let (file, digest) = net::download::<Sha256>(response, name, &path, progress).await?;
        if hex::encode(digest) != sha256 {
            let message =
                format!("the download of {name} does not match its hash, and was discarded");
            return Err(UserError::new(message).with_fix(format!(
                "run the command again, or set {MIRROR_VARIABLE} to a working mirror"
            )));
        }
        file.persist(&path)
            .context(format!("cannot write {}", path.display()))?;
    }
    Ok(paths)
}

/// Adds the files that Node needs to a tar archive, under `node/`.
pub fn copy_files(
    node_packages: &[PathBuf],
    builder: &mut tar::Builder<impl Write>,
) -> io::Result<()> {
    for package in node_packages {
        // A conda package is a zip file that holds its files in a member called `pkg-….tar.zst`.
        let mut zip = zip::ZipArchive::new(File::open(package)?)?;
        for index in 0..zip.len() {
            let member = zip.by_index(index)?;
            if member.name_raw().starts_with(b"pkg-") {
                let package_tar = StreamingDecoder::new(member).map_err(io::Error::other)?;
                copy_needed_entries(package_tar, builder)?;
            }
        }
    }
    Ok(())
}

fn is_needed_to_run_node(path: &Path) -> bool {
    let is_shared_library =
        path.parent() == Some(Path::new("lib")) && path.to_string_lossy().contains(".so");
    is_shared_library || path == Path::new("bin/node")
}

fn copy_needed_entries(
    source: impl Read,
    destination: &mut tar::Builder<impl Write>,
) -> io::Result<()> {
    for entry in tar::Archive::new(source).entries()? {
        let entry = entry?;
        let path = entry.path()?.into_owned();
        if is_needed_to_run_node(&path) {
            let mut header = entry.header().clone();
            destination.append_data(&mut header, Path::new("node").join(path), entry)?;
        }
    }
    Ok(())
}
