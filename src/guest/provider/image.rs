//! Describes the container image that Docker and Modal guests start from, and remembers the images
//! that have been built.
//!
//! An image is a stack of layers. Those that change least often are at the bottom, so a new build
//! of Beacon reuses most of them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use super::{CpuArchitecture, GuestConnection, GuestExecutable, GuestUser, RELAY_SOURCE};
use crate::base::error::{Result, UserError};

pub const DEFAULT_BASE_IMAGE: &str = "ubuntu:24.04";
/// How long the build of one layer may take.
pub const LAYER_BUILD_TIMEOUT: Duration = Duration::from_mins(30);
/// The guest's entry point. Its first argument names the shell function in `boot.sh` to run.
pub const BOOT_SCRIPT_PATH: &str = "/opt/beacon-sandbox/boot.sh";
/// The script that installs packages and creates the user `agent` while the image is built.
const PREPARE_SCRIPT_PATH: &str = "/opt/beacon-sandbox/prepare.sh";
/// The script that runs commands and copies files in the guest on the host's behalf.
const RELAY_SCRIPT_PATH: &str = "/opt/beacon-sandbox/relay.py";
/// The file that keeps a guest running after its run. It holds the number of seconds for which
/// `boot.sh` sleeps before it lets the guest end.
const KEEP_ALIVE_FILE_PATH: &str = "/opt/beacon-sandbox/kept";

/// Where the content of a file in an image comes from.
#[derive(Clone, Debug)]
pub enum ImageFileContent {
    /// The text of a script that is compiled into this program.
    Script(&'static str),
    /// The path of a file on the host.
    HostExecutable(PathBuf),
}

/// An executable file that a layer adds to the image.
#[derive(Clone, Debug)]
pub struct GuestImageFile {
    pub guest_path: String,
    /// The SHA-256 hash of the content, in hexadecimal.
    pub sha256: String,
    pub content: ImageFileContent,
}

impl GuestImageFile {
    fn from_script(guest_path: &str, text: &'static str) -> Self {
        Self {
            guest_path: guest_path.into(),
            sha256: hex::encode(Sha256::digest(text)),
            content: ImageFileContent::Script(text),
        }
    }

    fn from_executable(executable: &GuestExecutable) -> Self {
        Self {
            guest_path: executable.guest_path.clone(),
            sha256: executable.sha256.clone(),
            content: ImageFileContent::HostExecutable(executable.host_path.clone()),
        }
    }

    /// Returns the last component of the file's path in the guest.
    pub fn name(&self) -> &str {
        self.guest_path.rsplit('/').next().unwrap_or_default()
    }
}

/// One step of an image's build, which adds files and may then run a script.
#[derive(Clone, Debug)]
pub struct GuestImageLayer {
    /// The files to add. Each has the same path in the build context as it will have in the guest.
    pub files: Vec<GuestImageFile>,
    /// The guest path of the script to run, or `None` if the layer only copies files.
    script_to_run: Option<&'static str>,
}

impl GuestImageLayer {
    fn copy_only(files: Vec<GuestImageFile>) -> Self {
        Self {
            files,
            script_to_run: None,
        }
    }

    /// Returns the Dockerfile instructions that follow `FROM`.
    pub fn dockerfile_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        // Copying the whole context at once would make root the owner of `agent`'s directories.
        for file in &self.files {
            lines.push(format!("COPY {0} {0}", file.guest_path));
        }
        if let Some(script) = self.script_to_run {
            lines.push(format!("RUN sh {script}"));
        }
        lines
    }

    /// Returns a hash that identifies this layer on top of the image that `parent_digest` names.
    pub fn digest(&self, parent_digest: &str) -> String {
        let mut parts = vec![parent_digest.to_owned()];
        parts.extend(self.dockerfile_lines());
        parts.extend(self.files.iter().map(|file| file.sha256.clone()));
        hex::encode(Sha256::digest(parts.join("\n")))
    }

    /// Whether the layer runs a script, as opposed to only copying files.
    pub fn has_run_step(&self) -> bool {
        self.script_to_run.is_some()
    }

    /// Returns a phrase that says what the layer adds, for progress and error messages.
    pub fn describe(&self) -> String {
        if self.has_run_step() {
            return "the guest's packages".into();
        }
        let names: Vec<&str> = self.files.iter().map(GuestImageFile::name).collect();
        names.join(", ")
    }
}

/// Returns the layers to put on the base image, lowest first: the system's packages, our own
/// scripts, and then one layer for each executable.
pub fn plan_layers(executables: &[GuestExecutable]) -> Vec<GuestImageLayer> {
    let prepare_script =
        GuestImageFile::from_script(PREPARE_SCRIPT_PATH, include_str!("prepare.sh"));
    let packages = GuestImageLayer {
        files: vec![prepare_script],
        script_to_run: Some(PREPARE_SCRIPT_PATH),
    };
    let scripts = GuestImageLayer::copy_only(vec![
        GuestImageFile::from_script(BOOT_SCRIPT_PATH, include_str!("boot.sh")),
        GuestImageFile::from_script(RELAY_SCRIPT_PATH, RELAY_SOURCE),
    ]);

    let mut layers = vec![packages, scripts];
    for executable in executables {
        let file = GuestImageFile::from_executable(executable);
        layers.push(GuestImageLayer::copy_only(vec![file]));
    }
    layers
}

/// The remembered result of building one image.
struct CachedImageBuild {
    /// The provider's name or id for the image, or why the build failed.
    result: Result<String>,
    finished_at: Instant,
}

impl CachedImageBuild {
    /// How long a failed build is remembered. Runs that are waiting for the same image then fail at
    /// once, but a later attempt, after the user has fixed the cause, builds again.
    const FAILURE_LIFETIME: Duration = Duration::from_secs(2);

    fn is_reusable(&self) -> bool {
        self.result.is_ok() || self.finished_at.elapsed() < Self::FAILURE_LIFETIME
    }
}

/// The images that one provider has built, so that a batch of runs builds each only once.
#[derive(Default)]
pub struct GuestImageCache {
    /// The builds, by the digest of their top layer. The lock is held during a build, which makes
    /// the other runs wait for it.
    builds: Mutex<HashMap<String, CachedImageBuild>>,
}

impl GuestImageCache {
    /// Returns the name or id of the image with these layers. `build` is awaited only if no result
    /// is remembered.
    pub async fn get_or_build(
        &self,
        arch: CpuArchitecture,
        layers: &[GuestImageLayer],
        build: impl Future<Output = Result<String>>,
    ) -> Result<String> {
        let mut digest = arch.to_string();
        for layer in layers {
            digest = layer.digest(&digest);
        }

        let mut builds = self.builds.lock().await;
        let cached = match builds.remove(&digest) {
            Some(cached) if cached.is_reusable() => cached,
            _ => CachedImageBuild {
                result: build.await,
                finished_at: Instant::now(),
            },
        };
        let result = cached.result.clone();
        builds.insert(digest, cached);
        result
    }

    /// Forgets every build. Call this when another program may have removed an image.
    pub async fn clear(&self) {
        self.builds.lock().await.clear();
    }
}

/// Checks that `name` has only the characters of an image reference. The name is written into a
/// Dockerfile, where white space could start another instruction.
pub fn validate_image_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    if name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(
        UserError::new(format!("{name:?} is not a valid image name"))
            .with_fix("give --image a name such as ubuntu:24.04"),
    )
}

/// Tells the guest's `boot.sh` to keep the guest running until `until`. A time in the past counts
/// as now.
pub async fn keep_guest_until(guest: &GuestConnection, until: Timestamp) -> Result<()> {
    let remaining = Duration::try_from(Timestamp::now().duration_until(until)).unwrap_or_default();
    let content = format!("{:.3}\n", remaining.as_secs_f64()).into_bytes();
    guest
        .write_file(KEEP_ALIVE_FILE_PATH, &content, 0o644, GuestUser::Root)
        .await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn executable(name: &str, sha256: &str) -> GuestExecutable {
        GuestExecutable {
            host_path: name.into(),
            guest_path: format!("/opt/{name}"),
            sha256: sha256.into(),
        }
    }

    /// Returns the digest of each layer of an image whose Beacon has the given hash.
    fn layer_digests(beacon_sha256: &str) -> Vec<String> {
        let executables = [
            executable("claude", "c"),
            executable("beacon", beacon_sha256),
            executable("last", "l"),
        ];
        let mut digests = Vec::new();
        let mut digest = String::new();
        for layer in plan_layers(&executables) {
            digest = layer.digest(&digest);
            digests.push(digest.clone());
        }
        digests
    }

    #[test]
    fn a_changed_executable_changes_only_its_layer_and_those_above() {
        let is_unchanged: Vec<bool> = std::iter::zip(layer_digests("1"), layer_digests("2"))
            .map(|(old, new)| old == new)
            .collect();
        assert_eq!(is_unchanged, [true, true, true, false, false]);
    }
}
