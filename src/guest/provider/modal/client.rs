//! Modal's control plane: identity, the short-lived auth token, and retries.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use tokio::sync::OnceCell;
use tonic::metadata::MetadataMap;
use tonic::{Code, Status, Streaming};

use super::proto::{AuthTokenGet, AuthTokenGetRequest, Rpc};
use super::proto::{GenericResult, GenericStatus};
use super::retry::{self, ModalRetryPolicy, ModalRetryState};
use super::settings::{ModalCredentials, ModalSettings, SIGN_IN_COMMAND};
use super::transport::{ModalGrpcConnection, set_header};
use crate::base::error::UserError;
use crate::base::progress::ProgressReporter;
use crate::base::text::excerpt;

/// The Python client whose protocol we follow. The service knows no other kind that signs in by token.
const IDENTITY: [(&str, &str); 3] = [
    ("x-modal-client-type", "1"),
    ("x-modal-client-version", "1.7.1"),
    ("x-modal-python-version", "3.12.0"),
];
const ASSUMED_TOKEN_LIFE: Duration = Duration::from_secs(20 * 60);

/// Why a call got no reply.
#[derive(Debug)]
pub enum ModalCallError {
    Unreachable(UserError),
    Refused(Box<Status>),
}

impl From<Status> for ModalCallError {
    fn from(status: Status) -> Self {
        Self::Refused(Box::new(status))
    }
}

impl ModalCallError {
    pub fn has_code(&self, code: Code) -> bool {
        matches!(self, Self::Refused(status) if status.code() == code)
    }
}

impl From<ModalCallError> for UserError {
    fn from(failure: ModalCallError) -> Self {
        let status = match failure {
            ModalCallError::Unreachable(problem) => return problem,
            ModalCallError::Refused(status) => status,
        };
        let said = excerpt(status.message(), 400);
        match status.code() {
            Code::Unauthenticated => {
                Self::new(format!("Modal rejected the token: {said}")).with_fix(SIGN_IN_COMMAND)
            }
            Code::PermissionDenied => Self::new(format!("Modal does not allow this: {said}"))
                .with_fix("check the token's workspace and MODAL_ENVIRONMENT"),
            Code::ResourceExhausted => Self::new(format!("a Modal limit was reached: {said}"))
                .with_fix("lower --jobs, or raise the workspace's limits or budget"),
            code => Self::new(format!("Modal answered {code:?}: {said}")),
        }
    }
}

/// What the service wants the user to know. Each is shown once, as soon as someone is listening.
#[derive(Default)]
struct ModalServerNotices {
    seen: HashSet<String>,
    waiting: Vec<String>,
    listener: Option<ProgressReporter>,
}

/// Calls Modal's API.
pub struct ModalClient {
    pub settings: ModalSettings,
    connection: OnceCell<ModalGrpcConnection>,
    /// With the time to fetch the next.
    auth_token: tokio::sync::Mutex<Option<(String, Instant)>>,
    notices: Mutex<ModalServerNotices>,
}

fn time_left(jwt: &str) -> Option<Duration> {
    let claims = base64::engine::general_purpose::URL_SAFE_NO_PAD
        .decode(jwt.split('.').nth(1)?.trim_end_matches('='));
    let expiry =
        serde_json::from_slice::<serde_json::Value>(&claims.ok()?).ok()?["exp"].as_f64()?;
    let left = expiry - jiff::Timestamp::now().as_duration().as_secs_f64();
    Some(Duration::from_secs_f64(left.clamp(0.0, 86_400.0)))
}

impl ModalClient {
    pub fn new(settings: ModalSettings) -> Self {
        Self {
            settings,
            connection: OnceCell::new(),
            auth_token: tokio::sync::Mutex::default(),
            notices: Mutex::default(),
        }
    }

    pub fn new_retry_state(&self, policy: ModalRetryPolicy) -> ModalRetryState {
        ModalRetryState::new(policy, self.settings.max_throttle_wait)
    }

    pub fn send_notices_to(&self, progress: &ProgressReporter) {
        let mut notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
        notices
            .waiting
            .drain(..)
            .for_each(|notice| progress.report_line(notice));
        notices.listener = Some(progress.clone());
    }

    pub fn show_notice(&self, text: &str) {
        let text = format!("Modal: {}", excerpt(text, 400));
        let mut notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
        match (notices.seen.insert(text.clone()), &notices.listener) {
            (true, Some(progress)) => progress.report_line(text),
            (true, None) => notices.waiting.push(text),
            (false, _) => {}
        }
    }

    async fn connect(&self) -> Result<(&ModalGrpcConnection, MetadataMap), ModalCallError> {
        let open = || {
            ModalGrpcConnection::open(
                &self.settings.servers,
                &self.settings,
                self.settings.connect_timeout,
            )
        };
        let connection = self
            .connection
            .get_or_try_init(open)
            .await
            .map_err(ModalCallError::Unreachable)?;
        let mut headers = MetadataMap::new();
        for (name, value) in IDENTITY
            .into_iter()
            .chain([("x-modal-host", connection.host.as_str())])
        {
            set_header(&mut headers, name, value);
        }
        match &self.settings.credentials {
            ModalCredentials::Token { id, secret } => {
                set_header(&mut headers, "x-modal-token-id", id);
                set_header(&mut headers, "x-modal-token-secret", secret.expose());
            }
            ModalCredentials::AccessToken(token) => {
                set_header(&mut headers, "x-modal-access-token", token.expose())
            }
        }
        Ok((connection, headers))
    }

    pub async fn call<R: Rpc>(
        &self,
        _: R,
        request: R::Request,
    ) -> Result<R::Reply, ModalCallError> {
        self.retrying::<R, _>(request, |headers| std::future::ready(Ok(headers)))
            .await
    }

    /// A call about sandboxes, which also carries the auth token, and the sandbox's own if it has one.
    pub async fn call_sandbox<R: Rpc>(
        &self,
        _: R,
        request: R::Request,
        token: &str,
    ) -> Result<R::Reply, ModalCallError> {
        let sign = |mut headers: MetadataMap| async move {
            set_header(&mut headers, "x-modal-auth-token", self.auth_token().await?);
            if !token.is_empty() {
                set_header(&mut headers, "x-modal-sandbox-token", token);
            }
            Ok(headers)
        };
        match self.retrying::<R, _>(request.clone(), sign).await {
            Err(failure) if failure.has_code(Code::Unauthenticated) => {
                self.auth_token.lock().await.take();
                self.retrying::<R, _>(request, sign).await
            }
            result => result,
        }
    }

    pub async fn auth_token(&self) -> Result<String, ModalCallError> {
        let mut cached = self.auth_token.lock().await;
        if let Some((token, _)) = cached
            .as_ref()
            .filter(|(_, stale_at)| Instant::now() < *stale_at)
        {
            return Ok(token.clone());
        }
        let token = self.call(AuthTokenGet, AuthTokenGetRequest {}).await?.token;
        *cached = Some((
            token.clone(),
            Instant::now() + time_left(&token).unwrap_or(ASSUMED_TOKEN_LIFE) / 2,
        ));
        Ok(token)
    }

    /// `sign` is asked before each attempt, since a token may go stale while we are throttled.
    async fn retrying<R: Rpc, Signed: Future<Output = Result<MetadataMap, ModalCallError>>>(
        &self,
        request: R::Request,
        sign: impl Fn(MetadataMap) -> Signed,
    ) -> Result<R::Reply, ModalCallError> {
        let (connection, mut headers) = self.connect().await?;
        set_header(&mut headers, "x-idempotency-key", uuid::Uuid::new_v4());
        let mut attempts = self.new_retry_state(retry::CONTROL_PLANE_POLICY);
        loop {
            for (count, counter, delay) in [
                (attempts.failure_count, "x-retry-attempt", "x-retry-delay"),
                (
                    attempts.throttle_count,
                    "x-throttle-retry-attempt",
                    "x-throttle-retry-delay",
                ),
            ] {
                set_header(&mut headers, counter, count);
                if count > 0 {
                    set_header(
                        &mut headers,
                        delay,
                        format!("{:.3}", attempts.elapsed().as_secs_f64()),
                    );
                }
            }
            let result = connection
                .call_unary::<R>(request.clone(), sign(headers.clone()).await?)
                .await;
            let trailers = result
                .as_ref()
                .map_or_else(Status::metadata, tonic::Response::metadata);
            for warning in trailers
                .get_all("x-modal-warning")
                .iter()
                .filter_map(|value| value.to_str().ok())
            {
                self.show_notice(
                    &percent_encoding::percent_decode_str(warning).decode_utf8_lossy(),
                );
            }
            match result {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => {
                    if retry::throttle_delay(&status).is_some() {
                        self.show_notice(&format!("asked to slow down: {}", status.message()));
                    }
                    attempts.wait_before_retry(status).await?;
                }
            }
        }
    }

    /// One attempt: only the caller knows where to resume.
    pub async fn stream<R: Rpc>(
        &self,
        _: R,
        request: R::Request,
    ) -> Result<Streaming<R::Reply>, ModalCallError> {
        let (connection, headers) = self.connect().await?;
        Ok(connection.call_streaming::<R>(request, headers).await?)
    }
}

/// Where in the user's workspace our sandboxes live.
pub(super) struct ModalAccount {
    pub(super) app_id: String,
    pub(super) builder_version: String,
}

pub(super) fn is_final(result: &GenericResult) -> bool {
    result.status != i32::from(GenericStatus::Unspecified)
}
