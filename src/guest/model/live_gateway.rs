//! Forwards a guest's Messages API calls to the real model, with the real key, within a budget.
//! It is served on a guest port only, so nothing else on the host can use it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use futures_util::StreamExt;
use reqwest::Url;
use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, watch};

use super::anthropic_api::{MAX_REQUEST_BYTES, non_retryable_error};
use super::api_errors::permanent_api_error;
use super::cost_meter::ResponseCostMeter;
use super::prices::{ModelPricing, TokenPrices};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::secret::SecretKey;

const ANTHROPIC: &str = "https://api.anthropic.com";
const MESSAGES: &str = "/v1/messages";
/// With room for fewer output tokens than this, the budget counts as spent.
const SHORTEST_ANSWER: u64 = 2048;
const SHORTEST_SECRET: usize = 8;
const FAILURES_IN_A_ROW: u32 = 3;

/// The real API and the key for it.
#[derive(Clone)]
pub struct UpstreamModelApi {
    client: reqwest::Client,
    base: Url,
    key: SecretKey,
    custom_headers: HeaderMap,
}

impl UpstreamModelApi {
    pub fn new(key: SecretKey) -> Result<Self> {
        let configured = std::env::var("ANTHROPIC_BASE_URL")
            .ok()
            .filter(|url| !url.trim().is_empty());
        let base = Url::parse(configured.as_deref().unwrap_or(ANTHROPIC).trim())
            .ok()
            .filter(|url| url.scheme().starts_with("http"));
        let base = base.ok_or_else(|| {
            UserError::new("ANTHROPIC_BASE_URL is not an http or https URL")
                .with_fix("correct it, or unset it")
        })?;
        if HeaderValue::from_str(key.expose()).is_err() {
            return Err(
                UserError::new("the API key holds characters that no key has")
                    .with_fix("copy it again"),
            );
        }
        // A redirect would carry the key to another host.
        let client = crate::base::net::client_builder()
            .read_timeout(Duration::from_secs(600))
            .redirect(reqwest::redirect::Policy::none());
        Ok(Self {
            client: client.build().context("cannot set up HTTPS")?,
            base,
            key,
            custom_headers: custom_headers()?,
        })
    }

    async fn send(&self, uri: &Uri, headers: &HeaderMap, body: Bytes) -> Result<reqwest::Response> {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}{}",
            self.base.path().trim_end_matches('/'),
            uri.path()
        ));
        url.set_query(uri.query());
        let request = self
            .client
            .post(url)
            .headers(passed_on(headers))
            .header("x-api-key", self.key.expose());
        crate::base::net::send(request.headers(self.custom_headers.clone()).body(body)).await
    }

    /// An error may quote what we sent.
    fn without_secrets(&self, answer: &str) -> String {
        let values = self
            .custom_headers
            .values()
            .filter_map(|value| value.to_str().ok());
        let parts = values
            .flat_map(str::split_whitespace)
            .filter(|part| part.len() >= SHORTEST_SECRET);
        parts.fold(
            answer.replace(self.key.expose(), "[key]"),
            |answer, part| answer.replace(part, "[header]"),
        )
    }

    /// The headers of an answer, but for the echo of a custom one.
    fn headers_of(&self, answer: &reqwest::Response) -> HeaderMap {
        let mut headers = passed_on(answer.headers());
        self.custom_headers
            .keys()
            .for_each(|name| drop(headers.remove(name)));
        headers
    }
}

/// The headers that the two ends need of each other; never a credential or a cookie.
fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let exact = [
        "accept",
        "content-type",
        "user-agent",
        "request-id",
        "retry-after",
        "x-app",
        "x-should-retry",
    ];
    let wanted = |name: &str| {
        exact.contains(&name)
            || ["anthropic-", "x-claude-code-", "x-stainless-"]
                .iter()
                .any(|start| name.starts_with(start))
    };
    headers
        .iter()
        .filter(|(name, _)| wanted(name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// The user's `ANTHROPIC_CUSTOM_HEADERS`: a `Name: value` on each line. They may be secret, so no guest gets them.
fn custom_headers() -> Result<HeaderMap> {
    let header = |(index, line): (usize, &str)| {
        let parsed = line.split_once(':').and_then(|(name, value)| {
            let mut value = HeaderValue::from_str(value.trim()).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name.trim()).ok()?, value))
        });
        let flawed = || {
            UserError::new(format!(
                "line {} of ANTHROPIC_CUSTOM_HEADERS is no header",
                index + 1
            ))
        };
        parsed.ok_or_else(|| flawed().with_fix("write each as `Name: value`"))
    };
    let written = std::env::var("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default();
    written
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty())
        .map(header)
        .collect()
}

/// Why the session must end.
#[derive(Clone, Debug)]
pub enum GatewayStopReason {
    BudgetSpent,
    Failed(UserError),
}

/// What one run's calls have cost, and how they have fared.
#[derive(Default)]
struct GatewayUsage {
    spent: f64,
    failures: u32,
    /// A model that was paid for, and whose price we do not know.
    unpriced: Option<String>,
}

/// One run's way to the real model.
pub struct LiveModelGateway {
    upstream: UpstreamModelApi,
    decoy: String,
    budget: f64,
    ledger: Mutex<GatewayUsage>,
    /// One paid call at a time, so that each knows what is left.
    turn: Arc<tokio::sync::Mutex<()>>,
    stop: watch::Sender<Option<GatewayStopReason>>,
}

impl LiveModelGateway {
    pub fn new(upstream: UpstreamModelApi, decoy: String, budget: f64) -> Arc<Self> {
        Arc::new(Self {
            upstream,
            decoy,
            budget,
            ledger: Mutex::default(),
            turn: Arc::default(),
            stop: watch::Sender::new(None),
        })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route(MESSAGES, post(forward))
            .route("/v1/messages/count_tokens", post(forward))
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .with_state(self.clone())
    }

    fn ledger(&self) -> MutexGuard<'_, GatewayUsage> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn spent_usd(&self) -> f64 {
        self.ledger().spent
    }

    /// What was spent in all, once a call that was still in flight has been charged.
    pub async fn wait_for_total_usd(&self) -> f64 {
        let _turn = tokio::time::timeout(Duration::from_secs(2), self.turn.lock()).await;
        self.spent_usd()
    }

    pub fn unpriced_model(&self) -> Option<String> {
        self.ledger().unpriced.clone()
    }

    pub fn stop_reason(&self) -> Option<GatewayStopReason> {
        self.stop.borrow().clone()
    }

    /// A spent budget is no failure: Claude Code ends by itself, and sends what it has.
    pub async fn wait_for_failure(&self) {
        let _ = self
            .stop
            .subscribe()
            .wait_for(|stop| matches!(stop, Some(GatewayStopReason::Failed(_))))
            .await;
    }

    fn end(&self, stop: GatewayStopReason) -> Response {
        self.stop.send_modify(|first| _ = first.get_or_insert(stop));
        non_retryable_error(
            StatusCode::BAD_REQUEST,
            "beacon-sandbox has ended this session",
        )
    }

    /// Shortens the answer asked for to what the rest of the budget can pay.
    fn afford(&self, request: &mut Value, size: usize, prices: TokenPrices) -> Option<()> {
        let affordable = prices.affordable_output_tokens(
            self.budget - self.spent_usd() - prices.estimate_request_usd(size),
        );
        if request["max_tokens"]
            .as_u64()
            .is_none_or(|asked| asked > affordable)
        {
            request["max_tokens"] = (affordable >= SHORTEST_ANSWER)
                .then_some(affordable)?
                .into();
            if let Some(thinking) = request.pointer_mut("/thinking/budget_tokens") {
                *thinking = thinking
                    .as_u64()
                    .unwrap_or_default()
                    .min(affordable / 2)
                    .into();
            }
        }
        Some(())
    }

    async fn refused(&self, answer: reqwest::Response) -> Response {
        let (status, headers) = (answer.status(), self.upstream.headers_of(&answer));
        let body = self
            .upstream
            .without_secrets(&answer.text().await.unwrap_or_default());
        let parsed: Value = serde_json::from_str(&body).unwrap_or_default();
        match permanent_api_error(
            status.as_u16(),
            parsed["error"]["message"].as_str().unwrap_or(&body),
        ) {
            Some(problem) => self.end(GatewayStopReason::Failed(problem)),
            None => (status, headers, body).into_response(),
        }
    }

    fn unreachable(&self, problem: UserError) -> Response {
        let mut ledger = self.ledger();
        ledger.failures += 1;
        if ledger.failures < FAILURES_IN_A_ROW {
            StatusCode::BAD_GATEWAY.into_response()
        } else {
            self.end(GatewayStopReason::Failed(problem))
        }
    }
}

/// A paid call in flight. It is charged when dropped, so hanging up early saves nothing.
struct PendingCharge {
    gateway: Arc<LiveModelGateway>,
    meter: ResponseCostMeter,
    /// What it costs if its answer tells no usage.
    estimate: f64,
    _turn: OwnedMutexGuard<()>,
}

impl Drop for PendingCharge {
    fn drop(&mut self) {
        self.gateway.ledger().spent += self.meter.finish().unwrap_or(self.estimate);
    }
}

async fn forward(
    State(gateway): State<Arc<LiveModelGateway>>,
    uri: Uri,
    headers: HeaderMap,
    mut body: Bytes,
) -> Response {
    if headers
        .get("x-api-key")
        .is_none_or(|key| *key != *gateway.decoy)
    {
        return non_retryable_error(
            StatusCode::UNAUTHORIZED,
            "this is not the key that the guest was given",
        );
    }
    let turn = gateway.turn.clone().lock_owned().await;
    if let Some(stop) = gateway.stop_reason() {
        return gateway.end(stop);
    }
    let mut charge = None;
    if uri.path() == MESSAGES {
        let Ok(mut request @ Value::Object(_)) = serde_json::from_slice(&body) else {
            return non_retryable_error(
                StatusCode::BAD_REQUEST,
                "the request is not a JSON object",
            );
        };
        let model = request["model"].as_str().unwrap_or_default();
        let (tariff, asked) = (
            ModelPricing::for_model(model),
            request["max_tokens"].clone(),
        );
        if tariff.is_estimate() {
            gateway.ledger().unpriced = Some(model.to_owned());
        }
        let prices = tariff.prices(&request);
        if gateway.afford(&mut request, body.len(), prices).is_none() {
            return gateway.end(GatewayStopReason::BudgetSpent);
        }
        if request["max_tokens"] != asked {
            body = request.to_string().into();
        }
        charge = Some(PendingCharge {
            gateway: gateway.clone(),
            meter: ResponseCostMeter::new(tariff),
            estimate: prices.estimate_request_usd(body.len()),
            _turn: turn,
        });
    }
    let answer = gateway.upstream.send(&uri, &headers, body).await;
    if let Some(charge) = charge.as_mut().filter(|_| {
        !answer
            .as_ref()
            .is_ok_and(|answer| answer.status().is_success())
    }) {
        charge.estimate = 0.0;
    }
    let answer = match answer {
        Ok(answer) if answer.status().is_success() => answer,
        Ok(answer) => return gateway.refused(answer).await,
        Err(problem) => return gateway.unreachable(problem),
    };
    gateway.ledger().failures = 0;
    let headers = gateway.upstream.headers_of(&answer);
    let metered = answer.bytes_stream().inspect(move |piece| {
        if let (Some(charge), Ok(piece)) = (&mut charge, piece) {
            charge.meter.feed(piece);
        }
    });
    (headers, Body::from_stream(metered)).into_response()
}
