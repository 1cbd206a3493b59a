//! Building the guest's image. Modal caches each layer by its definition and each file by its hash.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;

use super::client::{ModalAccount, is_final};
use super::client::{ModalCallError, ModalClient};
use super::proto::*;
use super::{blob_upload, retry};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::progress::ProgressReporter;
use crate::guest::provider::image::{GuestImageFile, GuestImageLayer, ImageFileContent};

const LARGEST_INLINE: u64 = 4 << 20;
const ARRIVAL_LIMIT: Duration = Duration::from_secs(600);
const JOIN_SECONDS: f32 = 55.0;

/// Has Modal build an image, layer by layer.
pub struct ModalImageBuilder<'a> {
    pub client: &'a ModalClient,
    pub account: &'a ModalAccount,
    pub progress: &'a ProgressReporter,
}

impl ModalImageBuilder<'_> {
    /// Returns the id of the topmost layer.
    pub async fn build(&self, base: &str, layers: &[GuestImageLayer]) -> Result<String> {
        let from_base = async {
            let image = Image {
                dockerfile_commands: vec![format!("FROM {base}")],
                ..Image::default()
            };
            let built = self
                .layer(image)
                .await
                .map_err(|problem| problem.with_context(format!("cannot fetch {base}")));
            built.suggest_fix("name a public Debian or Ubuntu image with --image")
        };
        let contexts = async {
            self.upload_missing(layers.iter().flat_map(|layer| &layer.files).collect())
                .await?;
            try_join_all(layers.iter().map(|layer| self.mount(&layer.files))).await
        };
        let (mut image_id, contexts) = tokio::try_join!(from_base, contexts)?;
        for (layer, context_mount_id) in layers.iter().zip(contexts) {
            let image = Image {
                base_images: vec![BaseImage {
                    image_id,
                    docker_tag: "base".into(),
                }],
                dockerfile_commands: ["FROM base".to_owned()]
                    .into_iter()
                    .chain(layer.dockerfile_lines())
                    .collect(),
                context_mount_id,
            };
            let task = format!("cannot add {} to the image", layer.describe());
            image_id = self
                .layer(image)
                .await
                .map_err(|problem| problem.with_context(task))?;
        }
        Ok(image_id)
    }

    async fn upload_missing(&self, files: Vec<&GuestImageFile>) -> Result<()> {
        let sha256_hex_hashes = files.iter().map(|file| file.sha256.clone()).collect();
        let reply = self.client.call(
            MountBatchedCheckExistence,
            MountBatchedCheckExistenceRequest { sha256_hex_hashes },
        );
        for hash in reply.await?.missing_sha256_hex_hashes {
            if let Some(file) = files.iter().find(|file| file.sha256 == hash) {
                self.upload(file).await.map_err(|problem| {
                    problem.with_context(format!("cannot upload {}", file.name()))
                })?;
            }
        }
        Ok(())
    }

    async fn upload(&self, file: &GuestImageFile) -> Result<()> {
        let mut request = MountPutFileRequest {
            sha256_hex: file.sha256.clone(),
            ..MountPutFileRequest::default()
        };
        match &file.content {
            ImageFileContent::Script(text) => request.data = Some(text.as_bytes().to_vec()),
            ImageFileContent::HostExecutable(path) => {
                match path.metadata().context(path.display())?.len() {
                    ..LARGEST_INLINE => {
                        request.data = Some(tokio::fs::read(path).await.context(path.display())?)
                    }
                    length => {
                        request.data_blob_id = Some(
                            blob_upload::upload(self.client, file, path, length, self.progress)
                                .await?,
                        )
                    }
                }
            }
        }
        let began = Instant::now();
        while !self
            .client
            .call(MountPutFile, request.clone())
            .await?
            .exists
        {
            if began.elapsed() > ARRIVAL_LIMIT {
                return Err(UserError::new("Modal never confirmed it"));
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        Ok(())
    }

    async fn mount(&self, files: &[GuestImageFile]) -> Result<String> {
        let entry = |file: &GuestImageFile| MountFile {
            filename: file.guest_path.clone(),
            sha256_hex: file.sha256.clone(),
            mode: Some(0o755),
        };
        let request = MountGetOrCreateRequest {
            object_creation_type: ObjectCreationType::AnonymousOwnedByApp.into(),
            files: files.iter().map(entry).collect(),
            app_id: self.account.app_id.clone(),
        };
        Ok(self.client.call(MountGetOrCreate, request).await?.mount_id)
    }

    async fn layer(&self, image: Image) -> Result<String> {
        let request = ImageGetOrCreateRequest {
            image: Some(image),
            app_id: self.account.app_id.clone(),
            force_build: self.client.settings.force_build,
            namespace: DeploymentNamespace::Workspace.into(),
            builder_version: self.account.builder_version.clone(),
        };
        let reply = self.client.call(ImageGetOrCreate, request).await?;
        let mut log = ModalBuildLog {
            result: reply.result.filter(is_final),
            ..ModalBuildLog::default()
        };
        let mut attempts = self.client.new_retry_state(retry::CONTROL_PLANE_POLICY);
        let began = Instant::now();
        let result = loop {
            if let Some(result) = log.result {
                break result;
            }
            if began.elapsed() > crate::guest::provider::image::BUILD_TIMEOUT {
                return Err(UserError::new("Modal did not finish building the image")
                    .with_fix("try again later"));
            }
            let before = log.last_entry_id.clone();
            let joined = self.join(&reply.image_id, &mut log).await;
            if joined.is_ok() || log.last_entry_id != before {
                attempts = self.client.new_retry_state(retry::CONTROL_PLANE_POLICY);
            }
            match joined {
                Err(ModalCallError::Refused(status)) => attempts
                    .wait_before_retry(*status)
                    .await
                    .map_err(ModalCallError::from)?,
                other => other?,
            }
        };
        if result.status() == GenericStatus::Success {
            return Ok(reply.image_id);
        }
        let said =
            crate::base::text::excerpt(&format!("{} {}", result.exception, log.last_line), 600);
        Err(UserError::new(format!("the build failed: {said}")))
    }

    /// Follows the build until the stream ends, which it does every minute.
    async fn join(&self, image_id: &str, log: &mut ModalBuildLog) -> Result<(), ModalCallError> {
        let last_entry_id = log.last_entry_id.clone();
        let request = ImageJoinStreamingRequest {
            image_id: image_id.into(),
            timeout: JOIN_SECONDS,
            last_entry_id,
        };
        let mut stream = self.client.stream(ImageJoinStreaming, request).await?;
        while let Some(entry) = stream.message().await? {
            let lines = entry
                .task_logs
                .iter()
                .flat_map(|piece| piece.data.lines())
                .map(crate::base::text::one_line);
            for line in lines.filter(|line| !line.is_empty()) {
                self.progress.report_line(&line);
                log.last_line = line;
            }
            if !entry.entry_id.is_empty() {
                log.last_entry_id = entry.entry_id;
            }
            log.result = entry.result.filter(is_final).or(log.result.take());
        }
        Ok(())
    }
}

/// How far a build's log has been read.
#[derive(Default)]
struct ModalBuildLog {
    last_entry_id: String,
    last_line: String,
    result: Option<GenericResult>,
}
