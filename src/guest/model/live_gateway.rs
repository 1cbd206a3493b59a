//! The gateway that forwards an agent's Messages API calls to the real model, within a budget.
//!
//! The guest (the disposable machine that the agent runs in) holds only a decoy key, which the
//! gateway replaces with the real one. The gateway is served only on a port in the guest, so
//! nothing else on the host can use it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use futures_util::StreamExt;
use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, watch};

use super::anthropic_api::{MAX_REQUEST_BYTES, non_retryable_error};
use super::api_errors::permanent_api_error;
use super::cost_meter::ResponseCostMeter;
use super::prices::ModelPricing;
pub use super::upstream_api::UpstreamModelApi;
use crate::base::error::UserError;

/// The path of the only call that costs money.
const MESSAGES_PATH: &str = "/v1/messages";
/// When the budget runs low, a request's `max_tokens` is lowered to fit, but never below this. If
/// the budget cannot pay for this many output tokens, it counts as spent.
const MIN_OUTPUT_TOKENS: u64 = 2048;
/// How many times the API may be unreachable, with no success in between, before the gateway stops.
const MAX_CONNECTION_FAILURES: u32 = 3;
/// How long to wait at the end of a run for a call in flight to be charged.
const FINAL_CHARGE_TIMEOUT: Duration = Duration::from_secs(2);

/// Why the gateway refuses all further calls, which ends the agent's session.
#[derive(Clone, Debug)]
pub enum GatewayStopReason {
    /// The rest of the budget cannot pay for another call.
    BudgetSpent,
    /// The API is unreachable, or returned an error that no retry can fix.
    Failed(UserError),
}

/// The running totals of one run's calls.
#[derive(Default)]
struct GatewayUsage {
    spent_usd: f64,
    /// How many times the API has been unreachable since the last successful call.
    connection_failures: u32,
    /// The last model that was requested and is not in the price list.
    unpriced_model: Option<String>,
}

/// The gateway between one run's guest and the real model.
pub struct LiveModelGateway {
    upstream: UpstreamModelApi,
    /// The fake API key that the guest was given, and that each request must carry.
    decoy_key: String,
    budget_usd: f64,
    usage: Mutex<GatewayUsage>,
    /// The lock that admits one call at a time, so that each knows how much of the budget is left.
    call_lock: Arc<tokio::sync::Mutex<()>>,
    /// The first reason for which the gateway stopped, or `None` while it accepts calls.
    stop_reason: watch::Sender<Option<GatewayStopReason>>,
}

/// What is known about the cost of a call before it is sent.
struct CallCostEstimate {
    pricing: ModelPricing,
    /// The likely cost of the request's input.
    input_usd: f64,
}

/// A paid call in flight. Its cost is added to the total when it is dropped, so a call is charged
/// even if the agent disconnects early.
struct PendingCharge {
    gateway: Arc<LiveModelGateway>,
    meter: ResponseCostMeter,
    /// The amount to charge if the response reports no usage.
    fallback_usd: f64,
    /// The guard that holds back the next call until this one has been charged.
    _call_guard: OwnedMutexGuard<()>,
}

impl Drop for PendingCharge {
    fn drop(&mut self) {
        let cost_usd = self.meter.finish().unwrap_or(self.fallback_usd);
        self.gateway.lock_usage().spent_usd += cost_usd;
    }
}

impl LiveModelGateway {
    /// Creates a gateway that accepts requests with `decoy_key` until `budget_usd` is spent.
    pub fn new(upstream: UpstreamModelApi, decoy_key: String, budget_usd: f64) -> Arc<Self> {
        Arc::new(Self {
            upstream,
            decoy_key,
            budget_usd,
            usage: Mutex::default(),
            call_lock: Arc::default(),
            stop_reason: watch::Sender::new(None),
        })
    }

    /// Returns the routes to serve in the guest. No other path of the real API can be reached.
    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route(MESSAGES_PATH, post(forward_request))
            .route("/v1/messages/count_tokens", post(forward_request))
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .with_state(self.clone())
    }

    fn lock_usage(&self) -> MutexGuard<'_, GatewayUsage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the cost of the calls that have ended so far.
    pub fn spent_usd(&self) -> f64 {
        self.lock_usage().spent_usd
    }

    /// Waits briefly for a call that is still in flight to be charged, and returns the total cost.
    /// A call that has not ended after [`FINAL_CHARGE_TIMEOUT`] is not included.
    pub async fn wait_for_total_usd(&self) -> f64 {
        let _call_guard = tokio::time::timeout(FINAL_CHARGE_TIMEOUT, self.call_lock.lock()).await;
        self.spent_usd()
    }

    /// Returns a requested model that is not in the price list, if there was one. The total cost is
    /// then only an estimate.
    pub fn unpriced_model(&self) -> Option<String> {
        self.lock_usage().unpriced_model.clone()
    }

    /// Returns why the gateway has stopped, or `None` if it still accepts calls.
    pub fn stop_reason(&self) -> Option<GatewayStopReason> {
        self.stop_reason.borrow().clone()
    }

    /// Waits until the gateway stops because of an API failure. A spent budget does not end the
    /// wait, because Claude Code then exits by itself and sends the telemetry that it has.
    pub async fn wait_for_failure(&self) {
        let mut stop_reason = self.stop_reason.subscribe();
        let _ = stop_reason
            .wait_for(|reason| matches!(reason, Some(GatewayStopReason::Failed(_))))
            .await;
    }

    /// Stops the gateway, unless it has already stopped for another reason. Returns the response
    /// that makes the agent end its session.
    fn stop_session(&self, reason: GatewayStopReason) -> Response {
        self.stop_reason.send_modify(|first_reason| {
            first_reason.get_or_insert(reason);
        });
        non_retryable_error(
            StatusCode::BAD_REQUEST,
            "beacon-sandbox has ended this session",
        )
    }

    fn has_decoy_key(&self, headers: &HeaderMap) -> bool {
        headers
            .get("x-api-key")
            .is_some_and(|key| *key == *self.decoy_key)
    }

    /// Estimates the cost of a request, and rewrites its `body` if it asks for more output than the
    /// rest of the budget can pay for. `request` is the parsed body, which must be an object.
    ///
    /// Returns `None` if the budget is spent. A model that is not in the price list is noted for
    /// [`Self::unpriced_model`].
    fn fit_request_to_budget(
        &self,
        mut request: Value,
        body: &mut Bytes,
    ) -> Option<CallCostEstimate> {
        let model = request["model"].as_str().unwrap_or_default();
        let pricing = ModelPricing::for_model(model);
        if pricing.is_estimate() {
            self.lock_usage().unpriced_model = Some(model.to_owned());
        }

        let prices = pricing.prices_for(&request);
        let output_budget_usd =
            self.budget_usd - self.spent_usd() - prices.estimate_request_usd(body.len());
        let affordable_tokens = prices.affordable_output_tokens(output_budget_usd);
        // A request without `max_tokens` has no limit, so it is given one too.
        let is_affordable = request["max_tokens"]
            .as_u64()
            .is_some_and(|max_tokens| max_tokens <= affordable_tokens);
        if !is_affordable {
            if affordable_tokens < MIN_OUTPUT_TOKENS {
                return None;
            }
            limit_output_tokens(&mut request, affordable_tokens);
            *body = request.to_string().into();
        }

        Some(CallCostEstimate {
            pricing,
            input_usd: prices.estimate_request_usd(body.len()),
        })
    }

    /// Streams a successful response to the guest, and resets the count of connection failures.
    /// `charge` is `None` for a free call. Otherwise it measures the body as it passes, and adds
    /// the cost to the total when the stream is dropped.
    fn relay_success(
        &self,
        response: reqwest::Response,
        mut charge: Option<PendingCharge>,
    ) -> Response {
        self.lock_usage().connection_failures = 0;
        let headers = self.upstream.headers_for_guest(&response);
        let metered_body = response.bytes_stream().inspect(move |chunk| {
            if let Some(charge) = &mut charge
                && let Ok(bytes) = chunk
            {
                charge.meter.feed(bytes);
            }
        });
        (headers, Body::from_stream(metered_body)).into_response()
    }

    /// Passes an error response to the guest with its secrets masked, or stops the session if no
    /// retry can fix the error.
    async fn relay_error(&self, response: reqwest::Response) -> Response {
        let status = response.status();
        let headers = self.upstream.headers_for_guest(&response);
        let body = response.text().await.unwrap_or_default();
        let body = self.upstream.redact_secrets(&body);

        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let message = json["error"]["message"].as_str().unwrap_or(&body);
        match permanent_api_error(status.as_u16(), message) {
            Some(error) => self.stop_session(GatewayStopReason::Failed(error)),
            None => (status, headers, body).into_response(),
        }
    }

    /// Counts a failure to reach the API. Returns a response that the agent will retry, or stops
    /// the session if there have been too many failures.
    fn handle_connection_failure(&self, error: UserError) -> Response {
        let mut usage = self.lock_usage();
        usage.connection_failures += 1;
        if usage.connection_failures < MAX_CONNECTION_FAILURES {
            StatusCode::BAD_GATEWAY.into_response()
        } else {
            self.stop_session(GatewayStopReason::Failed(error))
        }
    }
}

/// Sets a request's limit on output tokens, and allows at most half of them for thinking.
fn limit_output_tokens(request: &mut Value, max_tokens: u64) {
    request["max_tokens"] = max_tokens.into();
    if let Some(thinking_budget) = request.pointer_mut("/thinking/budget_tokens") {
        let requested_tokens = thinking_budget.as_u64().unwrap_or_default();
        *thinking_budget = requested_tokens.min(max_tokens / 2).into();
    }
}

/// Handles one request from the guest: checks its key, fits it to the budget, sends it to the real
/// API and relays the response.
async fn forward_request(
    State(gateway): State<Arc<LiveModelGateway>>,
    uri: Uri,
    headers: HeaderMap,
    mut body: Bytes,
) -> Response {
    if !gateway.has_decoy_key(&headers) {
        return non_retryable_error(
            StatusCode::UNAUTHORIZED,
            "this is not the key that the guest was given",
        );
    }
    let call_guard = gateway.call_lock.clone().lock_owned().await;
    // Once the gateway has stopped, every further call gets the same refusal.
    if let Some(reason) = gateway.stop_reason() {
        return gateway.stop_session(reason);
    }

    let mut charge = None;
    if uri.path() == MESSAGES_PATH {
        let Ok(request @ Value::Object(_)) = serde_json::from_slice(&body) else {
            return non_retryable_error(
                StatusCode::BAD_REQUEST,
                "the request is not a JSON object",
            );
        };
        let Some(estimate) = gateway.fit_request_to_budget(request, &mut body) else {
            return gateway.stop_session(GatewayStopReason::BudgetSpent);
        };
        charge = Some(PendingCharge {
            gateway: gateway.clone(),
            meter: ResponseCostMeter::new(estimate.pricing),
            fallback_usd: estimate.input_usd,
            _call_guard: call_guard,
        });
    }

    let result = gateway.upstream.send(&uri, &headers, body).await;
    let has_succeeded = result
        .as_ref()
        .is_ok_and(|response| response.status().is_success());
    // A call that failed costs nothing.
    if !has_succeeded && let Some(charge) = &mut charge {
        charge.fallback_usd = 0.0;
    }

    match result {
        Ok(response) if has_succeeded => gateway.relay_success(response, charge),
        Ok(response) => gateway.relay_error(response).await,
        Err(error) => gateway.handle_connection_failure(error),
    }
}
