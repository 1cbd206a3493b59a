//! What can be done in a guest, whoever provides it.

use bytes::Bytes;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};
use tokio::sync::mpsc;

use super::command::{Command, Output, Process, User};
use super::link::{Channel, Ending, Input, Kind, Link};
use crate::base::problem::{Problem, Result};

/// The `op_` functions of `relay.py`.
#[derive(Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Request<'a> {
    Exec(&'a Command),
    Put {
        path: &'a str,
        mode: u32,
        user: User,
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
    link: Link,
    /// Every command gets these.
    variables: Vec<(&'static str, &'static str)>,
}

impl Guest {
    /// Takes the stdout and stdin of a running `relay.py`.
    pub async fn connect(
        from_guest: impl AsyncRead + Send + Unpin + 'static,
        to_guest: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self> {
        Link::connect(from_guest, to_guest).await.map(|link| Self {
            link,
            variables: Vec::new(),
        })
    }

    /// Gives a variable to every later command.
    pub fn export(&mut self, name: &'static str, value: &'static str) {
        self.variables.push((name, value));
    }

    pub async fn spawn(&self, command: &Command) -> Result<Process> {
        // Only the program: arguments and variables may hold what a scenario plants.
        tracing::trace!(program = command.program(), "starting a guest command");
        self.link
            .open(&Request::Exec(
                &command.clone().envs(self.variables.iter().copied()),
            ))
            .await
            .map(Process)
    }

    /// Runs a command with no input. A non-zero exit is not an error; passing its limit is.
    pub async fn run(&self, command: &Command) -> Result<Output> {
        self.run_within_limit(command)
            .await?
            .ok_or_else(|| command.overdue())
    }

    /// [`Self::run`], with `None` for a command that passed its limit.
    pub async fn run_within_limit(&self, command: &Command) -> Result<Option<Output>> {
        let mut process = self.spawn(command).await?;
        process.stdin().finish().await?;
        let mut output = Output::default();
        let gathered = tokio::time::timeout(command.limit, process.gather(&mut output))
            .await
            .ok()
            .transpose()?;
        tracing::trace!(
            program = command.program(),
            code = gathered.map(|()| output.code),
            "a guest command is over"
        );
        Ok(gathered.map(|()| output))
    }

    /// [`Self::run`], for a command that must succeed.
    pub async fn require(&self, task: &str, command: &Command) -> Result<Output> {
        match self.run(command).await {
            Ok(output) if output.succeeded() => Ok(output),
            Ok(output) => Err(Problem::new(format!(
                "{task}: exit {}: {}",
                output.code,
                output.summary()
            ))),
            Err(problem) => Err(problem.during(task)),
        }
    }

    /// Writes a file, making the folders above it.
    pub async fn put(&self, path: &str, content: &[u8], mode: u32, user: User) -> Result<()> {
        let mut feed = Feed::new(self.link.open(&Request::Put { path, mode, user }).await?);
        feed.input().write(content).await?;
        feed.input().finish().await?;
        feed.next()
            .await
            .map(drop)
            .map_err(|problem| problem.during(format!("cannot write {path} in the guest")))
    }

    /// Streams a regular file. [`Feed::missing`] tells an absent one from an empty one.
    pub async fn get(&self, path: &str) -> Result<Feed> {
        self.link.open(&Request::Get { path }).await.map(Feed::new)
    }

    /// About the first `limit` bytes of a regular file, or `None` if there is none.
    pub async fn read(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let mut feed = self.get(path).await?;
        let mut content = Vec::new();
        while content.len() < limit
            && let Some(chunk) = feed
                .next()
                .await
                .map_err(|problem| problem.during(format!("cannot read {path}")))?
        {
            content.extend_from_slice(&chunk);
        }
        Ok((!feed.missing()).then_some(content))
    }

    /// Streams a file as it appears and grows. After [`Input::finish`] it sends the rest and ends.
    pub async fn follow(&self, path: &str) -> Result<Feed> {
        self.link
            .open(&Request::Follow { path })
            .await
            .map(Feed::new)
    }

    /// Yields each distinct command line in the guest, NUL-separated, until [`Input::finish`].
    pub async fn sample_command_lines(&self) -> Result<Feed> {
        self.link.open(&Request::Sample).await.map(Feed::new)
    }

    /// Yields each IPv4 TCP packet on the guest's loopback, but those of one port, until [`Input::finish`]. `None` if
    /// the guest allows no capture.
    pub async fn capture_packets(&self, skip_port: u16) -> Result<Option<Feed>> {
        let mut feed = Feed::new(self.link.open(&Request::Capture { skip_port }).await?);
        Ok(feed.next().await?.map(|_| feed))
    }

    /// Connects to a port on the guest's loopback.
    pub async fn dial(&self, port: u16) -> Result<DuplexStream> {
        let mut channel = self.link.open(&Request::Dial { port }).await?;
        channel
            .ready()
            .await
            .map_err(|problem| problem.during(format!("cannot connect to guest port {port}")))?;
        Ok(channel.into_stream())
    }

    /// Binds a port on the guest's loopback, and hands its connections to the host.
    pub async fn listen(&self, port: u16) -> Result<Listener> {
        self.bind(port, false).await
    }

    /// Binds an HTTP CONNECT proxy to the guest's own ports.
    pub async fn proxy(&self, port: u16) -> Result<Proxy> {
        self.bind(port, true).await.map(Proxy)
    }

    async fn bind(&self, port: u16, proxy: bool) -> Result<Listener> {
        let (mut control, connections) = self.link.listen(&Request::Listen { port, proxy }).await?;
        control
            .ready()
            .await
            .map_err(|problem| problem.during(format!("cannot listen on guest port {port}")))?;
        Ok(Listener {
            _control: control,
            connections,
        })
    }
}

/// Bytes from the guest, in the pieces it sent.
pub struct Feed {
    channel: Channel,
    ending: Option<Ending>,
}

impl Feed {
    fn new(channel: Channel) -> Self {
        Self {
            channel,
            ending: None,
        }
    }

    pub fn input(&self) -> Input {
        self.channel.input.clone()
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        while self.ending.is_none() {
            let frame = self.channel.next().await?;
            match frame.kind {
                Kind::Close => self.ending = Some(Ending::parse(&frame.payload)?),
                Kind::Data => return Ok(Some(frame.payload)),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Once it has ended: the file, or the port asked for, was not there.
    pub fn missing(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.missing)
    }
}

/// Dropping it unbinds the port.
pub struct Listener {
    _control: Channel,
    connections: mpsc::Receiver<Channel>,
}

impl Listener {
    /// `None` once the guest is gone.
    pub async fn accept(&mut self) -> Option<DuplexStream> {
        self.connections.recv().await.map(Channel::into_stream)
    }
}

impl axum::serve::Listener for Listener {
    type Io = DuplexStream;
    type Addr = ();

    async fn accept(&mut self) -> (DuplexStream, ()) {
        match Listener::accept(self).await {
            Some(stream) => (stream, ()),
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> std::io::Result<()> {
        Ok(())
    }
}

/// A proxy in the guest that copies to us what its clients send.
pub struct Proxy(Listener);

impl Proxy {
    /// A connection's first piece is its target; the rest is what the client sent.
    pub async fn accept(&mut self) -> Option<Feed> {
        self.0.connections.recv().await.map(Feed::new)
    }

    /// A connection that has arrived and was not accepted yet.
    pub fn pending(&mut self) -> Option<Feed> {
        self.0.connections.try_recv().ok().map(Feed::new)
    }
}
