//! HTTP from the host: one way to make a client, and downloads that are hashed as they arrive.

use std::io::{Seek, Write};
use std::path::Path;
use std::time::Duration;

use sha2::Digest;
use tempfile::NamedTempFile;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::progress::ProgressReporter;

/// Trusts the system's roots and follows the usual proxy variables.
pub fn client_builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("beacon-sandbox/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_secs(30))
}

/// A URL fit to print: without a password or a signed query.
pub fn printable_url(url: &reqwest::Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Fails only when no answer came; the status is the caller's to read.
pub async fn send(request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
    request.send().await.map_err(|error| {
        let target = error
            .url()
            .map(printable_url)
            .unwrap_or_else(|| "the server".into());
        UserError::from_error(&error.without_url())
            .with_context(format!("cannot reach {target}"))
            .with_fix("check your connection, and HTTPS_PROXY if you need a proxy")
    })
}

/// Saves a body as a draft beside `destination`, and returns it rewound, with its digest.
pub async fn download<D: Digest>(
    mut response: reqwest::Response,
    what: &str,
    destination: &Path,
    progress: &ProgressReporter,
) -> Result<(NamedTempFile, Vec<u8>)> {
    if !response.status().is_success() {
        return Err(UserError::new(format!(
            "cannot download {what}: {} answered {}",
            printable_url(response.url()),
            response.status()
        ))
        .with_fix("try again later"));
    }
    let mut draft = crate::base::host::create_temp_file_beside(destination)?;
    let saving = format!(
        "cannot save {what} in {}",
        draft.path().parent().unwrap_or(destination).display()
    );
    let (mut digest, mut done, total) = (D::new(), 0, response.content_length());
    let cut_off = |error: reqwest::Error| {
        UserError::from_error(&error.without_url())
            .with_context(format!("the download of {what} was cut off"))
            .with_fix("run the command again; nothing of it was kept")
    };
    while let Some(chunk) = response.chunk().await.map_err(cut_off)? {
        draft.write_all(&chunk).context(&saving)?;
        digest.update(&chunk);
        done += chunk.len() as u64;
        progress.report_transfer(what, done, total);
    }
    draft.rewind().context(&saving)?;
    Ok((draft, digest.finalize().to_vec()))
}
