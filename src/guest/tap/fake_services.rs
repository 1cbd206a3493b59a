//! Serves the fake HTTP services of a scenario's `serve` key on a guest's loopback, and records
//! every request.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio_util::task::AbortOnDropHandle;

use super::decode::{MAX_EXPORT_BYTES, gunzip};
use crate::base::error::Result;
use crate::format::scenario::serve::{FakeService, ServedRequest, ServiceReply};
use crate::format::scenario::snapshot::FailingRequest;
use crate::guest::provider::GuestConnection;

/// The fake services of one run. Dropping this value stops them.
pub struct FakeServices {
    traffic: SharedTraffic,
    services: Vec<FakeService>,
    _server_tasks: Vec<AbortOnDropHandle<()>>,
}

/// What the services have been asked since they last started over.
#[derive(Default)]
struct ServiceTraffic {
    /// The requests that have not been taken yet.
    new_requests: Vec<ServedRequest>,
    request_count: usize,
    failing_request: Option<FailingRequest>,
    /// How many replies each route has given, by its service's port and its position.
    reply_counts: BTreeMap<(u16, usize), usize>,
}

#[derive(Clone, Default)]
struct SharedTraffic(Arc<Mutex<ServiceTraffic>>);

impl SharedTraffic {
    fn lock(&self) -> MutexGuard<'_, ServiceTraffic> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FakeServices {
    pub async fn serve(guest: &GuestConnection, services: &[FakeService]) -> Result<Self> {
        let traffic = SharedTraffic::default();
        let mut server_tasks = Vec::new();
        for service in services {
            let listener = guest.listen(service.port).await?;
            let router = Router::new()
                .fallback(record_and_reply)
                .layer(DefaultBodyLimit::max(MAX_EXPORT_BYTES))
                .with_state((Arc::new(service.clone()), traffic.clone()));
            let task = tokio::spawn(async {
                let _ = axum::serve(listener, router).await;
            });
            server_tasks.push(AbortOnDropHandle::new(task));
        }
        Ok(Self {
            traffic,
            services: services.to_vec(),
            _server_tasks: server_tasks,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.services.is_empty()
    }

    /// Returns the replies of the route that answers a request.
    pub fn replies_for(&self, request: &ServedRequest) -> &[ServiceReply] {
        let services = self
            .services
            .iter()
            .filter(|service| service.name == request.service);
        let mut routes = services.flat_map(|service| &service.routes);
        routes
            .find(|route| route.request.matches(request))
            .map_or(&[], |route| &route.replies)
    }

    /// Forgets all requests, so that each route begins again with its first reply.
    pub fn start_over(&self, failing_request: Option<FailingRequest>) {
        *self.traffic.lock() = ServiceTraffic {
            failing_request,
            ..ServiceTraffic::default()
        };
    }

    /// Returns the requests that have arrived since the last call.
    pub fn take_requests(&self) -> Vec<ServedRequest> {
        std::mem::take(&mut self.traffic.lock().new_requests)
    }
}

impl ServiceTraffic {
    /// Records a request, and returns its reply. A request that is made to fail uses up no reply.
    fn answer(&mut self, service: &FakeService, request: ServedRequest) -> ServiceReply {
        let mut routes = service.routes.iter().enumerate();
        let route = routes.find(|(_, route)| route.request.matches(&request));
        self.new_requests.push(request);
        self.request_count += 1;

        if let Some(failing) = &self.failing_request
            && failing.number == self.request_count
        {
            return failing.reply.clone();
        }
        let Some((position, route)) = route else {
            return ServiceReply {
                status: Some(StatusCode::NOT_FOUND.as_u16()),
                ..ServiceReply::default()
            };
        };
        let count = self
            .reply_counts
            .entry((service.port, position))
            .or_default();
        let reply = route.replies.get(*count).or(route.replies.last());
        *count += 1;
        reply.cloned().unwrap_or_default()
    }
}

async fn record_and_reply(
    State((service, traffic)): State<(Arc<FakeService>, SharedTraffic)>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: Bytes,
) -> Response {
    // The length only repeats a change of the body.
    headers.remove(header::CONTENT_LENGTH);
    let as_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let request = ServedRequest {
        service: service.name.clone(),
        method: method.to_string(),
        path: uri.to_string(),
        headers: headers
            .iter()
            .map(|(name, value)| (name.to_string(), as_text(value.as_bytes())))
            .collect(),
        body: as_text(&gunzip(&body).unwrap_or(body)),
    };
    let reply = traffic.lock().answer(&service, request);

    let mut response = Response::builder().status(reply.status.unwrap_or(200));
    if reply.json.is_some() {
        response = response.header(header::CONTENT_TYPE, "application/json");
    }
    for (name, value) in &reply.headers {
        response = response.header(name, value);
    }
    let body = if reply.disconnect {
        // The server closes the connection when a body fails.
        let failure = io::Result::<Bytes>::Err(io::ErrorKind::ConnectionAborted.into());
        Body::from_stream(futures_util::stream::iter([failure]))
    } else {
        Body::from(reply.body().unwrap_or_default())
    };
    match response.body(body) {
        Ok(response) => response,
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
