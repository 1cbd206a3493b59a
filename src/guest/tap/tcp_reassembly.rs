//! Reassembles the TCP packets captured on a guest's loopback interface into the byte stream that
//! each client sent, and passes each stream to the gRPC or HTTP/1 decoder for telemetry exports. An
//! *export* is one OpenTelemetry (OTLP) request, such as an agent sends to Beacon.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;

use etherparse::{IpSlice, TcpSlice};

use super::grpc::{GrpcExportDecoder, HTTP2_PREFACE};
use super::http::HttpExportDecoder;
use super::report::TapErrorReport;
use crate::base::error::{Result, UserError};
use crate::format::record::otlp::OtlpExport;

/// The decoder for one connection, which is chosen from the first bytes that the client sends.
enum ConnectionDecoder {
    /// Too few bytes have arrived to identify the protocol. They are buffered here.
    Undecided(Vec<u8>),
    Grpc(Box<GrpcExportDecoder>),
    Http(HttpExportDecoder),
    /// Decoding failed and the error has been reported, so further bytes are ignored.
    Failed,
}

impl ConnectionDecoder {
    /// Decodes the next bytes. The first ones are held back until there are enough to tell the
    /// HTTP/2 preface, which means gRPC, from anything else, which is taken for HTTP/1.
    fn feed(&mut self, bytes: &[u8], on_export: &impl Fn(OtlpExport)) -> Result<()> {
        match self {
            Self::Grpc(decoder) => decoder.feed(bytes, on_export),
            Self::Http(decoder) => decoder.feed(bytes, on_export),
            Self::Failed => Ok(()),
            Self::Undecided(buffer) => {
                buffer.extend_from_slice(bytes);
                if buffer.len() < HTTP2_PREFACE.len() {
                    return Ok(());
                }

                let first_bytes = std::mem::take(buffer);
                *self = if first_bytes.starts_with(HTTP2_PREFACE) {
                    Self::Grpc(Box::new(GrpcExportDecoder::new()))
                } else {
                    Self::Http(HttpExportDecoder::default())
                };
                self.feed(&first_bytes, on_export)
            }
        }
    }
}

/// The client-to-server half of one TCP connection.
struct ReassembledTcpStream {
    /// The TCP sequence number of the stream's first byte.
    first_sequence_number: u32,
    /// How many bytes have been passed to the decoder, which is also the offset of the next byte.
    delivered_length: u32,
    /// The segments that arrived before an earlier part of the stream, by their offset.
    pending_segments: BTreeMap<u32, Vec<u8>>,
    decoder: ConnectionDecoder,
}

impl ReassembledTcpStream {
    fn new(first_sequence_number: u32) -> Self {
        Self {
            first_sequence_number,
            delivered_length: 0,
            pending_segments: BTreeMap::new(),
            decoder: ConnectionDecoder::Undecided(Vec::new()),
        }
    }

    /// Adds the payload of one packet, and decodes all the bytes that are then in order.
    fn add_segment(
        &mut self,
        sequence_number: u32,
        payload: &[u8],
        on_export: &impl Fn(OtlpExport),
    ) -> Result<()> {
        let offset = sequence_number.wrapping_sub(self.first_sequence_number);
        let pending = self.pending_segments.entry(offset).or_default();
        // If a segment with this offset is already pending, only the bytes beyond it are new.
        pending.extend(payload.get(pending.len()..).unwrap_or_default());

        while let Some(earliest) = self.pending_segments.first_entry()
            && *earliest.key() <= self.delivered_length
        {
            let (offset, segment) = earliest.remove_entry();
            // A retransmission repeats bytes that have already been delivered.
            let repeated_length = (self.delivered_length - offset) as usize;
            let new_bytes = segment.get(repeated_length..).unwrap_or_default();
            self.delivered_length = self.delivered_length.wrapping_add(new_bytes.len() as u32);
            self.decoder.feed(new_bytes, on_export)?;
        }
        Ok(())
    }

    /// Checks, once the stream has ended, that no packet is missing and no export is cut short.
    fn finish(&self) -> Result<()> {
        // A stream that failed has already had its error reported, so it gets no second one.
        let has_failed = matches!(self.decoder, ConnectionDecoder::Failed);
        if !has_failed && !self.pending_segments.is_empty() {
            return Err(UserError::new("some of its packets were missed"));
        }
        match &self.decoder {
            ConnectionDecoder::Grpc(decoder) => decoder.finish(),
            ConnectionDecoder::Http(decoder) => decoder.finish(),
            ConnectionDecoder::Undecided(_) | ConnectionDecoder::Failed => Ok(()),
        }
    }
}

/// The two addresses that identify a TCP connection.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TcpEndpoints {
    client: SocketAddr,
    server: SocketAddr,
}

/// The state of every TCP connection in one guest, and the errors found in them so far.
#[derive(Default)]
pub struct TcpReassembler {
    streams: HashMap<TcpEndpoints, ReassembledTcpStream>,
    report: TapErrorReport,
}

impl TcpReassembler {
    /// Processes one IP packet that carries TCP, and calls `on_export` for each export that it
    /// completes. A packet that cannot be parsed is ignored.
    pub fn add_packet(&mut self, packet: &[u8], on_export: &impl Fn(OtlpExport)) {
        let Ok(ip) = IpSlice::from_slice(packet) else {
            return;
        };
        let Ok(tcp) = TcpSlice::from_slice(ip.payload().payload) else {
            return;
        };
        let source = SocketAddr::new(ip.source_addr(), tcp.source_port());
        let destination = SocketAddr::new(ip.destination_addr(), tcp.destination_port());
        let if_sent_by_client = TcpEndpoints {
            client: source,
            server: destination,
        };
        let if_sent_by_server = TcpEndpoints {
            client: destination,
            server: source,
        };

        if tcp.syn() && tcp.ack() {
            // The server is accepting, so earlier refusals only meant that it was still starting.
            self.report.refused_addresses.remove(&source.to_string());
            return;
        }
        if tcp.syn() {
            self.open_stream(if_sent_by_client, tcp.sequence_number());
            return;
        }

        // A closed port answers a connection attempt with a reset that has sequence number zero.
        let is_refusal = tcp.rst() && tcp.sequence_number() == 0;
        if is_refusal && self.streams.remove(&if_sent_by_server).is_some() {
            self.report.refused_addresses.insert(source.to_string());
            return;
        }

        if !tcp.payload().is_empty()
            && let Some(stream) = self.streams.get_mut(&if_sent_by_client)
            && let Err(error) = stream.add_segment(tcp.sequence_number(), tcp.payload(), on_export)
        {
            stream.decoder = ConnectionDecoder::Failed;
            self.record_error(destination, error);
        }
    }

    /// Starts tracking a connection, and finishes any earlier one between the same addresses.
    fn open_stream(&mut self, endpoints: TcpEndpoints, syn_sequence_number: u32) {
        // The SYN packet itself uses up one sequence number.
        let stream = ReassembledTcpStream::new(syn_sequence_number.wrapping_add(1));
        if let Some(earlier_stream) = self.streams.insert(endpoints, stream)
            && let Err(error) = earlier_stream.finish()
        {
            self.record_error(endpoints.server, error);
        }
    }

    /// Stores an error in the report, replacing any earlier one.
    fn record_error(&mut self, server: SocketAddr, error: UserError) {
        let error = error.with_context(format!("cannot read what was sent to {server}"));
        self.report.error = Some(error.what);
    }

    /// Checks that every connection is complete, and returns the errors of the whole capture.
    pub fn finish(mut self) -> TapErrorReport {
        for (endpoints, stream) in std::mem::take(&mut self.streams) {
            if let Err(error) = stream.finish() {
                self.record_error(endpoints.server, error);
            }
        }
        self.report
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::ops::Range;

    use super::*;

    const EXPORT: &[u8] =
        b"POST /v1/logs HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}";
    /// A sequence number that wraps around in the middle of [`EXPORT`].
    const FIRST_SEQUENCE_NUMBER: u32 = u32::MAX - 20;

    /// Sends these ranges of [`EXPORT`] as packets. Returns how many exports were decoded, and the
    /// result of finishing the stream.
    fn reassemble(segments: &[Range<usize>]) -> (usize, Result<()>) {
        let mut stream = ReassembledTcpStream::new(FIRST_SEQUENCE_NUMBER);
        let export_count = Cell::new(0);
        let count_export = |_| export_count.update(|count| count + 1);
        for segment in segments {
            let sequence_number = FIRST_SEQUENCE_NUMBER.wrapping_add(segment.start as u32);
            stream
                .add_segment(sequence_number, &EXPORT[segment.clone()], &count_export)
                .unwrap();
        }
        (export_count.get(), stream.finish())
    }

    #[test]
    fn packets_may_repeat_overlap_and_arrive_out_of_order() {
        let end = EXPORT.len();
        let (export_count, result) = reassemble(&[30..end, 0..10, 0..10, 5..35, 30..end]);
        assert_eq!(export_count, 1);
        assert!(result.is_ok());
    }

    #[test]
    fn a_missing_packet_is_an_error() {
        let (export_count, result) = reassemble(&[0..30, 31..EXPORT.len()]);
        assert_eq!(export_count, 0);
        assert!(result.is_err());
    }
}
