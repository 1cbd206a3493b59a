//! Putting the loopback's packets together into what each client sent.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddrV4;

use etherparse::{Ipv4HeaderSlice, TcpSlice};

use super::report::TapErrorReport;
use super::{grpc, http};
use crate::base::error::{Result, UserError};
use crate::format::record::otlp::OtlpExport;

/// What a connection carries, as its first bytes show.
enum TappedProtocol {
    Undecided(Vec<u8>),
    Grpc(Box<grpc::GrpcExportDecoder>),
    Http(http::HttpExportDecoder),
    /// Its reading failed, and that has been reported.
    Lost,
}

impl TappedProtocol {
    fn feed(&mut self, bytes: &[u8], export: &impl Fn(OtlpExport)) -> Result<()> {
        match self {
            Self::Grpc(decoder) => decoder.feed(bytes, export),
            Self::Http(decoder) => decoder.feed(bytes, export),
            Self::Lost => Ok(()),
            Self::Undecided(start) => {
                start.extend_from_slice(bytes);
                if start.len() < grpc::PREFACE.len() {
                    return Ok(());
                }
                let start = std::mem::take(start);
                *self = if start.starts_with(grpc::PREFACE) {
                    Self::Grpc(grpc::GrpcExportDecoder::new().into())
                } else {
                    Self::Http(http::HttpExportDecoder::default())
                };
                self.feed(&start, export)
            }
        }
    }
}

/// The client's half of one TCP connection.
struct ReassembledTcpStream {
    /// The sequence number of its first byte.
    origin: u32,
    /// How many bytes have been read, in order.
    read: u32,
    /// Pieces that came before their turn, by their offset.
    early: BTreeMap<u32, Vec<u8>>,
    protocol: TappedProtocol,
}

impl ReassembledTcpStream {
    fn add(&mut self, sequence: u32, payload: &[u8], export: &impl Fn(OtlpExport)) -> Result<()> {
        let piece = self
            .early
            .entry(sequence.wrapping_sub(self.origin))
            .or_default();
        piece.extend(payload.get(piece.len()..).unwrap_or_default());
        while let Some(first) = self
            .early
            .first_entry()
            .filter(|first| *first.key() <= self.read)
        {
            let (offset, piece) = first.remove_entry();
            // A retransmission repeats what has been read.
            let fresh = piece
                .get((self.read - offset) as usize..)
                .unwrap_or_default();
            self.read = self.read.wrapping_add(fresh.len() as u32);
            self.protocol.feed(fresh, export)?;
        }
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        match &self.protocol {
            TappedProtocol::Lost => Ok(()),
            _ if !self.early.is_empty() => Err(UserError::new("some of its packets were missed")),
            TappedProtocol::Grpc(decoder) => decoder.finish(),
            TappedProtocol::Http(decoder) => decoder.finish(),
            TappedProtocol::Undecided(_) => Ok(()),
        }
    }
}

/// All the connections of a guest, by their client and their server.
#[derive(Default)]
pub struct TcpReassembler {
    streams: HashMap<(SocketAddrV4, SocketAddrV4), ReassembledTcpStream>,
    report: TapErrorReport,
}

impl TcpReassembler {
    /// Takes one IPv4 packet that holds TCP.
    pub fn add_packet(&mut self, packet: &[u8], export: &impl Fn(OtlpExport)) {
        let Ok(ip) = Ipv4HeaderSlice::from_slice(packet) else {
            return;
        };
        let Ok(tcp) = TcpSlice::from_slice(&packet[ip.slice().len()..]) else {
            return;
        };
        let from = SocketAddrV4::new(ip.source_addr(), tcp.source_port());
        let to = SocketAddrV4::new(ip.destination_addr(), tcp.destination_port());
        if tcp.syn() && tcp.ack() {
            // What was refused while a server was still starting is no news.
            self.report.refused_addresses.remove(&from.to_string());
        } else if tcp.syn() {
            let protocol = TappedProtocol::Undecided(Vec::new());
            let stream = ReassembledTcpStream {
                origin: tcp.sequence_number().wrapping_add(1),
                read: 0,
                early: BTreeMap::new(),
                protocol,
            };
            if let Some(earlier) = self.streams.insert((from, to), stream) {
                self.note(to, earlier.finish());
            }
        } else if tcp.rst()
            && tcp.sequence_number() == 0
            && self.streams.remove(&(to, from)).is_some()
        {
            self.report.refused_addresses.insert(from.to_string());
        } else if let Some(stream) = self
            .streams
            .get_mut(&(from, to))
            .filter(|_| !tcp.payload().is_empty())
        {
            let added = stream.add(tcp.sequence_number(), tcp.payload(), export);
            if added.is_err() {
                stream.protocol = TappedProtocol::Lost;
            }
            self.note(to, added);
        }
    }

    fn note(&mut self, server: SocketAddrV4, outcome: Result<()>) {
        if let Err(problem) = outcome {
            self.report.error = Some(
                problem
                    .with_context(format!("cannot read what was sent to {server}"))
                    .what,
            );
        }
    }

    pub fn finish(mut self) -> TapErrorReport {
        for ((_, server), stream) in std::mem::take(&mut self.streams) {
            self.note(server, stream.finish());
        }
        self.report
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    const EXPORT: &[u8] =
        b"POST /v1/logs HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}";
    const ORIGIN: u32 = u32::MAX - 20;

    /// How many exports are read from these parts of one, and whether the stream is whole.
    fn read(parts: &[std::ops::Range<usize>]) -> (usize, bool) {
        let mut stream = ReassembledTcpStream {
            origin: ORIGIN,
            read: 0,
            early: BTreeMap::new(),
            protocol: TappedProtocol::Undecided(Vec::new()),
        };
        let exports = Cell::new(0);
        for part in parts {
            stream
                .add(
                    ORIGIN.wrapping_add(part.start as u32),
                    &EXPORT[part.clone()],
                    &|_| exports.update(|n| n + 1),
                )
                .unwrap();
        }
        (exports.get(), stream.finish().is_ok())
    }

    #[test]
    fn packets_may_repeat_overlap_and_overtake_but_not_go_missing() {
        let end = EXPORT.len();
        assert_eq!(read(&[30..end, 0..10, 0..10, 5..35, 30..end]), (1, true));
        assert_eq!(read(&[0..30, 31..end]), (0, false));
    }
}
