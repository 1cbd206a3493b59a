//! Downloading one version of an agent, and finding it in the cache.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use base64::Engine;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::node;
use super::npmrc::NpmSettings;
use crate::agent::{AgentName, Contents, Version};
use crate::base::cache::{self, Cached};
use crate::base::net;
use crate::base::places::Places;
use crate::base::problem::{Advise, Context, Problem, Result};
use crate::base::progress::Progress;
use crate::guest::provider::{AGENT_HOME, Arch, Command, Tool, User};

const UNPACKED: &str = "/var/tmp/beacon-sandbox/agent";

/// One version of one agent, for one architecture.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub agent: AgentName,
    pub version: Version,
    pub arch: Arch,
}

/// Such as `Claude Code 2.1.220`.
impl std::fmt::Display for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.agent.get().title(), self.version)
    }
}

/// Written last, so its presence means that the binary is whole.
#[derive(Serialize, Deserialize)]
struct Receipt {
    sha256: String,
    size: u64,
}

/// What a registry says of a package.
#[derive(Deserialize)]
struct Listing {
    versions: BTreeMap<String, Published>,
    #[serde(default, rename = "dist-tags")]
    tags: BTreeMap<String, String>,
}

/// The registry's description of one version.
#[derive(Deserialize)]
struct Published {
    dist: Distribution,
}

/// Where a version's tarball is, and its hash.
#[derive(Deserialize)]
struct Distribution {
    tarball: String,
    integrity: Option<String>,
}

impl Program {
    fn folder(&self, places: &Places) -> PathBuf {
        places
            .cache
            .join(self.agent.to_string())
            .join(format!("{}-{}", self.version, self.arch))
    }

    fn package(&self) -> crate::agent::Package {
        self.agent
            .get()
            .package(&self.version.to_string(), self.arch == Arch::Arm64)
    }

    /// Where a guest gets the cached file: an executable, or an archive.
    fn guest_path(&self) -> String {
        match self.package().contents {
            Contents::Program(_) => format!("{AGENT_HOME}/.local/bin/{}", self.agent),
            Contents::NodeScript(_) => format!("{AGENT_HOME}/.local/bin/{}.tar", self.agent),
        }
    }

    /// The words that start it in a guest.
    pub fn command(&self) -> Vec<String> {
        match self.package().contents {
            Contents::Program(_) => vec![self.guest_path()],
            Contents::NodeScript(script) => [node::NODE, script]
                .map(|file| format!("{UNPACKED}/{file}"))
                .into(),
        }
    }

    /// What must be run in a guest first.
    pub fn unpacking(&self) -> Option<Command> {
        let unpack = || {
            Command::shell(User::Agent, r#"mkdir -p "$1" && tar -xf "$2" -C "$1""#)
                .args([UNPACKED.to_owned(), self.guest_path()])
        };
        matches!(self.package().contents, Contents::NodeScript(_)).then(unpack)
    }

    /// `None` also if the cached copy is damaged.
    pub fn cached(&self, places: &Places) -> Option<Tool> {
        let folder = self.folder(places);
        let Receipt { sha256, .. } = cache::recall(&folder.join("receipt.json"))?;
        let (host_path, guest_path) = (folder.join(self.agent.to_string()), self.guest_path());
        cache::is_intact(&host_path, Some(&sha256)).then_some(Tool {
            host_path,
            guest_path,
            sha256,
        })
    }

    pub async fn obtain(&self, places: &Places, progress: &Progress) -> Result<Tool> {
        if let Some(tool) = self.cached(places) {
            return Ok(tool);
        }
        let folder = self.folder(places);
        let _lock = cache::lock(&folder, progress).await?;
        if self.cached(places).is_none() {
            tracing::info!(program = %self, "downloading");
            self.download(&folder, &NpmSettings::load(places), progress)
                .await?;
        }
        self.cached(places).ok_or_else(|| {
            Problem::new(format!("{} changed while it was filled", folder.display()))
        })
    }

    async fn look_up(&self, npm: &NpmSettings, client: &reqwest::Client) -> Result<Distribution> {
        const CHECK_REGISTRY: &str =
            "check NPM_CONFIG_REGISTRY, and `registry` and `_authToken` in your .npmrc";
        let package = self.package();
        let url = npm
            .registry(&package.name)?
            .join(&package.name.replace('/', "%2f"))
            .context("cannot form the package's URL")?;
        let place = net::shown(&url);
        let request = npm.get(client, url).header(
            "accept",
            "application/vnd.npm.install-v1+json, application/json",
        );
        let response = net::send(request)
            .await
            .map_err(|problem| problem.during(format!("cannot download {self}")))?;
        if !response.status().is_success() {
            let what = format!(
                "cannot download {}: {place} answered {}",
                self.agent.get().title(),
                response.status()
            );
            return Err(Problem::new(what).fix(CHECK_REGISTRY));
        }
        let listing = response
            .json::<Listing>()
            .await
            .map_err(reqwest::Error::without_url);
        let mut listing = listing
            .context(format!("{place} is no npm package"))
            .advise(CHECK_REGISTRY)?;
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
                Problem::new(format!("your npm registry has no {self} for {}", self.arch)).fix(
                    format!(
                        "give --agent {}@VERSION another; the default is {}{newest}",
                        self.agent,
                        self.agent.pinned()
                    ),
                )
            })
    }

    async fn download(&self, folder: &Path, npm: &NpmSettings, progress: &Progress) -> Result<()> {
        let (what, package, client) = (self.to_string(), self.package(), npm.client()?);
        let listed = self.look_up(npm, &client).await?;
        let expected = package
            .integrity
            .or(listed.integrity.as_deref())
            .ok_or_else(|| {
                Problem::new(format!(
                    "your npm registry gives no integrity hash for {what}"
                ))
                .fix("use a registry that does")
            })?;
        let response =
            net::send(npm.get(&client, npm.tarball(&package.name, &listed.tarball)?)).await?;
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
            return Err(Problem::new(format!(
                "the download of {what} does not match its integrity hash, and was thrown away"
            ))
            .fix("run the command again; if it happens twice, your npm registry or proxy serves a damaged copy"));
        }
        let node = match package.contents {
            Contents::Program(_) => Vec::new(),
            Contents::NodeScript(_) => {
                node::download(&client, self.arch, &binary, progress).await?
            }
        };
        progress.line(format!("unpacking {what}"));
        let (receipt, program) = (folder.join("receipt.json"), self.clone());
        cache::blocking(move || {
            let Cached { path, sha256 } = program
                .unpack(archive.as_file(), &node, &binary)
                .map_err(|problem| problem.during(what))?;
            let size = path
                .metadata()
                .context(format!("cannot read {}", path.display()))?
                .len();
            cache::remember(&receipt, &Receipt { sha256, size })
        })
        .await
    }

    fn unpack(&self, archive: &File, node: &[NamedTempFile], binary: &Path) -> Result<Cached> {
        let Contents::Program(inside) = self.package().contents else {
            let packed = crate::base::host::draft_of(binary)?;
            node::pack(archive, node, packed.as_file())?;
            return cache::store(&mut packed.reopen().context("cannot read it")?, binary);
        };
        let place = |name: &Path| (name == Path::new(&inside)).then(|| binary.to_owned());
        cache::unpack_executables(archive, place)?
            .pop()
            .ok_or_else(|| {
                let what = format!("its package holds no `{}` program", self.agent);
                Problem::new(what).fix(format!(
                    "use --agent {}@{}",
                    self.agent,
                    self.agent.pinned()
                ))
            })
    }
}
