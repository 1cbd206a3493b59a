//! The two servers of the reference collector, our own minimal substitute for Beacon. They receive
//! an agent's OpenTelemetry (OTLP) data over gRPC and over HTTP. An *export* is one such request.

use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use opentelemetry_proto::tonic::collector::logs::v1::logs_service_server::{
    LogsService, LogsServiceServer,
};
use opentelemetry_proto::tonic::collector::logs::v1::{
    ExportLogsServiceRequest, ExportLogsServiceResponse,
};
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsServiceRequest, ExportMetricsServiceResponse,
};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tonic::codec::CompressionEncoding::Gzip;
use tonic::transport::server::Connected;
use tonic::{Request, Response, Status};

use super::convert::ReferenceEventConverter;
use crate::format::record::otlp::{OtlpExport, OtlpSignal};
use crate::guest::tap::decode::{self, MAX_EXPORT_BYTES};

/// Receives OTLP exports and writes them to a log. Clones share that log, so one clone can serve
/// gRPC while another serves HTTP.
#[derive(Clone)]
pub struct ReferenceCollector {
    /// Converts one export and writes its log lines.
    log_export: Arc<dyn Fn(OtlpExport) + Send + Sync>,
}

impl ReferenceCollector {
    /// Creates a collector that passes the log lines of each export to `write_lines`. That happens
    /// before the export is acknowledged, so the log is complete once the agent has exited.
    pub fn new(
        converter: ReferenceEventConverter,
        write_lines: impl Fn(String) + Send + Sync + 'static,
    ) -> Self {
        let converter = Mutex::new(converter);
        let log_export = move |export: OtlpExport| {
            // The lock is held during the write, so lines are written in the order of conversion.
            let mut converter = converter.lock().unwrap_or_else(PoisonError::into_inner);
            write_lines(converter.log_lines(&export));
        };
        Self {
            log_export: Arc::new(log_export),
        }
    }

    /// Serves OTLP over gRPC on each incoming connection, until the stream of connections ends.
    pub async fn serve_grpc<C>(self, connections: impl Stream<Item = C>)
    where
        C: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static,
    {
        let logs = LogsServiceServer::new(self.clone())
            .accept_compressed(Gzip)
            .max_decoding_message_size(MAX_EXPORT_BYTES);
        let metrics = MetricsServiceServer::new(self.clone())
            .accept_compressed(Gzip)
            .max_decoding_message_size(MAX_EXPORT_BYTES);
        let traces = TraceServiceServer::new(self)
            .accept_compressed(Gzip)
            .max_decoding_message_size(MAX_EXPORT_BYTES);

        let _ = tonic::transport::Server::builder()
            .add_service(logs)
            .add_service(metrics)
            .add_service(traces)
            .serve_with_incoming(connections.map(Ok::<_, std::io::Error>))
            .await;
    }

    /// Returns a router that accepts OTLP over HTTP.
    pub fn http_router(self) -> axum::Router {
        axum::Router::new()
            .fallback(handle_http_export)
            .layer(DefaultBodyLimit::max(MAX_EXPORT_BYTES))
            .with_state(self)
    }
}

/// Implements the gRPC service of one OTLP signal (logs, metrics or traces) for the collector.
macro_rules! impl_grpc_service {
    ($service:ident, $request:ident, $response:ident, $signal:expr) => {
        #[tonic::async_trait]
        impl $service for ReferenceCollector {
            async fn export(
                &self,
                request: Request<$request>,
            ) -> Result<Response<$response>, Status> {
                let export = decode::export_from_request($signal, request.get_ref());
                (self.log_export)(export);
                Ok(Response::new($response::default()))
            }
        }
    };
}

impl_grpc_service!(
    LogsService,
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
    OtlpSignal::Logs
);
impl_grpc_service!(
    MetricsService,
    ExportMetricsServiceRequest,
    ExportMetricsServiceResponse,
    OtlpSignal::Metrics
);
impl_grpc_service!(
    TraceService,
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
    OtlpSignal::Traces
);

/// Logs one export that arrived over HTTP. The URL's path, such as `/v1/logs`, names its signal.
async fn handle_http_export(
    State(collector): State<ReferenceCollector>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> axum::response::Response {
    let Some(signal) = OtlpSignal::from_url_path(uri.path()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let content_type = header_text(&headers, header::CONTENT_TYPE);
    let content_encoding = header_text(&headers, header::CONTENT_ENCODING);
    let export = match decode::export_from_http_body(signal, content_type, content_encoding, body) {
        Ok(export) => export,
        Err(error) => return (StatusCode::BAD_REQUEST, error.what).into_response(),
    };
    (collector.log_export)(export);

    // The response is an empty message in the request's own format. In protobuf, that is no bytes.
    let empty_message = if content_type.contains("json") {
        "{}"
    } else {
        ""
    };
    ([(header::CONTENT_TYPE, content_type)], empty_message).into_response()
}

/// Returns a header's value, or an empty string if it is missing or is not text.
fn header_text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}
