//! The client for Anthropic's real API, which sends a guest's requests with the user's key and
//! removes the user's secrets from error responses.
//!
//! `ANTHROPIC_BASE_URL` selects another server, and `ANTHROPIC_CUSTOM_HEADERS` adds headers to each
//! request. Those headers may be secret, so they never reach a guest.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, HeaderValue, Uri};
use bytes::Bytes;
use reqwest::{Url, redirect};

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::net;
use crate::base::secret::SecretKey;

const DEFAULT_BASE_URL: &str = "https://api.anthropic.com";
const READ_TIMEOUT: Duration = Duration::from_secs(600);
/// A word in a custom header's value is masked in error responses if it has at least this many
/// bytes. That spares short words such as `Bearer`.
const MIN_SECRET_LENGTH: usize = 8;

/// The headers that the agent and the API need from each other. A credential or a cookie must never
/// be listed here or in [`FORWARDED_HEADER_PREFIXES`].
const FORWARDED_HEADERS: [&str; 7] = [
    "accept",
    "content-type",
    "user-agent",
    "request-id",
    "retry-after",
    "x-app",
    "x-should-retry",
];
const FORWARDED_HEADER_PREFIXES: [&str; 3] = ["anthropic-", "x-claude-code-", "x-stainless-"];

/// A client for the real model API, with the user's key.
#[derive(Clone)]
pub struct UpstreamModelApi {
    client: reqwest::Client,
    base_url: Url,
    key: SecretKey,
    /// The headers from `ANTHROPIC_CUSTOM_HEADERS`.
    custom_headers: HeaderMap,
}

impl UpstreamModelApi {
    /// Creates a client without contacting the API. Fails if the key or the settings in the
    /// environment are malformed.
    pub fn new(key: SecretKey) -> Result<Self> {
        let base_url = base_url_from_env()?;
        if HeaderValue::from_str(key.expose()).is_err() {
            let error = UserError::new("the API key contains invalid characters");
            return Err(error.with_fix("copy the key again"));
        }

        let client = net::client_builder()
            .read_timeout(READ_TIMEOUT)
            // Following a redirect would carry the key to another host.
            .redirect(redirect::Policy::none())
            .build()
            .context("cannot set up HTTPS")?;
        Ok(Self {
            client,
            base_url,
            key,
            custom_headers: custom_headers_from_env()?,
        })
    }

    /// Sends a guest's request to the same path of the real API, with the real key. Fails only if
    /// no response arrives.
    pub(super) async fn send(
        &self,
        uri: &Uri,
        guest_headers: &HeaderMap,
        body: Bytes,
    ) -> Result<reqwest::Response> {
        let base_path = self.base_url.path().trim_end_matches('/');
        let mut url = self.base_url.clone();
        url.set_path(&format!("{base_path}{}", uri.path()));
        url.set_query(uri.query());

        let request = self
            .client
            .post(url)
            .headers(forwardable_headers(guest_headers))
            .header("x-api-key", self.key.expose())
            .headers(self.custom_headers.clone())
            .body(body);
        net::send(request).await
    }

    /// Masks the key and the values of the custom headers in the body of an error response, which
    /// may quote the request.
    pub(super) fn redact_secrets(&self, body: &str) -> String {
        let mut redacted = body.replace(self.key.expose(), "[key]");
        for value in self.custom_headers.values() {
            let Ok(value) = value.to_str() else {
                continue;
            };
            for word in value.split_whitespace() {
                if word.len() >= MIN_SECRET_LENGTH {
                    redacted = redacted.replace(word, "[header]");
                }
            }
        }
        redacted
    }

    /// Returns the headers of a response that a guest may see. A custom header that the server
    /// echoes is removed.
    pub(super) fn headers_for_guest(&self, response: &reqwest::Response) -> HeaderMap {
        let mut headers = forwardable_headers(response.headers());
        for name in self.custom_headers.keys() {
            headers.remove(name);
        }
        headers
    }
}

/// Returns the headers that may pass between the guest and the API, in either direction.
fn forwardable_headers(headers: &HeaderMap) -> HeaderMap {
    headers
        .iter()
        .filter(|(name, _)| is_forwardable(name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

fn is_forwardable(header_name: &str) -> bool {
    FORWARDED_HEADERS.contains(&header_name)
        || FORWARDED_HEADER_PREFIXES
            .iter()
            .any(|prefix| header_name.starts_with(prefix))
}

/// Returns the URL in `ANTHROPIC_BASE_URL`, or Anthropic's own if that is unset or blank.
fn base_url_from_env() -> Result<Url> {
    let configured = std::env::var("ANTHROPIC_BASE_URL").unwrap_or_default();
    let address = match configured.trim() {
        "" => DEFAULT_BASE_URL,
        address => address,
    };
    match Url::parse(address) {
        Ok(url) if url.scheme().starts_with("http") => Ok(url),
        _ => Err(
            UserError::new("ANTHROPIC_BASE_URL is not an http or https URL")
                .with_fix("correct it, or unset it"),
        ),
    }
}

/// Parses `ANTHROPIC_CUSTOM_HEADERS`, which holds one `Name: value` on each line.
fn custom_headers_from_env() -> Result<HeaderMap> {
    let configured = std::env::var("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default();
    let mut headers = HeaderMap::new();
    for (index, line) in configured.lines().enumerate() {
        if line.trim().is_empty() {
            continue;
        }
        let Some((name, value)) = parse_sensitive_header(line) else {
            let line_number = index + 1;
            let message = format!(
                "line {line_number} of ANTHROPIC_CUSTOM_HEADERS is not a valid HTTP header"
            );
            return Err(UserError::new(message).with_fix("write each as `Name: value`"));
        };
        headers.append(name, value);
    }
    Ok(headers)
}

/// Parses `Name: value`, and marks the value so that debug output does not show it.
fn parse_sensitive_header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    let name = HeaderName::try_from(name.trim()).ok()?;
    let mut value = HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    Some((name, value))
}
