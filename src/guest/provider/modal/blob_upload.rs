//! Large files go to object storage, at addresses that Modal signs. Those are never shown.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use futures_util::{StreamExt, TryStreamExt};
use md5::{Digest, Md5};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, ETAG};
use reqwest::{RequestBuilder, Response, Url};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::client::ModalClient;
use super::proto::{BlobCreate, BlobCreateRequest, MultiPartUpload};
use super::settings::{ModalSettings, is_loopback};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::guest::provider::image::GuestImageFile;

const TRIES: u32 = 3;
const CHUNK: usize = 1 << 20;

type Md5Checksum = [u8; 16];

/// One large file on its way to Modal's storage.
struct ModalBlobUpload<'a> {
    http: reqwest::Client,
    settings: &'a ModalSettings,
    path: &'a Path,
    length: u64,
    label: String,
    progress: &'a ProgressReporter,
}

/// Returns the blob's id.
pub async fn upload(
    client: &ModalClient,
    file: &GuestImageFile,
    path: &Path,
    length: u64,
    progress: &ProgressReporter,
) -> Result<String> {
    let http = http_client(&client.settings)?;
    let upload = ModalBlobUpload {
        http,
        settings: &client.settings,
        path,
        length,
        label: format!("uploading {}", file.name()),
        progress,
    };
    let md5 = upload.checksum(0..length).await?;
    let request = BlobCreateRequest {
        content_md5: BASE64.encode(md5),
        content_sha256_base64: BASE64.encode(hex::decode(&file.sha256).context("bad hash")?),
        content_length: i64::try_from(length).unwrap_or(i64::MAX),
    };
    let offer = client.call(BlobCreate, request).await?;
    let (whole, parts) = (
        offer.upload_urls.unwrap_or_default().items,
        offer.multiparts.unwrap_or_default().items,
    );
    let mut problem = UserError::new("Modal offered no address");
    // Later entries are other storage services, to fall back on.
    for (index, id) in offer.blob_ids.into_iter().enumerate() {
        let sent = match (whole.get(index), parts.get(index)) {
            (Some(url), _) => thrice(|| upload.put(url, 0..length, md5, true)).await,
            (_, Some(parts)) => upload.in_parts(parts).await,
            _ => continue,
        };
        match sent {
            Ok(()) => return Ok(id),
            Err(failure) => problem = failure,
        }
    }
    Err(problem)
}

fn http_client(settings: &ModalSettings) -> Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder().connect_timeout(Duration::from_secs(30));
    if settings.servers.iter().all(is_loopback) {
        builder = builder.no_proxy();
    }
    if let Some(file) = &settings.extra_ca_file {
        let task = format!("cannot read extra_ca_cert_file {}", file.display());
        let bundle = reqwest::Certificate::from_pem_bundle(&std::fs::read(file).context(&task)?);
        builder = builder.tls_certs_merge(bundle.context(task)?);
    }
    builder.build().context("cannot set up HTTP")
}

async fn thrice<Attempt: Future<Output = Result<()>>>(attempt: impl Fn() -> Attempt) -> Result<()> {
    for tried in 1..TRIES {
        if attempt().await.is_ok() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(300) * tried).await;
    }
    attempt().await
}

async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await.and_then(Response::error_for_status);
    response
        .map_err(reqwest::Error::without_url)
        .context("the storage service failed")
}

impl ModalBlobUpload<'_> {
    fn address(&self, url: &str) -> Result<Url> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| self.settings.is_trusted_url(url));
        url.ok_or_else(|| UserError::new("Modal offered an address that is not https"))
    }

    fn open_at(&self, offset: u64) -> Result<std::fs::File> {
        let file = std::fs::File::open(self.path)
            .and_then(|mut file| file.seek(SeekFrom::Start(offset)).map(|_| file));
        file.context(format!("cannot read {}", self.path.display()))
    }

    async fn checksum(&self, range: Range<u64>) -> Result<Md5Checksum> {
        let mut part = self.open_at(range.start)?.take(range.end - range.start);
        let hashing = tokio::task::spawn_blocking(move || {
            let mut md5 = Md5::new();
            std::io::copy(&mut part, &mut md5).map(|_| md5.finalize().into())
        });
        hashing
            .await
            .context("cannot hash")?
            .context(format!("cannot read {}", self.path.display()))
    }

    async fn put(&self, url: &str, range: Range<u64>, md5: Md5Checksum, whole: bool) -> Result<()> {
        let size = range.end - range.start;
        let part = tokio::fs::File::from_std(self.open_at(range.start)?).take(size);
        let (progress, label, total, mut done) = (
            self.progress.clone(),
            self.label.clone(),
            self.length,
            range.start,
        );
        let body = ReaderStream::with_capacity(part, CHUNK).inspect_ok(move |chunk| {
            done += chunk.len() as u64;
            progress.report_transfer(&label, done, Some(total));
        });
        let mut request = self
            .http
            .put(self.address(url)?)
            .header(CONTENT_LENGTH, size);
        if whole {
            request = request
                .header(CONTENT_TYPE, "application/octet-stream")
                .header("content-md5", BASE64.encode(md5));
        }
        // Enough for 50 kB a second.
        let request = request.timeout(Duration::from_secs(60 + size / 50_000));
        let response = send(request.body(reqwest::Body::wrap_stream(body.boxed()))).await?;
        let etag = response
            .headers()
            .get(ETAG)
            .and_then(|etag| etag.to_str().ok())
            .unwrap_or_default();
        if etag.trim_start_matches("W/").trim_matches('"') == hex::encode(md5) {
            return Ok(());
        }
        Err(UserError::new(
            "the storage service received other bytes than were sent",
        ))
    }

    async fn in_parts(&self, plan: &MultiPartUpload) -> Result<()> {
        let part_length = u64::try_from(plan.part_length).unwrap_or_default().max(1);
        let starts = (0..self.length).step_by(usize::try_from(part_length).unwrap_or(usize::MAX));
        let (mut listing, mut checksums) = (String::new(), Vec::new());
        for (start, url) in starts.zip(&plan.upload_urls) {
            let range = start..start.saturating_add(part_length).min(self.length);
            let md5 = self.checksum(range.clone()).await?;
            thrice(|| self.put(url, range.clone(), md5, false)).await?;
            checksums.push(md5);
            let (number, etag) = (checksums.len(), hex::encode(md5));
            listing +=
                &format!("<Part><PartNumber>{number}</PartNumber><ETag>\"{etag}\"</ETag></Part>");
        }
        let expected = format!(
            "{}-{}",
            hex::encode(Md5::digest(checksums.concat())),
            checksums.len()
        );
        let body = format!("<CompleteMultipartUpload>{listing}</CompleteMultipartUpload>");
        thrice(|| async {
            let request = self
                .http
                .post(self.address(&plan.completion_url)?)
                .timeout(Duration::from_secs(300));
            // A failure can come with status 200, so only the checksum counts.
            let answer = send(request.body(body.clone()))
                .await?
                .text()
                .await
                .unwrap_or_default();
            if answer.contains(&expected) {
                Ok(())
            } else {
                Err(UserError::new("the storage service did not join the parts"))
            }
        })
        .await
    }
}
