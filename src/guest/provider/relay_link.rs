//! Multiplexes many channels over the link: the one byte stream that a provider opens to the relay,
//! which is the script `relay.py` in a guest.
//!
//! Each command, file transfer and forwarded connection has a channel of its own. Flow control is
//! per channel, so a channel that nobody reads blocks its own sender and no other. The relay sends
//! only a limited number of data frames ahead, and the host allows more by sending a *credit* frame
//! as it reads them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::TrySendError;
use tokio_util::codec::{FramedRead, FramedWrite};
use tokio_util::task::AbortOnDropHandle;

use super::relay_frame::{RelayClosePayload, RelayFrame, RelayFrameCodec, RelayFrameKind};
use crate::base::error::{ErrorContext, Result, UserError};

/// The source code of the relay.
pub const RELAY_SOURCE: &str = include_str!("relay.py");
/// The Python interpreter and flags that run the relay. `-I` ignores the user's Python settings,
/// and `-S` skips site packages. Append the path of a script, or `-c` and its source code.
pub const GUEST_PYTHON_COMMAND: [&str; 3] = ["/usr/bin/python3", "-I", "-S"];

/// The most data that the host puts in one frame.
const CHUNK_BYTES: usize = 1 << 16;
/// The capacity of the queue of outgoing frames, and of each listener's queue of connections.
const QUEUE_CAPACITY: usize = 256;
/// How many data frames the relay sends on one channel before it waits for a credit frame.
/// `relay.py` has the same number.
const WINDOW_FRAMES: usize = 512;
/// How many data frames each credit frame acknowledges. `relay.py` has the same number.
const FRAMES_PER_CREDIT: usize = 128;
/// The relay announces that it has started, which is called its greeting, by closing the channel
/// with this id.
const GREETING_CHANNEL_ID: u32 = 0;

/// The destinations of the frames that arrive from the guest.
#[derive(Default)]
struct RelayRoutingTable {
    /// The queue of incoming frames of each open channel, by the channel's id.
    channels: HashMap<u32, mpsc::Sender<RelayFrame>>,
    /// The queue of new connections of each listening channel, by the channel's id.
    listeners: HashMap<u32, mpsc::Sender<RelayChannel>>,
    /// Whether the link has ended, after which no channel is added.
    is_closed: bool,
}

/// The state that all channels of one link share. A clone refers to the same link.
#[derive(Clone)]
struct RelayMultiplexer {
    /// The queue of frames that wait to be written to the guest.
    outgoing: mpsc::Sender<RelayFrame>,
    routes: Arc<Mutex<RelayRoutingTable>>,
}

impl RelayMultiplexer {
    fn lock_routes(&self) -> MutexGuard<'_, RelayRoutingTable> {
        self.routes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Creates the host's end of a channel. If the link has ended, reading from it fails at once.
    fn register_channel(&self, channel_id: u32) -> RelayChannel {
        // The two extra places are for the EOF and close frames, which need no credit.
        let (sender, incoming) = mpsc::channel(WINDOW_FRAMES + 2);
        let mut routes = self.lock_routes();
        if !routes.is_closed {
            routes.channels.insert(channel_id, sender);
        }
        RelayChannel {
            writer: RelayChannelWriter {
                channel_id,
                multiplexer: self.clone(),
            },
            incoming,
            frames_since_credit: 0,
        }
    }

    /// Routes each frame from the guest until the stream ends or is corrupt, then ends the link.
    async fn read_frames(self, mut frames: FramedRead<impl AsyncRead + Unpin, RelayFrameCodec>) {
        while let Some(Ok(frame)) = frames.next().await {
            self.route_frame(frame).await;
        }
        self.close_all_channels();
    }

    /// Writes each queued frame to the guest until a write fails, then ends the link.
    async fn write_frames(
        self,
        mut queue: mpsc::Receiver<RelayFrame>,
        to_guest: impl AsyncWrite + Unpin,
    ) {
        let mut frames = futures_util::stream::poll_fn(|context| queue.poll_recv(context)).map(Ok);
        let _ = FramedWrite::new(to_guest, RelayFrameCodec)
            .send_all(&mut frames)
            .await;
        self.close_all_channels();
    }

    /// Passes a frame from the guest to its channel. A frame for an unknown channel is discarded.
    async fn route_frame(&self, frame: RelayFrame) {
        let destination = match frame.kind {
            RelayFrameKind::Open => return self.accept_connection(frame).await,
            RelayFrameKind::Close => self.lock_routes().channels.remove(&frame.channel_id),
            _ => self.lock_routes().channels.get(&frame.channel_id).cloned(),
        };
        if let Some(destination) = destination {
            // This fails only if the channel has just been dropped, so nobody wants the frame.
            let _ = destination.send(frame).await;
        }
    }

    /// Passes a channel that the guest has opened to the listener that the frame names. If there is
    /// no such listener, the channel is dropped, which closes it.
    async fn accept_connection(&self, open_frame: RelayFrame) {
        // A malformed id becomes 0, which is never the id of a listener.
        let id_bytes = open_frame.payload.as_ref().try_into();
        let listener_id = id_bytes.map(u32::from_be_bytes).unwrap_or_default();
        let listener = self.lock_routes().listeners.get(&listener_id).cloned();

        let channel = self.register_channel(open_frame.channel_id);
        if let Some(listener) = listener {
            let _ = listener.send(channel).await;
        }
    }

    /// Marks the link as ended, which wakes everything that waits on a channel or a listener.
    fn close_all_channels(&self) {
        let closed_table = RelayRoutingTable {
            is_closed: true,
            ..RelayRoutingTable::default()
        };
        let old_table = std::mem::replace(&mut *self.lock_routes(), closed_table);
        // This must happen outside the lock, because dropping a queued channel takes the lock.
        drop(old_table);
    }
}

fn guest_gone_error() -> UserError {
    UserError::new("lost the connection to the guest")
}

/// The host's end of the byte stream to a guest's relay. Dropping it closes the stream, which makes
/// the relay exit.
pub(super) struct RelayLink {
    multiplexer: RelayMultiplexer,
    /// The id for the next channel that the host opens. The host uses odd ids, and the guest even.
    next_channel_id: AtomicU32,
    _reader_task: AbortOnDropHandle<()>,
    _writer_task: AbortOnDropHandle<()>,
}

impl RelayLink {
    /// Waits for the relay's greeting, and then starts the tasks that read and write frames.
    pub async fn connect(
        from_guest: impl AsyncRead + Send + Unpin + 'static,
        to_guest: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self> {
        let mut frames = FramedRead::with_capacity(from_guest, RelayFrameCodec, 2 * CHUNK_BYTES);
        let has_greeted = matches!(
            frames.next().await,
            Some(Ok(RelayFrame {
                channel_id: GREETING_CHANNEL_ID,
                kind: RelayFrameKind::Close,
                ..
            }))
        );
        if !has_greeted {
            return Err(UserError::new("the guest did not start"));
        }

        let (outgoing, queue) = mpsc::channel(QUEUE_CAPACITY);
        let multiplexer = RelayMultiplexer {
            outgoing,
            routes: Arc::default(),
        };
        let reader_task = tokio::spawn(multiplexer.clone().read_frames(frames));
        let writer_task = tokio::spawn(multiplexer.clone().write_frames(queue, to_guest));
        Ok(Self {
            multiplexer,
            next_channel_id: AtomicU32::new(1),
            _reader_task: AbortOnDropHandle::new(reader_task),
            _writer_task: AbortOnDropHandle::new(writer_task),
        })
    }

    /// Opens a channel and sends `request` on it, without waiting for a reply.
    pub async fn open_channel(&self, request: &impl Serialize) -> Result<RelayChannel> {
        let channel = self.allocate_channel();
        channel.send_request(request).await?;
        Ok(channel)
    }

    /// Opens a channel for a request to listen on a port. Returns that channel, and the queue on
    /// which each accepted connection arrives as a channel of its own.
    pub async fn open_listener(
        &self,
        request: &impl Serialize,
    ) -> Result<(RelayChannel, mpsc::Receiver<RelayChannel>)> {
        let channel = self.allocate_channel();
        let (sender, connections) = mpsc::channel(QUEUE_CAPACITY);
        self.multiplexer
            .lock_routes()
            .listeners
            .insert(channel.writer.channel_id, sender);

        channel.send_request(request).await?;
        Ok((channel, connections))
    }

    fn allocate_channel(&self) -> RelayChannel {
        // Adding 2 keeps the id odd, so that it cannot clash with one that the guest chooses.
        let channel_id = self.next_channel_id.fetch_add(2, Ordering::Relaxed);
        self.multiplexer.register_channel(channel_id)
    }
}

impl Drop for RelayLink {
    fn drop(&mut self) {
        self.multiplexer.close_all_channels();
    }
}

/// The half of a channel that sends to the guest. Its methods fail only when the guest is gone.
#[derive(Clone)]
pub struct RelayChannelWriter {
    channel_id: u32,
    multiplexer: RelayMultiplexer,
}

impl RelayChannelWriter {
    /// Queues one frame for the guest, waiting if the queue is full.
    pub(super) async fn send_frame(&self, kind: RelayFrameKind, payload: Bytes) -> Result<()> {
        let frame = RelayFrame {
            channel_id: self.channel_id,
            kind,
            payload,
        };
        let outgoing = &self.multiplexer.outgoing;
        outgoing.send(frame).await.map_err(|_| guest_gone_error())
    }

    /// Sends all of `data`, in as many frames as it takes.
    pub async fn write(&self, data: &[u8]) -> Result<()> {
        for chunk in data.chunks(CHUNK_BYTES) {
            self.send_frame(RelayFrameKind::Data, Bytes::copy_from_slice(chunk))
                .await?;
        }
        Ok(())
    }

    /// Tells the guest that nothing more will be written.
    pub async fn send_eof(&self) -> Result<()> {
        self.send_frame(RelayFrameKind::Eof, Bytes::new()).await
    }
}

/// The host's end of one channel, which carries one operation in both directions. Dropping it tells
/// the relay to stop that operation.
pub(super) struct RelayChannel {
    pub writer: RelayChannelWriter,
    incoming: mpsc::Receiver<RelayFrame>,
    /// How many data frames have been read since the last credit frame was sent.
    frames_since_credit: usize,
}

impl RelayChannel {
    async fn send_request(&self, request: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(request).context("cannot encode a request")?;
        let writer = &self.writer;
        writer.send_frame(RelayFrameKind::Open, json.into()).await
    }

    /// Waits for the next frame from the guest. An error means that the channel or the link ended.
    pub async fn next_frame(&mut self) -> Result<RelayFrame> {
        if self.frames_since_credit == FRAMES_PER_CREDIT {
            // A failure is ignored, so that frames which arrived before the guest ended are read.
            let _ = self
                .writer
                .send_frame(RelayFrameKind::Credit, Bytes::new())
                .await;
            self.frames_since_credit = 0;
        }

        let frame = self.incoming.recv().await.ok_or_else(guest_gone_error)?;
        if matches!(frame.kind, RelayFrameKind::Data | RelayFrameKind::Stderr) {
            self.frames_since_credit += 1;
        }
        Ok(frame)
    }

    /// Waits for the relay to confirm that a port is bound or connected. An error means that the
    /// relay closed the channel instead.
    pub async fn wait_until_ready(&mut self) -> Result<()> {
        let frame = self.next_frame().await?;
        if frame.kind != RelayFrameKind::Close {
            return Ok(());
        }
        // Parsing returns the relay's own error, if it reported one.
        RelayClosePayload::parse(&frame.payload)?;
        Err(guest_gone_error())
    }

    /// Turns the channel into a socket-like stream. A background task copies data both ways until
    /// the channel ends.
    pub fn into_stream(mut self) -> DuplexStream {
        let (task_end, caller_end) = tokio::io::duplex(CHUNK_BYTES);
        let (mut from_caller, mut to_caller) = tokio::io::split(task_end);
        let to_guest = self.writer.clone();
        tokio::spawn(async move {
            let upload = async {
                copy_to_guest(&mut from_caller, &to_guest).await?;
                // The guest may still be replying, so the end of the upload must not end the task.
                std::future::pending::<Result<()>>().await
            };
            tokio::select! {
                _ = upload => {}
                () = self.copy_from_guest(&mut to_caller) => {}
            }
        });
        caller_end
    }

    /// Writes the guest's data to `sink` until the channel ends. Any other frame shuts `sink` down.
    async fn copy_from_guest(&mut self, sink: &mut (impl AsyncWrite + Unpin)) {
        while let Ok(frame) = self.next_frame().await {
            // If the caller has stopped reading, the remaining frames are read and discarded.
            let _ = match frame.kind {
                RelayFrameKind::Data => sink.write_all(&frame.payload).await,
                _ => sink.shutdown().await,
            };
        }
    }
}

/// Sends everything that `source` yields to the guest, followed by an EOF frame.
async fn copy_to_guest(
    source: &mut (impl AsyncRead + Unpin),
    to_guest: &RelayChannelWriter,
) -> Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES];
    while let Ok(length @ 1..) = source.read(&mut buffer).await {
        to_guest.write(&buffer[..length]).await?;
    }
    to_guest.send_eof().await
}

impl Drop for RelayChannel {
    fn drop(&mut self) {
        let channel_id = self.writer.channel_id;
        let multiplexer = &self.writer.multiplexer;
        let route = multiplexer.lock_routes().channels.remove(&channel_id);
        if route.is_none() {
            // The guest has already closed the channel, or the link has ended.
            return;
        }

        let close_frame = RelayFrame {
            channel_id,
            kind: RelayFrameKind::Close,
            payload: Bytes::new(),
        };
        // `drop` cannot wait for room in the queue, so a task does the waiting.
        if let Err(TrySendError::Full(close_frame)) = multiplexer.outgoing.try_send(close_frame)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let outgoing = multiplexer.outgoing.clone();
            runtime.spawn(async move { outgoing.send(close_frame).await });
        }
    }
}
