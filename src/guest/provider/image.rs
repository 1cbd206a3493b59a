//! The image that `docker` and `modal` guests are made from, as layers that change ever more often.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::{CpuArchitecture, Guest, GuestExecutable, GuestUser, RELAY_SOURCE};
use crate::base::error::{Result, UserError};

pub const DEFAULT_BASE_IMAGE: &str = "ubuntu:24.04";
/// For one layer of an image.
pub const BUILD_TIMEOUT: std::time::Duration = std::time::Duration::from_mins(30);
/// Its first argument says what to do; see the script.
pub const BOOT_SCRIPT_PATH: &str = "/opt/beacon-sandbox/boot.sh";
const PREPARE: &str = "/opt/beacon-sandbox/prepare.sh";
const RELAY: &str = "/opt/beacon-sandbox/relay.py";
const KEPT: &str = "/opt/beacon-sandbox/kept";

/// What a file in an image holds.
#[derive(Clone, Debug)]
pub enum ImageFileContent {
    Script(&'static str),
    HostExecutable(std::path::PathBuf),
}

/// An executable in the image.
#[derive(Clone, Debug)]
pub struct GuestImageFile {
    pub guest_path: String,
    pub sha256: String,
    pub content: ImageFileContent,
}

impl GuestImageFile {
    fn script(guest_path: &str, text: &'static str) -> Self {
        Self {
            guest_path: guest_path.into(),
            sha256: hex::encode(Sha256::digest(text)),
            content: ImageFileContent::Script(text),
        }
    }

    fn tool(tool: &GuestExecutable) -> Self {
        let GuestExecutable {
            host_path,
            guest_path,
            sha256,
        } = tool.clone();
        Self {
            guest_path,
            sha256,
            content: ImageFileContent::HostExecutable(host_path),
        }
    }

    pub fn name(&self) -> &str {
        self.guest_path.rsplit('/').next().unwrap_or_default()
    }
}

/// One step of an image: files to add, and a command to run.
#[derive(Clone, Debug)]
pub struct GuestImageLayer {
    /// The build context, in which each file lies at its path in the guest.
    pub files: Vec<GuestImageFile>,
    run: Option<&'static str>,
}

impl GuestImageLayer {
    /// The Dockerfile's lines after `FROM`.
    pub fn dockerfile_lines(&self) -> Vec<String> {
        // File by file: copying the whole context would hand `agent`'s folders to root.
        let copy = |file: &GuestImageFile| format!("COPY {0} {0}", file.guest_path);
        let run = self.run.map(|script| format!("RUN sh {script}"));
        self.files.iter().map(copy).chain(run).collect()
    }

    /// Stands for this layer on top of the one that `below` stands for.
    pub fn digest(&self, below: &str) -> String {
        let hashes = self.files.iter().map(|file| file.sha256.clone());
        let parts: Vec<String> = [below.to_owned()]
            .into_iter()
            .chain(self.dockerfile_lines())
            .chain(hashes)
            .collect();
        hex::encode(Sha256::digest(parts.join("\n")))
    }

    /// Whether it runs a command, and does not only copy files.
    pub fn has_run_step(&self) -> bool {
        self.run.is_some()
    }

    pub fn describe(&self) -> String {
        match self.run {
            Some(_) => "the guest's packages".into(),
            None => self
                .files
                .iter()
                .map(GuestImageFile::name)
                .collect::<Vec<_>>()
                .join(", "),
        }
    }
}

pub fn layers(tools: &[GuestExecutable]) -> Vec<GuestImageLayer> {
    let system = GuestImageLayer {
        files: vec![GuestImageFile::script(PREPARE, include_str!("prepare.sh"))],
        run: Some(PREPARE),
    };
    let ours = vec![
        GuestImageFile::script(BOOT_SCRIPT_PATH, include_str!("boot.sh")),
        GuestImageFile::script(RELAY, RELAY_SOURCE),
    ];
    let copied = [ours]
        .into_iter()
        .chain(tools.iter().map(|tool| vec![GuestImageFile::tool(tool)]));
    [system]
        .into_iter()
        .chain(copied.map(|files| GuestImageLayer { files, run: None }))
        .collect()
}

/// The images of one provider. A batch builds each once, while its other runs wait.
#[derive(Default)]
pub struct GuestImageCache(tokio::sync::Mutex<HashMap<String, (Result<String>, Instant)>>);

impl GuestImageCache {
    /// Long enough to spare the rest of a batch the same failure, and too short to outlast its fix.
    const FAILURE_MEMORY: Duration = Duration::from_secs(2);

    pub async fn get_or_build(
        &self,
        arch: CpuArchitecture,
        layers: &[GuestImageLayer],
        build: impl Future<Output = Result<String>>,
    ) -> Result<String> {
        let key = layers
            .iter()
            .fold(arch.to_string(), |below, layer| layer.digest(&below));
        let mut known = self.0.lock().await;
        let result = match known.remove(&key) {
            Some((result, at)) if result.is_ok() || at.elapsed() < Self::FAILURE_MEMORY => {
                (result, at)
            }
            _ => (build.await, Instant::now()),
        };
        known.entry(key).or_insert(result).0.clone()
    }

    /// For when an image may have been removed behind our back.
    pub async fn clear(&self) {
        self.0.lock().await.clear();
    }
}

/// A name goes into a Dockerfile, where white space would start another instruction.
pub fn validate_image_name(image: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    if image.starts_with(|c: char| c.is_ascii_alphanumeric()) && image.chars().all(allowed) {
        return Ok(());
    }
    Err(UserError::new(format!("{image:?} is not an image's name"))
        .with_fix("write --image like ubuntu:24.04"))
}

/// Tells `boot.sh` to stay up until then.
pub async fn keep_guest_until(guest: &Guest, until: jiff::Timestamp) -> Result<()> {
    let left = Duration::try_from(jiff::Timestamp::now().duration_until(until)).unwrap_or_default();
    guest
        .write_file(
            KEPT,
            format!("{:.3}\n", left.as_secs_f64()).as_bytes(),
            0o644,
            GuestUser::Root,
        )
        .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_build_changes_only_the_layers_from_its_own_on() {
        let digests = |beacon: &str| {
            let tool = |name: &str, sha256: &str| GuestExecutable {
                host_path: name.into(),
                guest_path: format!("/opt/{name}"),
                sha256: sha256.into(),
            };
            let chain = layers(&[
                tool("claude", "c"),
                tool("beacon", beacon),
                tool("last", "l"),
            ])
            .into_iter();
            let digests = chain.scan(String::new(), |below, layer| {
                *below = layer.digest(below);
                Some(below.clone())
            });
            digests.collect::<Vec<_>>()
        };
        let same: Vec<bool> = digests("1")
            .iter()
            .zip(digests("2"))
            .map(|(old, new)| *old == new)
            .collect();
        assert_eq!(same, [true, true, true, false, false]);
    }
}
