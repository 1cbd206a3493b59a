//! Has Modal build the guest's image.
//!
//! Modal caches each layer by its definition and each file by its hash, so only what has changed is
//! uploaded and built. A layer's files form a *mount*, which is Modal's term for a build context.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;

use super::blob_upload::upload_blob;
use super::client::{ModalAccount, ModalCallError, ModalClient, is_final};
use super::proto::*;
use super::retry::CONTROL_PLANE_POLICY;
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::text::{excerpt, one_line};
use crate::guest::provider::image::{
    GuestImageFile, GuestImageLayer, ImageFileContent, LAYER_BUILD_TIMEOUT,
};

/// A file of this size or more goes to object storage, instead of being sent inside a gRPC request.
const BLOB_THRESHOLD_BYTES: u64 = 4 << 20;
/// How long Modal may take to confirm that it has an uploaded file.
const UPLOAD_CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(600);
const UPLOAD_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How long Modal is asked to keep one stream of a build's log open.
const LOG_STREAM_SECONDS: f32 = 55.0;

/// Builds an image at Modal, one layer at a time.
pub struct ModalImageBuilder<'a> {
    pub client: &'a ModalClient,
    pub account: &'a ModalAccount,
    pub progress: &'a ProgressReporter,
}

/// What has been read so far from the log of one layer's build.
#[derive(Default)]
struct ModalBuildLog {
    /// The id of the last entry, after which the next stream resumes.
    last_entry_id: String,
    /// The last line that was not empty, which is quoted if the build fails.
    last_line: String,
    /// The result of the build, or `None` while it is running.
    result: Option<GenericResult>,
}

impl ModalImageBuilder<'_> {
    /// Builds `layers` on top of the public image `base`, and returns the id of the final image.
    pub async fn build(&self, base: &str, layers: &[GuestImageLayer]) -> Result<String> {
        let (mut image_id, mount_ids) =
            tokio::try_join!(self.import_base_image(base), self.create_mounts(layers))?;

        for (layer, context_mount_id) in layers.iter().zip(mount_ids) {
            let mut dockerfile_commands = vec!["FROM base".to_owned()];
            dockerfile_commands.extend(layer.dockerfile_lines());
            let definition = Image {
                base_images: vec![BaseImage {
                    image_id,
                    docker_tag: "base".into(),
                }],
                dockerfile_commands,
                context_mount_id,
            };
            image_id = self.build_layer(definition).await.map_err(|error| {
                error.with_context(format!("cannot add {} to the image", layer.describe()))
            })?;
        }
        Ok(image_id)
    }

    /// Has Modal fetch an image from a public registry, and returns Modal's id for it.
    async fn import_base_image(&self, base: &str) -> Result<String> {
        let definition = Image {
            dockerfile_commands: vec![format!("FROM {base}")],
            ..Image::default()
        };
        self.build_layer(definition)
            .await
            .map_err(|error| error.with_context(format!("cannot fetch {base}")))
            .suggest_fix("name a public Debian or Ubuntu image with --image")
    }

    /// Uploads the files that Modal lacks, and returns the id of one mount for each layer.
    async fn create_mounts(&self, layers: &[GuestImageLayer]) -> Result<Vec<String>> {
        let files: Vec<&GuestImageFile> = layers.iter().flat_map(|layer| &layer.files).collect();
        self.upload_missing_files(&files).await?;
        try_join_all(layers.iter().map(|layer| self.create_mount(&layer.files))).await
    }

    async fn upload_missing_files(&self, files: &[&GuestImageFile]) -> Result<()> {
        let request = MountBatchedCheckExistenceRequest {
            sha256_hex_hashes: files.iter().map(|file| file.sha256.clone()).collect(),
        };
        let reply = self
            .client
            .call(MountBatchedCheckExistence, request)
            .await?;
        for hash in reply.missing_sha256_hex_hashes {
            if let Some(file) = files.iter().find(|file| file.sha256 == hash)
                && let Err(error) = self.upload_file(file).await
            {
                return Err(error.with_context(format!("cannot upload {}", file.name())));
            }
        }
        Ok(())
    }

    /// Uploads one file, and waits until Modal confirms that it has it.
    async fn upload_file(&self, file: &GuestImageFile) -> Result<()> {
        let mut request = MountPutFileRequest {
            sha256_hex: file.sha256.clone(),
            ..MountPutFileRequest::default()
        };
        match &file.content {
            ImageFileContent::Script(text) => request.data = Some(text.as_bytes().to_vec()),
            ImageFileContent::HostExecutable(path) => {
                let size = path.metadata().context(path.display())?.len();
                if size < BLOB_THRESHOLD_BYTES {
                    request.data = Some(tokio::fs::read(path).await.context(path.display())?);
                } else {
                    let blob_id = upload_blob(self.client, file, path, size, self.progress).await?;
                    request.data_blob_id = Some(blob_id);
                }
            }
        }

        let started_at = Instant::now();
        loop {
            let reply = self.client.call(MountPutFile, request.clone()).await?;
            if reply.exists {
                return Ok(());
            }
            if started_at.elapsed() > UPLOAD_CONFIRMATION_TIMEOUT {
                return Err(UserError::new("Modal never confirmed the upload"));
            }
            tokio::time::sleep(UPLOAD_POLL_INTERVAL).await;
        }
    }

    /// Creates a mount from files that Modal already has, and returns its id.
    async fn create_mount(&self, files: &[GuestImageFile]) -> Result<String> {
        let to_mount_file = |file: &GuestImageFile| MountFile {
            filename: file.guest_path.clone(),
            sha256_hex: file.sha256.clone(),
            mode: Some(0o755),
        };
        let request = MountGetOrCreateRequest {
            object_creation_type: ObjectCreationType::AnonymousOwnedByApp.into(),
            files: files.iter().map(to_mount_file).collect(),
            app_id: self.account.app_id.clone(),
        };
        Ok(self.client.call(MountGetOrCreate, request).await?.mount_id)
    }

    /// Has Modal build one layer, or find it in its cache, and returns the id of that image.
    async fn build_layer(&self, definition: Image) -> Result<String> {
        let request = ImageGetOrCreateRequest {
            image: Some(definition),
            app_id: self.account.app_id.clone(),
            force_build: self.client.settings.force_build,
            namespace: DeploymentNamespace::Workspace.into(),
            builder_version: self.account.builder_version.clone(),
        };
        let reply = self.client.call(ImageGetOrCreate, request).await?;

        // A layer that was built before comes with its result.
        let mut log = ModalBuildLog {
            result: reply.result.filter(is_final),
            ..ModalBuildLog::default()
        };
        let result = self.wait_for_build(&reply.image_id, &mut log).await?;
        if result.status() == GenericStatus::Success {
            return Ok(reply.image_id);
        }
        let reason = excerpt(&format!("{} {}", result.exception, log.last_line), 600);
        Err(UserError::new(format!("the build failed: {reason}")))
    }

    /// Follows a build's log, over as many streams as it takes, and returns the build's result.
    async fn wait_for_build(
        &self,
        image_id: &str,
        log: &mut ModalBuildLog,
    ) -> Result<GenericResult> {
        let mut retry_state = self.client.new_retry_state(CONTROL_PLANE_POLICY);
        let started_at = Instant::now();
        loop {
            if let Some(result) = log.result.take() {
                return Ok(result);
            }
            if started_at.elapsed() > LAYER_BUILD_TIMEOUT {
                let error = UserError::new("Modal did not finish building the image");
                return Err(error.with_fix("try again later"));
            }

            let previous_entry_id = log.last_entry_id.clone();
            let stream_result = self.read_log_stream(image_id, log).await;
            let has_made_progress = stream_result.is_ok() || log.last_entry_id != previous_entry_id;
            if has_made_progress {
                retry_state = self.client.new_retry_state(CONTROL_PLANE_POLICY);
            }
            match stream_result {
                Ok(()) => {}
                Err(ModalCallError::Unreachable(error)) => return Err(error),
                Err(ModalCallError::Status(status)) => {
                    let wait_result = retry_state.wait_before_retry(*status).await;
                    wait_result.map_err(ModalCallError::from)?;
                }
            }
        }
    }

    /// Reports a build's log lines as progress and updates `log`, until the stream ends. That
    /// happens about once a minute, even if the build is still running.
    async fn read_log_stream(
        &self,
        image_id: &str,
        log: &mut ModalBuildLog,
    ) -> Result<(), ModalCallError> {
        let request = ImageJoinStreamingRequest {
            image_id: image_id.into(),
            timeout: LOG_STREAM_SECONDS,
            last_entry_id: log.last_entry_id.clone(),
        };
        let mut stream = self
            .client
            .call_streaming(ImageJoinStreaming, request)
            .await?;
        while let Some(entry) = stream.message().await? {
            for raw_line in entry.task_logs.iter().flat_map(|chunk| chunk.data.lines()) {
                let line = one_line(raw_line);
                if !line.is_empty() {
                    self.progress.report_line(&line);
                    log.last_line = line;
                }
            }
            if !entry.entry_id.is_empty() {
                log.last_entry_id = entry.entry_id;
            }
            if let Some(result) = entry.result.filter(is_final) {
                log.result = Some(result);
            }
        }
        Ok(())
    }
}
