//! Controls one running container: connects to the relay in it, which is the script that serves the
//! host's requests, and then keeps or removes the container.
//!
//! A *kept* container stays running after its run. The *client* is the `docker` or `podman`
//! program, through which we talk to the container engine.

use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

use super::containers::{container_name, kept_container_name, remove_container};
use super::engine::{ContainerEngine, engine_error};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::text::excerpt;
use crate::guest::provider::cleanup_tasks::{GuestCleanupTask, GuestCleanupTasks};
use crate::guest::provider::{GuestConnection, GuestMachine, image};

/// How long the relay in a new container gets to announce that it has started.
const START_TIMEOUT: Duration = Duration::from_secs(180);
/// How long to wait for a client to exit before concluding that it is still running.
const EXIT_MESSAGE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a container gets to exit by itself before it is removed by force.
const SHUTDOWN_GRACE_PERIOD: Duration = Duration::from_secs(10);

/// A running `docker run` or `docker exec` command, whose stdin and stdout lead to a guest's relay.
pub struct DockerClientProcess {
    child: Child,
}

impl DockerClientProcess {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let child = command
            .stdin(Stdio::piped())
            .spawn()
            .context("cannot start the docker or podman command")?;
        Ok(Self { child })
    }

    /// Takes the client's pipes and waits for the relay. On failure, the error quotes the client.
    pub async fn connect(&mut self) -> Result<GuestConnection> {
        let no_pipes_error = || {
            UserError::new("cannot connect to the input and output of the docker or podman command")
        };
        let stdout = self.child.stdout.take().ok_or_else(no_pipes_error)?;
        let stdin = self.child.stdin.take().ok_or_else(no_pipes_error)?;
        match tokio::time::timeout(START_TIMEOUT, GuestConnection::connect(stdout, stdin)).await {
            Ok(Ok(guest)) => Ok(guest),
            _ => {
                let message = self.read_exit_message().await;
                let reason = message.as_deref().unwrap_or("no answer");
                Err(engine_error("the container did not start", reason))
            }
        }
    }

    /// Returns the client's stderr followed by its exit status, or `None` if it is still running.
    async fn read_exit_message(&mut self) -> Option<String> {
        let mut stderr_bytes = Vec::new();
        let exiting = async {
            if let Some(stderr) = &mut self.child.stderr {
                let _ = stderr.read_to_end(&mut stderr_bytes).await;
            }
            self.child.wait().await
        };
        let Ok(Ok(status)) = tokio::time::timeout(EXIT_MESSAGE_TIMEOUT, exiting).await else {
            return None;
        };
        let stderr_text = String::from_utf8_lossy(&stderr_bytes);
        let message = format!("{} ({status})", stderr_text.trim());
        Some(message.trim().to_owned())
    }
}

/// The handle to one guest's container. Dropping it removes the container in the background, unless
/// the guest was kept.
pub struct DockerMachine {
    pub engine: ContainerEngine,
    pub cleanup_tasks: GuestCleanupTasks,
    pub guest_id: String,
    /// The `run` command that started the container. This is `None` once the container is kept, or
    /// its removal has started.
    pub client: Mutex<Option<DockerClientProcess>>,
}

impl DockerMachine {
    /// Starts removing the container in the background. Returns `None` if it is kept, or is already
    /// being removed. The connection to the guest must be closed, or about to be.
    fn start_removal(&mut self) -> Option<GuestCleanupTask> {
        let mut client = self.client.get_mut().take()?.child;
        let engine = self.engine.clone();
        let name = container_name(&self.guest_id);
        Some(self.cleanup_tasks.start(async move {
            // `run --rm` exits successfully only after the container has been removed.
            let exit = tokio::time::timeout(SHUTDOWN_GRACE_PERIOD, client.wait()).await;
            if matches!(exit, Ok(Ok(status)) if status.success()) {
                return Ok(());
            }
            // The client may have exited already. What matters is that the container is removed.
            let _ = client.kill().await;
            remove_container(&engine, &name).await
        }))
    }
}

impl Drop for DockerMachine {
    fn drop(&mut self) {
        self.start_removal();
    }
}

#[async_trait]
impl GuestMachine for DockerMachine {
    fn id(&self) -> &str {
        &self.guest_id
    }

    async fn exit_reason(&self) -> Option<String> {
        let message = {
            let mut client = self.client.lock().await;
            client.as_mut()?.read_exit_message().await?
        };
        // An engine that has stopped explains more than the client's message does.
        match self.engine.check_reachable().await {
            Ok(()) => Some(format!("the container ended: {}", excerpt(&message, 300))),
            Err(error) => Some(error.what),
        }
    }

    async fn keep_until(
        mut self: Box<Self>,
        guest: &GuestConnection,
        until: Timestamp,
    ) -> Result<()> {
        image::keep_guest_until(guest, until).await?;

        let old_name = container_name(&self.guest_id);
        let new_name = kept_container_name(&self.guest_id, until);
        let arguments = ["rename", &old_name, &new_name];
        self.engine
            .run("cannot keep the container", arguments)
            .await?;

        // Dropping the client kills it, which closes the connection and leaves the container
        // running.
        *self.client.get_mut() = None;
        Ok(())
    }

    async fn destroy(mut self: Box<Self>) -> Result<()> {
        match self.start_removal() {
            Some(removal) => removal.await,
            None => Ok(()),
        }
    }
}
