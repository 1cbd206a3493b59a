//! An OTLP request in any encoding, as an [`Export`].

use std::io::Read;

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde::Serialize;

use crate::base::error::{ErrorContext, Result};
use crate::format::record::json::parse_lenient_json;
use crate::format::record::otlp::{OtlpExport, OtlpSignal};

pub const MAX_EXPORT_BYTES: usize = 64 << 20;

pub fn export_from_request(signal: OtlpSignal, request: &impl Serialize) -> OtlpExport {
    OtlpExport::new(signal, serde_json::to_value(request).unwrap_or_default())
}

pub fn export_from_protobuf(signal: OtlpSignal, body: Bytes) -> Result<OtlpExport> {
    let decoded = match signal {
        OtlpSignal::Logs => ExportLogsServiceRequest::decode(body)
            .map(|request| export_from_request(signal, &request)),
        OtlpSignal::Metrics => ExportMetricsServiceRequest::decode(body)
            .map(|request| export_from_request(signal, &request)),
        OtlpSignal::Traces => ExportTraceServiceRequest::decode(body)
            .map(|request| export_from_request(signal, &request)),
    };
    decoded.context(format!("bad OTLP {}", <&str>::from(signal)))
}

pub fn gunzip(packed: &[u8]) -> Result<Bytes> {
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(packed)
        .take(MAX_EXPORT_BYTES as u64)
        .read_to_end(&mut plain)
        .context("it is not gzip")?;
    Ok(plain.into())
}

/// The body of a request over HTTP, by its `content-type` and `content-encoding`.
pub fn export_from_http_body(
    signal: OtlpSignal,
    content_type: &str,
    encoding: &str,
    body: Bytes,
) -> Result<OtlpExport> {
    let body = if encoding == "gzip" {
        gunzip(&body)?
    } else {
        body
    };
    if !content_type.contains("json") {
        return export_from_protobuf(signal, body);
    }
    Ok(OtlpExport::new(
        signal,
        parse_lenient_json(&String::from_utf8_lossy(&body)).context("bad OTLP JSON")?,
    ))
}
