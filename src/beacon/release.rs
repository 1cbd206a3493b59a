//! Beacon's published releases: looked up on GitHub, checked against `checksums.txt`, and cached.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use reqwest::StatusCode;
use serde::Deserialize;

use super::BeaconProgram;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::secret::SecretKey;
use crate::base::{cache, net};
use crate::guest::provider::CpuArchitecture;

const API: &str = "https://api.github.com";
/// Names a mirror of that API.
const API_VARIABLE: &str = "BEACON_SANDBOX_GITHUB_API";
const REPOSITORY: &str = "Asymptote-Labs/agent-beacon";

/// A published release of Beacon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BeaconRelease {
    Latest,
    Tag(String),
}

/// A release on disk.
pub struct UnpackedRelease {
    pub tag: String,
    pub folder: PathBuf,
}

/// GitHub's description of a release.
#[derive(Deserialize)]
struct GithubRelease {
    tag_name: String,
    assets: Vec<GithubReleaseAsset>,
}

/// One file of a release.
#[derive(Deserialize)]
struct GithubReleaseAsset {
    name: String,
    browser_download_url: String,
}

/// `v`, a digit, and then only what is safe in a path and a URL.
fn is_tag(text: &str) -> bool {
    let rest = text.strip_prefix('v').unwrap_or_default();
    rest.starts_with(|c: char| c.is_ascii_digit())
        && rest.contains('.')
        && rest
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
}

fn folder(tag: &str, arch: CpuArchitecture, places: &AppDirectories) -> PathBuf {
    places.cache.join("releases").join(format!("{tag}-{arch}"))
}

fn latest_note(places: &AppDirectories) -> PathBuf {
    places.cache.join("releases/latest.json")
}

impl std::fmt::Display for BeaconRelease {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Latest => "latest",
            Self::Tag(tag) => tag,
        })
    }
}

impl BeaconRelease {
    pub fn parse(text: &str) -> Option<Self> {
        if text == "latest" {
            Some(Self::Latest)
        } else {
            is_tag(text).then(|| Self::Tag(text.to_owned()))
        }
    }

    /// For `latest`, the one that was latest when we last asked.
    pub fn find_cached(
        &self,
        arch: CpuArchitecture,
        places: &AppDirectories,
    ) -> Option<UnpackedRelease> {
        let tag = match self {
            Self::Latest => {
                cache::read_cached_json::<String>(&latest_note(places)).filter(|tag| is_tag(tag))?
            }
            Self::Tag(tag) => tag.clone(),
        };
        let folder = folder(&tag, arch, places);
        BeaconProgram::BOTH
            .iter()
            .all(|part| cache::is_intact(&folder.join(part.file_name()), None))
            .then_some(UnpackedRelease { tag, folder })
    }

    pub async fn fetch(
        &self,
        arch: CpuArchitecture,
        places: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<UnpackedRelease> {
        if let (Self::Tag(_), Some(unpacked)) = (self, self.find_cached(arch, places)) {
            return Ok(unpacked);
        }
        let client = net::client_builder()
            .build()
            .context("cannot set up HTTPS")?;
        let listing = match self.look_up(&client).await {
            Ok(listing) => listing,
            Err(problem) => {
                let earlier = self.find_cached(arch, places).ok_or_else(|| {
                    problem
                        .clone()
                        .with_context(format!("cannot get Beacon {self}"))
                })?;
                progress.report_line(format!(
                    "{}; using {}, the latest when last asked",
                    problem.what, earlier.tag
                ));
                return Ok(earlier);
            }
        };
        let tag = listing.tag_name.clone();
        let folder = folder(&tag, arch, places);
        let _lock = cache::lock_and_clean_folder(&folder, progress).await?;
        if Self::Tag(tag.clone()).find_cached(arch, places).is_none() {
            listing.download(&client, arch, &folder, progress).await?;
        }
        if *self == Self::Latest {
            cache::write_cached_json(&latest_note(places), &tag)?;
        }
        Ok(UnpackedRelease { tag, folder })
    }

    async fn look_up(&self, client: &reqwest::Client) -> Result<GithubRelease> {
        let api = std::env::var(API_VARIABLE).unwrap_or_else(|_| API.into());
        let which = if *self == Self::Latest {
            "latest".into()
        } else {
            format!("tags/{self}")
        };
        let mut request = client.get(format!(
            "{}/repos/{REPOSITORY}/releases/{which}",
            api.trim_end_matches('/')
        ));
        // The token goes to the API alone: assets are public, and served from other hosts.
        let token = SecretKey::from_env("GITHUB_TOKEN");
        if let Some(token) = &token {
            request = request.bearer_auth(token.expose());
        }
        let response = net::send(request.header("accept", "application/vnd.github+json")).await?;
        if !response.status().is_success() {
            return Err(self.refusal(&response, token.is_some()));
        }
        let listing: GithubRelease = response
            .json()
            .await
            .context("GitHub's answer is not a release")
            .suggest_fix("try again later")?;
        if !is_tag(&listing.tag_name) || matches!(self, Self::Tag(tag) if *tag != listing.tag_name)
        {
            return Err(UserError::new(format!(
                "GitHub answered with the release {:?}",
                listing.tag_name
            ))
            .with_fix("name a release such as v1.2.2"));
        }
        Ok(listing)
    }

    fn refusal(&self, response: &reqwest::Response, has_token: bool) -> UserError {
        let number = |name: &str| {
            response
                .headers()
                .get(name)?
                .to_str()
                .ok()?
                .parse::<i64>()
                .ok()
        };
        let limited = number("x-ratelimit-remaining") == Some(0) || number("retry-after").is_some();
        match response.status() {
            StatusCode::NOT_FOUND => UserError::new(format!("{REPOSITORY} has no release {self}"))
                .with_fix("name one of its tags, or `latest`"),
            StatusCode::UNAUTHORIZED => {
                UserError::new("GitHub rejected GITHUB_TOKEN").with_fix("renew it, or unset it")
            }
            status
                if status == StatusCode::TOO_MANY_REQUESTS
                    || (status == StatusCode::FORBIDDEN && limited) =>
            {
                let reset = || {
                    Some(
                        number("x-ratelimit-reset")?
                            .saturating_sub(jiff::Timestamp::now().as_second()),
                    )
                };
                let minutes = number("retry-after")
                    .or_else(reset)
                    .unwrap_or(60)
                    .clamp(1, 86_400)
                    .unsigned_abs()
                    .div_ceil(60);
                let or_token = if has_token {
                    ""
                } else {
                    ", or set GITHUB_TOKEN"
                };
                UserError::new("GitHub's rate limit is used up")
                    .with_fix(format!("wait {minutes} min{or_token}"))
            }
            status => UserError::new(format!(
                "{} answered {status}",
                net::printable_url(response.url())
            ))
            .with_fix("try again later"),
        }
    }
}

impl GithubRelease {
    async fn download(
        &self,
        client: &reqwest::Client,
        arch: CpuArchitecture,
        folder: &Path,
        progress: &ProgressReporter,
    ) -> Result<()> {
        let unusable = |lack: String| {
            UserError::new(format!("Beacon {} has no {lack}", self.tag_name))
                .with_fix("use another release, or build Beacon")
        };
        let asset = |end: &str| {
            self.assets
                .iter()
                .find(|asset| asset.name.ends_with(end))
                .ok_or_else(|| unusable(format!("*{end}")))
        };
        let (archive, checksums) = (
            asset(&format!("_linux_{arch}.tar.gz"))?,
            asset("checksums.txt")?,
        );
        let response = net::send(client.get(&checksums.browser_download_url)).await?;
        let (checksums, _) = net::download::<sha2::Sha256>(
            response,
            "checksums.txt",
            &folder.join("checksums"),
            &ProgressReporter::silent(),
        )
        .await?;
        let checksums = std::io::read_to_string(crate::base::file::decoding_reader(checksums))
            .context("cannot read checksums.txt")?;
        let mut lines = checksums.lines().filter_map(|line| line.split_once(' '));
        let listed = lines.find(|(_, name)| name.trim().trim_start_matches('*') == archive.name);
        let (expected, _) = listed
            .ok_or_else(|| unusable(format!("line for {} in checksums.txt", archive.name)))?;

        let response = net::send(client.get(&archive.browser_download_url)).await?;
        let what = format!("Beacon {}", self.tag_name);
        let (file, digest) =
            net::download::<sha2::Sha256>(response, &what, &folder.join("archive"), progress)
                .await?;
        if !hex::encode(digest).eq_ignore_ascii_case(expected) {
            return Err(UserError::new(format!(
                "{} does not match checksums.txt, and was thrown away",
                archive.name
            ))
            .with_fix(
                "run the command again; if it happens twice, the release or your proxy is damaged",
            ));
        }
        let folder = folder.to_owned();
        cache::run_blocking(move || {
            unpack(file.as_file(), &folder).map_err(|problem| problem.with_context(what))
        })
        .await
    }
}

fn unpack(archive: &std::fs::File, folder: &Path) -> Result<()> {
    cache::unpack_executables(archive, |path| {
        BeaconProgram::BOTH
            .iter()
            .find(|part| path.ends_with(part.file_name()))
            .map(|part| folder.join(part.file_name()))
    })?;
    match BeaconProgram::BOTH
        .iter()
        .find(|part| !folder.join(part.file_name()).is_file())
    {
        Some(part) => {
            Err(UserError::new(format!("its archive holds no {part}"))
                .with_fix("use another release"))
        }
        None => Ok(()),
    }
}

/// The Go tool's marker beside a collector that was downloaded into a checkout.
pub struct ProvenanceMarker;

impl ProvenanceMarker {
    fn path(binary: &Path) -> PathBuf {
        binary.with_added_extension("provenance")
    }

    fn text(binary: &Path, tag: &str) -> std::io::Result<String> {
        let file = binary.metadata()?;
        let modified = i128::from(file.mtime()) * 1_000_000_000 + i128::from(file.mtime_nsec());
        Ok(format!(
            "release:{tag}\nsize:{}\nmtime:{modified}\n",
            file.len()
        ))
    }

    pub fn write(binary: &Path, tag: &str) -> Result<()> {
        let text = Self::text(binary, tag).context(format!("cannot read {}", binary.display()))?;
        crate::base::host::write_atomically(&Self::path(binary), text.as_bytes())
    }

    /// The release that this file came from, unless a build has replaced it since.
    pub fn read_release_tag(binary: &Path) -> Option<String> {
        let marker = std::fs::read_to_string(Self::path(binary)).ok()?;
        let tag = marker.lines().next()?.strip_prefix("release:")?;
        marker
            .lines()
            .eq(Self::text(binary, tag).ok()?.lines())
            .then(|| tag.to_owned())
    }
}
