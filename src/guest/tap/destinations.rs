//! Fake event collectors for Splunk and Falcon, the destinations to which Beacon forwards its log.
//!
//! They listen on a guest's loopback interface and record every request. They can also simulate an
//! outage, to test that Beacon retries.

use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use bytes::Bytes;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::decode::{MAX_EXPORT_BYTES, gunzip};
use crate::base::error::Result;
use crate::format::record::forwarded::{ForwardDestination, ForwardedRequest};
use crate::guest::provider::GuestConnection;

/// How long to allow for each retry. Beacon waits about 5 s before its first retry, and half as
/// long again before each further one.
const TIME_PER_RETRY: Duration = Duration::from_secs(12);

/// The fake destination servers of one run. Dropping this value stops them.
pub struct DestinationServers {
    /// The requests that all the servers have received, in order of arrival.
    requests: watch::Sender<Vec<ForwardedRequest>>,
    /// How many requests each server refuses before it starts to accept them.
    refusal_count: u8,
    _server_tasks: Vec<AbortOnDropHandle<()>>,
}

impl DestinationServers {
    /// Starts a server for each destination. Each one refuses its first `refusal_count` requests.
    pub async fn serve(
        guest: &GuestConnection,
        destinations: &[ForwardDestination],
        refusal_count: u8,
    ) -> Result<Self> {
        let requests = watch::Sender::new(Vec::new());
        let mut server_tasks = Vec::new();
        for &destination in destinations {
            let listener = guest.listen(destination.port()).await?;
            let router = Router::new()
                .fallback(record_and_respond)
                .layer(DefaultBodyLimit::max(MAX_EXPORT_BYTES))
                .with_state(FakeDestinationState {
                    destination,
                    refusal_count,
                    requests: requests.clone(),
                });
            let task = tokio::spawn(async {
                let _ = axum::serve(listener, router).await;
            });
            server_tasks.push(AbortOnDropHandle::new(task));
        }
        Ok(Self {
            requests,
            refusal_count,
            _server_tasks: server_tasks,
        })
    }

    /// Waits until Beacon has resent every refused request, or has had enough time to do so.
    /// Returns at once if the servers refuse nothing.
    pub async fn wait_for_retries(&self) {
        let time_limit = TIME_PER_RETRY * self.refusal_count.into();
        let mut requests = self.requests.subscribe();
        let all_retried = requests.wait_for(|requests| are_all_refusals_retried(requests));
        // A timeout is not an error here, because the recorded requests show what was not resent.
        let _ = tokio::time::timeout(time_limit, all_retried).await;
    }

    /// Returns the requests received so far, including the refused ones.
    pub fn requests(&self) -> Vec<ForwardedRequest> {
        self.requests.borrow().clone()
    }
}

/// Returns whether at least one request was refused, and each refused one has an accepted retry.
fn are_all_refusals_retried(requests: &[ForwardedRequest]) -> bool {
    let mut refusals = requests
        .iter()
        .filter(|request| request.was_refused)
        .peekable();
    let has_refusal = refusals.peek().is_some();
    has_refusal && refusals.all(|refused| has_accepted_retry(refused, requests))
}

fn has_accepted_retry(refused: &ForwardedRequest, requests: &[ForwardedRequest]) -> bool {
    // A retry may change the times of its events, so only the number of events is compared.
    requests.iter().any(|request| {
        !request.was_refused
            && request.destination == refused.destination
            && count_events(request) == count_events(refused)
    })
}

/// Returns the number of events in a request, or zero if its body cannot be parsed.
fn count_events(request: &ForwardedRequest) -> usize {
    request
        .parse_event_envelopes()
        .map_or(0, |envelopes| envelopes.len())
}

/// What the request handler of one destination's server needs.
#[derive(Clone)]
struct FakeDestinationState {
    destination: ForwardDestination,
    refusal_count: u8,
    /// The record of requests, which all the servers of a run share.
    requests: watch::Sender<Vec<ForwardedRequest>>,
}

/// Records a request and responds as Splunk's HTTP Event Collector would. Any method, path and body
/// is taken, so that the judge (which later checks the saved run) can say what was wrong with it.
async fn record_and_respond(
    State(server): State<FakeDestinationState>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    mut body: Bytes,
) -> Response {
    if header_text(&headers, header::CONTENT_ENCODING) == "gzip"
        && let Ok(decompressed) = gunzip(&body)
    {
        body = decompressed;
    }

    // Counting and recording happen under one lock, because requests may arrive concurrently.
    let mut was_refused = false;
    server.requests.send_modify(|requests| {
        let earlier_count = requests
            .iter()
            .filter(|earlier| earlier.destination == server.destination)
            .count();
        was_refused = earlier_count < server.refusal_count.into();
        requests.push(ForwardedRequest {
            destination: server.destination,
            method: method.to_string(),
            path: uri.to_string(),
            authorization: header_text(&headers, header::AUTHORIZATION),
            was_refused,
            body: String::from_utf8_lossy(&body).into_owned(),
        });
    });

    if was_refused {
        // 9 is Splunk's own code for a busy server, and 0 is its code for success.
        let busy = Json(json!({ "text": "Server is busy", "code": 9 }));
        return (StatusCode::SERVICE_UNAVAILABLE, busy).into_response();
    }
    Json(json!({ "text": "Success", "code": 0 })).into_response()
}

/// Returns the value of a header, or an empty string if the header is absent.
fn header_text(headers: &HeaderMap, name: HeaderName) -> String {
    match headers.get(name) {
        Some(value) => String::from_utf8_lossy(value.as_bytes()).into_owned(),
        None => String::new(),
    }
}
