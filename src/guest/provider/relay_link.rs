//! Many channels over the one byte stream that a provider opens to `relay.py`.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;
use tokio_util::codec::{Decoder, Encoder, FramedRead, FramedWrite};
use tokio_util::task::AbortOnDropHandle;

use crate::base::error::{ErrorContext, Result, UserError};

/// The program at the guest's end. Run it with [`RELAY_COMMAND`] and its path, or `-c` and itself.
pub const RELAY_SOURCE: &str = include_str!("relay.py");
pub const RELAY_COMMAND: [&str; 3] = ["/usr/bin/python3", "-I", "-S"];

const HEADER: usize = 9;
const CHUNK: usize = 1 << 16;
const LARGEST_FRAME: usize = 1 << 20;
const QUEUE: usize = 256;
/// The relay sends no more frames of one channel's data than this before we say that we have read some. So a channel
/// that nobody reads holds up its own sender, and no other. `relay.py` has the same two numbers.
const WINDOW: usize = 512;
const FRAMES_PER_CREDIT: usize = 128;

/// What a frame is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub(super) enum RelayFrameKind {
    Open,
    Data,
    Stderr,
    Eof,
    Close,
    Signal,
    /// The host has read [`FRAMES_PER_CREDIT`] more frames.
    Credit,
}

/// One message on one channel.
#[derive(Debug)]
pub(super) struct RelayFrame {
    channel: u32,
    pub kind: RelayFrameKind,
    pub payload: Bytes,
}

/// How the guest ended a channel.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct RelayClosePayload {
    pub code: Option<i32>,
    /// There is no such file, or nothing listens on that port.
    pub missing: bool,
    error: Option<String>,
}

impl RelayClosePayload {
    pub fn parse(payload: &[u8]) -> Result<Self> {
        let ending: Self =
            serde_json::from_slice(payload).context("the guest sent a broken reply")?;
        match ending.error {
            Some(error) => Err(UserError::new(error)),
            None => Ok(ending),
        }
    }
}

/// Frames to bytes and back.
struct RelayFrameCodec;

impl Decoder for RelayFrameCodec {
    type Item = RelayFrame;
    type Error = std::io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> std::io::Result<Option<RelayFrame>> {
        let Some(mut header) = buffer.get(..HEADER) else {
            return Ok(None);
        };
        let (channel, kind, length) =
            (header.get_u32(), header.get_u8(), header.get_u32() as usize);
        let kind = RelayFrameKind::from_repr(kind)
            .filter(|_| length <= LARGEST_FRAME)
            .ok_or(std::io::ErrorKind::InvalidData)?;
        if buffer.len() < HEADER + length {
            return Ok(None);
        }
        buffer.advance(HEADER);
        Ok(Some(RelayFrame {
            channel,
            kind,
            payload: buffer.split_to(length).freeze(),
        }))
    }
}

impl Encoder<RelayFrame> for RelayFrameCodec {
    type Error = std::io::Error;

    fn encode(&mut self, frame: RelayFrame, buffer: &mut BytesMut) -> std::io::Result<()> {
        buffer.put_u32(frame.channel);
        buffer.put_u8(frame.kind as u8);
        buffer.put_u32(u32::try_from(frame.payload.len()).map_err(std::io::Error::other)?);
        buffer.put(frame.payload);
        Ok(())
    }
}

/// Where arriving frames go.
#[derive(Default)]
struct RelayRoutingTable {
    channels: HashMap<u32, mpsc::Sender<RelayFrame>>,
    listeners: HashMap<u32, mpsc::Sender<RelayChannel>>,
    closed: bool,
}

/// What all channels of a link share.
#[derive(Clone)]
struct RelayMultiplexer {
    outgoing: mpsc::Sender<RelayFrame>,
    routes: Arc<Mutex<RelayRoutingTable>>,
}

impl RelayMultiplexer {
    fn routes(&self) -> MutexGuard<'_, RelayRoutingTable> {
        self.routes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn channel(&self, number: u32) -> RelayChannel {
        // The end of the data and the end of the channel need no credit.
        let (sender, incoming) = mpsc::channel(WINDOW + 2);
        let mut routes = self.routes();
        if !routes.closed {
            routes.channels.insert(number, sender);
        }
        RelayChannel {
            writer: RelayChannelWriter {
                number,
                wire: self.clone(),
            },
            incoming,
            read: 0,
        }
    }

    async fn deliver(&self, frame: RelayFrame) {
        if frame.kind == RelayFrameKind::Open {
            let listener = frame
                .payload
                .as_ref()
                .try_into()
                .map(u32::from_be_bytes)
                .unwrap_or_default();
            let listener = self.routes().listeners.get(&listener).cloned();
            let channel = self.channel(frame.channel);
            if let Some(listener) = listener {
                let _ = listener.send(channel).await;
            }
            return;
        }
        let receiver = match frame.kind {
            RelayFrameKind::Close => self.routes().channels.remove(&frame.channel),
            _ => self.routes().channels.get(&frame.channel).cloned(),
        };
        if let Some(receiver) = receiver {
            let _ = receiver.send(frame).await;
        }
    }

    fn hang_up(&self) {
        let ended = std::mem::replace(
            &mut *self.routes(),
            RelayRoutingTable {
                closed: true,
                ..RelayRoutingTable::default()
            },
        );
        // Outside the lock: a queued channel takes it when dropped.
        drop(ended);
    }
}

fn gone() -> UserError {
    UserError::new("the guest went away")
}

/// Dropping it closes the stream, which ends the relay.
pub(super) struct RelayLink {
    wire: RelayMultiplexer,
    next_channel: AtomicU32,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl RelayLink {
    /// Returns once the relay has greeted us.
    pub async fn connect(
        from_guest: impl AsyncRead + Send + Unpin + 'static,
        to_guest: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self> {
        let mut frames = FramedRead::with_capacity(from_guest, RelayFrameCodec, 2 * CHUNK);
        if !matches!(
            frames.next().await,
            Some(Ok(RelayFrame {
                channel: 0,
                kind: RelayFrameKind::Close,
                ..
            }))
        ) {
            return Err(UserError::new("the guest did not start"));
        }
        let (outgoing, mut queue) = mpsc::channel(QUEUE);
        let wire = RelayMultiplexer {
            outgoing,
            routes: Arc::default(),
        };
        let (reading, writing) = (wire.clone(), wire.clone());
        let reader = tokio::spawn(async move {
            while let Some(Ok(frame)) = frames.next().await {
                reading.deliver(frame).await;
            }
            reading.hang_up();
        });
        let writer = tokio::spawn(async move {
            let mut queued =
                futures_util::stream::poll_fn(|context| queue.poll_recv(context)).map(Ok);
            let _ = FramedWrite::new(to_guest, RelayFrameCodec)
                .send_all(&mut queued)
                .await;
            writing.hang_up();
        });
        Ok(Self {
            wire,
            next_channel: AtomicU32::new(1),
            _tasks: [reader, writer].map(AbortOnDropHandle::new),
        })
    }

    fn channel(&self) -> RelayChannel {
        self.wire
            .channel(self.next_channel.fetch_add(2, Ordering::Relaxed))
    }

    pub async fn open_channel(&self, request: &impl Serialize) -> Result<RelayChannel> {
        self.channel().request(request).await
    }

    /// Like [`Self::open`], for a request whose connections arrive as channels of their own.
    pub async fn listen(
        &self,
        request: &impl Serialize,
    ) -> Result<(RelayChannel, mpsc::Receiver<RelayChannel>)> {
        let channel = self.channel();
        let (sender, connections) = mpsc::channel(QUEUE);
        self.wire
            .routes()
            .listeners
            .insert(channel.writer.number, sender);
        Ok((channel.request(request).await?, connections))
    }
}

impl Drop for RelayLink {
    fn drop(&mut self) {
        self.wire.hang_up();
    }
}

/// The sending half of a channel.
#[derive(Clone)]
pub struct RelayChannelWriter {
    number: u32,
    wire: RelayMultiplexer,
}

impl RelayChannelWriter {
    pub(super) async fn send_frame(&self, kind: RelayFrameKind, payload: Bytes) -> Result<()> {
        self.wire
            .outgoing
            .send(RelayFrame {
                channel: self.number,
                kind,
                payload,
            })
            .await
            .map_err(|_| gone())
    }

    pub async fn write(&self, data: &[u8]) -> Result<()> {
        for chunk in data.chunks(CHUNK) {
            self.send_frame(RelayFrameKind::Data, Bytes::copy_from_slice(chunk))
                .await?;
        }
        Ok(())
    }

    /// Says that nothing more will be written.
    pub async fn send_eof(&self) -> Result<()> {
        self.send_frame(RelayFrameKind::Eof, Bytes::new()).await
    }
}

/// Dropping it stops whatever the guest does for it.
pub(super) struct RelayChannel {
    pub writer: RelayChannelWriter,
    incoming: mpsc::Receiver<RelayFrame>,
    /// Frames read since the last credit.
    read: usize,
}

impl RelayChannel {
    async fn request(self, request: &impl Serialize) -> Result<Self> {
        self.writer
            .send_frame(
                RelayFrameKind::Open,
                serde_json::to_vec(request)
                    .context("cannot encode a request")?
                    .into(),
            )
            .await?;
        Ok(self)
    }

    pub async fn next_frame(&mut self) -> Result<RelayFrame> {
        if self.read == FRAMES_PER_CREDIT {
            // What has already arrived can be read even if the guest is gone.
            let _ = self
                .writer
                .send_frame(RelayFrameKind::Credit, Bytes::new())
                .await;
            self.read = 0;
        }
        let frame = self.incoming.recv().await.ok_or_else(gone)?;
        self.read += usize::from(matches!(
            frame.kind,
            RelayFrameKind::Data | RelayFrameKind::Stderr
        ));
        Ok(frame)
    }

    /// Waits for the guest's word that a port is bound or connected.
    pub async fn wait_until_ready(&mut self) -> Result<()> {
        let frame = self.next_frame().await?;
        if frame.kind == RelayFrameKind::Close {
            RelayClosePayload::parse(&frame.payload).and(Err(gone()))
        } else {
            Ok(())
        }
    }

    /// The channel as a socket.
    pub fn into_stream(mut self) -> DuplexStream {
        let (ours, theirs) = tokio::io::duplex(CHUNK);
        let (mut read, mut write) = tokio::io::split(ours);
        let input = self.writer.clone();
        tokio::spawn(async move {
            let downward = async {
                let mut buffer = vec![0; CHUNK];
                while let Ok(length @ 1..) = read.read(&mut buffer).await {
                    input.write(&buffer[..length]).await?;
                }
                input.send_eof().await?;
                std::future::pending::<Result<()>>().await
            };
            let upward = async {
                while let Ok(frame) = self.next_frame().await {
                    let _ = match frame.kind {
                        RelayFrameKind::Data => write.write_all(&frame.payload).await,
                        _ => write.shutdown().await,
                    };
                }
            };
            tokio::select! {
                _ = downward => {}
                () = upward => {}
            }
        });
        theirs
    }
}

impl Drop for RelayChannel {
    fn drop(&mut self) {
        let RelayChannelWriter { number, wire } = &self.writer;
        if wire.routes().channels.remove(number).is_none() {
            return;
        }
        let frame = RelayFrame {
            channel: *number,
            kind: RelayFrameKind::Close,
            payload: Bytes::new(),
        };
        if let Err(mpsc::error::TrySendError::Full(frame)) = wire.outgoing.try_send(frame)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let outgoing = wire.outgoing.clone();
            runtime.spawn(async move { outgoing.send(frame).await });
        }
    }
}
