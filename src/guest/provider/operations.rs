//! What can be done in a guest, whoever provides it.

use bytes::Bytes;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};
use tokio::sync::mpsc;

use super::command::{GuestCommand, GuestCommandOutput, GuestProcess, GuestUser};
use super::relay_link::{
    RelayChannel, RelayChannelWriter, RelayClosePayload, RelayFrameKind, RelayLink,
};
use crate::base::error::{Result, UserError};

/// The `op_` functions of `relay.py`.
#[derive(Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum RelayRequest<'a> {
    Exec(&'a GuestCommand),
    Put {
        path: &'a str,
        mode: u32,
        user: GuestUser,
    },
    Get {
        path: &'a str,
    },
    Follow {
        path: &'a str,
    },
    Sample,
    Capture {
        skip_port: u16,
    },
    Dial {
        port: u16,
    },
    Listen {
        port: u16,
        proxy: bool,
    },
}

/// A running guest.
pub struct Guest {
    link: RelayLink,
    /// Every command gets these.
    variables: Vec<(&'static str, &'static str)>,
}

impl Guest {
    /// Takes the stdout and stdin of a running `relay.py`.
    pub async fn connect(
        from_guest: impl AsyncRead + Send + Unpin + 'static,
        to_guest: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self> {
        RelayLink::connect(from_guest, to_guest)
            .await
            .map(|link| Self {
                link,
                variables: Vec::new(),
            })
    }

    /// Gives a variable to every later command.
    pub fn export_env(&mut self, name: &'static str, value: &'static str) {
        self.variables.push((name, value));
    }

    pub async fn spawn(&self, command: &GuestCommand) -> Result<GuestProcess> {
        // Only the program: arguments and variables may hold what a scenario plants.
        tracing::trace!(program = command.program(), "starting a guest command");
        self.link
            .open_channel(&RelayRequest::Exec(
                &command.clone().envs(self.variables.iter().copied()),
            ))
            .await
            .map(GuestProcess)
    }

    /// Runs a command with no input. A non-zero exit is not an error; passing its limit is.
    pub async fn run(&self, command: &GuestCommand) -> Result<GuestCommandOutput> {
        self.run_or_time_out(command)
            .await?
            .ok_or_else(|| command.timeout_error())
    }

    /// [`Self::run`], with `None` for a command that passed its limit.
    pub async fn run_or_time_out(
        &self,
        command: &GuestCommand,
    ) -> Result<Option<GuestCommandOutput>> {
        let mut process = self.spawn(command).await?;
        process.stdin().send_eof().await?;
        let mut output = GuestCommandOutput::default();
        let gathered = tokio::time::timeout(command.limit, process.collect_output(&mut output))
            .await
            .ok()
            .transpose()?;
        tracing::trace!(
            program = command.program(),
            code = gathered.map(|()| output.exit_code),
            "a guest command is over"
        );
        Ok(gathered.map(|()| output))
    }

    /// [`Self::run`], for a command that must succeed.
    pub async fn run_checked(
        &self,
        task: &str,
        command: &GuestCommand,
    ) -> Result<GuestCommandOutput> {
        match self.run(command).await {
            Ok(output) if output.succeeded() => Ok(output),
            Ok(output) => Err(UserError::new(format!(
                "{task}: exit {}: {}",
                output.exit_code,
                output.summary()
            ))),
            Err(problem) => Err(problem.with_context(task)),
        }
    }

    /// Writes a file, making the folders above it.
    pub async fn write_file(
        &self,
        path: &str,
        content: &[u8],
        mode: u32,
        user: GuestUser,
    ) -> Result<()> {
        let mut feed = GuestByteStream::new(
            self.link
                .open_channel(&RelayRequest::Put { path, mode, user })
                .await?,
        );
        feed.writer().write(content).await?;
        feed.writer().send_eof().await?;
        feed.next_chunk()
            .await
            .map(drop)
            .map_err(|problem| problem.with_context(format!("cannot write {path} in the guest")))
    }

    /// Streams a regular file. [`Feed::missing`] tells an absent one from an empty one.
    pub async fn stream_file(&self, path: &str) -> Result<GuestByteStream> {
        self.link
            .open_channel(&RelayRequest::Get { path })
            .await
            .map(GuestByteStream::new)
    }

    /// About the first `limit` bytes of a regular file, or `None` if there is none.
    pub async fn read_file(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let mut feed = self.stream_file(path).await?;
        let mut content = Vec::new();
        while content.len() < limit
            && let Some(chunk) = feed
                .next_chunk()
                .await
                .map_err(|problem| problem.with_context(format!("cannot read {path}")))?
        {
            content.extend_from_slice(&chunk);
        }
        Ok((!feed.is_source_missing()).then_some(content))
    }

    /// Streams a file as it appears and grows. After [`Input::finish`] it sends the rest and ends.
    pub async fn follow_file(&self, path: &str) -> Result<GuestByteStream> {
        self.link
            .open_channel(&RelayRequest::Follow { path })
            .await
            .map(GuestByteStream::new)
    }

    /// Yields each distinct command line in the guest, NUL-separated, until [`Input::finish`].
    pub async fn sample_command_lines(&self) -> Result<GuestByteStream> {
        self.link
            .open_channel(&RelayRequest::Sample)
            .await
            .map(GuestByteStream::new)
    }

    /// Yields each IPv4 TCP packet on the guest's loopback, but those of one port, until [`Input::finish`]. `None` if
    /// the guest allows no capture.
    pub async fn capture_packets(&self, skip_port: u16) -> Result<Option<GuestByteStream>> {
        let mut feed = GuestByteStream::new(
            self.link
                .open_channel(&RelayRequest::Capture { skip_port })
                .await?,
        );
        Ok(feed.next_chunk().await?.map(|_| feed))
    }

    /// Connects to a port on the guest's loopback.
    pub async fn connect_to_port(&self, port: u16) -> Result<DuplexStream> {
        let mut channel = self.link.open_channel(&RelayRequest::Dial { port }).await?;
        channel.wait_until_ready().await.map_err(|problem| {
            problem.with_context(format!("cannot connect to guest port {port}"))
        })?;
        Ok(channel.into_stream())
    }

    /// Binds a port on the guest's loopback, and hands its connections to the host.
    pub async fn listen(&self, port: u16) -> Result<GuestPortListener> {
        self.bind(port, false).await
    }

    /// Binds an HTTP CONNECT proxy to the guest's own ports.
    pub async fn start_proxy(&self, port: u16) -> Result<GuestProxyListener> {
        self.bind(port, true).await.map(GuestProxyListener)
    }

    async fn bind(&self, port: u16, proxy: bool) -> Result<GuestPortListener> {
        let (mut control, connections) = self
            .link
            .listen(&RelayRequest::Listen { port, proxy })
            .await?;
        control.wait_until_ready().await.map_err(|problem| {
            problem.with_context(format!("cannot listen on guest port {port}"))
        })?;
        Ok(GuestPortListener {
            _control: control,
            connections,
        })
    }
}

/// Bytes from the guest, in the pieces it sent.
pub struct GuestByteStream {
    channel: RelayChannel,
    ending: Option<RelayClosePayload>,
}

impl GuestByteStream {
    fn new(channel: RelayChannel) -> Self {
        Self {
            channel,
            ending: None,
        }
    }

    pub fn writer(&self) -> RelayChannelWriter {
        self.channel.writer.clone()
    }

    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        while self.ending.is_none() {
            let frame = self.channel.next_frame().await?;
            match frame.kind {
                RelayFrameKind::Close => {
                    self.ending = Some(RelayClosePayload::parse(&frame.payload)?)
                }
                RelayFrameKind::Data => return Ok(Some(frame.payload)),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Once it has ended: the file, or the port asked for, was not there.
    pub fn is_source_missing(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.missing)
    }
}

/// Dropping it unbinds the port.
pub struct GuestPortListener {
    _control: RelayChannel,
    connections: mpsc::Receiver<RelayChannel>,
}

impl GuestPortListener {
    /// `None` once the guest is gone.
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
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> std::io::Result<()> {
        Ok(())
    }
}

/// A proxy in the guest that copies to us what its clients send.
pub struct GuestProxyListener(GuestPortListener);

impl GuestProxyListener {
    /// A connection's first piece is its target; the rest is what the client sent.
    pub async fn accept(&mut self) -> Option<GuestByteStream> {
        self.0.connections.recv().await.map(GuestByteStream::new)
    }

    /// A connection that has arrived and was not accepted yet.
    pub fn try_accept(&mut self) -> Option<GuestByteStream> {
        self.0.connections.try_recv().ok().map(GuestByteStream::new)
    }
}
