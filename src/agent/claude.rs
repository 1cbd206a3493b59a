//! The Claude Code binary: fetched from the user's npm registry, verified and cached.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use serde::{Deserialize, Serialize};

use super::npmrc::NpmSettings;
use crate::cache::{self, Cached};
use crate::net;
use crate::places::Places;
use crate::problem::{Advise, Context, Problem, Result};
use crate::progress::Progress;
use crate::sandbox::{Arch, Tool};

const PINNED: &str = "2.1.220";
pub const GUEST_PATH: &str = "/home/agent/.local/bin/claude";

/// For these amd64 builds we need not take a registry's word.
const KNOWN_INTEGRITY: [(&str, &str); 2] = [
    (PINNED, "sha512-3CGFCnI0gpgsqNeJruFALBDGJaKXOuok3alQEg56ty2yOPpIrOx/r2Y0+T4uhJl7kP5Hzw4IFkxo4DZKWvzQ7Q=="),
    ("2.1.358", "sha512-hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA=="),
];

/// Digits and single inner dots, so it is safe in a path and a URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ClaudeVersion(String);

impl Default for ClaudeVersion {
    fn default() -> Self {
        Self(PINNED.into())
    }
}

impl std::str::FromStr for ClaudeVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let valid = text.split('.').all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
        valid.then(|| Self(text.into())).ok_or_else(|| format!("{text:?} is not a version such as {PINNED}"))
    }
}

impl TryFrom<String> for ClaudeVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl std::fmt::Display for ClaudeVersion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// Written last, so its presence means that the binary is whole.
#[derive(Serialize, Deserialize)]
struct Receipt {
    sha256: String,
    size: u64,
}

#[derive(Deserialize)]
struct Package {
    versions: BTreeMap<String, Published>,
    #[serde(default, rename = "dist-tags")]
    tags: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Published {
    dist: Distribution,
}

#[derive(Deserialize)]
struct Distribution {
    tarball: String,
    integrity: Option<String>,
}

impl ClaudeVersion {
    fn folder(&self, arch: Arch, places: &Places) -> PathBuf {
        places.cache.join("claude").join(format!("{self}-{arch}"))
    }

    pub fn cached(&self, arch: Arch, places: &Places) -> Option<Tool> {
        let folder = self.folder(arch, places);
        let Receipt { sha256, size } = cache::recall(&folder.join("receipt.json"))?;
        let host_path = folder.join("claude");
        (host_path.metadata().ok()?.len() == size).then(|| Tool { host_path, guest_path: GUEST_PATH.into(), sha256 })
    }

    pub async fn obtain(&self, arch: Arch, places: &Places, progress: &Progress) -> Result<Tool> {
        if let Some(tool) = self.cached(arch, places) {
            return Ok(tool);
        }
        let folder = self.folder(arch, places);
        let _lock = cache::lock(&folder).await?;
        if self.cached(arch, places).is_none() {
            self.download(arch, &folder, &NpmSettings::load(places), progress).await?;
        }
        self.cached(arch, places)
            .ok_or_else(|| Problem::new(format!("{} changed while it was filled", folder.display())))
    }

    async fn look_up(&self, arch: Arch, npm: &NpmSettings, client: &reqwest::Client) -> Result<Distribution> {
        const CHECK_REGISTRY: &str = "check NPM_CONFIG_REGISTRY, and `registry` and `_authToken` in your .npmrc";
        let package =
            format!("@anthropic-ai%2fclaude-code-linux-{}", if arch == Arch::Amd64 { "x64" } else { "arm64" });
        let url = npm.registry()?.join(&package).context("cannot form the package's URL")?;
        let place = net::shown(&url);
        let request = npm.get(client, url).header("accept", "application/vnd.npm.install-v1+json, application/json");
        let response = net::send(request)
            .await
            .map_err(|problem| problem.during(format!("cannot download Claude Code {self}")))?;
        if !response.status().is_success() {
            return Err(Problem::new(format!("cannot download Claude Code: {place} answered {}", response.status()))
                .fix(CHECK_REGISTRY));
        }
        let package = response.json::<Package>().await.map_err(reqwest::Error::without_url);
        let mut package = package.context(format!("{place} is no npm package")).advise(CHECK_REGISTRY)?;
        package.versions.remove(&self.0).map(|published| published.dist).ok_or_else(|| {
            let newest =
                package.tags.get("latest").map(|latest| format!("; the newest is {latest}")).unwrap_or_default();
            Problem::new(format!("your npm registry has no Claude Code {self} for {arch}"))
                .fix(format!("give --claude-version another; the default is {PINNED}{newest}"))
        })
    }

    async fn download(&self, arch: Arch, folder: &Path, npm: &NpmSettings, progress: &Progress) -> Result<()> {
        let what = format!("Claude Code {self}");
        let client = npm.client()?;
        let listed = self.look_up(arch, npm, &client).await?;
        let known = KNOWN_INTEGRITY.iter().find(|(version, _)| arch == Arch::Amd64 && *version == self.0);
        let expected = known.map(|(_, integrity)| *integrity).or(listed.integrity.as_deref()).ok_or_else(|| {
            Problem::new(format!("your npm registry gives no integrity hash for {what}"))
                .fix("use a registry that does")
        })?;
        let response = net::send(npm.get(&client, npm.tarball(&listed.tarball)?)).await?;
        let binary = folder.join("claude");
        let (archive, digest) = net::download::<sha2::Sha512>(response, &what, &binary, progress).await?;
        let found = format!("sha512-{}", base64::engine::general_purpose::STANDARD.encode(digest));
        if !expected.split_whitespace().any(|integrity| integrity == found) {
            return Err(Problem::new(format!(
                "the download of {what} does not match its integrity hash, and was thrown away"
            ))
            .fix("run the command again; if it happens twice, your npm registry or proxy serves a damaged copy"));
        }
        progress.line(format!("unpacking {what}"));
        let receipt = folder.join("receipt.json");
        cache::blocking(move || {
            cache::remember(&receipt, &unpack(archive.as_file(), &binary).map_err(|problem| problem.during(what))?)
        })
        .await
    }
}

fn unpack(archive: &std::fs::File, binary: &Path) -> Result<Receipt> {
    let place = |name: &Path| (name == Path::new("package/claude")).then(|| binary.to_owned());
    let Some(Cached { path, sha256 }) = cache::unpack_executables(archive, place)?.pop() else {
        return Err(Problem::new("its package holds no `claude` program").fix(format!("use --claude-version {PINNED}")));
    };
    Ok(Receipt { sha256, size: path.metadata().context(format!("cannot read {}", path.display()))?.len() })
}
