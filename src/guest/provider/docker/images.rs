//! Building the guest's image. Each layer is an image named after its content, so a rebuilt Beacon
//! sends the engine that one file.

use std::io::ErrorKind;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin};

use super::engine::{ContainerEngine, engine_error};
use crate::base::error::{ErrorContext, Result, SuggestFix};
use crate::base::progress::ProgressReporter;
use crate::guest::provider::image::{self, GuestImageCache, GuestImageLayer, ImageFileContent};
use crate::guest::provider::{CpuArchitecture, GuestSpec};

/// The host part keeps an engine from ever asking a public registry for one of these.
const REPOSITORY: &str = "localhost/beacon-sandbox";
/// Older ones are removed after a build, unless a container or a newer image rests on them.
const IMAGES_KEPT: usize = 16;
const TAR_BLOCK: usize = 512;

/// Builds the guests' images, and finds those that are built.
pub struct DockerImageBuilder {
    engine: ContainerEngine,
    base: Option<String>,
    pub build_cache: GuestImageCache,
}

impl DockerImageBuilder {
    pub fn new(engine: ContainerEngine, base: Option<&str>) -> Self {
        Self {
            engine,
            base: base.map(String::from),
            build_cache: GuestImageCache::default(),
        }
    }

    /// Podman pulls whenever a platform is named, so one is named only for emulation.
    pub fn platform_flag(&self, arch: CpuArchitecture) -> Option<String> {
        (arch != self.engine.arch).then(|| format!("--platform=linux/{arch}"))
    }

    pub async fn ensure_built(
        &self,
        spec: &GuestSpec,
        progress: &ProgressReporter,
    ) -> Result<String> {
        let layers = image::layers(&spec.executables);
        self.build_cache
            .get_or_build(
                spec.arch,
                &layers,
                self.build_missing(&layers, spec.arch, progress),
            )
            .await
    }

    /// Ours, newest first.
    async fn present(&self) -> Result<Vec<String>> {
        let listing = ["images", "--format", "{{.Repository}}:{{.Tag}}", REPOSITORY];
        let names = self.engine.run("cannot list images", listing).await?;
        Ok(names
            .lines()
            .filter(|name| name.starts_with(&format!("{REPOSITORY}:")))
            .map(String::from)
            .collect())
    }

    /// A base of the user's own may be rebuilt under the same name, so its id counts too.
    async fn base_id(&self) -> String {
        let Some(base) = &self.base else {
            return String::new();
        };
        self.engine
            .run("", ["image", "inspect", "--format", "{{.Id}}", "--", base])
            .await
            .unwrap_or_default()
    }

    async fn build_missing(
        &self,
        layers: &[GuestImageLayer],
        arch: CpuArchitecture,
        progress: &ProgressReporter,
    ) -> Result<String> {
        let base = self.base.as_deref().unwrap_or(image::DEFAULT_BASE_IMAGE);
        let (present, base_id) = tokio::join!(self.present(), self.base_id());
        let present = present?;
        let mut digest = format!("{base} {base_id} {arch}");
        let mut names = vec![base.to_owned()];
        for layer in layers {
            digest = layer.digest(&digest);
            names.push(format!("{REPOSITORY}:{}", &digest[..20]));
        }
        let built = names
            .iter()
            .rposition(|name| present.contains(name))
            .unwrap_or(0);
        for (layer, pair) in layers.iter().zip(names.windows(2)).skip(built) {
            progress.report_line(format!("adding {} to the image", layer.describe()));
            let advice = format!(
                "check that {base} is a Debian or Ubuntu image within reach, or name one with --image"
            );
            let result = self.build(layer, &pair[0], &pair[1], arch, progress).await;
            if pair[0] == base {
                result.suggest_fix(advice)?
            } else {
                result?
            }
        }
        if built < layers.len() {
            for old in present
                .iter()
                .filter(|name| !names.contains(name))
                .skip(IMAGES_KEPT - names.len().min(IMAGES_KEPT))
            {
                let _ = self.engine.run("", ["rmi", old]).await;
            }
        }
        Ok(names.pop().unwrap_or_default())
    }

    async fn build(
        &self,
        layer: &GuestImageLayer,
        from: &str,
        name: &str,
        arch: CpuArchitecture,
        progress: &ProgressReporter,
    ) -> Result<()> {
        let task = format!("cannot add {} to the image", layer.describe());
        let mut build = self.engine.command();
        // A builder in a container cannot see the engine's images. The engine's own has the name of the context.
        if let Ok(context) = self.engine.run("", ["context", "show"]).await {
            build.env("BUILDX_BUILDER", context.trim());
        }
        build
            .args(["build", "--force-rm", "--tag", name])
            .args(self.platform_flag(arch))
            .arg("-")
            .stdin(Stdio::piped());
        let DockerBuildProcess(child) =
            &mut DockerBuildProcess(build.kill_on_drop(false).spawn().context(&task)?);
        // The log of a mere copy says nothing.
        let progress = if layer.has_run_step() {
            progress
        } else {
            &ProgressReporter::silent()
        };
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let building = async {
            tokio::join!(
                send_context(stdin, layer, from),
                relay_log(stdout, progress),
                relay_log(stderr, progress),
                child.wait()
            )
        };
        let (sent, out, err, status) = tokio::time::timeout(image::BUILD_TIMEOUT, building)
            .await
            .context(&task)?;
        match (status.context(&task)?.success(), sent) {
            (true, sent) => sent.context(task),
            (false, Err(error)) if error.kind() != ErrorKind::BrokenPipe => {
                Err(error).context(task)
            }
            (false, _) => Err(engine_error(task, &[out, err].concat().join(" "))),
        }
    }
}

/// An abandoned build is interrupted, not killed, so that the client stops the step that it is running.
struct DockerBuildProcess(Child);

impl Drop for DockerBuildProcess {
    fn drop(&mut self) {
        if let Some(group) = self
            .0
            .id()
            .and_then(|pid| Pid::from_raw(pid.try_into().ok()?))
        {
            let _ = kill_process_group(group, Signal::INT);
        }
    }
}

/// As a tar stream, since a confined client, such as a snap, may not read our folders.
async fn send_context(
    stdin: Option<ChildStdin>,
    layer: &GuestImageLayer,
    from: &str,
) -> std::io::Result<()> {
    let mut stdin = stdin.ok_or(ErrorKind::BrokenPipe)?;
    let user = if layer.has_run_step() {
        "USER root\n"
    } else {
        ""
    };
    let dockerfile = format!(
        "FROM {from}\n{user}{}\n",
        layer.dockerfile_lines().join("\n")
    );
    append(
        &mut stdin,
        "Dockerfile",
        dockerfile.len() as u64,
        dockerfile.as_bytes(),
    )
    .await?;
    for file in &layer.files {
        let path = file.guest_path.trim_start_matches('/');
        match &file.content {
            ImageFileContent::Script(text) => {
                append(&mut stdin, path, text.len() as u64, text.as_bytes()).await?
            }
            ImageFileContent::HostExecutable(tool) => {
                let tool = tokio::fs::File::open(tool).await?;
                append(
                    &mut stdin,
                    path,
                    tool.metadata().await?.len(),
                    BufReader::with_capacity(1 << 20, tool),
                )
                .await?;
            }
        }
    }
    // Some clients stop reading at the first of the two blocks that end an archive.
    let _ = stdin.write_all(&[0; 2 * TAR_BLOCK]).await;
    Ok(())
}

async fn append(
    tar: &mut ChildStdin,
    path: &str,
    size: u64,
    mut content: impl AsyncBufRead + Unpin,
) -> std::io::Result<()> {
    let mut header = tar::Header::new_ustar();
    header.set_path(path)?;
    header.set_size(size);
    header.set_mode(0o755);
    header.set_cksum();
    tar.write_all(header.as_bytes()).await?;
    tokio::io::copy_buf(&mut content, tar).await?;
    tar.write_all(&[0; TAR_BLOCK][..(size.next_multiple_of(TAR_BLOCK as u64) - size) as usize])
        .await
}

/// Passes a build's output on, and returns its last lines.
async fn relay_log(
    stream: Option<impl AsyncRead + Unpin>,
    progress: &ProgressReporter,
) -> Vec<String> {
    let mut last = Vec::new();
    let Some(stream) = stream else { return last };
    let mut lines = BufReader::new(stream).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = crate::base::text::one_line(
            String::from_utf8_lossy(&line)
                .trim_end()
                .rsplit('\r')
                .next()
                .unwrap_or_default(),
        );
        if !line.is_empty() {
            progress.report_line(&line);
            last.push(line);
            last.drain(..last.len().saturating_sub(3));
        }
    }
    last
}
