//! Reading gRPC exports off the client's half of an HTTP/2 connection.

use std::collections::HashMap;

use bytes::{Buf, Bytes, BytesMut};

use super::decode::{self, MAX_EXPORT_BYTES};
use crate::base::error::{Result, UserError};
use crate::format::record::otlp::{OtlpExport, OtlpSignal};

pub use http2::PREFACE;

mod http2 {
    pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    pub const FRAME_HEADER: usize = 9;
    pub const DATA: u8 = 0;
    pub const HEADERS: u8 = 1;
    pub const RESET: u8 = 3;
    pub const CONTINUATION: u8 = 9;
    pub const END_STREAM: u8 = 0x1;
    pub const END_HEADERS: u8 = 0x4;
    pub const PADDED: u8 = 0x8;
    pub const PRIORITY: u8 = 0x20;
}

/// One gRPC call that is under way.
#[derive(Default)]
struct GrpcCallInProgress {
    method: String,
    body: BytesMut,
}

/// The client's half of one HTTP/2 connection. The h2 crate cannot listen without also answering,
/// so the framing is read here; HPACK and protobuf are left to their crates.
pub struct GrpcExportDecoder {
    unread: BytesMut,
    greeted: bool,
    hpack: loona_hpack::Decoder<'static>,
    header_block: Vec<u8>,
    calls: HashMap<u32, GrpcCallInProgress>,
}

fn malformed() -> UserError {
    UserError::new("it is not gRPC over plain HTTP/2")
}

impl GrpcExportDecoder {
    pub fn new() -> Self {
        Self {
            unread: BytesMut::new(),
            greeted: false,
            hpack: loona_hpack::Decoder::new(),
            header_block: Vec::new(),
            calls: HashMap::new(),
        }
    }

    pub fn feed(&mut self, bytes: &[u8], export: &impl Fn(OtlpExport)) -> Result<()> {
        self.unread.extend_from_slice(bytes);
        if !self.greeted {
            if self.unread.len() < http2::PREFACE.len() {
                return Ok(());
            }
            self.greeted = true;
            (self.unread.split_to(http2::PREFACE.len()) == http2::PREFACE)
                .then_some(())
                .ok_or_else(malformed)?;
        }
        while let Some(mut header) = self.unread.get(..http2::FRAME_HEADER) {
            let (length, kind, flags, stream) = (
                header.get_uint(3) as usize,
                header.get_u8(),
                header.get_u8(),
                header.get_u32(),
            );
            if self.unread.len() < http2::FRAME_HEADER + length {
                break;
            }
            self.unread.advance(http2::FRAME_HEADER);
            let payload = self.unread.split_to(length);
            self.frame(kind, flags, stream, &payload, export)?;
        }
        Ok(())
    }

    fn frame(
        &mut self,
        kind: u8,
        flags: u8,
        stream: u32,
        mut payload: &[u8],
        export: &impl Fn(OtlpExport),
    ) -> Result<()> {
        if matches!(kind, http2::DATA | http2::HEADERS) && flags & http2::PADDED != 0 {
            let (padding, rest) = payload.split_first().ok_or_else(malformed)?;
            payload = &rest[..rest
                .len()
                .checked_sub(usize::from(*padding))
                .ok_or_else(malformed)?];
        }
        match kind {
            http2::HEADERS | http2::CONTINUATION => {
                let priority = if kind == http2::HEADERS && flags & http2::PRIORITY != 0 {
                    5
                } else {
                    0
                };
                self.header_block
                    .extend_from_slice(payload.get(priority..).ok_or_else(malformed)?);
                if flags & http2::END_HEADERS != 0 {
                    let headers = self
                        .hpack
                        .decode(&std::mem::take(&mut self.header_block))
                        .map_err(|_| malformed())?;
                    if let Some((_, path)) = headers.iter().find(|(name, _)| name == b":path") {
                        self.calls.entry(stream).or_default().method =
                            String::from_utf8_lossy(path).into_owned();
                    }
                }
            }
            http2::DATA => {
                let call = self.calls.entry(stream).or_default();
                call.body.extend_from_slice(payload);
                while let Some(message) = call.next_message()? {
                    signal_of(&call.method)
                        .map(|signal| decode::export_from_protobuf(signal, message))
                        .transpose()?
                        .into_iter()
                        .for_each(export);
                }
                if flags & http2::END_STREAM != 0
                    && self
                        .calls
                        .remove(&stream)
                        .is_some_and(|call| !call.body.is_empty())
                {
                    return Err(malformed());
                }
            }
            http2::RESET => drop(self.calls.remove(&stream)),
            _ => {}
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        let cut = self.calls.values().any(|call| !call.body.is_empty()) || !self.unread.is_empty();
        if cut {
            Err(UserError::new("it ended in the middle of an export"))
        } else {
            Ok(())
        }
    }
}

impl GrpcCallInProgress {
    fn next_message(&mut self) -> Result<Option<Bytes>> {
        let Some(mut prefix) = self.body.get(..5) else {
            return Ok(None);
        };
        let (compressed, length) = (prefix.get_u8() != 0, prefix.get_u32() as usize);
        if length > MAX_EXPORT_BYTES {
            return Err(UserError::new("an export is over 64 MiB"));
        }
        if self.body.len() < 5 + length {
            return Ok(None);
        }
        let message = self.body.split_to(5 + length).split_off(5).freeze();
        if compressed {
            decode::gunzip(&message).map(Some)
        } else {
            Ok(Some(message))
        }
    }
}

/// `None` for a method that is not OTLP's.
fn signal_of(method: &str) -> Option<OtlpSignal> {
    match method.rsplit('.').next()? {
        "LogsService/Export" => Some(OtlpSignal::Logs),
        "MetricsService/Export" => Some(OtlpSignal::Metrics),
        "TraceService/Export" => Some(OtlpSignal::Traces),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
    use opentelemetry_proto::tonic::logs::v1::ResourceLogs;
    use proptest::prelude::*;
    use prost::Message;

    use super::*;

    fn frame(kind: u8, flags: u8, payload: &[u8]) -> Vec<u8> {
        [
            &(payload.len() as u32).to_be_bytes()[1..],
            &[kind, flags, 0, 0, 0, 1],
            payload,
        ]
        .concat()
    }

    /// One export, with split headers and a split, padded body.
    fn connection() -> Vec<u8> {
        let logs = ResourceLogs {
            schema_url: "marker".into(),
            ..Default::default()
        };
        let message = ExportLogsServiceRequest {
            resource_logs: vec![logs],
        }
        .encode_to_vec();
        let body = [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat();
        let path: (&[u8], &[u8]) = (
            b":path",
            b"/opentelemetry.proto.collector.logs.v1.LogsService/Export",
        );
        let headers = loona_hpack::Encoder::new().encode([path]);
        [
            http2::PREFACE.to_vec(),
            frame(http2::HEADERS, 0, &headers[..4]),
            frame(http2::CONTINUATION, http2::END_HEADERS, &headers[4..]),
            frame(
                http2::DATA,
                http2::PADDED,
                &[&[2], &body[..3], &[0, 0]].concat(),
            ),
            frame(http2::DATA, http2::END_STREAM, &body[3..]),
        ]
        .concat()
    }

    fn exports(bytes: &[u8], piece: usize) -> Result<Vec<OtlpExport>> {
        let (mut decoder, lines) = (GrpcExportDecoder::new(), RefCell::new(Vec::new()));
        bytes
            .chunks(piece)
            .try_for_each(|piece| decoder.feed(piece, &|line| lines.borrow_mut().push(line)))?;
        decoder.finish().map(|()| lines.into_inner())
    }

    #[test]
    fn an_export_is_read_however_it_is_split_and_a_cut_one_is_reported() {
        let bytes = connection();
        for piece in 1..bytes.len() {
            let lines = exports(&bytes, piece).unwrap();
            assert!(
                lines.len() == 1
                    && lines[0].path == OtlpSignal::Logs.url_path()
                    && lines[0].body.to_string().contains("marker"),
                "{lines:?}"
            );
        }
        assert!(
            exports(&bytes[..bytes.len() - 1], 9)
                .unwrap_err()
                .what
                .contains("middle of an export")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn damage_never_panics_or_invents_an_export(at: prop::sample::Index, byte: u8) {
            let mut bytes = connection();
            *at.get_mut(&mut bytes) = byte;
            prop_assert!(exports(&bytes, 5).unwrap_or_default().len() <= 1);
        }
    }
}
