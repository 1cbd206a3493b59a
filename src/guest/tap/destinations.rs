//! Serves Splunk's and Falcon's event collectors on a guest's loopback, and records each request.

use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::{Json, Router};
use bytes::Bytes;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::decode::{MAX_EXPORT_BYTES, gunzip};
use crate::base::error::Result;
use crate::format::record::forwarded::{ForwardDestination, ForwardedRequest};
use crate::guest::provider::Guest;

/// An exporter waits about 5 s before it tries again, and half as long again each further time.
const RETRY: Duration = Duration::from_secs(12);

/// The servers of one run. Dropping it stops them.
pub struct DestinationServers {
    requests: watch::Sender<Vec<ForwardedRequest>>,
    outage: u8,
    _servers: Vec<AbortOnDropHandle<()>>,
}

impl DestinationServers {
    /// Each refuses its first `outage` requests.
    pub async fn serve(
        guest: &Guest,
        destinations: &[ForwardDestination],
        outage: u8,
    ) -> Result<Self> {
        let (requests, mut servers) = (watch::Sender::new(Vec::new()), Vec::new());
        for &destination in destinations {
            let server = axum::serve(
                guest.listen(destination.port()).await?,
                router(destination, outage, requests.clone()),
            );
            servers.push(AbortOnDropHandle::new(tokio::spawn(async {
                drop(server.await)
            })));
        }
        Ok(Self {
            requests,
            outage,
            _servers: servers,
        })
    }

    /// Gives Beacon the time to send again what was refused.
    pub async fn wait_for_retries(&self) {
        // A second try may give its events another time, so bodies are told by their number of events.
        let size = |request: &ForwardedRequest| {
            (
                request.destination,
                request
                    .parse_event_envelopes()
                    .map_or(0, |envelopes| envelopes.len()),
            )
        };
        let is_made_up_for = |refused: &ForwardedRequest, all: &[ForwardedRequest]| {
            all.iter()
                .any(|other| !other.was_refused && size(other) == size(refused))
        };
        let is_settled = |all: &Vec<ForwardedRequest>| {
            all.iter().any(|one| one.was_refused)
                && all
                    .iter()
                    .all(|one| !one.was_refused || is_made_up_for(one, all))
        };
        let _ = tokio::time::timeout(
            RETRY * self.outage.into(),
            self.requests.subscribe().wait_for(is_settled),
        )
        .await;
    }

    pub fn requests(&self) -> Vec<ForwardedRequest> {
        self.requests.borrow().clone()
    }
}

/// It takes any request, so that the judge can say what was wrong with it.
fn router(
    destination: ForwardDestination,
    outage: u8,
    requests: watch::Sender<Vec<ForwardedRequest>>,
) -> Router {
    let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let value_of = |name| {
            headers
                .get(name)
                .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        let is_packed = value_of(header::CONTENT_ENCODING).as_deref() == Some("gzip");
        let body = if is_packed {
            gunzip(&body).unwrap_or(body)
        } else {
            body
        };
        let mut was_refused = false;
        requests.send_modify(|all| {
            was_refused = all
                .iter()
                .filter(|earlier| earlier.destination == destination)
                .count()
                < outage.into();
            all.push(ForwardedRequest {
                destination,
                method: method.to_string(),
                path: uri.to_string(),
                authorization: value_of(header::AUTHORIZATION).unwrap_or_default(),
                was_refused,
                body: String::from_utf8_lossy(&body).into_owned(),
            });
        });
        match was_refused {
            true => (
                StatusCode::SERVICE_UNAVAILABLE,
                Json(json!({ "text": "Server is busy", "code": 9 })),
            ),
            false => (
                StatusCode::OK,
                Json(json!({ "text": "Success", "code": 0 })),
            ),
        }
    };
    Router::new()
        .fallback(answer)
        .layer(DefaultBodyLimit::max(MAX_EXPORT_BYTES))
}
