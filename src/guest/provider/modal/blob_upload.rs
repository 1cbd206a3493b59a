//! Uploads a large file to Modal's object storage, where it is called a blob.
//!
//! Modal hands out signed URLs to upload to. The signature is a credential, so these URLs never
//! appear in an error message.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use futures_util::{StreamExt, TryStreamExt};
use md5::{Digest, Md5};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, ETAG};
use reqwest::{Body, Certificate, RequestBuilder, Response, Url};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::client::ModalClient;
use super::proto::{BlobCreate, BlobCreateRequest, MultiPartUpload};
use super::settings::ModalSettings;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::guest::provider::image::GuestImageFile;

const MAX_ATTEMPTS: u32 = 3;
/// The wait after a failed request, which is multiplied by the number of attempts so far.
const RETRY_DELAY_STEP: Duration = Duration::from_millis(300);
const READ_CHUNK_BYTES: usize = 1 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// An upload may take this long, plus the time that its size needs at the slowest allowed rate.
const BASE_UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);
const SLOWEST_BYTES_PER_SECOND: u64 = 50_000;
/// How long the storage service may take to join the parts of a multipart upload.
const COMPLETION_TIMEOUT: Duration = Duration::from_secs(300);

type Md5Checksum = [u8; 16];

/// Whether a request uploads a complete blob or one part of a multipart upload.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BlobPutKind {
    WholeFile,
    Part,
}

/// Uploads `file`, whose `size` bytes are at `host_path`, and returns the id of the new blob.
pub async fn upload_blob(
    client: &ModalClient,
    file: &GuestImageFile,
    host_path: &Path,
    size: u64,
    progress: &ProgressReporter,
) -> Result<String> {
    let upload = ModalBlobUpload {
        http_client: build_http_client(&client.settings)?,
        settings: &client.settings,
        host_path,
        size,
        progress_label: format!("uploading {}", file.name()),
        progress,
    };
    let md5 = upload.compute_md5(0..size).await?;
    let request = BlobCreateRequest {
        content_md5: BASE64.encode(md5),
        content_sha256_base64: BASE64.encode(hex::decode(&file.sha256).context("bad hash")?),
        content_length: i64::try_from(size).unwrap_or(i64::MAX),
    };
    let reply = client.call(BlobCreate, request).await?;
    let whole_file_urls = reply.upload_urls.unwrap_or_default().items;
    let multipart_plans = reply.multiparts.unwrap_or_default().items;

    // The lists have one entry for each storage service. The later services are fallbacks.
    let mut last_error = UserError::new("Modal returned no upload address");
    for (index, blob_id) in reply.blob_ids.into_iter().enumerate() {
        let result = if let Some(url) = whole_file_urls.get(index) {
            retry_on_error(|| upload.put_range(url, 0..size, md5, BlobPutKind::WholeFile)).await
        } else if let Some(plan) = multipart_plans.get(index) {
            upload.upload_in_parts(plan).await
        } else {
            continue;
        };
        match result {
            Ok(()) => return Ok(blob_id),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

/// Builds the client for the storage service. It trusts the user's extra certificates, and uses no
/// proxy if Modal's API is on this machine, as it is in tests.
fn build_http_client(settings: &ModalSettings) -> Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT);
    if settings.has_only_loopback_servers() {
        builder = builder.no_proxy();
    }
    if let Some(path) = &settings.extra_ca_file {
        let error_context = format!("cannot read extra_ca_cert_file {}", path.display());
        let pem = std::fs::read(path).context(&error_context)?;
        let certificates = Certificate::from_pem_bundle(&pem).context(&error_context)?;
        builder = builder.tls_certs_merge(certificates);
    }
    builder.build().context("cannot set up HTTP")
}

/// Calls `attempt` until it succeeds, at most [`MAX_ATTEMPTS`] times. Returns the last result.
async fn retry_on_error<F: Future<Output = Result<()>>>(attempt: impl Fn() -> F) -> Result<()> {
    for attempt_number in 1..MAX_ATTEMPTS {
        if attempt().await.is_ok() {
            return Ok(());
        }
        tokio::time::sleep(RETRY_DELAY_STEP * attempt_number).await;
    }
    attempt().await
}

/// Sends a request, and treats an HTTP error status as a failure. The error omits the signed URL.
async fn send_request(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await.and_then(Response::error_for_status);
    response
        .map_err(reqwest::Error::without_url)
        .context("the storage service failed")
}

/// The upload of one file to object storage.
struct ModalBlobUpload<'a> {
    http_client: reqwest::Client,
    settings: &'a ModalSettings,
    host_path: &'a Path,
    /// The size of the whole file, in bytes.
    size: u64,
    progress_label: String,
    progress: &'a ProgressReporter,
}

impl ModalBlobUpload<'_> {
    /// Uploads a range of the file with one PUT request, and checks that the ETag in the response
    /// equals `md5`, which is the checksum of that range.
    async fn put_range(
        &self,
        url: &str,
        range: Range<u64>,
        md5: Md5Checksum,
        kind: BlobPutKind,
    ) -> Result<()> {
        let length = range.end - range.start;
        let body = self.stream_range(range)?;
        let url = self.parse_storage_url(url)?;
        let mut request = self.http_client.put(url).header(CONTENT_LENGTH, length);
        if kind == BlobPutKind::WholeFile {
            request = request
                .header(CONTENT_TYPE, "application/octet-stream")
                .header("content-md5", BASE64.encode(md5));
        }
        let timeout = BASE_UPLOAD_TIMEOUT + Duration::from_secs(length / SLOWEST_BYTES_PER_SECOND);
        let response = send_request(request.timeout(timeout).body(body)).await?;

        let etag_header = response.headers().get(ETAG);
        let etag = etag_header.and_then(|value| value.to_str().ok());
        // An ETag is in quotes, and may have the prefix `W/`, which marks it as weak.
        let received_md5 = etag.map(|etag| etag.trim_start_matches("W/").trim_matches('"'));
        if received_md5 != Some(&hex::encode(md5)) {
            let message = "the upload was corrupted on its way to the storage service";
            return Err(UserError::new(message));
        }
        Ok(())
    }

    /// Uploads the file part by part, as in S3's multipart protocol, and has the parts joined.
    async fn upload_in_parts(&self, plan: &MultiPartUpload) -> Result<()> {
        // The length is at least 1, because `step_by` panics on 0.
        let part_length = u64::try_from(plan.part_length).unwrap_or_default().max(1);
        let step = usize::try_from(part_length).unwrap_or(usize::MAX);
        let part_starts = (0..self.size).step_by(step);

        let mut part_checksums = Vec::new();
        for (start, url) in part_starts.zip(&plan.upload_urls) {
            let end = start.saturating_add(part_length).min(self.size);
            let md5 = self.compute_md5(start..end).await?;
            retry_on_error(|| self.put_range(url, start..end, md5, BlobPutKind::Part)).await?;
            part_checksums.push(md5);
        }
        retry_on_error(|| self.join_parts(&plan.completion_url, &part_checksums)).await
    }

    /// Asks the storage service to join the uploaded parts into one blob.
    async fn join_parts(&self, url: &str, part_checksums: &[Md5Checksum]) -> Result<()> {
        let mut parts_xml = String::new();
        for (index, md5) in part_checksums.iter().enumerate() {
            // S3 numbers the parts from 1.
            let number = index + 1;
            let etag = hex::encode(md5);
            parts_xml +=
                &format!("<Part><PartNumber>{number}</PartNumber><ETag>\"{etag}\"</ETag></Part>");
        }
        let body = format!("<CompleteMultipartUpload>{parts_xml}</CompleteMultipartUpload>");
        let request = self.http_client.post(self.parse_storage_url(url)?);
        let response = send_request(request.timeout(COMPLETION_TIMEOUT).body(body)).await?;

        // A failure can come with status 200, so only the ETag of the joined blob proves success.
        let combined_md5 = hex::encode(Md5::digest(part_checksums.concat()));
        let expected_etag = format!("{combined_md5}-{}", part_checksums.len());
        let response_text = response.text().await.unwrap_or_default();
        if !response_text.contains(&expected_etag) {
            return Err(UserError::new(
                "the storage service did not complete the multipart upload",
            ));
        }
        Ok(())
    }

    fn parse_storage_url(&self, url: &str) -> Result<Url> {
        self.settings
            .parse_trusted_url(url)
            .ok_or_else(|| UserError::new("Modal returned an upload address that is not https"))
    }

    /// Returns a request body that streams a range of the file, and reports progress as it is read.
    fn stream_range(&self, range: Range<u64>) -> Result<Body> {
        let file = tokio::fs::File::from_std(self.open_file_at(range.start)?);
        let chunks =
            ReaderStream::with_capacity(file.take(range.end - range.start), READ_CHUNK_BYTES);

        let progress = self.progress.clone();
        let label = self.progress_label.clone();
        let total_size = self.size;
        let mut position = range.start;
        let reporting_chunks = chunks.inspect_ok(move |chunk| {
            position += chunk.len() as u64;
            progress.report_transfer(&label, position, Some(total_size));
        });
        Ok(Body::wrap_stream(reporting_chunks.boxed()))
    }

    async fn compute_md5(&self, range: Range<u64>) -> Result<Md5Checksum> {
        let length = range.end - range.start;
        let mut reader = self.open_file_at(range.start)?.take(length);
        let hashing = tokio::task::spawn_blocking(move || -> std::io::Result<Md5Checksum> {
            let mut hasher = Md5::new();
            std::io::copy(&mut reader, &mut hasher)?;
            Ok(hasher.finalize().into())
        });
        let checksum = hashing.await.context("cannot hash")?;
        checksum.context(self.read_error_context())
    }

    fn open_file_at(&self, offset: u64) -> Result<File> {
        let mut file = File::open(self.host_path).context(self.read_error_context())?;
        file.seek(SeekFrom::Start(offset))
            .context(self.read_error_context())?;
        Ok(file)
    }

    fn read_error_context(&self) -> String {
        format!("cannot read {}", self.host_path.display())
    }
}
