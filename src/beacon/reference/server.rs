//! Taking OTLP over gRPC and HTTP.

use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::IntoResponse;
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

/// Both servers' way to one log.
#[derive(Clone)]
pub struct ReferenceCollector(Arc<dyn Fn(OtlpExport) + Send + Sync>);

macro_rules! grpc_service {
    ($service:ident, $request:ident, $response:ident, $signal:expr) => {
        #[tonic::async_trait]
        impl $service for ReferenceCollector {
            async fn export(
                &self,
                request: Request<$request>,
            ) -> Result<Response<$response>, Status> {
                self.0(decode::export_from_request($signal, request.get_ref()));
                Ok(Response::new($response::default()))
            }
        }
    };
}

grpc_service!(
    LogsService,
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
    OtlpSignal::Logs
);
grpc_service!(
    MetricsService,
    ExportMetricsServiceRequest,
    ExportMetricsServiceResponse,
    OtlpSignal::Metrics
);
grpc_service!(
    TraceService,
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
    OtlpSignal::Traces
);

impl ReferenceCollector {
    /// `write` gets an export's log lines before it is acknowledged, so the log is final when the agent has ended.
    pub fn new(
        converter: ReferenceEventConverter,
        write: impl Fn(String) + Send + Sync + 'static,
    ) -> Self {
        let converter = Mutex::new(converter);
        Self(Arc::new(move |export| {
            write(
                converter
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .log_lines(&export),
            )
        }))
    }

    pub async fn serve_grpc<C>(self, connections: impl Stream<Item = C>)
    where
        C: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static,
    {
        let _ = tonic::transport::Server::builder()
            .add_service(
                LogsServiceServer::new(self.clone())
                    .accept_compressed(Gzip)
                    .max_decoding_message_size(MAX_EXPORT_BYTES),
            )
            .add_service(
                MetricsServiceServer::new(self.clone())
                    .accept_compressed(Gzip)
                    .max_decoding_message_size(MAX_EXPORT_BYTES),
            )
            .add_service(
                TraceServiceServer::new(self)
                    .accept_compressed(Gzip)
                    .max_decoding_message_size(MAX_EXPORT_BYTES),
            )
            .serve_with_incoming(connections.map(Ok::<_, std::io::Error>))
            .await;
    }

    pub fn http_router(self) -> axum::Router {
        axum::Router::new()
            .fallback(take_post)
            .layer(DefaultBodyLimit::max(MAX_EXPORT_BYTES))
            .with_state(self)
    }
}

async fn take_post(
    State(collector): State<ReferenceCollector>,
    uri: Uri,
    headers: HeaderMap,
    body: bytes::Bytes,
) -> axum::response::Response {
    let Some(signal) = OtlpSignal::from_url_path(uri.path()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let text_of = |name| {
        headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    };
    let content_type = text_of(header::CONTENT_TYPE);
    match decode::export_from_http_body(
        signal,
        content_type,
        text_of(header::CONTENT_ENCODING),
        body,
    ) {
        Ok(export) => {
            collector.0(export);
            (
                [(header::CONTENT_TYPE, content_type)],
                if content_type.contains("json") {
                    "{}"
                } else {
                    ""
                },
            )
                .into_response()
        }
        Err(problem) => (StatusCode::BAD_REQUEST, problem.what).into_response(),
    }
}
