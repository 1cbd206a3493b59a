//! Keeps one version of a coding agent in the cache, and describes how a guest (the disposable
//! machine of a run) starts it.
//!
//! For an agent that ships native executables, the cache holds those. For any other, it holds one
//! tar archive that includes Node.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::bundle::{self, CommandLink, DownloadedPackage, PACKAGE_FOLDER, PROGRAMS_FOLDER};
use super::dependencies::{PARALLEL_REQUESTS, PlacedPackage, resolve_dependencies};
use super::node;
use super::registry::{NpmPackageMetadata, NpmRegistry, NpmTarballRequest};
use crate::agent::{
    AgentName, AgentNpmPackage, AgentVersion, NpmPackageContents, npm_architecture,
};
use crate::base::app_directories::AppDirectories;
use crate::base::cache;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::host::create_temp_file_beside;
use crate::base::progress::ProgressReporter;
use crate::guest::provider::{
    AGENT_HOME, CpuArchitecture, GuestCommand, GuestExecutable, GuestUser,
};

/// The guest folder that holds the unpacked archive of a Node agent.
const GUEST_UNPACK_FOLDER: &str = "/var/tmp/beacon-sandbox-agent";
const RECEIPT_FILE_NAME: &str = "receipt.json";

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

/// The hashes of a cached agent. The receipt is written last, so its presence means that the
/// download was completed.
#[derive(Serialize, Deserialize)]
struct AgentDownloadReceipt {
    sha256: String,
    /// The hash of each further executable that was looked for, by its name. `None` if this version
    /// of the agent does not have it.
    #[serde(default)]
    helpers: BTreeMap<String, Option<String>>,
}

impl AgentProgram {
    /// Returns the folder of the cache that is this program's own.
    pub fn cache_folder(&self, directories: &AppDirectories) -> PathBuf {
        // Two checkouts may give one name to different packages.
        let agent_folder = if self.agent.is_built_in() {
            PathBuf::from(self.agent.as_str())
        } else {
            let package = self.npm_package();
            let hash = cache::sha256(format!("{} {:?}", package.name, package.contents));
            Path::new("agents").join(format!("{}-{hash:.12}", self.agent))
        };
        let version_folder = format!("{}-{}", self.version, self.arch);
        directories.cache.join(agent_folder).join(version_folder)
    }

    fn is_arm(&self) -> bool {
        self.arch == CpuArchitecture::Arm64
    }

    fn npm_package(&self) -> AgentNpmPackage {
        let version = self.version.to_string();
        self.agent.adapter().npm_package(&version, self.is_arm())
    }

    /// Returns the guest folder into which the agent is unpacked, or `None` for a native executable.
    pub fn guest_unpack_folder(&self) -> Option<&'static str> {
        let is_native = matches!(
            self.npm_package().contents,
            NpmPackageContents::Executables(_)
        );
        (!is_native).then_some(GUEST_UNPACK_FOLDER)
    }

    /// Returns the path at which a guest sees the cached executable or archive.
    fn guest_path(&self) -> String {
        let extension = self.guest_unpack_folder().map_or("", |_| ".tar");
        format!("{AGENT_HOME}/.local/bin/{}{extension}", self.agent)
    }

    /// Returns the names of the executables that belong beside the agent's own.
    fn helper_names(&self) -> Vec<String> {
        let NpmPackageContents::Executables(paths) = self.npm_package().contents else {
            return Vec::new();
        };
        paths
            .iter()
            .skip(1)
            .map(|path| file_name(path).to_owned())
            .collect()
    }

    /// Returns the program and the leading arguments that start the agent in a guest.
    pub fn launch_argv(&self) -> Vec<String> {
        let programs_folder = format!("{GUEST_UNPACK_FOLDER}/{PROGRAMS_FOLDER}");
        match self.npm_package().contents {
            NpmPackageContents::Executables(_) => vec![self.guest_path()],
            NpmPackageContents::NodeScript(script) => {
                let mut argv = vec![format!("{programs_folder}/node")];
                argv.extend_from_slice(&self.agent.adapter().file().node_args);
                argv.push(format!("{GUEST_UNPACK_FOLDER}/{PACKAGE_FOLDER}/{script}"));
                argv
            }
            NpmPackageContents::Installation(_) => {
                vec![format!("{programs_folder}/{}", self.agent)]
            }
        }
    }

    /// Returns the folder that must lead the agent's `PATH`, so that it finds Node and itself.
    pub fn path_prefix(&self) -> Option<String> {
        let is_installed = matches!(
            self.npm_package().contents,
            NpmPackageContents::Installation(_)
        );
        is_installed.then(|| format!("{GUEST_UNPACK_FOLDER}/{PROGRAMS_FOLDER}"))
    }

    /// Returns the command that unpacks the agent in a guest, unless the guest was given it
    /// unpacked. Returns `None` for a native executable.
    pub fn unpack_command(&self) -> Option<GuestCommand> {
        let script = r#"[ -d "$1" ] || { mkdir "$1" && tar -xf "$2" -C "$1"; }"#;
        let arguments = [self.guest_unpack_folder()?.to_owned(), self.guest_path()];
        Some(GuestCommand::shell(GuestUser::Agent, script).args(arguments))
    }

    /// Asks the registry which version a tag such as `latest` stands for. Any other version stays.
    pub async fn resolve_tag(self, directories: &AppDirectories) -> Result<Self> {
        if !self.version.is_tag() {
            return Ok(self);
        }
        let tags_from = self.agent.adapter().file().tags_from.clone();
        let package_name = tags_from.unwrap_or_else(|| self.npm_package().name);
        let metadata = NpmRegistry::open(directories)?
            .fetch_metadata(&package_name)
            .await
            .map_err(|error| error.with_context(format!("cannot look up {self}")))?;

        let tagged = metadata.tags.get(&self.version.to_string());
        match tagged.and_then(|number| number.parse::<AgentVersion>().ok()) {
            Some(version) if !version.is_tag() => Ok(Self { version, ..self }),
            _ => {
                let tags = Vec::from_iter(metadata.tags.into_keys()).join(", ");
                let message = format!("{package_name} has no tag `{}`", self.version);
                Err(UserError::new(message).with_fix(format!("give a version, or one of: {tags}")))
            }
        }
    }

    /// Returns the cached files of this program, with its executable or archive first. Returns
    /// `None` if one is missing or damaged.
    pub fn find_cached(&self, directories: &AppDirectories) -> Option<Vec<GuestExecutable>> {
        let folder = self.cache_folder(directories);
        let mut receipt: AgentDownloadReceipt =
            cache::read_cached_json(&folder.join(RECEIPT_FILE_NAME))?;

        let mut files = vec![GuestExecutable {
            host_path: folder.join(self.agent.as_str()),
            guest_path: self.guest_path(),
            sha256: receipt.sha256,
        }];
        for name in self.helper_names() {
            if let Some(sha256) = receipt.helpers.remove(&name)? {
                files.push(GuestExecutable {
                    host_path: helper_path(&folder, &name),
                    guest_path: format!("{AGENT_HOME}/.local/bin/{name}"),
                    sha256,
                });
            }
        }
        let is_intact =
            |file: &GuestExecutable| cache::is_intact(&file.host_path, Some(&file.sha256));
        files.iter().all(is_intact).then_some(files)
    }

    /// Like [`Self::find_cached`], but downloads the program first if it is missing or damaged.
    pub async fn find_or_download(
        &self,
        directories: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<Vec<GuestExecutable>> {
        if let Some(files) = self.find_cached(directories) {
            return Ok(files);
        }

        let folder = self.cache_folder(directories);
        let _lock = cache::lock_and_clean_folder(&folder, progress).await?;
        // Another process may have downloaded the program while we waited for the lock.
        if self.find_cached(directories).is_none() {
            tracing::info!(program = %self, "downloading");
            let download = AgentDownload {
                program: self,
                registry: NpmRegistry::open(directories)?,
                destination: folder.join(self.agent.as_str()),
                node_folder: directories.cache.join("node"),
                progress,
            };
            let receipt = download.fill_cache().await?;
            cache::write_cached_json(&folder.join(RECEIPT_FILE_NAME), &receipt)?;
        }
        self.find_cached(directories).ok_or_else(|| {
            UserError::new(format!(
                "{} changed while the agent was being downloaded into it",
                folder.display()
            ))
        })
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn helper_path(cache_folder: &Path, name: &str) -> PathBuf {
    cache_folder.join(format!("helper-{name}"))
}

/// The download of one program into its folder of the cache.
struct AgentDownload<'a> {
    program: &'a AgentProgram,
    registry: NpmRegistry,
    /// Where the executable or the archive goes.
    destination: PathBuf,
    /// Where Node's own packages are kept.
    node_folder: PathBuf,
    progress: &'a ProgressReporter,
}

impl AgentDownload<'_> {
    /// Downloads, verifies and stores the program, and returns its receipt.
    async fn fill_cache(&self) -> Result<AgentDownloadReceipt> {
        let program = self.program;
        let package = program.npm_package();
        let with_context =
            |error: UserError| error.with_context(format!("cannot download {program}"));
        let all_versions = self.registry.fetch_metadata(&package.name).await;
        let all_versions = all_versions.map_err(with_context)?;
        let Some(metadata) = all_versions.version(&package.version) else {
            return Err(self.unknown_version_error(&all_versions));
        };

        let request = NpmTarballRequest {
            package_name: &package.name,
            metadata: &metadata,
            known_integrity: package.integrity,
            label: &program.to_string(),
        };
        let download = self
            .registry
            .download_tarball(request, &self.destination, self.progress);
        let tarball = download.await?.into_temp_path();

        let stored = match package.contents {
            NpmPackageContents::Executables(paths) => self.store_executables(tarball, paths).await,
            NpmPackageContents::NodeScript(_) => self.store_bundle(tarball, Vec::new(), None).await,
            NpmPackageContents::Installation(command_name) => {
                let root = PlacedPackage {
                    name: package.name,
                    version: package.version,
                    metadata,
                };
                self.install(root, tarball, command_name).await
            }
        };
        stored.map_err(|error| error.with_context(program))
    }

    fn unknown_version_error(&self, metadata: &NpmPackageMetadata) -> UserError {
        let program = self.program;
        let mut fix = format!(
            "choose another version with --agent {}@VERSION; the default is {}",
            program.agent,
            program.agent.pinned_version()
        );
        if let Some(latest) = metadata.tags.get("latest") {
            fix.push_str(&format!("; the newest is {latest}"));
        }
        let message = format!("your npm registry has no {program} for {}", program.arch);
        UserError::new(message).with_fix(fix)
    }

    /// Stores the files at `paths` in the tarball. The first must be there.
    async fn store_executables(
        &self,
        tarball: TempPath,
        paths: Vec<String>,
    ) -> Result<AgentDownloadReceipt> {
        self.progress
            .report_line(format!("unpacking {}", self.program));
        let folder = self.destination.parent().unwrap_or(&self.destination);
        let helper_names = self.program.helper_names();
        let mut destinations = vec![self.destination.clone()];
        destinations.extend(helper_names.iter().map(|name| helper_path(folder, name)));

        let agent_path = paths.first().cloned().unwrap_or_default();
        let destination_by_path: BTreeMap<PathBuf, PathBuf> = paths
            .into_iter()
            .map(PathBuf::from)
            .zip(destinations)
            .collect();
        let stored = cache::run_blocking(move || {
            let tarball = File::open(&tarball).context("cannot read it")?;
            cache::unpack_executables(&tarball, |path| {
                destination_by_path
                    .get(&bundle::path_in_package(path)?)
                    .cloned()
            })
        })
        .await?;

        let hash_of = |path: &Path| {
            let executable = stored.iter().find(|executable| executable.path == path)?;
            Some(executable.sha256.clone())
        };
        let Some(sha256) = hash_of(&self.destination) else {
            let agent = self.program.agent;
            let error = UserError::new(format!("its package has no file `{agent_path}`"));
            return Err(error.with_fix(format!("use --agent {agent}@{}", agent.pinned_version())));
        };
        let mut helpers = BTreeMap::new();
        for name in helper_names {
            let helper_hash = hash_of(&helper_path(folder, &name));
            helpers.insert(name, helper_hash);
        }
        Ok(AgentDownloadReceipt { sha256, helpers })
    }

    /// Downloads the dependencies of `root`, whose own tarball is `tarball`, and bundles them all.
    async fn install(
        &self,
        root: PlacedPackage,
        tarball: TempPath,
        command_name: Option<&str>,
    ) -> Result<AgentDownloadReceipt> {
        let program = self.program;
        let command = CommandLink {
            name: program.agent.to_string(),
            target: bundle::find_command(&tarball, command_name)?,
        };

        self.progress
            .report_line(format!("downloading the dependencies of {program}"));
        let cpu = npm_architecture(program.is_arm());
        let mut tree = resolve_dependencies(&self.registry, root, cpu).await?;
        tree.remove(Path::new(""));
        let dependencies = stream::iter(tree)
            .map(|(folder, package)| self.download_dependency(folder, package))
            .buffered(PARALLEL_REQUESTS)
            .try_collect()
            .await?;
        self.store_bundle(tarball, dependencies, Some(command))
            .await
    }

    async fn download_dependency(
        &self,
        folder: PathBuf,
        package: PlacedPackage,
    ) -> Result<DownloadedPackage> {
        let request = NpmTarballRequest {
            package_name: &package.name,
            metadata: &package.metadata,
            known_integrity: None,
            label: &format!("{}@{}", package.name, package.version),
        };
        let silent = ProgressReporter::silent();
        let download = self
            .registry
            .download_tarball(request, &self.destination, &silent);
        let tarball = download.await?.into_temp_path();
        Ok(DownloadedPackage { folder, tarball })
    }

    /// Downloads Node, and stores it in one archive with the agent's package and `dependencies`.
    async fn store_bundle(
        &self,
        tarball: TempPath,
        dependencies: Vec<DownloadedPackage>,
        command: Option<CommandLink>,
    ) -> Result<AgentDownloadReceipt> {
        let destination = self.destination.clone();
        let client = &self.registry.client;
        let node_packages = node::find_or_download_packages(
            client,
            self.program.arch,
            &self.node_folder,
            self.progress,
        )
        .await?;
        let folder = PathBuf::new();
        let mut packages = vec![DownloadedPackage { folder, tarball }];
        packages.extend(dependencies);

        self.progress
            .report_line(format!("unpacking {}", self.program));
        let stored = cache::run_blocking(move || {
            let archive = create_temp_file_beside(&destination)?;
            bundle::write_bundle(
                &packages,
                command.as_ref(),
                &node_packages,
                archive.as_file(),
            )
            .context("cannot bundle it with Node.js")?;
            let mut reader = archive.reopen().context("cannot read it")?;
            cache::store_executable(&mut reader, &destination)
        })
        .await?;
        Ok(AgentDownloadReceipt {
            sha256: stored.sha256,
            helpers: BTreeMap::new(),
        })
    }
}
