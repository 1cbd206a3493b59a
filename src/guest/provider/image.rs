//! The image that `docker` and `modal` guests are made from, as layers that change ever more often.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::{Arch, Guest, RELAY_SOURCE, Tool, User};
use crate::base::problem::{Problem, Result};

pub const DEFAULT_BASE: &str = "ubuntu:24.04";
/// For one layer of an image.
pub const BUILD_TIMEOUT: std::time::Duration = std::time::Duration::from_mins(30);
/// Its first argument says what to do; see the script.
pub const BOOT: &str = "/opt/beacon-sandbox/boot.sh";
const PREPARE: &str = "/opt/beacon-sandbox/prepare.sh";
const RELAY: &str = "/opt/beacon-sandbox/relay.py";
const KEPT: &str = "/opt/beacon-sandbox/kept";

/// What a file in an image holds.
#[derive(Clone, Debug)]
pub enum Content {
    Script(&'static str),
    Tool(std::path::PathBuf),
}

/// An executable in the image.
#[derive(Clone, Debug)]
pub struct File {
    pub guest_path: String,
    pub sha256: String,
    pub content: Content,
}

impl File {
    fn script(guest_path: &str, text: &'static str) -> Self {
        Self {
            guest_path: guest_path.into(),
            sha256: hex::encode(Sha256::digest(text)),
            content: Content::Script(text),
        }
    }

    fn tool(tool: &Tool) -> Self {
        let Tool {
            host_path,
            guest_path,
            sha256,
        } = tool.clone();
        Self {
            guest_path,
            sha256,
            content: Content::Tool(host_path),
        }
    }

    pub fn name(&self) -> &str {
        self.guest_path.rsplit('/').next().unwrap_or_default()
    }
}

/// One step of an image: files to add, and a command to run.
#[derive(Clone, Debug)]
pub struct Layer {
    /// The build context, in which each file lies at its path in the guest.
    pub files: Vec<File>,
    run: Option<&'static str>,
}

impl Layer {
    /// The Dockerfile's lines after `FROM`.
    pub fn steps(&self) -> Vec<String> {
        // File by file: copying the whole context would hand `agent`'s folders to root.
        let copy = |file: &File| format!("COPY {0} {0}", file.guest_path);
        let run = self.run.map(|script| format!("RUN sh {script}"));
        self.files.iter().map(copy).chain(run).collect()
    }

    /// Stands for this layer on top of the one that `below` stands for.
    pub fn digest(&self, below: &str) -> String {
        let hashes = self.files.iter().map(|file| file.sha256.clone());
        let parts: Vec<String> = [below.to_owned()]
            .into_iter()
            .chain(self.steps())
            .chain(hashes)
            .collect();
        hex::encode(Sha256::digest(parts.join("\n")))
    }

    /// Whether it runs a command, and does not only copy files.
    pub fn installs(&self) -> bool {
        self.run.is_some()
    }

    pub fn describe(&self) -> String {
        match self.run {
            Some(_) => "the guest's packages".into(),
            None => self
                .files
                .iter()
                .map(File::name)
                .collect::<Vec<_>>()
                .join(", "),
        }
    }
}

pub fn layers(tools: &[Tool]) -> Vec<Layer> {
    let system = Layer {
        files: vec![File::script(PREPARE, include_str!("prepare.sh"))],
        run: Some(PREPARE),
    };
    let ours = vec![
        File::script(BOOT, include_str!("boot.sh")),
        File::script(RELAY, RELAY_SOURCE),
    ];
    let copied = [ours]
        .into_iter()
        .chain(tools.iter().map(|tool| vec![File::tool(tool)]));
    [system]
        .into_iter()
        .chain(copied.map(|files| Layer { files, run: None }))
        .collect()
}

/// The images of one provider. A batch builds each once, while its other runs wait.
#[derive(Default)]
pub struct Builds(tokio::sync::Mutex<HashMap<String, (Result<String>, Instant)>>);

impl Builds {
    /// Long enough to spare the rest of a batch the same failure, and too short to outlast its fix.
    const FAILURE_MEMORY: Duration = Duration::from_secs(2);

    pub async fn once(
        &self,
        arch: Arch,
        layers: &[Layer],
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
    pub async fn forget(&self) {
        self.0.lock().await.clear();
    }
}

/// A name goes into a Dockerfile, where white space would start another instruction.
pub fn check_name(image: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    if image.starts_with(|c: char| c.is_ascii_alphanumeric()) && image.chars().all(allowed) {
        return Ok(());
    }
    Err(Problem::new(format!("{image:?} is not an image's name"))
        .fix("write --image like ubuntu:24.04"))
}

/// Tells `boot.sh` to stay up until then.
pub async fn keep(guest: &Guest, until: jiff::Timestamp) -> Result<()> {
    let left = Duration::try_from(jiff::Timestamp::now().duration_until(until)).unwrap_or_default();
    guest
        .put(
            KEPT,
            format!("{:.3}\n", left.as_secs_f64()).as_bytes(),
            0o644,
            User::Root,
        )
        .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_build_changes_only_the_layers_from_its_own_on() {
        let digests = |beacon: &str| {
            let tool = |name: &str, sha256: &str| Tool {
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
