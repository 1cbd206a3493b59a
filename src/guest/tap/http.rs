//! Decodes OpenTelemetry (OTLP) exports from the bytes that a client writes to an HTTP/1
//! connection. An *export* is one request that carries a batch of logs, metrics or traces. We see
//! only a copy of the bytes, and take no part in the connection.

use bytes::{Buf, Bytes, BytesMut};
use httparse::Status;

use super::decode::{self, MAX_EXPORT_BYTES};
use crate::base::error::{Result, UserError};
use crate::format::record::otlp::{OtlpExport, OtlpSignal};

/// The most headers that an export request may have.
const MAX_HEADER_COUNT: usize = 64;
/// The size of the `\r\n` that ends each chunk of a chunked body.
const CRLF_BYTES: usize = 2;

/// What the request line and the headers of an export say about its body.
struct HttpExportHeaders {
    signal: OtlpSignal,
    content_type: String,
    content_encoding: String,
    /// The length of the body in bytes, or `None` if the body uses chunked transfer encoding.
    content_length: Option<usize>,
}

impl HttpExportHeaders {
    /// Extracts the headers of an export. Returns `None` unless the request posts to an OTLP path.
    fn from_request(request: &httparse::Request<'_, '_>) -> Option<Self> {
        if request.method != Some("POST") {
            return None;
        }
        let signal = OtlpSignal::from_url_path(request.path?)?;

        let is_chunked = lowercase_header(request, "transfer-encoding").contains("chunked");
        let content_length = if is_chunked {
            None
        } else {
            // A missing or invalid length is taken to mean an empty body.
            let length = lowercase_header(request, "content-length");
            Some(length.parse().unwrap_or(0))
        };
        Some(Self {
            signal,
            content_type: lowercase_header(request, "content-type"),
            content_encoding: lowercase_header(request, "content-encoding"),
            content_length,
        })
    }
}

/// Returns the value of a header in lower case, or an empty string if the header is absent.
fn lowercase_header(request: &httparse::Request<'_, '_>, name: &str) -> String {
    request
        .headers
        .iter()
        .find(|header| header.name.eq_ignore_ascii_case(name))
        .map(|header| String::from_utf8_lossy(header.value).to_lowercase())
        .unwrap_or_default()
}

/// An incremental decoder for the client-to-server half of one HTTP/1 connection.
///
/// After the first request that is not an export, the rest of the connection is ignored.
#[derive(Default)]
pub struct HttpExportDecoder {
    /// The bytes that have been received and not parsed yet.
    unread: BytesMut,
    /// The headers of the export whose body is still arriving, if there is one.
    pending_headers: Option<HttpExportHeaders>,
    /// The chunks of the current body that have arrived so far, joined together.
    chunked_body: BytesMut,
    /// Whether the connection has carried something other than an export.
    is_ignored: bool,
}

impl HttpExportDecoder {
    /// Consumes the next bytes of the connection, and calls `on_export` for each export that they
    /// complete. An error means that the rest of the connection cannot be decoded.
    pub fn feed(&mut self, bytes: &[u8], on_export: &impl Fn(OtlpExport)) -> Result<()> {
        if self.is_ignored {
            return Ok(());
        }
        self.unread.extend_from_slice(bytes);

        while let Some(headers) = self.pending_headers.take().or_else(|| self.read_headers()) {
            if self.unread.len() + self.chunked_body.len() > MAX_EXPORT_BYTES {
                return Err(UserError::new("a telemetry request is over 64 MiB"));
            }
            let body = match headers.content_length {
                Some(length) => self.read_fixed_length_body(length),
                None => self.read_chunked_body()?,
            };
            let Some(body) = body else {
                self.pending_headers = Some(headers);
                break;
            };

            let export = decode::export_from_http_body(
                headers.signal,
                &headers.content_type,
                &headers.content_encoding,
                body,
            )?;
            on_export(export);
        }
        Ok(())
    }

    /// Consumes the request line and the headers of the next export. Returns `None` if they are
    /// incomplete, or if the request is not an export, in which case the connection is ignored.
    fn read_headers(&mut self) -> Option<HttpExportHeaders> {
        let mut header_slots = [httparse::EMPTY_HEADER; MAX_HEADER_COUNT];
        let mut request = httparse::Request::new(&mut header_slots);
        match request.parse(&self.unread) {
            Ok(Status::Partial) => return None,
            Ok(Status::Complete(parsed_length)) => {
                if let Some(headers) = HttpExportHeaders::from_request(&request) {
                    self.unread.advance(parsed_length);
                    return Some(headers);
                }
            }
            Err(_) => {}
        }

        *self = Self {
            is_ignored: true,
            ..Self::default()
        };
        None
    }

    /// Consumes a body of `length` bytes. Returns `None` until all of it has arrived.
    fn read_fixed_length_body(&mut self, length: usize) -> Option<Bytes> {
        if self.unread.len() < length {
            return None;
        }
        Some(self.unread.split_to(length).freeze())
    }

    /// Consumes the chunks that have arrived. Returns the whole body after the last chunk, and
    /// `None` until then.
    fn read_chunked_body(&mut self) -> Result<Option<Bytes>> {
        loop {
            let size_line = httparse::parse_chunk_size(&self.unread)
                .map_err(|_| UserError::new("an HTTP chunk has no size"))?;
            let Status::Complete((data_start, chunk_size)) = size_line else {
                return Ok(None);
            };
            // The limit keeps an absurd size from overflowing the sum.
            let data_end = data_start + (chunk_size as usize).min(MAX_EXPORT_BYTES);
            if self.unread.len() < data_end + CRLF_BYTES {
                return Ok(None);
            }

            let chunk = self.unread.split_to(data_end + CRLF_BYTES);
            self.chunked_body
                .extend_from_slice(&chunk[data_start..data_end]);
            let is_last_chunk = chunk_size == 0;
            if is_last_chunk {
                return Ok(Some(self.chunked_body.split().freeze()));
            }
        }
    }

    /// Checks, once the connection has ended, that it did not end inside the body of an export.
    pub fn finish(&self) -> Result<()> {
        if self.pending_headers.is_some() {
            return Err(UserError::new(
                "the connection ended in the middle of a telemetry request",
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;

    use super::*;

    /// An export with a fixed-length body, followed by one with a chunked body.
    const TWO_EXPORTS: &[u8] = b"\
        POST /v1/logs HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}\
        POST /v1/traces HTTP/1.1\r\ncontent-type: application/json\r\n\
        transfer-encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n";

    /// Texts that are likely to confuse the parser when they are inserted into a request.
    const CORRUPTIONS: &[&str] = &[
        "",
        "\r\n",
        "0",
        "ffffffffffffff",
        "99999999999999999",
        "-",
        ";",
        "\0",
    ];

    /// Feeds the bytes to a decoder in chunks, and returns the URL path of each export.
    fn decode_export_paths(bytes: &[u8], chunk_size: usize) -> Result<Vec<String>> {
        let mut decoder = HttpExportDecoder::default();
        let paths = RefCell::new(Vec::new());
        for chunk in bytes.chunks(chunk_size) {
            decoder.feed(chunk, &|export| paths.borrow_mut().push(export.path))?;
        }
        decoder.finish()?;
        Ok(paths.into_inner())
    }

    #[test]
    fn exports_are_decoded_however_their_bytes_are_split() {
        for chunk_size in 1..TWO_EXPORTS.len() {
            let paths = decode_export_paths(TWO_EXPORTS, chunk_size).unwrap();
            assert_eq!(paths, ["/v1/logs", "/v1/traces"]);
        }
    }

    #[test]
    fn a_truncated_export_is_an_error() {
        let error = decode_export_paths(&TWO_EXPORTS[..TWO_EXPORTS.len() - 1], 9).unwrap_err();
        assert!(error.what.contains("middle of a telemetry request"));
    }

    #[test]
    fn a_request_that_is_not_an_export_is_ignored() {
        let request = b"POST /v1/messages HTTP/1.1\r\nContent-Length: 9\r\n\r\n{";
        assert!(decode_export_paths(request, 7).unwrap().is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn corrupted_bytes_never_panic_or_add_an_export(
            edits in prop::collection::vec((any::<Index>(), 0..4_usize, select(CORRUPTIONS)), 1..4),
            chunk_size in 1..64_usize,
        ) {
            let mut bytes = TWO_EXPORTS.to_vec();
            for (position, removed_length, inserted) in edits {
                let start = position.index(bytes.len());
                let end = bytes.len().min(start + removed_length);
                bytes.splice(start..end, inserted.bytes());
            }
            prop_assert!(decode_export_paths(&bytes, chunk_size).unwrap_or_default().len() <= 2);
        }
    }
}
