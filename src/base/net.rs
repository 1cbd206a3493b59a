//! HTTP requests from the host: the shared client settings, and downloads that are hashed as they
//! arrive.

use std::io::{Seek, Write};
use std::path::Path;
use std::time::Duration;

use sha2::Digest;
use tempfile::NamedTempFile;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::host::create_temp_file_beside;
use crate::base::progress::ProgressReporter;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause before each repetition of a request. Like npm, we make two.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

/// Returns a builder with our user agent and timeouts. The client trusts the system's root
/// certificates and honours the usual proxy variables.
pub fn client_builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("beacon-sandbox/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
}

/// Formats a URL without its login and its query, which may hold a password or a signature.
pub fn printable_url(url: &reqwest::Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Sends a request. Fails only if no response arrives, so the caller must check the status.
pub async fn send(request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
    request.send().await.map_err(unreachable_server_error)
}

/// Like [`send`], but tries again if no response arrives, or if the server is busy or broken.
pub async fn send_with_retries(request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
    for delay in RETRY_DELAYS {
        let Some(attempt) = request.try_clone() else {
            break;
        };
        if let Ok(response) = attempt.send().await
            && !matches!(response.status().as_u16(), 408 | 429 | 500..)
        {
            return Ok(response);
        }
        tokio::time::sleep(delay).await;
    }
    send(request).await
}

fn unreachable_server_error(error: reqwest::Error) -> UserError {
    let server = match error.url() {
        Some(url) => printable_url(url),
        None => "the server".to_owned(),
    };
    UserError::from_error(&error.without_url())
        .with_context(format!("cannot reach {server}"))
        .with_fix("check your connection, and HTTPS_PROXY if you need a proxy")
}

/// Saves the body of a response to a temporary file in the folder of `destination`.
///
/// Returns the file, rewound to its start, and the body's digest under the hash function `D`. Fails
/// if the response has an error status. `name` identifies the download in errors and progress
/// reports.
pub async fn download<D: Digest>(
    mut response: reqwest::Response,
    name: &str,
    destination: &Path,
    progress: &ProgressReporter,
) -> Result<(NamedTempFile, Vec<u8>)> {
    if !response.status().is_success() {
        let message = format!(
            "cannot download {name}: {} answered {}",
            printable_url(response.url()),
            response.status()
        );
        return Err(UserError::new(message).with_fix("try again later"));
    }

    let mut temp_file = create_temp_file_beside(destination)?;
    let folder = temp_file.path().parent().unwrap_or(destination);
    let cannot_save = format!("cannot save {name} in {}", folder.display());
    let interrupted_error = |error: reqwest::Error| {
        UserError::from_error(&error.without_url())
            .with_context(format!("the download of {name} was interrupted"))
            .with_fix("run the command again; the partial download was discarded")
    };

    let total_bytes = response.content_length();
    let mut done_bytes = 0;
    let mut digest = D::new();
    while let Some(chunk) = response.chunk().await.map_err(interrupted_error)? {
        temp_file.write_all(&chunk).context(&cannot_save)?;
        digest.update(&chunk);
        done_bytes += chunk.len() as u64;
        progress.report_transfer(name, done_bytes, total_bytes);
    }

    temp_file.rewind().context(&cannot_save)?;
    Ok((temp_file, digest.finalize().to_vec()))
}
