//! Downloads Beacon's published releases from GitHub, checks them against their `checksums.txt`,
//! and keeps them in the cache.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use reqwest::{Client, Response, StatusCode};
use serde::Deserialize;
use sha2::Sha256;

use super::BeaconProgram;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::file::decoding_reader;
use crate::base::progress::ProgressReporter;
use crate::base::secret::SecretKey;
use crate::base::{cache, net};
use crate::guest::provider::CpuArchitecture;

const DEFAULT_API_URL: &str = "https://api.github.com";

/// The environment variable that can name a mirror to use in place of [`DEFAULT_API_URL`].
const API_URL_VARIABLE: &str = "BEACON_SANDBOX_GITHUB_API";

const REPOSITORY: &str = "Asymptote-Labs/agent-beacon";

/// The wait that is suggested when GitHub does not say when its rate limit ends.
const DEFAULT_WAIT_SECONDS: i64 = 60;

/// The longest wait that is suggested for a rate limit, which is one day.
const MAX_WAIT_SECONDS: i64 = 86_400;

/// A published release of Beacon, as the user names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BeaconRelease {
    /// Whichever release GitHub reports as the latest.
    Latest,
    /// The release with this tag, such as `v1.2.2`.
    Tag(String),
}

/// A release that is in the cache.
pub struct UnpackedRelease {
    pub tag: String,
    /// The folder that holds both of its programs.
    pub folder: PathBuf,
}

impl fmt::Display for BeaconRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => f.write_str("latest"),
            Self::Tag(tag) => f.write_str(tag),
        }
    }
}

impl BeaconRelease {
    /// Parses `latest` or a release tag. Returns `None` for any other text.
    pub fn parse(text: &str) -> Option<Self> {
        if text == "latest" {
            Some(Self::Latest)
        } else if is_release_tag(text) {
            Some(Self::Tag(text.to_owned()))
        } else {
            None
        }
    }

    /// Returns the release if both its programs are intact in the cache, without using the network.
    /// `Latest` means the release that was the latest when GitHub was last asked.
    pub fn find_cached(
        &self,
        arch: CpuArchitecture,
        directories: &AppDirectories,
    ) -> Option<UnpackedRelease> {
        let tag = match self {
            Self::Latest => cache::read_cached_json::<String>(&latest_tag_path(directories))
                .filter(|tag| is_release_tag(tag))?,
            Self::Tag(tag) => tag.clone(),
        };
        let folder = release_folder(&tag, arch, directories);
        has_intact_programs(&folder).then_some(UnpackedRelease { tag, folder })
    }

    /// Returns the release, after downloading it if it is not in the cache.
    ///
    /// For `Latest`, GitHub is always asked which release that is. If that fails, the last known
    /// one is used, provided that it is cached.
    pub async fn fetch(
        &self,
        arch: CpuArchitecture,
        directories: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<UnpackedRelease> {
        if let Some(cached) = self.find_cached(arch, directories)
            && *self != Self::Latest
        {
            return Ok(cached);
        }

        let client = net::client_builder()
            .build()
            .context("cannot set up HTTPS")?;
        let github_release = match self.look_up(&client).await {
            Ok(github_release) => github_release,
            Err(error) => {
                let Some(cached) = self.find_cached(arch, directories) else {
                    return Err(error.with_context(format!("cannot get Beacon {self}")));
                };
                progress.report_line(format!(
                    "{}; using {}, which was the latest release at the last check",
                    error.what, cached.tag
                ));
                return Ok(cached);
            }
        };

        let tag = github_release.tag_name.clone();
        let folder = release_folder(&tag, arch, directories);
        let _lock = cache::lock_and_clean_folder(&folder, progress).await?;
        if !has_intact_programs(&folder) {
            github_release
                .download(&client, arch, &folder, progress)
                .await?;
        }
        if *self == Self::Latest {
            cache::write_cached_json(&latest_tag_path(directories), &tag)?;
        }
        Ok(UnpackedRelease { tag, folder })
    }

    /// Asks GitHub's API for the release's tag and its list of files.
    async fn look_up(&self, client: &Client) -> Result<GithubRelease> {
        let api_url = std::env::var(API_URL_VARIABLE).unwrap_or_else(|_| DEFAULT_API_URL.into());
        let api_url = api_url.trim_end_matches('/');
        let selector = match self {
            Self::Latest => "latest".to_owned(),
            Self::Tag(tag) => format!("tags/{tag}"),
        };
        let mut request = client.get(format!("{api_url}/repos/{REPOSITORY}/releases/{selector}"));

        // Only the API gets the token. A release's files are public, and come from other hosts.
        let token = SecretKey::from_env("GITHUB_TOKEN");
        if let Some(token) = &token {
            request = request.bearer_auth(token.expose());
        }

        let response = net::send(request.header("accept", "application/vnd.github+json")).await?;
        if !response.status().is_success() {
            return Err(self.explain_error_status(&response, token.is_some()));
        }
        let github_release: GithubRelease = response
            .json()
            .await
            .context("GitHub's response does not describe a release")
            .suggest_fix("try again later")?;

        let tag_name = &github_release.tag_name;
        let is_other_release = matches!(self, Self::Tag(requested) if requested != tag_name);
        if !is_release_tag(tag_name) || is_other_release {
            let message = format!("GitHub answered with the release {tag_name:?}");
            return Err(UserError::new(message).with_fix("name a release such as v1.2.2"));
        }
        Ok(github_release)
    }

    /// Returns the error to show for an unsuccessful response from GitHub's API.
    fn explain_error_status(&self, response: &Response, has_token: bool) -> UserError {
        if is_rate_limited(response) {
            return rate_limit_error(response, has_token);
        }
        match response.status() {
            StatusCode::NOT_FOUND => UserError::new(format!("{REPOSITORY} has no release {self}"))
                .with_fix("name one of its tags, or `latest`"),
            StatusCode::UNAUTHORIZED => {
                UserError::new("GitHub rejected GITHUB_TOKEN").with_fix("renew it, or unset it")
            }
            status => {
                let url = net::printable_url(response.url());
                UserError::new(format!("{url} answered {status}")).with_fix("try again later")
            }
        }
    }
}

/// Whether the text looks like `v1.2.2`: a `v`, and then a version that starts with a digit and
/// contains a dot. Only characters that are safe in a path and in a URL are allowed.
fn is_release_tag(text: &str) -> bool {
    let Some(version) = text.strip_prefix('v') else {
        return false;
    };
    let is_safe = |c: char| c.is_ascii_alphanumeric() || ".-+".contains(c);
    version.starts_with(|c: char| c.is_ascii_digit())
        && version.contains('.')
        && version.chars().all(is_safe)
}

/// Returns the cache's folder for the programs of a release.
fn release_folder(tag: &str, arch: CpuArchitecture, directories: &AppDirectories) -> PathBuf {
    let releases = directories.cache.join("releases");
    releases.join(format!("{tag}-{arch}"))
}

/// Returns the path of the cache file that remembers the tag of the latest release.
fn latest_tag_path(directories: &AppDirectories) -> PathBuf {
    directories.cache.join("releases/latest.json")
}

fn has_intact_programs(folder: &Path) -> bool {
    BeaconProgram::BOTH
        .iter()
        .all(|program| cache::is_intact(&folder.join(program.file_name()), None))
}

/// Whether GitHub refused a request because of its rate limit. It uses either of two status codes.
fn is_rate_limited(response: &Response) -> bool {
    match response.status() {
        StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::FORBIDDEN => {
            numeric_header(response, "x-ratelimit-remaining") == Some(0)
                || numeric_header(response, "retry-after").is_some()
        }
        _ => false,
    }
}

/// Returns an error that says how long to wait. `retry-after` is a number of seconds, and
/// `x-ratelimit-reset` is the Unix time at which the limit ends.
fn rate_limit_error(response: &Response, has_token: bool) -> UserError {
    let wait_seconds = if let Some(seconds) = numeric_header(response, "retry-after") {
        seconds
    } else if let Some(reset_at) = numeric_header(response, "x-ratelimit-reset") {
        reset_at.saturating_sub(jiff::Timestamp::now().as_second())
    } else {
        DEFAULT_WAIT_SECONDS
    };
    let wait_minutes = wait_seconds
        .clamp(1, MAX_WAIT_SECONDS)
        .unsigned_abs()
        .div_ceil(60);

    let token_advice = if has_token {
        ""
    } else {
        ", or set GITHUB_TOKEN"
    };
    UserError::new("GitHub's rate limit is used up")
        .with_fix(format!("wait {wait_minutes} min{token_advice}"))
}

/// Returns a header's value, or `None` if the header is missing or is not an integer.
fn numeric_header(response: &Response, name: &str) -> Option<i64> {
    let value = response.headers().get(name)?;
    value.to_str().ok()?.parse().ok()
}

/// A release as GitHub's API describes it.
#[derive(Deserialize)]
struct GithubRelease {
    tag_name: String,
    assets: Vec<GithubReleaseAsset>,
}

/// One downloadable file of a release.
#[derive(Deserialize)]
struct GithubReleaseAsset {
    name: String,
    browser_download_url: String,
}

impl GithubRelease {
    /// Downloads the archive for Linux on `arch`, checks it, and unpacks its programs into
    /// `folder`.
    async fn download(
        &self,
        client: &Client,
        arch: CpuArchitecture,
        folder: &Path,
        progress: &ProgressReporter,
    ) -> Result<()> {
        let archive = self.find_asset(&format!("_linux_{arch}.tar.gz"))?;
        let checksums_asset = self.find_asset("checksums.txt")?;
        let checksums = download_checksums(client, checksums_asset, folder).await?;
        let Some(expected_sha256) = find_checksum(&checksums, &archive.name) else {
            let missing = format!("line for {} in checksums.txt", archive.name);
            return Err(self.incomplete_release_error(&missing));
        };

        let title = format!("Beacon {}", self.tag_name);
        let response = net::send(client.get(&archive.browser_download_url)).await?;
        let (archive_file, digest) =
            net::download::<Sha256>(response, &title, &folder.join("archive"), progress).await?;
        if !hex::encode(digest).eq_ignore_ascii_case(expected_sha256) {
            let message = format!(
                "{} does not match checksums.txt, and was discarded",
                archive.name
            );
            return Err(UserError::new(message).with_fix(
                "run the command again; if it happens twice, the release or your proxy is damaged",
            ));
        }

        let folder = folder.to_owned();
        cache::run_blocking(move || {
            unpack_programs(archive_file.as_file(), &folder)
                .map_err(|error| error.with_context(title))
        })
        .await
    }

    fn find_asset(&self, name_suffix: &str) -> Result<&GithubReleaseAsset> {
        self.assets
            .iter()
            .find(|asset| asset.name.ends_with(name_suffix))
            .ok_or_else(|| self.incomplete_release_error(&format!("*{name_suffix}")))
    }

    fn incomplete_release_error(&self, missing: &str) -> UserError {
        UserError::new(format!("Beacon {} has no {missing}", self.tag_name))
            .with_fix("use another release, or build Beacon")
    }
}

/// Returns the text of a release's `checksums.txt`, by way of a temporary file in `folder`.
async fn download_checksums(
    client: &Client,
    asset: &GithubReleaseAsset,
    folder: &Path,
) -> Result<String> {
    let response = net::send(client.get(&asset.browser_download_url)).await?;
    let destination = folder.join("checksums");
    let progress = ProgressReporter::silent();
    let (file, _digest) =
        net::download::<Sha256>(response, "checksums.txt", &destination, &progress).await?;
    std::io::read_to_string(decoding_reader(file)).context("cannot read checksums.txt")
}

/// Returns the hash that `checksums` lists for a file. Each line is a hash and a file name, as
/// `sha256sum` prints them. A `*` before the name only marks the file as binary.
fn find_checksum<'a>(checksums: &'a str, file_name: &str) -> Option<&'a str> {
    for line in checksums.lines() {
        if let Some((hash, listed_name)) = line.split_once(' ')
            && listed_name.trim().trim_start_matches('*') == file_name
        {
            return Some(hash);
        }
    }
    None
}

/// Extracts Beacon's two programs from a release's archive. Fails if either is not in it.
fn unpack_programs(archive: &File, folder: &Path) -> Result<()> {
    cache::unpack_executables(archive, |path_in_archive| {
        BeaconProgram::BOTH
            .iter()
            .find(|program| path_in_archive.ends_with(program.file_name()))
            .map(|program| folder.join(program.file_name()))
    })?;

    for program in BeaconProgram::BOTH {
        if !folder.join(program.file_name()).is_file() {
            return Err(
                UserError::new(format!("its archive does not contain {program}"))
                    .with_fix("use another release"),
            );
        }
    }
    Ok(())
}
