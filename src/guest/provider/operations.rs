//! The operations on a running guest: running commands, copying files, watching its processes and
//! packets, and forwarding its ports.
//!
//! Each operation is a request to the relay, the script `relay.py` in the guest, so it works the
//! same way with every provider. All requests share one byte stream, the *link*, on which each has
//! a *channel* of its own.

use bytes::Bytes;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};
use tokio::sync::mpsc;

use super::command::{GuestCommand, GuestUser};
use super::process::{GuestCommandOutput, GuestProcess};
use super::relay_frame::{RelayClosePayload, RelayFrameKind};
use super::relay_link::{RelayChannel, RelayChannelWriter, RelayLink};
use crate::base::error::{Result, UserError};

/// A request that opens a channel to the relay. Each variant calls the `op_` function of the same
/// name in `relay.py`, with its fields as the arguments.
#[derive(Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum RelayRequest<'a> {
    /// Runs a command.
    Exec(&'a GuestCommand),
    /// Writes the data that the host sends to a file.
    Put {
        path: &'a str,
        mode: u32,
        user: GuestUser,
    },
    /// Sends the content of a file.
    Get { path: &'a str },
    /// Sends the content of a file as it grows.
    Follow { path: &'a str },
    /// Sends the command lines of the guest's processes.
    Sample,
    /// Sends the loopback's TCP packets, except those to or from `skip_port`.
    Capture { skip_port: u16 },
    /// Connects to a loopback port.
    Dial { port: u16 },
    /// Listens on a loopback port. With `proxy` the relay serves HTTP CONNECT there itself, and
    /// without it the relay forwards each connection to the host.
    Listen { port: u16, proxy: bool },
}

/// A connection to a running guest, through which the host does everything in it.
pub struct GuestConnection {
    link: RelayLink,
    /// The names and values of the environment variables that are set for every command.
    exported_variables: Vec<(&'static str, &'static str)>,
}

impl GuestConnection {
    /// Connects to a guest through the stdout and stdin of its running `relay.py`.
    pub async fn connect(
        from_guest: impl AsyncRead + Send + Unpin + 'static,
        to_guest: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self> {
        Ok(Self {
            link: RelayLink::connect(from_guest, to_guest).await?,
            exported_variables: Vec::new(),
        })
    }

    /// Sets an environment variable for every later command, overriding the command's own value.
    /// Coverage measurement uses this to tell Beacon where to write its counters.
    pub fn export_env(&mut self, name: &'static str, value: &'static str) {
        self.exported_variables.push((name, value));
    }

    /// Starts a command without waiting for it. The command's timeout does not apply.
    pub async fn spawn(&self, command: &GuestCommand) -> Result<GuestProcess> {
        // Only the program is logged, because arguments and variables may hold the fake secrets
        // that a scenario plants.
        tracing::trace!(program = command.program(), "starting a guest command");
        let command = command
            .clone()
            .envs(self.exported_variables.iter().copied());
        let request = RelayRequest::Exec(&command);
        let channel = self.link.open_channel(&request).await?;
        Ok(GuestProcess::new(channel))
    }

    /// Runs a command with empty input and collects its output. A non-zero exit code is not an
    /// error, but running past the command's timeout is.
    pub async fn run(&self, command: &GuestCommand) -> Result<GuestCommandOutput> {
        let output = self.run_or_time_out(command).await?;
        output.ok_or_else(|| command.timeout_error())
    }

    /// Runs a command as [`Self::run`] does, but returns `None` if it runs past its timeout.
    pub async fn run_or_time_out(
        &self,
        command: &GuestCommand,
    ) -> Result<Option<GuestCommandOutput>> {
        let mut process = self.spawn(command).await?;
        process.stdin().send_eof().await?;

        let mut output = GuestCommandOutput::default();
        let collecting = process.collect_output(&mut output);
        let output = match tokio::time::timeout(command.timeout, collecting).await {
            Ok(Ok(())) => Some(output),
            Ok(Err(error)) => return Err(error),
            Err(_timed_out) => None,
        };
        tracing::trace!(
            program = command.program(),
            code = output.as_ref().map(|output| output.exit_code),
            "a guest command is over"
        );
        Ok(output)
    }

    /// Runs a command as [`Self::run`] does, but a non-zero exit code is an error too. Every error
    /// message starts with `error_context`.
    pub async fn run_checked(
        &self,
        error_context: &str,
        command: &GuestCommand,
    ) -> Result<GuestCommandOutput> {
        match self.run(command).await {
            Ok(output) if output.succeeded() => Ok(output),
            Ok(output) => Err(UserError::new(format!(
                "{error_context}: exit {}: {}",
                output.exit_code,
                output.summary()
            ))),
            Err(error) => Err(error.with_context(error_context)),
        }
    }

    /// Writes a file that `user` owns, and creates any missing directories above it.
    pub async fn write_file(
        &self,
        path: &str,
        content: &[u8],
        mode: u32,
        user: GuestUser,
    ) -> Result<()> {
        let request = RelayRequest::Put { path, mode, user };
        let mut stream = self.open_stream(&request).await?;
        stream.writer().write(content).await?;
        stream.writer().send_eof().await?;

        // The relay sends no data. It closes the channel when the write has succeeded or failed.
        match stream.next_chunk().await {
            Ok(_) => Ok(()),
            Err(error) => Err(error.with_context(format!("cannot write {path} in the guest"))),
        }
    }

    /// Streams the content of a regular file. Use [`GuestByteStream::is_source_missing`] to tell a
    /// missing file from an empty one.
    pub async fn stream_file(&self, path: &str) -> Result<GuestByteStream> {
        self.open_stream(&RelayRequest::Get { path }).await
    }

    /// Returns the content of a regular file, or `None` if there is no regular file at `path`.
    /// Reading stops at the chunk that reaches `max_bytes`, so the result may be somewhat longer.
    pub async fn read_file(&self, path: &str, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        let mut stream = self.stream_file(path).await?;
        let mut content = Vec::new();
        while content.len() < max_bytes {
            match stream.next_chunk().await {
                Ok(Some(chunk)) => content.extend_from_slice(&chunk),
                Ok(None) => break,
                Err(error) => return Err(error.with_context(format!("cannot read {path}"))),
            }
        }

        if stream.is_source_missing() {
            return Ok(None);
        }
        Ok(Some(content))
    }

    /// Streams a file as it appears and grows, like `tail -F`. After
    /// [`RelayChannelWriter::send_eof`], the stream delivers the rest of the file and ends.
    pub async fn follow_file(&self, path: &str) -> Result<GuestByteStream> {
        self.open_stream(&RelayRequest::Follow { path }).await
    }

    /// Polls the guest's processes until [`RelayChannelWriter::send_eof`]. Each distinct command
    /// line arrives once, as one chunk in which NUL bytes separate the arguments. The runner
    /// searches them for leaked secrets.
    pub async fn sample_command_lines(&self) -> Result<GuestByteStream> {
        self.open_stream(&RelayRequest::Sample).await
    }

    /// Captures the TCP packets on the guest's loopback, one per chunk, until
    /// [`RelayChannelWriter::send_eof`]. Packets to or from `skip_port` are left out.
    ///
    /// Returns `None` if the guest does not allow packet capture.
    pub async fn capture_packets(&self, skip_port: u16) -> Result<Option<GuestByteStream>> {
        let request = RelayRequest::Capture { skip_port };
        let mut stream = self.open_stream(&request).await?;
        // The relay confirms that the capture has started by sending one empty chunk.
        let has_started = stream.next_chunk().await?.is_some();
        Ok(has_started.then_some(stream))
    }

    /// Opens a TCP connection to a port on the guest's loopback.
    pub async fn connect_to_port(&self, port: u16) -> Result<DuplexStream> {
        let mut channel = self.link.open_channel(&RelayRequest::Dial { port }).await?;
        if let Err(error) = channel.wait_until_ready().await {
            return Err(error.with_context(format!("cannot connect to guest port {port}")));
        }
        Ok(channel.into_stream())
    }

    /// Listens on a port on the guest's loopback, and forwards its connections to the host.
    pub async fn listen(&self, port: u16) -> Result<GuestPortListener> {
        self.bind_port(port, false).await
    }

    /// Starts an HTTP CONNECT proxy on a port on the guest's loopback. The proxy connects only to
    /// the guest's own ports.
    pub async fn start_proxy(&self, port: u16) -> Result<GuestProxyListener> {
        let listener = self.bind_port(port, true).await?;
        Ok(GuestProxyListener { listener })
    }

    /// Has the relay listen on `port`. With `proxy`, the relay serves HTTP CONNECT there itself.
    async fn bind_port(&self, port: u16, proxy: bool) -> Result<GuestPortListener> {
        let request = RelayRequest::Listen { port, proxy };
        let (mut control_channel, connections) = self.link.open_listener(&request).await?;
        if let Err(error) = control_channel.wait_until_ready().await {
            return Err(error.with_context(format!("cannot listen on guest port {port}")));
        }
        Ok(GuestPortListener {
            _control_channel: control_channel,
            connections,
        })
    }

    async fn open_stream(&self, request: &RelayRequest<'_>) -> Result<GuestByteStream> {
        let channel = self.link.open_channel(request).await?;
        Ok(GuestByteStream::new(channel))
    }
}

/// A stream of bytes from a guest, delivered in the same chunks in which the relay sent them.
pub struct GuestByteStream {
    channel: RelayChannel,
    /// The result with which the relay closed the stream, or `None` while the stream is open.
    close_payload: Option<RelayClosePayload>,
}

impl GuestByteStream {
    fn new(channel: RelayChannel) -> Self {
        Self {
            channel,
            close_payload: None,
        }
    }

    /// Returns a writer for the opposite direction, from the host to the guest.
    pub fn writer(&self) -> RelayChannelWriter {
        self.channel.writer.clone()
    }

    /// Waits for the next chunk, and returns `None` once the stream has ended. An error means that
    /// the operation failed in the guest, or that the guest is gone.
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        while self.close_payload.is_none() {
            let frame = self.channel.next_frame().await?;
            match frame.kind {
                RelayFrameKind::Data => return Ok(Some(frame.payload)),
                RelayFrameKind::Close => {
                    self.close_payload = Some(RelayClosePayload::parse(&frame.payload)?);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Whether the stream ended because the requested file or port did not exist. This is false
    /// until the stream has ended.
    pub fn is_source_missing(&self) -> bool {
        let close_payload = self.close_payload.as_ref();
        close_payload.is_some_and(|payload| payload.missing)
    }
}

/// A listening port in a guest, whose connections the host accepts. Dropping it unbinds the port.
pub struct GuestPortListener {
    /// The channel of the listen request. The relay listens for as long as this stays open.
    _control_channel: RelayChannel,
    connections: mpsc::Receiver<RelayChannel>,
}

impl GuestPortListener {
    /// Waits for the next connection. Returns `None` once the guest is gone.
    pub async fn accept(&mut self) -> Option<DuplexStream> {
        self.connections.recv().await.map(RelayChannel::into_stream)
    }
}

impl axum::serve::Listener for GuestPortListener {
    type Io = DuplexStream;
    type Addr = ();

    async fn accept(&mut self) -> (DuplexStream, ()) {
        match GuestPortListener::accept(self).await {
            Some(stream) => (stream, ()),
            // The trait has no way to say that no more connections will come.
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> std::io::Result<()> {
        Ok(())
    }
}

/// An HTTP CONNECT proxy in a guest, which copies to the host whatever its clients send.
///
/// Each client's copy is one stream. Its first chunk is the `host:port` that the client asked for,
/// and the remaining chunks are the data that the client sent there.
pub struct GuestProxyListener {
    listener: GuestPortListener,
}

impl GuestProxyListener {
    /// Waits for the next client and returns its copy. Returns `None` once the guest is gone.
    pub async fn accept(&mut self) -> Option<GuestByteStream> {
        let channel = self.listener.connections.recv().await?;
        Some(GuestByteStream::new(channel))
    }

    /// Returns the copy of a client that has already connected, or `None` if none is waiting.
    pub fn try_accept(&mut self) -> Option<GuestByteStream> {
        let channel = self.listener.connections.try_recv().ok()?;
        Some(GuestByteStream::new(channel))
    }
}
