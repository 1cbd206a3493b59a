//! Runs the relay, the script that serves the host's requests, as a command in a Modal sandbox.
//! *Sandbox* is Modal's name for a guest.
//!
//! The command's stdin and stdout pass through Modal's command router, a gRPC service that is
//! separate from the main API. Both streams are addressed by offset, so a broken call is resumed
//! without losing or repeating a byte.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tonic::metadata::MetadataMap;
use tonic::{Code, Status};

use super::proto::*;
use super::remote_sandbox::ModalSandboxHandle;
use super::retry::{self, ModalRetryState};
use super::transport::{ModalGrpcConnection, set_header};
use crate::base::error::{Result, UserError};
use crate::base::text::excerpt;
use crate::guest::provider::GuestConnection;

/// How much data is buffered in each direction, and the most that one call writes to stdin.
const BUFFER_BYTES: usize = 1 << 20;
/// How long connecting to the command router is retried.
const CONNECT_RETRY_PERIOD: Duration = Duration::from_secs(310);
/// How often to check that the sandbox is still alive while connecting.
const EXIT_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// How long the relay gets to announce that it has started.
const GREETING_TIMEOUT: Duration = Duration::from_secs(180);
/// How long to spend on finding out why the relay has ended.
const EXIT_REASON_TIMEOUT: Duration = Duration::from_secs(5);
/// A stream that lasted this long counts as healthy, even if it carried no data.
const HEALTHY_STREAM_DURATION: Duration = Duration::from_secs(5);
/// After this many failures of a call, Modal is asked whether the sandbox has died, because a dead
/// sandbox can look like a network fault.
const FAILURES_BEFORE_EXIT_CHECK: u32 = 4;

/// One command that is running in a sandbox, and the connection to its command router.
pub struct ModalExecSession {
    sandbox: ModalSandboxHandle,
    connection: ModalGrpcConnection,
    /// The token for the command router, which is replaced when it expires.
    jwt: Mutex<String>,
    /// The id of the task, which is Modal's word for the container that the sandbox runs in.
    task_id: String,
    /// The id of the command within that task.
    exec_id: String,
    /// Why copying the command's streams failed, if it did. A normal exit does not set this.
    stream_error: OnceLock<UserError>,
}

/// The retries that one call to the command router has used so far.
struct RouterRecoveryState {
    retry_state: ModalRetryState,
    /// Whether the previous attempt had its token rejected. If the next one has too, a new token
    /// does not help.
    was_token_rejected: bool,
}

impl ModalExecSession {
    /// Connects to the sandbox's command router and starts `command_args` there. Modal adds the
    /// variables of the stored secrets in `secret_sources`, such as an API key, to its environment.
    pub async fn start(
        sandbox: ModalSandboxHandle,
        task_id: String,
        access: CommandRouterAccess,
        command_args: Vec<String>,
        secret_sources: Vec<SecretSource>,
    ) -> Result<Arc<Self>> {
        let connection = connect_to_router(&sandbox, &access.url).await?;

        // The client chooses the id, which makes it harmless to repeat the request.
        let exec_id = uuid::Uuid::new_v4().to_string();
        let request = TaskExecStartRequest {
            task_id: task_id.clone(),
            exec_id: exec_id.clone(),
            command_args,
            stdout_config: TaskExecStdoutConfig::Pipe.into(),
            stderr_config: TaskExecStderrConfig::Pipe.into(),
            secret_sources,
        };
        let session = Self {
            sandbox,
            connection,
            jwt: Mutex::new(access.jwt),
            task_id,
            exec_id,
            stream_error: OnceLock::new(),
        };
        session.call(TaskExecStart, request).await?;
        Ok(Arc::new(session))
    }

    /// Connects to the command, which must be the relay. A background task copies its stdin and
    /// stdout until either ends.
    pub async fn connect_to_relay(self: &Arc<Self>) -> Result<GuestConnection> {
        let (mut stdout, from_guest) = tokio::io::duplex(BUFFER_BYTES);
        let (to_guest, stdin) = tokio::io::duplex(BUFFER_BYTES);
        let session = self.clone();
        tokio::spawn(async move {
            let copying_stdout =
                session.copy_output(TaskExecStdioFileDescriptor::Stdout, &mut stdout);
            let result = tokio::select! {
                result = copying_stdout => result,
                result = session.copy_to_stdin(stdin) => result,
            };
            if let Err(error) = result {
                let _ = session.stream_error.set(error);
            }
        });

        match tokio::time::timeout(
            GREETING_TIMEOUT,
            GuestConnection::connect(from_guest, to_guest),
        )
        .await
        {
            Ok(Ok(guest)) => Ok(guest),
            _ => {
                let reason = self.exit_reason().await.unwrap_or("no answer".into());
                Err(UserError::new(reason).with_context("the guest did not start"))
            }
        }
    }

    /// Returns why the guest is gone: its sandbox ended, its relay exited, or the connection broke.
    /// Returns `None` if none of those is known to have happened.
    pub async fn exit_reason(&self) -> Option<String> {
        let answer = tokio::time::timeout(EXIT_REASON_TIMEOUT, self.fetch_exit_reason()).await;
        if let Ok(Some(reason)) = answer {
            return Some(reason);
        }
        self.stream_error.get().map(|error| error.what.clone())
    }

    /// Asks Modal how the sandbox ended, or else waits for the command to exit and describes that.
    async fn fetch_exit_reason(&self) -> Option<String> {
        if let Ok(Some(reason)) = self.sandbox.wait_for_exit(Duration::from_secs(1)).await {
            return Some(reason);
        }

        let request = TaskExecWaitRequest {
            task_id: self.task_id.clone(),
            exec_id: self.exec_id.clone(),
        };
        let exit = self.call(TaskExecWait, request).await.ok()?;
        let mut stderr = Vec::new();
        self.copy_output(TaskExecStdioFileDescriptor::Stderr, &mut stderr)
            .await
            .ok()?;

        // As in a shell, death by a signal is shown as 128 plus the signal's number.
        let code = exit.code.or(exit.signal.map(|signal| 128 + signal))?;
        let stderr = excerpt(&String::from_utf8_lossy(&stderr), 300);
        let reason = format!("its relay exited with code {code} {stderr}");
        Some(reason.trim().into())
    }

    /// Copies the command's stdout or stderr to `sink`, until the stream ends or `sink` is closed.
    async fn copy_output(
        &self,
        descriptor: TaskExecStdioFileDescriptor,
        sink: &mut (impl AsyncWrite + Unpin),
    ) -> Result<()> {
        let mut request = TaskExecStdioReadRequest {
            task_id: self.task_id.clone(),
            exec_id: self.exec_id.clone(),
            offset: 0,
            file_descriptor: descriptor.into(),
        };
        let mut recovery = self.new_recovery_state();
        loop {
            let start_offset = request.offset;
            let mut opened_at = None;
            let attempt = async {
                let mut stream = self
                    .connection
                    .call_streaming::<TaskExecStdioRead>(request.clone(), self.auth_headers())
                    .await?;
                opened_at = Some(Instant::now());
                while let Some(chunk) = stream.message().await? {
                    if sink.write_all(&chunk.data).await.is_err() {
                        break;
                    }
                    request.offset += chunk.data.len() as u64;
                }
                Ok::<_, Status>(())
            };
            let Err(status) = attempt.await else {
                return Ok(());
            };

            // A stream that worked for a while gets a full set of retries again.
            let was_healthy = request.offset > start_offset
                || opened_at.is_some_and(|time| time.elapsed() > HEALTHY_STREAM_DURATION);
            if was_healthy {
                recovery = self.new_recovery_state();
            }
            self.prepare_retry(status, &mut recovery).await?;
        }
    }

    /// Copies `source` to the command's stdin, and closes stdin when `source` ends. Each call sends
    /// everything that was buffered during the previous one, so latency does not add up.
    async fn copy_to_stdin(&self, mut source: DuplexStream) -> Result<()> {
        let mut offset = 0;
        let mut buffer = vec![0; BUFFER_BYTES];
        loop {
            // A read error is treated as the end of the input.
            let length = source.read(&mut buffer).await.unwrap_or(0);
            let is_eof = length == 0;
            let request = TaskExecStdinWriteRequest {
                task_id: self.task_id.clone(),
                exec_id: self.exec_id.clone(),
                offset,
                data: buffer[..length].to_vec(),
                eof: is_eof,
            };
            self.call(TaskExecStdinWrite, request).await?;
            if is_eof {
                return Ok(());
            }
            offset += length as u64;
        }
    }

    /// Calls a unary method of the command router, and retries after failures that may pass.
    async fn call<R: Rpc>(&self, _method: R, request: R::Request) -> Result<R::Reply> {
        let mut recovery = self.new_recovery_state();
        loop {
            let headers = self.auth_headers();
            let attempt = self.connection.call_unary::<R>(request.clone(), headers);
            match attempt.await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => self.prepare_retry(status, &mut recovery).await?,
            }
        }
    }

    /// Handles a failed attempt by renewing the token or by waiting. `Ok` means that the call
    /// should be tried again, and an error says why it should not.
    async fn prepare_retry(
        &self,
        status: Status,
        recovery: &mut RouterRecoveryState,
    ) -> Result<()> {
        let is_token_rejected = status.code() == Code::Unauthenticated;
        let should_renew_token = is_token_rejected && !recovery.was_token_rejected;
        recovery.was_token_rejected = is_token_rejected;

        let result = if should_renew_token {
            match self.sandbox.fetch_router_access().await {
                Ok(access) => {
                    *self.lock_jwt() = access.jwt;
                    return Ok(());
                }
                Err(error) => Err(error),
            }
        } else {
            let wait_result = recovery.retry_state.wait_before_retry(status).await;
            wait_result.map_err(|status| lost_link_error(&status))
        };

        // If the sandbox has ended, that is the real cause, and retrying is pointless.
        let should_check_for_exit =
            result.is_err() || recovery.retry_state.failure_count >= FAILURES_BEFORE_EXIT_CHECK;
        if should_check_for_exit
            && let Ok(Some(reason)) = self.sandbox.wait_for_exit(Duration::ZERO).await
        {
            return Err(UserError::new(reason));
        }
        result
    }

    fn new_recovery_state(&self) -> RouterRecoveryState {
        let client = &self.sandbox.client;
        RouterRecoveryState {
            retry_state: client.new_retry_state(retry::COMMAND_ROUTER_POLICY),
            was_token_rejected: false,
        }
    }

    fn auth_headers(&self) -> MetadataMap {
        let mut headers = MetadataMap::new();
        let authorization = format!("Bearer {}", self.lock_jwt());
        set_header(&mut headers, "authorization", authorization);
        headers
    }

    fn lock_jwt(&self) -> MutexGuard<'_, String> {
        self.jwt.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Connects to a sandbox's command router, and gives up early if the sandbox ends in the meantime.
async fn connect_to_router(sandbox: &ModalSandboxHandle, url: &str) -> Result<ModalGrpcConnection> {
    let settings = &sandbox.client.settings;
    let url = settings.parse_trusted_url(url).ok_or_else(|| {
        UserError::new("Modal returned an address for running commands that is not https")
    })?;
    let urls = [url];
    tokio::select! {
        result = ModalGrpcConnection::open(&urls, settings, CONNECT_RETRY_PERIOD) => result,
        exit_reason = poll_until_exit(sandbox) => Err(UserError::new(exit_reason)),
    }
}

/// Polls until the sandbox has ended, and returns a sentence that says how it did.
async fn poll_until_exit(sandbox: &ModalSandboxHandle) -> String {
    loop {
        tokio::time::sleep(EXIT_POLL_INTERVAL).await;
        if let Ok(Some(reason)) = sandbox.wait_for_exit(Duration::ZERO).await {
            return reason;
        }
    }
}

fn lost_link_error(status: &Status) -> UserError {
    let code = status.code();
    let message = excerpt(status.message(), 300);
    UserError::new(format!("lost the connection to Modal: {code:?}: {message}"))
}
