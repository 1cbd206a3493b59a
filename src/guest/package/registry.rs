//! Asks the user's npm registry about packages, and downloads their tarballs.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_with::{DefaultOnError, serde_as};
use sha1::Sha1;
use sha2::Sha512;
use tempfile::NamedTempFile;

use super::npmrc::NpmSettings;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::net;
use crate::base::progress::ProgressReporter;

/// The `accept` header that asks a registry for its abbreviated metadata, if it has any.
const METADATA_MEDIA_TYPES: &str = "application/vnd.npm.install-v1+json, application/json";
const REGISTRY_ADVICE: &str =
    "check NPM_CONFIG_REGISTRY, and `registry` and `_authToken` in your .npmrc";

/// A registry's description of a package.
#[derive(Deserialize)]
pub struct NpmPackageMetadata {
    /// Each is parsed only when it is needed, since old versions are often malformed.
    versions: BTreeMap<String, Box<RawValue>>,
    /// The version that each tag, such as `latest`, points to.
    #[serde(default, rename = "dist-tags")]
    pub tags: BTreeMap<String, String>,
}

impl NpmPackageMetadata {
    pub fn version_numbers(&self) -> impl Iterator<Item = &String> {
        self.versions.keys()
    }

    /// Returns one version, or `None` if the registry has no tarball of it.
    pub fn version(&self, number: &str) -> Option<NpmVersionMetadata> {
        serde_json::from_str(self.versions.get(number)?.get()).ok()
    }
}

/// A registry's description of one version of a package.
#[serde_as]
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NpmVersionMetadata {
    dist: NpmTarballInfo,
    #[serde_as(as = "DefaultOnError")]
    #[serde(default)]
    pub dependencies: BTreeMap<String, String>,
    #[serde_as(as = "DefaultOnError")]
    #[serde(default)]
    pub optional_dependencies: BTreeMap<String, String>,
    #[serde_as(as = "DefaultOnError")]
    #[serde(default)]
    pub peer_dependencies: BTreeMap<String, String>,
    /// Says which peer dependencies are optional.
    #[serde(default)]
    pub peer_dependencies_meta: serde_json::Value,
    /// The dependencies that are already in the tarball.
    #[serde_as(as = "DefaultOnError")]
    #[serde(default)]
    pub bundle_dependencies: Vec<String>,
    #[serde_as(as = "DefaultOnError")]
    #[serde(default)]
    pub os: Vec<String>,
    #[serde_as(as = "DefaultOnError")]
    #[serde(default)]
    pub cpu: Vec<String>,
    #[serde_as(as = "DefaultOnError")]
    #[serde(default)]
    pub libc: Vec<String>,
}

/// The location and the hashes of one version's tarball.
#[derive(Clone, Deserialize)]
struct NpmTarballInfo {
    /// The URL of the tarball.
    tarball: String,
    /// One or more hashes such as `sha512-BASE64`, separated by spaces.
    integrity: Option<String>,
    /// The SHA-1 hash in hexadecimal, which is all that some mirrors give.
    shasum: Option<String>,
}

/// One tarball to download.
pub struct NpmTarballRequest<'a> {
    pub package_name: &'a str,
    pub metadata: &'a NpmVersionMetadata,
    /// A hash of our own, which takes precedence over the registry's.
    pub known_integrity: Option<&'a str>,
    /// What errors and progress reports call it.
    pub label: &'a str,
}

/// The registries that the user's npm settings name.
pub struct NpmRegistry {
    settings: NpmSettings,
    pub client: reqwest::Client,
}

impl NpmRegistry {
    pub fn open(directories: &AppDirectories) -> Result<Self> {
        let settings = NpmSettings::load(directories);
        let client = settings.build_http_client()?;
        Ok(Self { settings, client })
    }

    /// Asks for the list of a package's versions.
    pub async fn fetch_metadata(&self, package_name: &str) -> Result<NpmPackageMetadata> {
        let url = self
            .settings
            .registry_url(package_name)?
            .join(&package_name.replace('/', "%2f"))
            .context("cannot form the package's URL")?;
        let printable_url = net::printable_url(&url);

        let request = self
            .settings
            .authorized_get(&self.client, url)
            .header("accept", METADATA_MEDIA_TYPES);
        let response = net::send_with_retries(request).await?;
        if !response.status().is_success() {
            let message = format!("{printable_url} answered {}", response.status());
            return Err(UserError::new(message).with_fix(REGISTRY_ADVICE));
        }

        response
            .json()
            .await
            .map_err(reqwest::Error::without_url)
            .context(format!("{printable_url} is not an npm package"))
            .suggest_fix(REGISTRY_ADVICE)
    }

    /// Downloads a tarball to a temporary file beside `destination`, and verifies its hash.
    pub async fn download_tarball(
        &self,
        request: NpmTarballRequest<'_>,
        destination: &Path,
        progress: &ProgressReporter,
    ) -> Result<NamedTempFile> {
        let NpmTarballRequest { label, .. } = request;
        let dist = &request.metadata.dist;
        let integrity = request.known_integrity.or(dist.integrity.as_deref());
        let sha512_hashes = digests_in_integrity(integrity, "sha512-");
        let mut sha1_hashes = digests_in_integrity(integrity, "sha1-");
        sha1_hashes.extend(dist.shasum.iter().flat_map(hex::decode));
        if sha512_hashes.is_empty() && sha1_hashes.is_empty() {
            let message = format!("your npm registry gives no integrity hash for {label}");
            return Err(
                UserError::new(message).with_fix("use a registry that provides integrity hashes")
            );
        }

        let url = self
            .settings
            .tarball_url(request.package_name, &dist.tarball)?;
        let response =
            net::send_with_retries(self.settings.authorized_get(&self.client, url)).await?;
        let (expected_hashes, downloaded) = if sha512_hashes.is_empty() {
            let downloaded = net::download::<Sha1>(response, label, destination, progress);
            (sha1_hashes, downloaded.await?)
        } else {
            let downloaded = net::download::<Sha512>(response, label, destination, progress);
            (sha512_hashes, downloaded.await?)
        };

        let (tarball, digest) = downloaded;
        if !expected_hashes.contains(&digest) {
            let message = format!(
                "the download of {label} does not match its integrity hash, and was discarded"
            );
            return Err(UserError::new(message).with_fix(
                "run the command again; if it happens twice, your npm registry or proxy serves a \
                 damaged copy",
            ));
        }
        Ok(tarball)
    }
}

/// Returns the digests of one algorithm in the value of an `integrity` field.
fn digests_in_integrity(integrity: Option<&str>, algorithm_prefix: &str) -> Vec<Vec<u8>> {
    let mut digests = Vec::new();
    for hash in integrity.unwrap_or_default().split_whitespace() {
        if let Some(encoded) = hash.strip_prefix(algorithm_prefix) {
            // A hash that cannot be decoded matches no download.
            digests.push(BASE64_STANDARD.decode(encoded).unwrap_or_default());
        }
    }
    digests
}
