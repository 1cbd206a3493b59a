//! An OTLP request in any encoding, as an [`Export`].

use std::io::Read;

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde::Serialize;

use crate::base::problem::{Context, Result};
use crate::format::record::json::parse_value;
use crate::format::record::otlp::{Export, Signal};

pub const LARGEST_EXPORT: usize = 64 << 20;

pub fn of_request(signal: Signal, request: &impl Serialize) -> Export {
    Export::new(signal, serde_json::to_value(request).unwrap_or_default())
}

pub fn protobuf(signal: Signal, body: Bytes) -> Result<Export> {
    let decoded = match signal {
        Signal::Logs => {
            ExportLogsServiceRequest::decode(body).map(|request| of_request(signal, &request))
        }
        Signal::Metrics => {
            ExportMetricsServiceRequest::decode(body).map(|request| of_request(signal, &request))
        }
        Signal::Traces => {
            ExportTraceServiceRequest::decode(body).map(|request| of_request(signal, &request))
        }
    };
    decoded.context(format!("bad OTLP {}", <&str>::from(signal)))
}

pub fn gunzip(packed: &[u8]) -> Result<Bytes> {
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(packed)
        .take(LARGEST_EXPORT as u64)
        .read_to_end(&mut plain)
        .context("it is not gzip")?;
    Ok(plain.into())
}

/// The body of a request over HTTP, by its `content-type` and `content-encoding`.
pub fn http_body(
    signal: Signal,
    content_type: &str,
    encoding: &str,
    body: Bytes,
) -> Result<Export> {
    let body = if encoding == "gzip" {
        gunzip(&body)?
    } else {
        body
    };
    if !content_type.contains("json") {
        return protobuf(signal, body);
    }
    Ok(Export::new(
        signal,
        parse_value(&String::from_utf8_lossy(&body)).context("bad OTLP JSON")?,
    ))
}
