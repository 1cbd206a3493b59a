//! The client of Modal's control plane, which is the main API that manages images and sandboxes.
//!
//! The client adds credentials to each call, renews the short-lived auth token, retries calls that
//! fail, and shows the user the warnings that the server sends.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::percent_decode_str;
use tokio::sync::OnceCell;
use tonic::metadata::MetadataMap;
use tonic::{Code, Status, Streaming};

use super::proto::{AuthTokenGet, AuthTokenGetRequest, GenericResult, GenericStatus, Rpc};
use super::retry::{self, ModalRetryPolicy, ModalRetryState};
use super::settings::{ModalCredentials, ModalSettings, SIGN_IN_COMMAND};
use super::transport::{ModalGrpcConnection, set_header};
use crate::base::error::UserError;
use crate::base::progress::ProgressReporter;
use crate::base::text::excerpt;

/// The headers that identify us as the version of Modal's Python client whose protocol we follow.
/// The service knows no other kind of client that signs in with a token.
const CLIENT_IDENTITY_HEADERS: [(&str, &str); 3] = [
    ("x-modal-client-type", "1"),
    ("x-modal-client-version", "1.7.1"),
    ("x-modal-python-version", "3.12.0"),
];
/// The lifetime that is assumed for an auth token whose expiry time cannot be read.
const ASSUMED_TOKEN_LIFETIME: Duration = Duration::from_secs(20 * 60);
/// An auth token that claims to last longer than this, one day, is treated as lasting one day.
const MAX_TOKEN_LIFETIME_SECONDS: f64 = 86_400.0;

/// The reason why a call to Modal failed.
#[derive(Debug)]
pub enum ModalCallError {
    /// No connection to Modal could be opened.
    Unreachable(UserError),
    /// The call was made, and ended with this gRPC error status.
    Status(Box<Status>),
}

impl ModalCallError {
    /// Whether the call ended with a gRPC status that has this code.
    pub fn has_code(&self, code: Code) -> bool {
        matches!(self, Self::Status(status) if status.code() == code)
    }
}

impl From<Status> for ModalCallError {
    fn from(status: Status) -> Self {
        Self::Status(Box::new(status))
    }
}

impl From<ModalCallError> for UserError {
    fn from(call_error: ModalCallError) -> Self {
        let status = match call_error {
            ModalCallError::Unreachable(error) => return error,
            ModalCallError::Status(status) => status,
        };
        let message = excerpt(status.message(), 400);
        match status.code() {
            Code::Unauthenticated => {
                Self::new(format!("Modal rejected the token: {message}")).with_fix(SIGN_IN_COMMAND)
            }
            Code::PermissionDenied => Self::new(format!("Modal does not allow this: {message}"))
                .with_fix("check the token's workspace and MODAL_ENVIRONMENT"),
            Code::ResourceExhausted => Self::new(format!("a Modal limit was reached: {message}"))
                .with_fix("lower --jobs, or raise the workspace's limits or budget"),
            code => Self::new(format!("Modal answered {code:?}: {message}")),
        }
    }
}

/// The warnings that Modal has sent for the user. Each is shown once, as soon as there is a
/// progress reporter to show it on.
#[derive(Default)]
struct ModalServerNotices {
    /// Every notice so far, so that repeats can be skipped.
    received: HashSet<String>,
    /// The notices that arrived before there was a reporter.
    pending: Vec<String>,
    reporter: Option<ProgressReporter>,
}

/// The short-lived token that calls about sandboxes need, in addition to the user's credentials.
struct ModalAuthToken {
    jwt: String,
    /// When to fetch a new token, which is halfway through this one's lifetime.
    refresh_at: Instant,
}

/// A client for Modal's control plane. The connection is opened by the first call.
pub struct ModalClient {
    pub settings: ModalSettings,
    connection: OnceCell<ModalGrpcConnection>,
    cached_auth_token: tokio::sync::Mutex<Option<ModalAuthToken>>,
    notices: Mutex<ModalServerNotices>,
}

impl ModalClient {
    pub fn new(settings: ModalSettings) -> Self {
        Self {
            settings,
            connection: OnceCell::new(),
            cached_auth_token: tokio::sync::Mutex::default(),
            notices: Mutex::default(),
        }
    }

    /// Returns the retry state for a new call, with the user's limit on waiting when throttled.
    pub fn new_retry_state(&self, policy: ModalRetryPolicy) -> ModalRetryState {
        ModalRetryState::new(policy, self.settings.max_throttle_wait)
    }

    /// Shows the server's pending and future warnings on `progress`.
    pub fn send_notices_to(&self, progress: &ProgressReporter) {
        let mut notices = self.lock_notices();
        for notice in notices.pending.drain(..) {
            progress.report_line(notice);
        }
        notices.reporter = Some(progress.clone());
    }

    /// Shows a warning from the server, unless it is a repeat. If there is no reporter yet, the
    /// warning waits for [`Self::send_notices_to`].
    pub fn show_notice(&self, text: &str) {
        let notice = format!("Modal: {}", excerpt(text, 400));
        let mut notices = self.lock_notices();
        let is_new = notices.received.insert(notice.clone());
        if !is_new {
            return;
        }
        match &notices.reporter {
            Some(reporter) => reporter.report_line(notice),
            None => notices.pending.push(notice),
        }
    }

    fn lock_notices(&self) -> MutexGuard<'_, ModalServerNotices> {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls a unary method, and retries after transient failures.
    pub async fn call<R: Rpc>(
        &self,
        _method: R,
        request: R::Request,
    ) -> Result<R::Reply, ModalCallError> {
        let add_no_tokens = |headers| std::future::ready(Ok(headers));
        self.call_with_retries::<R, _>(request, add_no_tokens).await
    }

    /// Calls a unary method that concerns sandboxes. Such a call also carries the auth token.
    /// `sandbox_token` is the token that Modal returned when it created the sandbox, and is sent
    /// too unless it is empty.
    pub async fn call_sandbox<R: Rpc>(
        &self,
        _method: R,
        request: R::Request,
        sandbox_token: &str,
    ) -> Result<R::Reply, ModalCallError> {
        let add_tokens = |mut headers: MetadataMap| async move {
            set_header(&mut headers, "x-modal-auth-token", self.auth_token().await?);
            if !sandbox_token.is_empty() {
                set_header(&mut headers, "x-modal-sandbox-token", sandbox_token);
            }
            Ok(headers)
        };
        let first_result = self
            .call_with_retries::<R, _>(request.clone(), add_tokens)
            .await;
        match first_result {
            // The auth token may have expired early, so try once more with a new one.
            Err(error) if error.has_code(Code::Unauthenticated) => {
                *self.cached_auth_token.lock().await = None;
                self.call_with_retries::<R, _>(request, add_tokens).await
            }
            result => result,
        }
    }

    /// Calls a method that streams its replies. The call is not retried, because only the caller
    /// knows where to resume.
    pub async fn call_streaming<R: Rpc>(
        &self,
        _method: R,
        request: R::Request,
    ) -> Result<Streaming<R::Reply>, ModalCallError> {
        let connection = self.connect_once().await?;
        let headers = self.base_headers(connection);
        Ok(connection.call_streaming::<R>(request, headers).await?)
    }

    /// Returns the auth token, after fetching a new one if none is cached or it is due for renewal.
    pub async fn auth_token(&self) -> Result<String, ModalCallError> {
        let mut cached = self.cached_auth_token.lock().await;
        if let Some(token) = cached.as_ref()
            && Instant::now() < token.refresh_at
        {
            return Ok(token.jwt.clone());
        }

        let jwt = self.call(AuthTokenGet, AuthTokenGetRequest {}).await?.token;
        let lifetime = remaining_lifetime(&jwt).unwrap_or(ASSUMED_TOKEN_LIFETIME);
        *cached = Some(ModalAuthToken {
            jwt: jwt.clone(),
            refresh_at: Instant::now() + lifetime / 2,
        });
        Ok(jwt)
    }

    /// Calls a unary method until it succeeds or the retry policy gives up. `add_tokens` runs
    /// before each attempt, because a token may expire while the call is being throttled.
    async fn call_with_retries<R: Rpc, F: Future<Output = Result<MetadataMap, ModalCallError>>>(
        &self,
        request: R::Request,
        add_tokens: impl Fn(MetadataMap) -> F,
    ) -> Result<R::Reply, ModalCallError> {
        let connection = self.connect_once().await?;
        let mut headers = self.base_headers(connection);
        // All attempts share this key, so that the server can recognise a repeat.
        set_header(&mut headers, "x-idempotency-key", uuid::Uuid::new_v4());

        let mut retry_state = self.new_retry_state(retry::CONTROL_PLANE_POLICY);
        loop {
            set_retry_headers(&mut headers, &retry_state);
            let attempt_headers = add_tokens(headers.clone()).await?;
            let attempt = connection.call_unary::<R>(request.clone(), attempt_headers);
            let status = match attempt.await {
                Ok(response) => {
                    self.show_warnings_in(response.metadata());
                    return Ok(response.into_inner());
                }
                Err(status) => status,
            };

            self.show_warnings_in(status.metadata());
            if retry::throttle_delay(&status).is_some() {
                self.show_notice(&format!("asked to slow down: {}", status.message()));
            }
            retry_state.wait_before_retry(status).await?;
        }
    }

    /// Returns the connection, after opening it if that has not been done yet.
    async fn connect_once(&self) -> Result<&ModalGrpcConnection, ModalCallError> {
        let settings = &self.settings;
        let open =
            || ModalGrpcConnection::open(&settings.servers, settings, settings.connect_timeout);
        let connection = self.connection.get_or_try_init(open).await;
        connection.map_err(ModalCallError::Unreachable)
    }

    /// Returns the headers that every call carries: our identity and the user's credentials.
    fn base_headers(&self, connection: &ModalGrpcConnection) -> MetadataMap {
        let mut headers = MetadataMap::new();
        for (name, value) in CLIENT_IDENTITY_HEADERS {
            set_header(&mut headers, name, value);
        }
        set_header(&mut headers, "x-modal-host", &connection.host);
        match &self.settings.credentials {
            ModalCredentials::Token { id, secret } => {
                set_header(&mut headers, "x-modal-token-id", id);
                set_header(&mut headers, "x-modal-token-secret", secret.expose());
            }
            ModalCredentials::AccessToken(token) => {
                set_header(&mut headers, "x-modal-access-token", token.expose());
            }
        }
        headers
    }

    fn show_warnings_in(&self, response_metadata: &MetadataMap) {
        for value in response_metadata.get_all("x-modal-warning") {
            if let Ok(warning) = value.to_str() {
                self.show_notice(&percent_decode_str(warning).decode_utf8_lossy());
            }
        }
    }
}

/// Sets the headers that tell the server how often, and for how long, a call has been retried.
fn set_retry_headers(headers: &mut MetadataMap, retry_state: &ModalRetryState) {
    let elapsed_seconds = || format!("{:.3}", retry_state.elapsed().as_secs_f64());
    set_header(headers, "x-retry-attempt", retry_state.failure_count);
    if retry_state.failure_count > 0 {
        set_header(headers, "x-retry-delay", elapsed_seconds());
    }
    let throttle_count = retry_state.throttle_count;
    set_header(headers, "x-throttle-retry-attempt", throttle_count);
    if throttle_count > 0 {
        set_header(headers, "x-throttle-retry-delay", elapsed_seconds());
    }
}

/// Returns the time until a JSON Web Token expires, or `None` if its `exp` claim cannot be read.
fn remaining_lifetime(jwt: &str) -> Option<Duration> {
    let encoded_claims = jwt.split('.').nth(1)?.trim_end_matches('=');
    let claims_json = URL_SAFE_NO_PAD.decode(encoded_claims).ok()?;
    let claims: serde_json::Value = serde_json::from_slice(&claims_json).ok()?;

    let now = jiff::Timestamp::now().as_duration().as_secs_f64();
    let seconds = (claims["exp"].as_f64()? - now).clamp(0.0, MAX_TOKEN_LIFETIME_SECONDS);
    Some(Duration::from_secs_f64(seconds))
}

/// What we learn about the user's workspace when we sign in.
pub(super) struct ModalAccount {
    /// The id of the Modal app that owns our images and sandboxes.
    pub(super) app_id: String,
    /// The version of Modal's image builder to use.
    pub(super) builder_version: String,
}

/// Whether `result` says that a build or a sandbox has ended. Until then its status is unspecified.
pub(super) fn is_final(result: &GenericResult) -> bool {
    result.status != i32::from(GenericStatus::Unspecified)
}
