//! Decodes OpenTelemetry (OTLP) exports from the bytes that a gRPC client writes to an HTTP/2
//! connection. An *export* is one request that carries a batch of logs, metrics or traces. We see
//! only a copy of the bytes, and take no part in the connection.
//!
//! The `h2` crate cannot read a connection without also replying, so HTTP/2 frames are parsed here.
//! Header compression (HPACK) and protobuf are left to their crates.

use std::collections::HashMap;

use bytes::{Buf, Bytes, BytesMut};

use super::decode::{self, MAX_EXPORT_BYTES};
use crate::base::error::{Result, UserError};
use crate::format::record::otlp::{OtlpExport, OtlpSignal};

/// The bytes with which a client opens every HTTP/2 connection.
pub const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const FRAME_HEADER_BYTES: usize = 9;
/// The size of the fields at the start of a HEADERS frame that has the PRIORITY flag.
const PRIORITY_FIELDS_BYTES: usize = 5;
/// The size of the prefix of a gRPC message: a compression flag and a four-byte length.
const MESSAGE_PREFIX_BYTES: usize = 5;

/// The HTTP/2 frame types that affect an export. All other frames are ignored.
mod frame_type {
    pub const DATA: u8 = 0;
    pub const HEADERS: u8 = 1;
    pub const RST_STREAM: u8 = 3;
    pub const CONTINUATION: u8 = 9;
}

/// The bits of an HTTP/2 frame's flags.
mod frame_flag {
    pub const END_STREAM: u8 = 0x1;
    pub const END_HEADERS: u8 = 0x4;
    pub const PADDED: u8 = 0x8;
    pub const PRIORITY: u8 = 0x20;
}

/// The fixed-size header that starts every HTTP/2 frame.
struct Http2FrameHeader {
    payload_length: usize,
    frame_type: u8,
    flags: u8,
    stream_id: u32,
}

impl Http2FrameHeader {
    /// Parses the header at the start of `bytes`. Returns `None` if there are too few bytes.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut header = bytes.get(..FRAME_HEADER_BYTES)?;
        Some(Self {
            payload_length: header.get_uint(3) as usize,
            frame_type: header.get_u8(),
            flags: header.get_u8(),
            stream_id: header.get_u32(),
        })
    }

    fn has_flag(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// Returns this frame's payload without its padding, if it has any.
    fn strip_padding<'a>(&self, payload: &'a [u8]) -> Result<&'a [u8]> {
        let can_be_padded = matches!(self.frame_type, frame_type::DATA | frame_type::HEADERS);
        if !can_be_padded || !self.has_flag(frame_flag::PADDED) {
            return Ok(payload);
        }
        let (&padding_length, padded) = payload.split_first().ok_or_else(malformed_error)?;
        let content_length = padded
            .len()
            .checked_sub(usize::from(padding_length))
            .ok_or_else(malformed_error)?;
        Ok(&padded[..content_length])
    }
}

/// A gRPC call whose request has not ended yet.
#[derive(Default)]
struct GrpcCallInProgress {
    /// The request's `:path` header, which names the service and the method.
    method_path: String,
    /// The bytes of the request body that do not form a complete message yet.
    unread_body: BytesMut,
}

impl GrpcCallInProgress {
    /// Removes the next message from the body and returns it, decompressed. Returns `None` if the
    /// message has not fully arrived.
    fn take_message(&mut self) -> Result<Option<Bytes>> {
        let Some(mut prefix) = self.unread_body.get(..MESSAGE_PREFIX_BYTES) else {
            return Ok(None);
        };
        let is_compressed = prefix.get_u8() != 0;
        let length = prefix.get_u32() as usize;
        if length > MAX_EXPORT_BYTES {
            return Err(UserError::new("a telemetry request is over 64 MiB"));
        }
        if self.unread_body.len() < MESSAGE_PREFIX_BYTES + length {
            return Ok(None);
        }

        self.unread_body.advance(MESSAGE_PREFIX_BYTES);
        let mut message = self.unread_body.split_to(length).freeze();
        if is_compressed {
            message = decode::gunzip(&message)?;
        }
        Ok(Some(message))
    }

    fn has_partial_message(&self) -> bool {
        !self.unread_body.is_empty()
    }

    /// Returns the kind of telemetry that this call exports, or `None` if it is not an OTLP call.
    fn signal(&self) -> Option<OtlpSignal> {
        // A path looks like `/opentelemetry.proto.collector.logs.v1.LogsService/Export`.
        match self.method_path.rsplit('.').next()? {
            "LogsService/Export" => Some(OtlpSignal::Logs),
            "MetricsService/Export" => Some(OtlpSignal::Metrics),
            "TraceService/Export" => Some(OtlpSignal::Traces),
            _ => None,
        }
    }
}

/// An incremental decoder for the client-to-server half of one HTTP/2 connection.
pub struct GrpcExportDecoder {
    /// The bytes that do not form a complete frame yet.
    unread: BytesMut,
    has_read_preface: bool,
    header_decoder: loona_hpack::Decoder<'static>,
    /// The compressed headers received so far. They may span several frames.
    header_block: Vec<u8>,
    calls_by_stream_id: HashMap<u32, GrpcCallInProgress>,
}

impl GrpcExportDecoder {
    pub fn new() -> Self {
        Self {
            unread: BytesMut::new(),
            has_read_preface: false,
            header_decoder: loona_hpack::Decoder::new(),
            header_block: Vec::new(),
            calls_by_stream_id: HashMap::new(),
        }
    }

    /// Consumes the next bytes of the connection, and calls `on_export` for each export that they
    /// complete. An error means that the rest of the connection cannot be decoded.
    pub fn feed(&mut self, bytes: &[u8], on_export: &impl Fn(OtlpExport)) -> Result<()> {
        self.unread.extend_from_slice(bytes);

        if !self.has_read_preface {
            if self.unread.len() < HTTP2_PREFACE.len() {
                return Ok(());
            }
            self.has_read_preface = true;
            if self.unread.split_to(HTTP2_PREFACE.len()) != HTTP2_PREFACE {
                return Err(malformed_error());
            }
        }

        while let Some(header) = Http2FrameHeader::parse(&self.unread) {
            if self.unread.len() < FRAME_HEADER_BYTES + header.payload_length {
                break;
            }
            self.unread.advance(FRAME_HEADER_BYTES);
            let payload = self.unread.split_to(header.payload_length);
            self.read_frame(&header, &payload, on_export)?;
        }
        Ok(())
    }

    fn read_frame(
        &mut self,
        header: &Http2FrameHeader,
        payload: &[u8],
        on_export: &impl Fn(OtlpExport),
    ) -> Result<()> {
        let payload = header.strip_padding(payload)?;
        match header.frame_type {
            frame_type::HEADERS | frame_type::CONTINUATION => {
                self.read_headers_frame(header, payload)?;
            }
            frame_type::DATA => self.read_data_frame(header, payload, on_export)?,
            frame_type::RST_STREAM => {
                self.calls_by_stream_id.remove(&header.stream_id);
            }
            _ => {}
        }
        Ok(())
    }

    /// Collects a request's headers, and notes which method it calls once they are complete.
    fn read_headers_frame(&mut self, header: &Http2FrameHeader, mut payload: &[u8]) -> Result<()> {
        if header.frame_type == frame_type::HEADERS && header.has_flag(frame_flag::PRIORITY) {
            payload = payload
                .get(PRIORITY_FIELDS_BYTES..)
                .ok_or_else(malformed_error)?;
        }
        self.header_block.extend_from_slice(payload);
        if !header.has_flag(frame_flag::END_HEADERS) {
            return Ok(());
        }

        let header_block = std::mem::take(&mut self.header_block);
        let fields = self
            .header_decoder
            .decode(&header_block)
            .map_err(|_| malformed_error())?;
        if let Some((_, path)) = fields.iter().find(|(name, _)| name == b":path") {
            let call = self.calls_by_stream_id.entry(header.stream_id).or_default();
            call.method_path = String::from_utf8_lossy(path).into_owned();
        }
        Ok(())
    }

    /// Adds to a request's body, and reports each export that is then complete.
    fn read_data_frame(
        &mut self,
        header: &Http2FrameHeader,
        payload: &[u8],
        on_export: &impl Fn(OtlpExport),
    ) -> Result<()> {
        let call = self.calls_by_stream_id.entry(header.stream_id).or_default();
        call.unread_body.extend_from_slice(payload);
        while let Some(message) = call.take_message()? {
            if let Some(signal) = call.signal() {
                on_export(decode::export_from_protobuf(signal, message)?);
            }
        }

        if header.has_flag(frame_flag::END_STREAM) {
            let is_truncated = call.has_partial_message();
            self.calls_by_stream_id.remove(&header.stream_id);
            if is_truncated {
                return Err(malformed_error());
            }
        }
        Ok(())
    }

    /// Checks, once the connection has ended, that it did not end inside a frame or a message.
    pub fn finish(&self) -> Result<()> {
        let has_partial_message = self
            .calls_by_stream_id
            .values()
            .any(GrpcCallInProgress::has_partial_message);
        if has_partial_message || !self.unread.is_empty() {
            return Err(UserError::new(
                "the connection ended in the middle of a telemetry request",
            ));
        }
        Ok(())
    }
}

fn malformed_error() -> UserError {
    UserError::new("it is not gRPC over plain HTTP/2")
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
    use opentelemetry_proto::tonic::logs::v1::ResourceLogs;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;
    use prost::Message;

    use super::*;

    /// Encodes one frame of stream 1.
    fn encode_frame(frame_type: u8, flags: u8, payload: &[u8]) -> Vec<u8> {
        let length = &(payload.len() as u32).to_be_bytes()[1..];
        let stream_id = 1_u32.to_be_bytes();
        [length, &[frame_type, flags], &stream_id, payload].concat()
    }

    /// Returns a connection that sends one export. Its headers and its body each span two frames,
    /// and the first frame of the body is padded.
    fn sample_connection() -> Vec<u8> {
        let request = ExportLogsServiceRequest {
            resource_logs: vec![ResourceLogs {
                schema_url: "marker".into(),
                ..Default::default()
            }],
        };
        let message = request.encode_to_vec();
        let body = [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat();
        let padded_body_start = [&[2], &body[..3], &[0, 0]].concat();

        let path_header: (&[u8], &[u8]) = (
            b":path",
            b"/opentelemetry.proto.collector.logs.v1.LogsService/Export",
        );
        let headers = loona_hpack::Encoder::new().encode([path_header]);
        [
            HTTP2_PREFACE.to_vec(),
            encode_frame(frame_type::HEADERS, 0, &headers[..4]),
            encode_frame(
                frame_type::CONTINUATION,
                frame_flag::END_HEADERS,
                &headers[4..],
            ),
            encode_frame(frame_type::DATA, frame_flag::PADDED, &padded_body_start),
            encode_frame(frame_type::DATA, frame_flag::END_STREAM, &body[3..]),
        ]
        .concat()
    }

    fn decode_in_chunks(bytes: &[u8], chunk_size: usize) -> Result<Vec<OtlpExport>> {
        let mut decoder = GrpcExportDecoder::new();
        let exports = RefCell::new(Vec::new());
        for chunk in bytes.chunks(chunk_size) {
            decoder.feed(chunk, &|export| exports.borrow_mut().push(export))?;
        }
        decoder.finish()?;
        Ok(exports.into_inner())
    }

    #[test]
    fn an_export_is_decoded_however_its_bytes_are_split() {
        let bytes = sample_connection();
        for chunk_size in 1..bytes.len() {
            let exports = decode_in_chunks(&bytes, chunk_size).unwrap();
            assert_eq!(exports.len(), 1, "{exports:?}");
            assert_eq!(exports[0].path, OtlpSignal::Logs.url_path());
            assert!(exports[0].body.to_string().contains("marker"));
        }
    }

    #[test]
    fn a_truncated_export_is_an_error() {
        let bytes = sample_connection();
        let error = decode_in_chunks(&bytes[..bytes.len() - 1], 9).unwrap_err();
        assert!(error.what.contains("middle of a telemetry request"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_corrupted_byte_never_panics_or_adds_an_export(position: Index, byte: u8) {
            let mut bytes = sample_connection();
            *position.get_mut(&mut bytes) = byte;
            prop_assert!(decode_in_chunks(&bytes, 5).unwrap_or_default().len() <= 1);
        }
    }
}
