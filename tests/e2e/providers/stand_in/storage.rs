//! Object storage for large files, whole or in parts, answering as S3 does.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{post, put};
use beacon_sandbox::internals::provider::modal::proto::*;
use md5::{Digest, Md5};

use super::{Reply, StandIn};

#[derive(Default)]
pub struct Blob {
    parts: BTreeMap<usize, Bytes>,
    complete: bool,
}

#[derive(Default)]
pub struct Blobs(Vec<Blob>);

impl Blobs {
    pub fn take(&mut self, id: &str) -> Option<Vec<u8>> {
        let blob = self
            .0
            .get_mut(id.strip_prefix("bl-")?.parse::<usize>().ok()?)
            .filter(|blob| blob.complete)?;
        Some(
            std::mem::take(blob)
                .parts
                .into_values()
                .collect::<Vec<_>>()
                .concat(),
        )
    }
}

pub async fn create(
    stand_in: Arc<StandIn>,
    request: BlobCreateRequest,
) -> Reply<BlobCreateResponse> {
    let mut ledger = stand_in.ledger();
    // Two offers: the second is the fallback.
    let numbers = [ledger.blobs.0.len(), ledger.blobs.0.len() + 1];
    ledger.blobs.0.extend([Blob::default(), Blob::default()]);
    let urls = numbers.map(|number| format!("{}/{number}", stand_in.storage_url));
    let mut reply = BlobCreateResponse {
        blob_ids: numbers.map(|number| format!("bl-{number}")).into(),
        ..Default::default()
    };
    let Some(part_length) = ledger.part_length else {
        reply.upload_urls = Some(UploadUrlList {
            items: urls.map(|url| format!("{url}/0?signature=hidden")).into(),
        });
        return Ok(reply);
    };
    let count = (request.content_length as usize).div_ceil(part_length);
    let plan = |url: String| MultiPartUpload {
        part_length: part_length as i64,
        upload_urls: (1..=count)
            .map(|part| format!("{url}/{part}?signature=hidden"))
            .collect(),
        completion_url: url,
    };
    reply.multiparts = Some(MultiPartUploadList {
        items: urls.map(plan).into(),
    });
    Ok(reply)
}

pub fn routes(stand_in: Arc<StandIn>) -> axum::Router {
    let routes = axum::Router::new()
        .route("/{blob}/{part}", put(receive))
        .route("/{blob}", post(complete));
    routes
        .layer(DefaultBodyLimit::disable())
        .with_state(stand_in)
}

/// Part 0 is the whole.
async fn receive(
    State(stand_in): State<Arc<StandIn>>,
    Path((blob, part)): Path<(usize, usize)>,
    headers: HeaderMap,
    mut body: Bytes,
) -> Response {
    // The signature covers the content type, and S3 takes no chunked body.
    let signed = headers.contains_key("content-type") == (part == 0)
        && headers.contains_key("content-length");
    if !signed
        || headers
            .keys()
            .any(|name| name.as_str().starts_with("x-modal"))
    {
        return StatusCode::FORBIDDEN.into_response();
    }
    let mut ledger = stand_in.ledger();
    ledger.uploaded_bytes += body.len();
    if let Some(left) = ledger.damaged_uploads.checked_sub(1) {
        (ledger.damaged_uploads, body) = (left, body.slice(1..));
    }
    let etag = format!("\"{}\"", hex::encode(Md5::digest(&body)));
    ledger.blobs.0[blob].parts.insert(part, body);
    ledger.blobs.0[blob].complete = part == 0;
    [("etag", etag)].into_response()
}

async fn complete(
    State(stand_in): State<Arc<StandIn>>,
    Path(blob): Path<usize>,
    listing: String,
) -> String {
    let blob = &mut stand_in.ledger().blobs.0[blob];
    let digests: Vec<_> = blob.parts.values().map(Md5::digest).collect();
    let listing: String = listing.split_whitespace().collect();
    let listed = |(number, digest)| {
        listing.contains(&format!(
            "<PartNumber>{number}</PartNumber><ETag>\"{}\"",
            hex::encode(digest)
        ))
    };
    blob.complete = blob.parts.keys().zip(&digests).all(listed);
    if !blob.complete {
        return "<Error>InvalidPart</Error>".into();
    }
    format!(
        "<ETag>\"{}-{}\"</ETag>",
        hex::encode(Md5::digest(digests.concat())),
        digests.len()
    )
}
