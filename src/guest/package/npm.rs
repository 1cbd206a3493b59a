//! Downloads one version of a coding agent from an npm registry into the cache, and describes how a
//! guest (the disposable machine of a run) starts it.
//!
//! The cache holds one file for each version. For an agent that ships a native executable, it is
//! that executable. For an agent that is a Node script, it is a tar archive that includes Node.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use sha2::Sha512;
use tempfile::NamedTempFile;

use super::node;
use super::npmrc::NpmSettings;
use crate::agent::{AgentName, AgentNpmPackage, AgentVersion, NpmPackageContents};
use crate::base::app_directories::AppDirectories;
use crate::base::cache::{self, CachedExecutable};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::host::create_temp_file_beside;
use crate::base::net;
use crate::base::progress::ProgressReporter;
use crate::guest::provider::{
    AGENT_HOME, CpuArchitecture, GuestCommand, GuestExecutable, GuestUser,
};

/// The guest folder into which the archive of a Node agent is unpacked.
const GUEST_UNPACK_FOLDER: &str = "/var/tmp/beacon-sandbox/agent";
const RECEIPT_FILE_NAME: &str = "receipt.json";
/// The `accept` header that asks a registry for its abbreviated metadata, if it has any.
const METADATA_MEDIA_TYPES: &str = "application/vnd.npm.install-v1+json, application/json";
const REGISTRY_ADVICE: &str =
    "check NPM_CONFIG_REGISTRY, and `registry` and `_authToken` in your .npmrc";

/// One version of one agent, for one CPU architecture.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentProgram {
    pub agent: AgentName,
    pub version: AgentVersion,
    pub arch: CpuArchitecture,
}

/// Formats the name and the version, such as `Claude Code 2.1.220`.
impl fmt::Display for AgentProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.agent.adapter().display_name();
        write!(f, "{name} {}", self.version)
    }
}

/// The hash and the size of a cached agent. The receipt is written last, so its presence means that
/// the download was completed.
#[derive(Serialize, Deserialize)]
struct AgentDownloadReceipt {
    sha256: String,
    size: u64,
}

/// A registry's description of a package.
#[derive(Deserialize)]
struct NpmPackageMetadata {
    versions: BTreeMap<String, NpmVersionMetadata>,
    /// The version that each tag, such as `latest`, points to.
    #[serde(default, rename = "dist-tags")]
    tags: BTreeMap<String, String>,
}

/// A registry's description of one version of a package.
#[derive(Deserialize)]
struct NpmVersionMetadata {
    dist: NpmTarballInfo,
}

/// The location and the hash of one version's tarball.
#[derive(Deserialize)]
struct NpmTarballInfo {
    /// The URL of the tarball.
    tarball: String,
    /// One or more hashes such as `sha512-BASE64`, separated by spaces.
    integrity: Option<String>,
}

impl AgentProgram {
    fn cache_folder(&self, directories: &AppDirectories) -> PathBuf {
        directories
            .cache
            .join(self.agent.to_string())
            .join(format!("{}-{}", self.version, self.arch))
    }

    fn npm_package(&self) -> AgentNpmPackage {
        let is_arm64 = self.arch == CpuArchitecture::Arm64;
        self.agent
            .adapter()
            .npm_package(&self.version.to_string(), is_arm64)
    }

    /// Returns the path at which a guest sees the cached executable or archive.
    fn guest_path(&self) -> String {
        let extension = match self.npm_package().contents {
            NpmPackageContents::Executable(_) => "",
            NpmPackageContents::NodeScript(_) => ".tar",
        };
        format!("{AGENT_HOME}/.local/bin/{}{extension}", self.agent)
    }

    /// Returns the program and the leading arguments that start the agent in a guest.
    pub fn launch_argv(&self) -> Vec<String> {
        match self.npm_package().contents {
            NpmPackageContents::Executable(_) => vec![self.guest_path()],
            NpmPackageContents::NodeScript(script) => vec![
                format!("{GUEST_UNPACK_FOLDER}/{}", node::NODE_PATH_IN_ARCHIVE),
                format!("{GUEST_UNPACK_FOLDER}/{script}"),
            ],
        }
    }

    /// Returns the command that unpacks the agent in a guest, as the Unix user `agent`. It must run
    /// before the agent starts. Returns `None` for a native executable, which needs no unpacking.
    pub fn unpack_command(&self) -> Option<GuestCommand> {
        match self.npm_package().contents {
            NpmPackageContents::Executable(_) => None,
            NpmPackageContents::NodeScript(_) => {
                let script = r#"mkdir -p "$1" && tar -xf "$2" -C "$1""#;
                let arguments = [GUEST_UNPACK_FOLDER.to_owned(), self.guest_path()];
                Some(GuestCommand::shell(GuestUser::Agent, script).args(arguments))
            }
        }
    }

    /// Returns the cached copy of this program, or `None` if it is missing or damaged.
    pub fn find_cached(&self, directories: &AppDirectories) -> Option<GuestExecutable> {
        let folder = self.cache_folder(directories);
        let receipt: AgentDownloadReceipt =
            cache::read_cached_json(&folder.join(RECEIPT_FILE_NAME))?;
        let host_path = folder.join(self.agent.to_string());
        if !cache::is_intact(&host_path, Some(&receipt.sha256)) {
            return None;
        }
        Some(GuestExecutable {
            host_path,
            guest_path: self.guest_path(),
            sha256: receipt.sha256,
        })
    }

    /// Returns the cached copy of this program, downloading it first if it is missing or damaged.
    pub async fn find_or_download(
        &self,
        directories: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<GuestExecutable> {
        if let Some(executable) = self.find_cached(directories) {
            return Ok(executable);
        }

        let folder = self.cache_folder(directories);
        let _lock = cache::lock_and_clean_folder(&folder, progress).await?;
        // Another process may have downloaded the program while we waited for the lock.
        if self.find_cached(directories).is_none() {
            tracing::info!(program = %self, "downloading");
            let settings = NpmSettings::load(directories);
            self.download(&folder, &settings, progress).await?;
        }
        self.find_cached(directories).ok_or_else(|| {
            UserError::new(format!("{} changed while it was filled", folder.display()))
        })
    }

    /// Downloads, verifies and unpacks the program into `folder`, and then writes its receipt.
    async fn download(
        &self,
        folder: &Path,
        settings: &NpmSettings,
        progress: &ProgressReporter,
    ) -> Result<()> {
        let client = settings.build_http_client()?;
        let destination = folder.join(self.agent.to_string());
        let tarball = self
            .download_tarball(settings, &client, &destination, progress)
            .await?;
        let node_packages = match self.npm_package().contents {
            NpmPackageContents::Executable(_) => Vec::new(),
            NpmPackageContents::NodeScript(_) => {
                node::download_packages(&client, self.arch, &destination, progress).await?
            }
        };

        progress.report_line(format!("unpacking {self}"));
        let receipt_path = folder.join(RECEIPT_FILE_NAME);
        let program = self.clone();
        cache::run_blocking(move || {
            let executable = program
                .store_in_cache(tarball.as_file(), &node_packages, &destination)
                .map_err(|error| error.with_context(&program))?;
            write_receipt(&receipt_path, executable)
        })
        .await
    }

    /// Downloads the npm tarball to a temporary file beside `destination`, and verifies its hash.
    async fn download_tarball(
        &self,
        settings: &NpmSettings,
        client: &reqwest::Client,
        destination: &Path,
        progress: &ProgressReporter,
    ) -> Result<NamedTempFile> {
        let name = self.to_string();
        let package = self.npm_package();
        let mut metadata = self.fetch_metadata(&package, settings, client).await?;
        let Some(NpmVersionMetadata { dist }) = metadata.versions.remove(&package.version) else {
            return Err(self.unknown_version_error(&metadata));
        };

        // A hash that is pinned in our own source takes precedence over the registry's.
        let Some(expected_hashes) = package.integrity.or(dist.integrity.as_deref()) else {
            let message = format!("your npm registry gives no integrity hash for {name}");
            return Err(UserError::new(message).with_fix("use a registry that does"));
        };

        let url = settings.tarball_url(&package.name, &dist.tarball)?;
        let response = net::send(settings.authorized_get(client, url)).await?;
        let (tarball, digest) =
            net::download::<Sha512>(response, &name, destination, progress).await?;

        let actual_hash = format!("sha512-{}", BASE64_STANDARD.encode(digest));
        let is_verified = expected_hashes
            .split_whitespace()
            .any(|expected| expected == actual_hash);
        if !is_verified {
            let message = format!(
                "the download of {name} does not match its integrity hash, and was thrown away"
            );
            return Err(UserError::new(message).with_fix(
                "run the command again; if it happens twice, your npm registry or proxy serves a \
                 damaged copy",
            ));
        }
        Ok(tarball)
    }

    /// Asks the registry for the list of a package's versions.
    async fn fetch_metadata(
        &self,
        package: &AgentNpmPackage,
        settings: &NpmSettings,
        client: &reqwest::Client,
    ) -> Result<NpmPackageMetadata> {
        let url = settings
            .registry_url(&package.name)?
            .join(&package.name.replace('/', "%2f"))
            .context("cannot form the package's URL")?;
        let printable_url = net::printable_url(&url);

        let request = settings
            .authorized_get(client, url)
            .header("accept", METADATA_MEDIA_TYPES);
        let response = net::send(request)
            .await
            .map_err(|error| error.with_context(format!("cannot download {self}")))?;
        if !response.status().is_success() {
            let message = format!(
                "cannot download {}: {printable_url} answered {}",
                self.agent.adapter().display_name(),
                response.status()
            );
            return Err(UserError::new(message).with_fix(REGISTRY_ADVICE));
        }

        response
            .json()
            .await
            .map_err(reqwest::Error::without_url)
            .context(format!("{printable_url} is no npm package"))
            .suggest_fix(REGISTRY_ADVICE)
    }

    fn unknown_version_error(&self, metadata: &NpmPackageMetadata) -> UserError {
        let mut fix = format!(
            "give --agent {}@VERSION another; the default is {}",
            self.agent,
            self.agent.pinned_version()
        );
        if let Some(latest) = metadata.tags.get("latest") {
            fix.push_str(&format!("; the newest is {latest}"));
        }
        UserError::new(format!("your npm registry has no {self} for {}", self.arch)).with_fix(fix)
    }

    /// Turns the npm tarball into the single file that a guest needs, and stores it at
    /// `destination`. `node_packages` is used only for an agent that is a Node script.
    fn store_in_cache(
        &self,
        tarball: &File,
        node_packages: &[NamedTempFile],
        destination: &Path,
    ) -> Result<CachedExecutable> {
        match self.npm_package().contents {
            NpmPackageContents::Executable(path_in_tarball) => {
                self.extract_executable(tarball, Path::new(&path_in_tarball), destination)
            }
            NpmPackageContents::NodeScript(_) => {
                let bundle = create_temp_file_beside(destination)?;
                node::pack_with_node(tarball, node_packages, bundle.as_file())?;
                let mut bundle_reader = bundle.reopen().context("cannot read it")?;
                cache::store_executable(&mut bundle_reader, destination)
            }
        }
    }

    fn extract_executable(
        &self,
        tarball: &File,
        path_in_tarball: &Path,
        destination: &Path,
    ) -> Result<CachedExecutable> {
        let mut executables = cache::unpack_executables(tarball, |path| {
            (path == path_in_tarball).then(|| destination.to_owned())
        })?;
        executables.pop().ok_or_else(|| {
            let message = format!("its package holds no `{}` program", self.agent);
            let fix = format!("use --agent {}@{}", self.agent, self.agent.pinned_version());
            UserError::new(message).with_fix(fix)
        })
    }
}

fn write_receipt(receipt_path: &Path, executable: CachedExecutable) -> Result<()> {
    let metadata = executable
        .path
        .metadata()
        .context(format!("cannot read {}", executable.path.display()))?;
    let receipt = AgentDownloadReceipt {
        sha256: executable.sha256,
        size: metadata.len(),
    };
    cache::write_cached_json(receipt_path, &receipt)
}
