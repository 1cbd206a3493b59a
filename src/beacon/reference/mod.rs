//! Our own small collector, which writes Beacon's event format and has none of its known gaps.
//! It lets a first run work anywhere, and is the control when Beacon fails.

mod convert;
mod privacy;

use std::sync::Arc;

pub use convert::log_lines;
use futures_util::{Stream, StreamExt};
use opentelemetry_proto::tonic::collector::logs::v1::logs_service_server::{LogsService, LogsServiceServer};
use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsServiceRequest, ExportLogsServiceResponse};
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use tokio::io::{AsyncRead, AsyncWrite};
use tonic::transport::server::Connected;
use tonic::{Request, Response, Status};

use super::tap::as_export;
use crate::event::otlp::{LOGS_PATH, METRICS_PATH};

const LARGEST_EXPORT: usize = 64 << 20;

/// What makes Claude Code send its telemetry. With a real build, Beacon sets these.
pub const TELEMETRY: [(&str, &str); 8] = [
    ("CLAUDE_CODE_ENABLE_TELEMETRY", "1"),
    ("OTEL_LOGS_EXPORTER", "otlp"),
    ("OTEL_METRICS_EXPORTER", "otlp"),
    ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
    ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4317"),
    ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta"),
    ("OTEL_LOG_TOOL_DETAILS", "1"),
    ("OTEL_LOG_USER_PROMPTS", "1"),
];

#[derive(Clone)]
struct Receiver(Arc<dyn Fn(String) + Send + Sync>);

#[tonic::async_trait]
impl LogsService for Receiver {
    async fn export(
        &self,
        request: Request<ExportLogsServiceRequest>,
    ) -> Result<Response<ExportLogsServiceResponse>, Status> {
        self.0(log_lines(&as_export(LOGS_PATH, request.get_ref())));
        Ok(Response::new(ExportLogsServiceResponse::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Receiver {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        self.0(log_lines(&as_export(METRICS_PATH, request.get_ref())));
        Ok(Response::new(ExportMetricsServiceResponse::default()))
    }
}

/// Serves OTLP over gRPC. `write` gets an export's log lines before it is acknowledged, so the log
/// is final when the agent has ended.
pub async fn serve<C>(connections: impl Stream<Item = C>, write: impl Fn(String) + Send + Sync + 'static)
where
    C: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static,
{
    let receiver = Receiver(Arc::new(write));
    let _ = tonic::transport::Server::builder()
        .add_service(LogsServiceServer::new(receiver.clone()).max_decoding_message_size(LARGEST_EXPORT))
        .add_service(MetricsServiceServer::new(receiver).max_decoding_message_size(LARGEST_EXPORT))
        .serve_with_incoming(connections.map(Ok::<_, std::io::Error>))
        .await;
}
