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

use crate::base::problem::{Context, Problem, Result};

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
pub(super) enum Kind {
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
pub(super) struct Frame {
    channel: u32,
    pub kind: Kind,
    pub payload: Bytes,
}

/// How the guest ended a channel.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Ending {
    pub code: Option<i32>,
    /// There is no such file, or nothing listens on that port.
    pub missing: bool,
    error: Option<String>,
}

impl Ending {
    pub fn parse(payload: &[u8]) -> Result<Self> {
        let ending: Self =
            serde_json::from_slice(payload).context("the guest sent a broken reply")?;
        match ending.error {
            Some(error) => Err(Problem::new(error)),
            None => Ok(ending),
        }
    }
}

/// Frames to bytes and back.
struct Framing;

impl Decoder for Framing {
    type Item = Frame;
    type Error = std::io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> std::io::Result<Option<Frame>> {
        let Some(mut header) = buffer.get(..HEADER) else {
            return Ok(None);
        };
        let (channel, kind, length) =
            (header.get_u32(), header.get_u8(), header.get_u32() as usize);
        let kind = Kind::from_repr(kind)
            .filter(|_| length <= LARGEST_FRAME)
            .ok_or(std::io::ErrorKind::InvalidData)?;
        if buffer.len() < HEADER + length {
            return Ok(None);
        }
        buffer.advance(HEADER);
        Ok(Some(Frame {
            channel,
            kind,
            payload: buffer.split_to(length).freeze(),
        }))
    }
}

impl Encoder<Frame> for Framing {
    type Error = std::io::Error;

    fn encode(&mut self, frame: Frame, buffer: &mut BytesMut) -> std::io::Result<()> {
        buffer.put_u32(frame.channel);
        buffer.put_u8(frame.kind as u8);
        buffer.put_u32(u32::try_from(frame.payload.len()).map_err(std::io::Error::other)?);
        buffer.put(frame.payload);
        Ok(())
    }
}

/// Where arriving frames go.
#[derive(Default)]
struct Routes {
    channels: HashMap<u32, mpsc::Sender<Frame>>,
    listeners: HashMap<u32, mpsc::Sender<Channel>>,
    closed: bool,
}

/// What all channels of a link share.
#[derive(Clone)]
struct Wire {
    outgoing: mpsc::Sender<Frame>,
    routes: Arc<Mutex<Routes>>,
}

impl Wire {
    fn routes(&self) -> MutexGuard<'_, Routes> {
        self.routes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn channel(&self, number: u32) -> Channel {
        // The end of the data and the end of the channel need no credit.
        let (sender, incoming) = mpsc::channel(WINDOW + 2);
        let mut routes = self.routes();
        if !routes.closed {
            routes.channels.insert(number, sender);
        }
        Channel {
            input: Input {
                number,
                wire: self.clone(),
            },
            incoming,
            read: 0,
        }
    }

    async fn deliver(&self, frame: Frame) {
        if frame.kind == Kind::Open {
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
            Kind::Close => self.routes().channels.remove(&frame.channel),
            _ => self.routes().channels.get(&frame.channel).cloned(),
        };
        if let Some(receiver) = receiver {
            let _ = receiver.send(frame).await;
        }
    }

    fn hang_up(&self) {
        let ended = std::mem::replace(
            &mut *self.routes(),
            Routes {
                closed: true,
                ..Routes::default()
            },
        );
        // Outside the lock: a queued channel takes it when dropped.
        drop(ended);
    }
}

fn gone() -> Problem {
    Problem::new("the guest went away")
}

/// Dropping it closes the stream, which ends the relay.
pub(super) struct Link {
    wire: Wire,
    next_channel: AtomicU32,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl Link {
    /// Returns once the relay has greeted us.
    pub async fn connect(
        from_guest: impl AsyncRead + Send + Unpin + 'static,
        to_guest: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self> {
        let mut frames = FramedRead::with_capacity(from_guest, Framing, 2 * CHUNK);
        if !matches!(
            frames.next().await,
            Some(Ok(Frame {
                channel: 0,
                kind: Kind::Close,
                ..
            }))
        ) {
            return Err(Problem::new("the guest did not start"));
        }
        let (outgoing, mut queue) = mpsc::channel(QUEUE);
        let wire = Wire {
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
            let _ = FramedWrite::new(to_guest, Framing)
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

    fn channel(&self) -> Channel {
        self.wire
            .channel(self.next_channel.fetch_add(2, Ordering::Relaxed))
    }

    pub async fn open(&self, request: &impl Serialize) -> Result<Channel> {
        self.channel().request(request).await
    }

    /// Like [`Self::open`], for a request whose connections arrive as channels of their own.
    pub async fn listen(
        &self,
        request: &impl Serialize,
    ) -> Result<(Channel, mpsc::Receiver<Channel>)> {
        let channel = self.channel();
        let (sender, connections) = mpsc::channel(QUEUE);
        self.wire
            .routes()
            .listeners
            .insert(channel.input.number, sender);
        Ok((channel.request(request).await?, connections))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.wire.hang_up();
    }
}

/// The sending half of a channel.
#[derive(Clone)]
pub struct Input {
    number: u32,
    wire: Wire,
}

impl Input {
    pub(super) async fn send(&self, kind: Kind, payload: Bytes) -> Result<()> {
        self.wire
            .outgoing
            .send(Frame {
                channel: self.number,
                kind,
                payload,
            })
            .await
            .map_err(|_| gone())
    }

    pub async fn write(&self, data: &[u8]) -> Result<()> {
        for chunk in data.chunks(CHUNK) {
            self.send(Kind::Data, Bytes::copy_from_slice(chunk)).await?;
        }
        Ok(())
    }

    /// Says that nothing more will be written.
    pub async fn finish(&self) -> Result<()> {
        self.send(Kind::Eof, Bytes::new()).await
    }
}

/// Dropping it stops whatever the guest does for it.
pub(super) struct Channel {
    pub input: Input,
    incoming: mpsc::Receiver<Frame>,
    /// Frames read since the last credit.
    read: usize,
}

impl Channel {
    async fn request(self, request: &impl Serialize) -> Result<Self> {
        self.input
            .send(
                Kind::Open,
                serde_json::to_vec(request)
                    .context("cannot encode a request")?
                    .into(),
            )
            .await?;
        Ok(self)
    }

    pub async fn next(&mut self) -> Result<Frame> {
        if self.read == FRAMES_PER_CREDIT {
            // What has already arrived can be read even if the guest is gone.
            let _ = self.input.send(Kind::Credit, Bytes::new()).await;
            self.read = 0;
        }
        let frame = self.incoming.recv().await.ok_or_else(gone)?;
        self.read += usize::from(matches!(frame.kind, Kind::Data | Kind::Stderr));
        Ok(frame)
    }

    /// Waits for the guest's word that a port is bound or connected.
    pub async fn ready(&mut self) -> Result<()> {
        let frame = self.next().await?;
        if frame.kind == Kind::Close {
            Ending::parse(&frame.payload).and(Err(gone()))
        } else {
            Ok(())
        }
    }

    /// The channel as a socket.
    pub fn into_stream(mut self) -> DuplexStream {
        let (ours, theirs) = tokio::io::duplex(CHUNK);
        let (mut read, mut write) = tokio::io::split(ours);
        let input = self.input.clone();
        tokio::spawn(async move {
            let downward = async {
                let mut buffer = vec![0; CHUNK];
                while let Ok(length @ 1..) = read.read(&mut buffer).await {
                    input.write(&buffer[..length]).await?;
                }
                input.finish().await?;
                std::future::pending::<Result<()>>().await
            };
            let upward = async {
                while let Ok(frame) = self.next().await {
                    let _ = match frame.kind {
                        Kind::Data => write.write_all(&frame.payload).await,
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

impl Drop for Channel {
    fn drop(&mut self) {
        let Input { number, wire } = &self.input;
        if wire.routes().channels.remove(number).is_none() {
            return;
        }
        let frame = Frame {
            channel: *number,
            kind: Kind::Close,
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
