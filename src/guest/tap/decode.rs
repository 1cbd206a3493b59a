//! Decodes the body of an OpenTelemetry (OTLP) export request into an [`OtlpExport`]. The body may
//! be protobuf or JSON, and may be compressed with gzip.

use std::io::Read;

use bytes::Bytes;
use flate2::read::GzDecoder;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde::Serialize;

use crate::base::error::{ErrorContext, Result};
use crate::format::record::json::parse_lenient_json;
use crate::format::record::otlp::{OtlpExport, OtlpSignal};

/// The size limit for the body of one export.
pub const MAX_EXPORT_BYTES: usize = 64 << 20;

/// Wraps a request that has already been decoded from protobuf in an [`OtlpExport`], which holds it
/// as JSON.
pub fn export_from_request(signal: OtlpSignal, request: &impl Serialize) -> OtlpExport {
    let json = serde_json::to_value(request).unwrap_or_default();
    OtlpExport::new(signal, json)
}

/// Decodes an uncompressed protobuf body. `signal` says whether it holds logs, metrics or traces.
pub fn export_from_protobuf(signal: OtlpSignal, body: Bytes) -> Result<OtlpExport> {
    match signal {
        OtlpSignal::Logs => decode_protobuf::<ExportLogsServiceRequest>(signal, body),
        OtlpSignal::Metrics => decode_protobuf::<ExportMetricsServiceRequest>(signal, body),
        OtlpSignal::Traces => decode_protobuf::<ExportTraceServiceRequest>(signal, body),
    }
}

fn decode_protobuf<R>(signal: OtlpSignal, body: Bytes) -> Result<OtlpExport>
where
    R: Message + Default + Serialize,
{
    let signal_name: &str = signal.into();
    let request = R::decode(body).context(format!("bad OTLP {signal_name}"))?;
    Ok(export_from_request(signal, &request))
}

/// Decompresses gzip data. Any output beyond [`MAX_EXPORT_BYTES`] is cut off.
pub fn gunzip(compressed: &[u8]) -> Result<Bytes> {
    let mut decompressed = Vec::new();
    GzDecoder::new(compressed)
        .take(MAX_EXPORT_BYTES as u64)
        .read_to_end(&mut decompressed)
        .context("it is not gzip")?;
    Ok(decompressed.into())
}

/// Decodes the body of an HTTP request according to its `content-type` and `content-encoding`
/// headers. Any type other than JSON is taken to be protobuf.
pub fn export_from_http_body(
    signal: OtlpSignal,
    content_type: &str,
    content_encoding: &str,
    mut body: Bytes,
) -> Result<OtlpExport> {
    if content_encoding == "gzip" {
        body = gunzip(&body)?;
    }
    if !content_type.contains("json") {
        return export_from_protobuf(signal, body);
    }
    let json = parse_lenient_json(&String::from_utf8_lossy(&body)).context("bad OTLP JSON")?;
    Ok(OtlpExport::new(signal, json))
}
