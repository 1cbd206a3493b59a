//! Building the guest's image. Each layer is an image named after its content, so a rebuilt Beacon
//! sends the engine that one file.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::engine::{Engine, complaint};
use crate::problem::{Advise, Context, Result};
use crate::progress::Progress;
use crate::sandbox::image::{self, Builds, Content, Layer};
use crate::sandbox::{Arch, GuestSpec};

/// The host part keeps an engine from ever asking a public registry for one of these.
const REPOSITORY: &str = "localhost/beacon-sandbox";
/// Older ones are removed after a build, unless a container or a newer image rests on them.
const IMAGES_KEPT: usize = 16;

pub struct Images {
    engine: Engine,
    base: Option<String>,
    /// On the tools' file system, so that a build context can link to them.
    scratch: PathBuf,
    pub builds: Builds,
}

impl Images {
    pub fn new(engine: Engine, base: Option<&str>, scratch: PathBuf) -> Self {
        Self { engine, base: base.map(String::from), scratch, builds: Builds::default() }
    }

    /// Podman pulls whenever a platform is named, so one is named only for emulation.
    pub fn platform(&self, arch: Arch) -> Option<String> {
        (arch != self.engine.arch).then(|| format!("--platform=linux/{arch}"))
    }

    pub async fn ensure(&self, spec: &GuestSpec, progress: &Progress) -> Result<String> {
        let layers = image::layers(&spec.tools);
        self.builds.once(spec.arch, &layers, self.build_missing(&layers, spec.arch, progress)).await
    }

    /// Ours, newest first.
    async fn present(&self) -> Result<Vec<String>> {
        let listing = ["images", "--format", "{{.Repository}}:{{.Tag}}", REPOSITORY];
        let names = self.engine.call("cannot list images", listing).await?;
        Ok(names.lines().filter(|name| name.starts_with(&format!("{REPOSITORY}:"))).map(String::from).collect())
    }

    /// A base of the user's own may be rebuilt under the same name, so its id counts too.
    async fn base_id(&self) -> String {
        let Some(base) = &self.base else { return String::new() };
        self.engine.call("", ["image", "inspect", "--format", "{{.Id}}", "--", base]).await.unwrap_or_default()
    }

    async fn build_missing(&self, layers: &[Layer], arch: Arch, progress: &Progress) -> Result<String> {
        let base = self.base.as_deref().unwrap_or(image::DEFAULT_BASE);
        let (present, base_id) = tokio::join!(self.present(), self.base_id());
        let present = present?;
        let mut digest = format!("{base} {base_id} {arch}");
        let mut names = vec![base.to_owned()];
        for layer in layers {
            digest = layer.digest(&digest);
            names.push(format!("{REPOSITORY}:{}", &digest[..20]));
        }
        let built = names.iter().rposition(|name| present.contains(name)).unwrap_or(0);
        for (layer, pair) in layers.iter().zip(names.windows(2)).skip(built) {
            progress.line(format!("adding {} to the image", layer.describe()));
            let advice =
                format!("check that {base} is a Debian or Ubuntu image within reach, or name one with --image");
            let result = self.build(layer, &pair[0], &pair[1], arch, progress).await;
            if pair[0] == base { result.advise(advice)? } else { result? }
        }
        if built < layers.len() {
            for old in
                present.iter().filter(|name| !names.contains(name)).skip(IMAGES_KEPT - names.len().min(IMAGES_KEPT))
            {
                let _ = self.engine.call("", ["rmi", old]).await;
            }
        }
        Ok(names.pop().unwrap_or_default())
    }

    async fn build(&self, layer: &Layer, from: &str, name: &str, arch: Arch, progress: &Progress) -> Result<()> {
        let context = std::fs::create_dir_all(&self.scratch)
            .and_then(|()| tempfile::Builder::new().prefix(".partial-").tempdir_in(&self.scratch))
            .and_then(|folder| fill(folder.path(), layer, from).map(|()| folder))
            .context(format!("cannot write a build context in {}", self.scratch.display()))?;
        let mut build = self.engine.command();
        build.args(["build", "--force-rm", "--tag", name]).args(self.platform(arch)).arg(context.path());
        let mut child = build.spawn().context("cannot start the image's build")?;
        let (out, err) =
            tokio::join!(relay_log(child.stdout.take(), progress), relay_log(child.stderr.take(), progress));
        if child.wait().await.context("cannot wait for the image's build")?.success() {
            return Ok(());
        }
        Err(complaint(format!("cannot add {} to the image", layer.describe()), &[out, err].concat().join(" ")))
    }
}

fn fill(context: &Path, layer: &Layer, from: &str) -> std::io::Result<()> {
    for file in &layer.files {
        let path = context.join(file.guest_path.trim_start_matches('/'));
        path.parent().map(std::fs::create_dir_all).transpose()?;
        match &file.content {
            Content::Script(text) => {
                std::fs::write(&path, text)?;
                std::fs::set_permissions(&path, Permissions::from_mode(0o755))?;
            }
            Content::Tool(tool) => std::fs::hard_link(tool, &path).or_else(|_| std::fs::copy(tool, &path).map(drop))?,
        }
    }
    std::fs::write(context.join("Dockerfile"), format!("FROM {from}\nUSER root\n{}\n", layer.steps().join("\n")))
}

/// Passes a build's output on, and returns its last lines.
async fn relay_log(stream: Option<impl AsyncRead + Unpin>, progress: &Progress) -> Vec<String> {
    let mut last = Vec::new();
    let Some(stream) = stream else { return last };
    let mut lines = BufReader::new(stream).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line =
            crate::text::one_line(String::from_utf8_lossy(&line).trim_end().rsplit('\r').next().unwrap_or_default());
        if !line.is_empty() {
            progress.line(&line);
            last.push(line);
            last.drain(..last.len().saturating_sub(3));
        }
    }
    last
}
