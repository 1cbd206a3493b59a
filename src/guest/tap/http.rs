//! Reading OTLP exports off the client's half of an HTTP/1 connection.

use bytes::{Buf, Bytes, BytesMut};
use httparse::Status;

use super::decode::{self, MAX_EXPORT_BYTES};
use crate::base::error::{Result, UserError};
use crate::format::record::otlp::{OtlpExport, OtlpSignal};

/// What the head of an export says of its body.
struct HttpExportHeaders {
    signal: OtlpSignal,
    content_type: String,
    encoding: String,
    /// `None` if it comes in chunks.
    length: Option<usize>,
}

/// One connection. It is given up at the first request that is no export.
#[derive(Default)]
pub struct HttpExportDecoder {
    unread: BytesMut,
    head: Option<HttpExportHeaders>,
    chunks: BytesMut,
    is_foreign: bool,
}

impl HttpExportDecoder {
    pub fn feed(&mut self, bytes: &[u8], export: &impl Fn(OtlpExport)) -> Result<()> {
        if !self.is_foreign {
            self.unread.extend_from_slice(bytes);
        }
        while let Some(head) = self.head.take().or_else(|| self.read_head()) {
            if self.unread.len() + self.chunks.len() > MAX_EXPORT_BYTES {
                return Err(UserError::new("an export is over 64 MiB"));
            }
            let Some(body) = self.read_body(head.length)? else {
                self.head = Some(head);
                break;
            };
            export(decode::export_from_http_body(
                head.signal,
                &head.content_type,
                &head.encoding,
                body,
            )?);
        }
        Ok(())
    }

    fn read_head(&mut self) -> Option<HttpExportHeaders> {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        let parsed = request.parse(&self.unread);
        let signal = request
            .path
            .and_then(OtlpSignal::from_url_path)
            .filter(|_| request.method == Some("POST"));
        let header = |name: &str| {
            let found = request
                .headers
                .iter()
                .find(|header| header.name.eq_ignore_ascii_case(name));
            found
                .map(|header| String::from_utf8_lossy(header.value).to_lowercase())
                .unwrap_or_default()
        };
        match (parsed, signal) {
            (Ok(Status::Partial), _) => None,
            (Ok(Status::Complete(size)), Some(signal)) => {
                let length = (!header("transfer-encoding").contains("chunked"))
                    .then(|| header("content-length").parse().unwrap_or(0));
                let head = HttpExportHeaders {
                    signal,
                    content_type: header("content-type"),
                    encoding: header("content-encoding"),
                    length,
                };
                self.unread.advance(size);
                Some(head)
            }
            _ => {
                *self = Self {
                    is_foreign: true,
                    ..Self::default()
                };
                None
            }
        }
    }

    /// `None` until all of it is there.
    fn read_body(&mut self, length: Option<usize>) -> Result<Option<Bytes>> {
        if let Some(length) = length {
            return Ok((self.unread.len() >= length).then(|| self.unread.split_to(length).freeze()));
        }
        loop {
            let parsed = httparse::parse_chunk_size(&self.unread)
                .map_err(|_| UserError::new("a chunk has no size"))?;
            let Status::Complete((start, size)) = parsed else {
                return Ok(None);
            };
            let end = start + (size as usize).min(MAX_EXPORT_BYTES);
            // Each chunk ends in a line end, and the last is empty.
            if self.unread.len() < end + 2 {
                return Ok(None);
            }
            self.chunks
                .extend_from_slice(&self.unread.split_to(end + 2)[start..end]);
            if size == 0 {
                return Ok(Some(self.chunks.split().freeze()));
            }
        }
    }

    pub fn finish(&self) -> Result<()> {
        if self.head.is_some() {
            Err(UserError::new("it ended in the middle of an export"))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;

    const TWO: &str = "POST /v1/logs HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}\
        POST /v1/traces HTTP/1.1\r\ncontent-type: application/json\r\ntransfer-encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n";

    fn paths(bytes: &[u8], piece: usize) -> Result<Vec<String>> {
        let (mut decoder, paths) = (HttpExportDecoder::default(), RefCell::new(Vec::new()));
        bytes.chunks(piece).try_for_each(|piece| {
            decoder.feed(piece, &|export| paths.borrow_mut().push(export.path))
        })?;
        decoder.finish().map(|()| paths.into_inner())
    }

    #[test]
    fn exports_are_read_however_they_are_split_and_other_requests_are_not() {
        for piece in 1..TWO.len() {
            assert_eq!(
                paths(TWO.as_bytes(), piece).unwrap(),
                ["/v1/logs", "/v1/traces"]
            );
        }
        assert!(
            paths(&TWO.as_bytes()[..TWO.len() - 1], 9)
                .unwrap_err()
                .what
                .contains("middle of an export")
        );
        assert_eq!(
            paths(
                b"POST /v1/messages HTTP/1.1\r\nContent-Length: 9\r\n\r\n{",
                7
            )
            .unwrap(),
            [""; 0]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn damage_never_panics_or_invents_an_export(
            splices in prop::collection::vec((any::<Index>(), 0..4_usize, select(vec!["", "\r\n", "0", "ffffffffffffff", "99999999999999999", "-", ";", "\0"])), 1..4),
            piece in 1..64_usize,
        ) {
            let mut bytes = TWO.as_bytes().to_vec();
            for (place, length, text) in splices {
                let start = place.index(bytes.len());
                bytes.splice(start..bytes.len().min(start + length), text.bytes());
            }
            prop_assert!(paths(&bytes, piece).unwrap_or_default().len() <= 2);
        }
    }
}
