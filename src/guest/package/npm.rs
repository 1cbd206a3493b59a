//! Downloading one version of an agent, and finding it in the cache.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use base64::Engine;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::node;
use super::npmrc::NpmSettings;
use crate::agent::{AgentName, AgentVersion, NpmPackageContents};
use crate::base::app_directories::AppDirectories;
use crate::base::cache::{self, CachedExecutable};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::net;
use crate::base::progress::ProgressReporter;
use crate::guest::provider::{
    AGENT_HOME, CpuArchitecture, GuestCommand, GuestExecutable, GuestUser,
};

const UNPACKED: &str = "/var/tmp/beacon-sandbox/agent";

/// One version of one agent, for one architecture.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentProgram {
    pub agent: AgentName,
    pub version: AgentVersion,
    pub arch: CpuArchitecture,
}

/// Such as `Claude Code 2.1.220`.
impl std::fmt::Display for AgentProgram {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} {}",
            self.agent.adapter().display_name(),
            self.version
        )
    }
}

/// Written last, so its presence means that the binary is whole.
#[derive(Serialize, Deserialize)]
struct AgentDownloadReceipt {
    sha256: String,
    size: u64,
}

/// What a registry says of a package.
#[derive(Deserialize)]
struct NpmPackageMetadata {
    versions: BTreeMap<String, NpmVersionMetadata>,
    #[serde(default, rename = "dist-tags")]
    tags: BTreeMap<String, String>,
}

/// The registry's description of one version.
#[derive(Deserialize)]
struct NpmVersionMetadata {
    dist: NpmTarballInfo,
}

/// Where a version's tarball is, and its hash.
#[derive(Deserialize)]
struct NpmTarballInfo {
    tarball: String,
    integrity: Option<String>,
}

impl AgentProgram {
    fn folder(&self, places: &AppDirectories) -> PathBuf {
        places
            .cache
            .join(self.agent.to_string())
            .join(format!("{}-{}", self.version, self.arch))
    }

    fn package(&self) -> crate::agent::AgentNpmPackage {
        self.agent.adapter().npm_package(
            &self.version.to_string(),
            self.arch == CpuArchitecture::Arm64,
        )
    }

    /// Where a guest gets the cached file: an executable, or an archive.
    fn guest_path(&self) -> String {
        match self.package().contents {
            NpmPackageContents::Executable(_) => format!("{AGENT_HOME}/.local/bin/{}", self.agent),
            NpmPackageContents::NodeScript(_) => {
                format!("{AGENT_HOME}/.local/bin/{}.tar", self.agent)
            }
        }
    }

    /// The words that start it in a guest.
    pub fn launch_argv(&self) -> Vec<String> {
        match self.package().contents {
            NpmPackageContents::Executable(_) => vec![self.guest_path()],
            NpmPackageContents::NodeScript(script) => [node::NODE_PATH_IN_ARCHIVE, script]
                .map(|file| format!("{UNPACKED}/{file}"))
                .into(),
        }
    }

    /// What must be run in a guest first.
    pub fn unpack_command(&self) -> Option<GuestCommand> {
        let unpack = || {
            GuestCommand::shell(GuestUser::Agent, r#"mkdir -p "$1" && tar -xf "$2" -C "$1""#)
                .args([UNPACKED.to_owned(), self.guest_path()])
        };
        matches!(self.package().contents, NpmPackageContents::NodeScript(_)).then(unpack)
    }

    /// `None` also if the cached copy is damaged.
    pub fn find_cached(&self, places: &AppDirectories) -> Option<GuestExecutable> {
        let folder = self.folder(places);
        let AgentDownloadReceipt { sha256, .. } =
            cache::read_cached_json(&folder.join("receipt.json"))?;
        let (host_path, guest_path) = (folder.join(self.agent.to_string()), self.guest_path());
        cache::is_intact(&host_path, Some(&sha256)).then_some(GuestExecutable {
            host_path,
            guest_path,
            sha256,
        })
    }

    pub async fn find_or_download(
        &self,
        places: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<GuestExecutable> {
        if let Some(tool) = self.find_cached(places) {
            return Ok(tool);
        }
        let folder = self.folder(places);
        let _lock = cache::lock_and_clean_folder(&folder, progress).await?;
        if self.find_cached(places).is_none() {
            tracing::info!(program = %self, "downloading");
            self.download(&folder, &NpmSettings::load(places), progress)
                .await?;
        }
        self.find_cached(places).ok_or_else(|| {
            UserError::new(format!("{} changed while it was filled", folder.display()))
        })
    }

    async fn look_up(&self, npm: &NpmSettings, client: &reqwest::Client) -> Result<NpmTarballInfo> {
        const CHECK_REGISTRY: &str =
            "check NPM_CONFIG_REGISTRY, and `registry` and `_authToken` in your .npmrc";
        let package = self.package();
        let url = npm
            .registry_url(&package.name)?
            .join(&package.name.replace('/', "%2f"))
            .context("cannot form the package's URL")?;
        let place = net::printable_url(&url);
        let request = npm.authorized_get(client, url).header(
            "accept",
            "application/vnd.npm.install-v1+json, application/json",
        );
        let response = net::send(request)
            .await
            .map_err(|problem| problem.with_context(format!("cannot download {self}")))?;
        if !response.status().is_success() {
            let what = format!(
                "cannot download {}: {place} answered {}",
                self.agent.adapter().display_name(),
                response.status()
            );
            return Err(UserError::new(what).with_fix(CHECK_REGISTRY));
        }
        let listing = response
            .json::<NpmPackageMetadata>()
            .await
            .map_err(reqwest::Error::without_url);
        let mut listing = listing
            .context(format!("{place} is no npm package"))
            .suggest_fix(CHECK_REGISTRY)?;
        listing
            .versions
            .remove(&package.version)
            .map(|published| published.dist)
            .ok_or_else(|| {
                let newest = listing
                    .tags
                    .get("latest")
                    .map(|latest| format!("; the newest is {latest}"))
                    .unwrap_or_default();
                UserError::new(format!("your npm registry has no {self} for {}", self.arch))
                    .with_fix(format!(
                        "give --agent {}@VERSION another; the default is {}{newest}",
                        self.agent,
                        self.agent.pinned_version()
                    ))
            })
    }

    async fn download(
        &self,
        folder: &Path,
        npm: &NpmSettings,
        progress: &ProgressReporter,
    ) -> Result<()> {
        let (what, package, client) = (self.to_string(), self.package(), npm.build_http_client()?);
        let listed = self.look_up(npm, &client).await?;
        let expected = package
            .integrity
            .or(listed.integrity.as_deref())
            .ok_or_else(|| {
                UserError::new(format!(
                    "your npm registry gives no integrity hash for {what}"
                ))
                .with_fix("use a registry that does")
            })?;
        let response = net::send(
            npm.authorized_get(&client, npm.tarball_url(&package.name, &listed.tarball)?),
        )
        .await?;
        let binary = folder.join(self.agent.to_string());
        let (archive, digest) =
            net::download::<sha2::Sha512>(response, &what, &binary, progress).await?;
        let found = format!(
            "sha512-{}",
            base64::engine::general_purpose::STANDARD.encode(digest)
        );
        if !expected
            .split_whitespace()
            .any(|integrity| integrity == found)
        {
            return Err(UserError::new(format!(
                "the download of {what} does not match its integrity hash, and was thrown away"
            ))
            .with_fix("run the command again; if it happens twice, your npm registry or proxy serves a damaged copy"));
        }
        let node = match package.contents {
            NpmPackageContents::Executable(_) => Vec::new(),
            NpmPackageContents::NodeScript(_) => {
                node::download(&client, self.arch, &binary, progress).await?
            }
        };
        progress.report_line(format!("unpacking {what}"));
        let (receipt, program) = (folder.join("receipt.json"), self.clone());
        cache::run_blocking(move || {
            let CachedExecutable { path, sha256 } = program
                .unpack(archive.as_file(), &node, &binary)
                .map_err(|problem| problem.with_context(what))?;
            let size = path
                .metadata()
                .context(format!("cannot read {}", path.display()))?
                .len();
            cache::write_cached_json(&receipt, &AgentDownloadReceipt { sha256, size })
        })
        .await
    }

    fn unpack(
        &self,
        archive: &File,
        node: &[NamedTempFile],
        binary: &Path,
    ) -> Result<CachedExecutable> {
        let NpmPackageContents::Executable(inside) = self.package().contents else {
            let packed = crate::base::host::create_temp_file_beside(binary)?;
            node::pack_with_node(archive, node, packed.as_file())?;
            return cache::store_executable(
                &mut packed.reopen().context("cannot read it")?,
                binary,
            );
        };
        let place = |name: &Path| (name == Path::new(&inside)).then(|| binary.to_owned());
        cache::unpack_executables(archive, place)?
            .pop()
            .ok_or_else(|| {
                let what = format!("its package holds no `{}` program", self.agent);
                UserError::new(what).with_fix(format!(
                    "use --agent {}@{}",
                    self.agent,
                    self.agent.pinned_version()
                ))
            })
    }
}
