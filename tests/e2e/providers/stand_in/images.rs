//! Files, mounts and image layers, cached by their content.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use beacon_sandbox::internals::provider::GuestExecutable;
use beacon_sandbox::internals::provider::modal::proto::*;
use futures_util::StreamExt;
use sha2::{Digest, Sha256};
use tonic::Status;

use super::account::{APP_ID, BUILDER_VERSION};
use super::{Replies, Reply, StandIn};

struct Layer {
    /// Those of the layers below included.
    files: Vec<MountFile>,
    commands: Vec<String>,
    finished: bool,
}

#[derive(Default)]
pub struct Store {
    mounts: HashMap<String, Vec<MountFile>>,
    layers: HashMap<String, Layer>,
}

impl Layer {
    fn result(&self) -> GenericResult {
        match self
            .commands
            .iter()
            .any(|command| command.contains("no-such-image"))
        {
            true => GenericResult {
                status: GenericStatus::Failure.into(),
                exception: "manifest unknown".into(),
                exitcode: 1,
            },
            false => GenericResult {
                status: GenericStatus::Success.into(),
                ..Default::default()
            },
        }
    }
}

impl StandIn {
    fn has_file(&self, sha256: &str) -> bool {
        self.folder.path().join(sha256).is_file()
    }

    pub(super) fn files_of(&self, image_id: &str) -> Reply<Vec<GuestExecutable>> {
        let ledger = self.ledger();
        let layer = ledger
            .images
            .layers
            .get(image_id)
            .filter(|layer| layer.finished);
        let tool = |file: &MountFile| GuestExecutable {
            host_path: self.folder.path().join(&file.sha256_hex),
            guest_path: file.filename.clone(),
            sha256: file.sha256_hex.clone(),
        };
        Ok(layer
            .ok_or_else(|| Status::failed_precondition("the image is not built"))?
            .files
            .iter()
            .map(tool)
            .collect())
    }
}

pub async fn missing_files(
    stand_in: Arc<StandIn>,
    request: MountBatchedCheckExistenceRequest,
) -> Reply<MountBatchedCheckExistenceResponse> {
    let missing = request
        .sha256_hex_hashes
        .into_iter()
        .filter(|hash| !stand_in.has_file(hash));
    Ok(MountBatchedCheckExistenceResponse {
        missing_sha256_hex_hashes: missing.collect(),
    })
}

pub async fn put_file(
    stand_in: Arc<StandIn>,
    request: MountPutFileRequest,
) -> Reply<MountPutFileResponse> {
    let mut ledger = stand_in.ledger();
    ledger.uploaded_bytes += request.data.as_ref().map_or(0, Vec::len);
    if let Some(content) = request
        .data
        .or_else(|| ledger.blobs.take(&request.data_blob_id?))
    {
        if hex::encode(Sha256::digest(&content)) != request.sha256_hex {
            return Err(Status::invalid_argument(
                "the content does not match its hash",
            ));
        }
        let path = stand_in.folder.path().join(&request.sha256_hex);
        if !path.exists() {
            std::fs::write(&path, content)?;
            std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755))?;
        }
    }
    Ok(MountPutFileResponse {
        exists: stand_in.has_file(&request.sha256_hex),
    })
}

pub async fn mount(
    stand_in: Arc<StandIn>,
    request: MountGetOrCreateRequest,
) -> Reply<MountGetOrCreateResponse> {
    let usable = |file: &MountFile| {
        file.filename.starts_with('/')
            && file.mode == Some(0o755)
            && stand_in.has_file(&file.sha256_hex)
    };
    if !request.files.iter().all(usable) || request.app_id != APP_ID {
        return Err(Status::invalid_argument(
            "a mount here needs an app, and uploaded executables at absolute paths",
        ));
    }
    let mount_id = format!("mo-{}", uuid::Uuid::new_v4().simple());
    stand_in
        .ledger()
        .images
        .mounts
        .insert(mount_id.clone(), request.files);
    Ok(MountGetOrCreateResponse { mount_id })
}

pub async fn layer(
    stand_in: Arc<StandIn>,
    request: ImageGetOrCreateRequest,
) -> Reply<ImageGetOrCreateResponse> {
    let (image, mut ledger) = (request.image.unwrap_or_default(), stand_in.ledger());
    let from = image
        .dockerfile_commands
        .first()
        .and_then(|first| first.strip_prefix("FROM "));
    let mut files = match (from, &image.base_images[..]) {
        _ if request.builder_version != BUILDER_VERSION || request.app_id != APP_ID => None,
        (Some("base"), [base]) if base.docker_tag == "base" => ledger
            .images
            .layers
            .get(&base.image_id)
            .filter(|base| base.finished)
            .map(|base| base.files.clone()),
        (Some(from), []) if from != "base" => Some(Vec::new()),
        _ => None,
    }
    .ok_or_else(|| Status::invalid_argument(format!("bad image definition: {image:?}")))?;
    let copied = |file: &&MountFile| {
        let steps = [
            "COPY . /".to_owned(),
            format!("COPY {0} {0}", file.filename),
        ];
        steps
            .iter()
            .any(|step| image.dockerfile_commands.contains(step))
    };
    files.extend(
        ledger
            .images
            .mounts
            .get(&image.context_mount_id)
            .into_iter()
            .flatten()
            .filter(copied)
            .cloned(),
    );

    let definition = format!(
        "{:?}",
        (&image.base_images, &image.dockerfile_commands, &files)
    );
    let image_id = format!("im-{}", hex::encode(&Sha256::digest(definition)[..11]));
    if request.force_build || !ledger.images.layers.contains_key(&image_id) {
        ledger.images.layers.insert(
            image_id.clone(),
            Layer {
                files,
                commands: image.dockerfile_commands.clone(),
                finished: false,
            },
        );
        ledger.built.push(image);
    }
    let result = ledger
        .images
        .layers
        .get(&image_id)
        .filter(|layer| layer.finished)
        .map(Layer::result);
    Ok(ImageGetOrCreateResponse { image_id, result })
}

/// One step a stream, so that a client has to join again where it left off.
pub async fn join(
    stand_in: Arc<StandIn>,
    request: ImageJoinStreamingRequest,
) -> Reply<Replies<ImageJoinStreamingResponse>> {
    let mut ledger = stand_in.ledger();
    let layer = ledger
        .images
        .layers
        .get_mut(&request.image_id)
        .ok_or_else(|| Status::not_found("no such image"))?;
    let done: usize = request.last_entry_id.parse().unwrap_or(0);
    let mut reply = ImageJoinStreamingResponse::default();
    if let Some(command) = layer.commands.get(done) {
        reply.entry_id = (done + 1).to_string();
        reply.task_logs = vec![TaskLogs {
            data: format!("=> Step {done}: {command}\n"),
        }];
    } else {
        layer.finished = true;
        reply.result = Some(layer.result());
    }
    Ok(futures_util::stream::iter([Ok(reply), Ok(ImageJoinStreamingResponse::default())]).boxed())
}
