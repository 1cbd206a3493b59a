//! Builds the guest's image with Docker or Podman.
//!
//! Each layer is built as an image of its own, tagged with a hash of its content. After Beacon is
//! rebuilt, the engine therefore needs to receive only that one file.

use std::io::ErrorKind;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};

use super::build_context::send_build_context;
use super::engine::{ContainerEngine, engine_error};
use crate::base::error::{ErrorContext, Result, SuggestFix};
use crate::base::progress::ProgressReporter;
use crate::base::text::one_line;
use crate::guest::provider::image::{self, GuestImageCache, GuestImageLayer};
use crate::guest::provider::{CpuArchitecture, GuestSpec};

/// The repository of our images. The `localhost` part stops an engine from ever asking a public
/// registry for one of them.
const REPOSITORY: &str = "localhost/beacon-sandbox";
/// How many characters of a layer's digest make up its tag.
const TAG_LENGTH: usize = 20;
/// How many images to keep. Older ones are removed after a build, unless a container or a newer
/// image depends on them.
const MAX_IMAGES: usize = 16;
/// When a build fails, the error quotes this many lines from the end of its stdout, and as many
/// from its stderr.
const QUOTED_LOG_LINES: usize = 3;

/// Builds guest images in a container engine, reusing the layers that the engine already has.
pub struct DockerImageBuilder {
    engine: ContainerEngine,
    /// The base image that the user named with `--image`, or `None` for the default.
    custom_base_image: Option<String>,
    pub build_cache: GuestImageCache,
}

impl DockerImageBuilder {
    pub fn new(engine: ContainerEngine, custom_base_image: Option<&str>) -> Self {
        Self {
            engine,
            custom_base_image: custom_base_image.map(String::from),
            build_cache: GuestImageCache::default(),
        }
    }

    /// Returns the `--platform` flag for an emulated architecture, and `None` for the engine's own.
    /// The flag is avoided where possible, because it makes Podman pull the image.
    pub fn platform_flag(&self, arch: CpuArchitecture) -> Option<String> {
        (arch != self.engine.arch).then(|| format!("--platform=linux/{arch}"))
    }

    /// Returns the name of the image for `spec`, after building any layers that are missing.
    pub async fn ensure_built(
        &self,
        spec: &GuestSpec,
        progress: &ProgressReporter,
    ) -> Result<String> {
        let layers = image::plan_layers(&spec.executables);
        let build = self.build_missing_layers(&layers, spec.arch, progress);
        let cache = &self.build_cache;
        cache.get_or_build(spec.arch, &layers, build).await
    }

    /// Builds the layers above the highest one that the engine has, and returns the top one's name.
    async fn build_missing_layers(
        &self,
        layers: &[GuestImageLayer],
        arch: CpuArchitecture,
        progress: &ProgressReporter,
    ) -> Result<String> {
        let custom_base = self.custom_base_image.as_deref();
        let base = custom_base.unwrap_or(image::DEFAULT_BASE_IMAGE);
        let (existing_images, base_id) = tokio::join!(self.list_images(), self.custom_base_id());
        let existing_images = existing_images?;

        // `image_names[n]` names the base image with the first `n` layers on top of it.
        let mut image_names = vec![base.to_owned()];
        let mut digest = format!("{base} {base_id} {arch}");
        for layer in layers {
            digest = layer.digest(&digest);
            image_names.push(format!("{REPOSITORY}:{}", &digest[..TAG_LENGTH]));
        }
        let built_layer_count = image_names
            .iter()
            .rposition(|name| existing_images.contains(name))
            .unwrap_or(0);

        for (index, layer) in layers.iter().enumerate().skip(built_layer_count) {
            progress.report_line(format!("adding {} to the image", layer.describe()));
            let parent_image = &image_names[index];
            let new_image = &image_names[index + 1];
            let mut result = self
                .build_layer(layer, parent_image, new_image, arch, progress)
                .await;
            // The first layer is the one that fails if the base image is missing or unsuitable.
            if parent_image == base {
                result = result.suggest_fix(format!(
                    "check that {base} is a Debian or Ubuntu image that can be pulled, or name \
                     one with --image"
                ));
            }
            result?;
        }

        if built_layer_count < layers.len() {
            self.remove_old_images(&existing_images, &image_names).await;
        }
        Ok(image_names.pop().unwrap_or_default())
    }

    /// Returns the names of the images in our repository, newest first.
    async fn list_images(&self) -> Result<Vec<String>> {
        let arguments = ["images", "--format", "{{.Repository}}:{{.Tag}}", REPOSITORY];
        let output = self.engine.run("cannot list images", arguments).await?;
        let prefix = format!("{REPOSITORY}:");
        let names = output.lines().filter(|name| name.starts_with(&prefix));
        Ok(names.map(String::from).collect())
    }

    /// Returns the id of the user's own base image, or an empty string if there is none to inspect.
    /// Layer digests include the id, because the user may rebuild that image under the same name.
    async fn custom_base_id(&self) -> String {
        let Some(base) = &self.custom_base_image else {
            return String::new();
        };
        let arguments = ["image", "inspect", "--format", "{{.Id}}", "--", base];
        // Inspecting fails if the image has not been pulled yet. The error is not shown, so it
        // needs no context.
        self.engine.run("", arguments).await.unwrap_or_default()
    }

    /// Removes the oldest of `existing_images` that are not in use, to stay within [`MAX_IMAGES`].
    async fn remove_old_images(&self, existing_images: &[String], images_in_use: &[String]) {
        let spare_places = MAX_IMAGES.saturating_sub(images_in_use.len());
        let unused_images = existing_images
            .iter()
            .filter(|name| !images_in_use.contains(name));
        for name in unused_images.skip(spare_places) {
            // The engine refuses if something depends on the image, which is as it should be.
            let _ = self.engine.run("", ["rmi", name]).await;
        }
    }

    /// Builds the image `new_image` by putting one layer on top of `parent_image`.
    async fn build_layer(
        &self,
        layer: &GuestImageLayer,
        parent_image: &str,
        new_image: &str,
        arch: CpuArchitecture,
        progress: &ProgressReporter,
    ) -> Result<()> {
        let error_context = format!("cannot add {} to the image", layer.describe());
        let mut command = self.prepare_build_command(new_image, arch).await;
        let mut build = DockerBuildProcess {
            child: command.spawn().context(&error_context)?,
        };

        // The log of a layer that only copies files is not worth showing.
        let log_progress = if layer.has_run_step() {
            progress
        } else {
            &ProgressReporter::silent()
        };
        let child = &mut build.child;
        let building = async {
            tokio::join!(
                send_build_context(child.stdin.take(), layer, parent_image),
                forward_build_log(child.stdout.take(), log_progress),
                forward_build_log(child.stderr.take(), log_progress),
                child.wait()
            )
        };
        let (send_result, stdout_tail, stderr_tail, exit_status) =
            tokio::time::timeout(image::LAYER_BUILD_TIMEOUT, building)
                .await
                .context(&error_context)?;

        if exit_status.context(&error_context)?.success() {
            return send_result.context(error_context);
        }
        // A broken pipe only shows that the client gave up, and its log says why.
        if let Err(error) = send_result
            && error.kind() != ErrorKind::BrokenPipe
        {
            return Err(error).context(error_context);
        }
        let log_tail = [stdout_tail, stderr_tail].concat().join(" ");
        Err(engine_error(error_context, &log_tail))
    }

    /// Returns a `build` command that reads its context from stdin and tags the result.
    async fn prepare_build_command(&self, image_name: &str, arch: CpuArchitecture) -> Command {
        let mut command = self.engine.command();
        // A builder that runs in a container cannot see the engine's images, so select the engine's
        // built-in builder, which has the same name as the current context. If the client cannot
        // name its context, its default builder is used.
        if let Ok(context_name) = self.engine.run("", ["context", "show"]).await {
            command.env("BUILDX_BUILDER", context_name.trim());
        }
        command
            .args(["build", "--force-rm", "--tag", image_name])
            .args(self.platform_flag(arch))
            .arg("-")
            .stdin(Stdio::piped())
            // `DockerBuildProcess` interrupts the client instead.
            .kill_on_drop(false);
        command
    }
}

/// A running `build` command. Dropping it interrupts the client instead of killing it, so that the
/// client gets to stop the step that it is running.
struct DockerBuildProcess {
    child: Child,
}

impl Drop for DockerBuildProcess {
    fn drop(&mut self) {
        if let Some(pid) = self.child.id()
            && let Ok(pid) = i32::try_from(pid)
            && let Some(process_group) = Pid::from_raw(pid)
        {
            let _ = kill_process_group(process_group, Signal::INT);
        }
    }
}

/// Reports each line of a build's output as progress, and returns the last few lines.
async fn forward_build_log(
    stream: Option<impl AsyncRead + Unpin>,
    progress: &ProgressReporter,
) -> Vec<String> {
    let Some(stream) = stream else {
        return Vec::new();
    };
    let mut last_lines = Vec::new();
    let mut raw_lines = BufReader::new(stream).split(b'\n');
    while let Ok(Some(raw_line)) = raw_lines.next_segment().await {
        // A progress bar redraws itself after each carriage return, so only its last state counts.
        let text = String::from_utf8_lossy(&raw_line);
        let line = one_line(text.trim_end().rsplit('\r').next().unwrap_or_default());
        if line.is_empty() {
            continue;
        }

        progress.report_line(&line);
        last_lines.push(line);
        if last_lines.len() > QUOTED_LOG_LINES {
            last_lines.remove(0);
        }
    }
    last_lines
}
