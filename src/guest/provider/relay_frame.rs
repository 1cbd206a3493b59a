//! The wire format between the host and the relay, which is the script `relay.py` in a guest.
//!
//! The byte stream is a sequence of frames. A frame is a channel id (`u32`), a kind (`u8`) and a
//! payload length (`u32`), all big-endian, followed by the payload. A channel is one operation,
//! such as a command or a file transfer, and many channels share the stream.

use std::io;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use serde::Deserialize;
use tokio_util::codec::{Decoder, Encoder};

use crate::base::error::{ErrorContext, Result, UserError};

const HEADER_BYTES: usize = 9;
/// The longest payload that is accepted from a guest. A longer one means a corrupt stream.
const MAX_PAYLOAD_BYTES: usize = 1 << 20;

/// The type of a frame. `relay.py` numbers the same kinds in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub(super) enum RelayFrameKind {
    /// Opens a channel. From the host, the payload is a JSON request. From the guest, it is the id
    /// of the listening channel that has accepted a connection.
    Open,
    /// Carries the channel's data, such as a command's stdin or stdout.
    Data,
    /// Carries a command's stderr.
    Stderr,
    /// Says that the sender will send no more data on the channel.
    Eof,
    /// Ends the channel. From the guest, the payload is a [`RelayClosePayload`].
    Close,
    /// Asks the relay to signal a command's process group. The payload is the signal's number.
    Signal,
    /// Says that the host has read another `FRAMES_PER_CREDIT` data frames (see `relay_link.rs`),
    /// so the relay may send that many more.
    Credit,
}

/// One message on one channel, in either direction.
#[derive(Debug)]
pub(super) struct RelayFrame {
    pub channel_id: u32,
    pub kind: RelayFrameKind,
    pub payload: Bytes,
}

/// The result of an operation, which the relay sends as JSON in the frame that closes its channel.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct RelayClosePayload {
    /// The exit code, if the operation ran a command.
    pub code: Option<i32>,
    /// Whether the requested file does not exist, or nothing listens on the requested port.
    pub missing: bool,
    /// Why the operation failed, if it did.
    error: Option<String>,
}

impl RelayClosePayload {
    /// Parses the payload of a close frame. A failure that it reports is returned as the error.
    pub fn parse(payload: &[u8]) -> Result<Self> {
        let parsed: Self =
            serde_json::from_slice(payload).context("the guest sent a malformed reply")?;
        match parsed.error {
            Some(message) => Err(UserError::new(message)),
            None => Ok(parsed),
        }
    }
}

/// Converts between frames and their bytes on the wire.
pub(super) struct RelayFrameCodec;

impl Decoder for RelayFrameCodec {
    type Item = RelayFrame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<RelayFrame>> {
        let Some(mut header) = buffer.get(..HEADER_BYTES) else {
            return Ok(None);
        };
        let channel_id = header.get_u32();
        let kind = RelayFrameKind::from_repr(header.get_u8()).ok_or(io::ErrorKind::InvalidData)?;
        let payload_length = header.get_u32() as usize;
        if payload_length > MAX_PAYLOAD_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        if buffer.len() < HEADER_BYTES + payload_length {
            return Ok(None);
        }

        buffer.advance(HEADER_BYTES);
        Ok(Some(RelayFrame {
            channel_id,
            kind,
            payload: buffer.split_to(payload_length).freeze(),
        }))
    }
}

impl Encoder<RelayFrame> for RelayFrameCodec {
    type Error = io::Error;

    fn encode(&mut self, frame: RelayFrame, buffer: &mut BytesMut) -> io::Result<()> {
        buffer.put_u32(frame.channel_id);
        buffer.put_u8(frame.kind as u8);
        buffer.put_u32(u32::try_from(frame.payload.len()).map_err(io::Error::other)?);
        buffer.put(frame.payload);
        Ok(())
    }
}
