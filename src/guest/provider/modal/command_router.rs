//! The link: one command's stdin and stdout, carried by Modal's command router. Both directions
//! are addressed by offset, so a broken call resumes without losing or repeating a byte.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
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
use crate::guest::provider::Guest;

const BUFFER: usize = 1 << 20;
const CONNECT_PATIENCE: Duration = Duration::from_secs(310);
const GREETING_LIMIT: Duration = Duration::from_secs(180);
/// A stream that lasted this long was healthy, even if the guest had nothing to say.
const HEALTHY_AFTER: Duration = Duration::from_secs(5);
/// A dead sandbox can look like a network fault; after this many, ask.
const SUSPICIOUS_FAILURES: u32 = 4;

/// One command that runs in a sandbox.
pub struct ModalExecSession {
    remote: ModalSandboxHandle,
    connection: ModalGrpcConnection,
    jwt: Mutex<String>,
    task_id: String,
    exec_id: String,
    /// Why the link broke, if it was not the command's own end.
    broken: OnceLock<UserError>,
}

/// What is left of one call's patience.
struct RouterRecoveryState {
    attempts: ModalRetryState,
    renewed: bool,
}

impl ModalExecSession {
    pub async fn start(
        remote: ModalSandboxHandle,
        task_id: String,
        access: CommandRouterAccess,
        command_args: Vec<String>,
        secret_sources: Vec<SecretSource>,
    ) -> Result<Arc<Self>> {
        let settings = &remote.client.settings;
        let url = access
            .url
            .parse()
            .ok()
            .filter(|url| settings.is_trusted_url(url));
        let urls =
            [url.ok_or_else(|| UserError::new("Modal gave a command router that is not https"))?];
        let died = async {
            loop {
                tokio::time::sleep(Duration::from_secs(2)).await;
                if let Ok(Some(ending)) = remote.wait_for_exit(0.0).await {
                    return UserError::new(ending);
                }
            }
        };
        let connection = tokio::select! {
            connection = ModalGrpcConnection::open(&urls, settings, CONNECT_PATIENCE) => connection?,
            problem = died => return Err(problem),
        };
        // Ours to choose, and what makes a repeated start harmless.
        let exec_id = uuid::Uuid::new_v4().to_string();
        let request = TaskExecStartRequest {
            task_id: task_id.clone(),
            exec_id: exec_id.clone(),
            command_args,
            stdout_config: TaskExecStdoutConfig::Pipe.into(),
            stderr_config: TaskExecStderrConfig::Pipe.into(),
            secret_sources,
        };
        let exec = Self {
            remote,
            connection,
            jwt: Mutex::new(access.jwt),
            task_id,
            exec_id,
            broken: OnceLock::new(),
        };
        exec.call(TaskExecStart, request).await?;
        Ok(Arc::new(exec))
    }

    /// Treats the command as `relay.py`.
    pub async fn connect(self: &Arc<Self>) -> Result<Guest> {
        let ((mut stdout, from_guest), (to_guest, stdin)) =
            (tokio::io::duplex(BUFFER), tokio::io::duplex(BUFFER));
        let exec = self.clone();
        tokio::spawn(async move {
            let ended = tokio::select! {
                ended = exec.read(TaskExecStdioFileDescriptor::Stdout, &mut stdout) => ended,
                ended = exec.write(stdin) => ended,
            };
            if let Err(problem) = ended {
                let _ = exec.broken.set(problem);
            }
        });
        match tokio::time::timeout(GREETING_LIMIT, Guest::connect(from_guest, to_guest)).await {
            Ok(Ok(guest)) => Ok(guest),
            _ => Err(
                UserError::new(self.exit_reason().await.unwrap_or("no answer".into()))
                    .with_context("the guest did not start"),
            ),
        }
    }

    pub async fn exit_reason(&self) -> Option<String> {
        let ask = async {
            if let Ok(Some(ending)) = self.remote.wait_for_exit(1.0).await {
                return Some(ending);
            }
            let request = TaskExecWaitRequest {
                task_id: self.task_id.clone(),
                exec_id: self.exec_id.clone(),
            };
            let exit = self.call(TaskExecWait, request).await.ok()?;
            let mut said = Vec::new();
            self.read(TaskExecStdioFileDescriptor::Stderr, &mut said)
                .await
                .ok()?;
            let code = exit.code.or(exit.signal.map(|signal| 128 + signal))?;
            Some(
                format!(
                    "its relay exited with code {code} {}",
                    excerpt(&String::from_utf8_lossy(&said), 300)
                )
                .trim()
                .into(),
            )
        };
        let answer = tokio::time::timeout(Duration::from_secs(5), ask)
            .await
            .ok()
            .flatten();
        answer.or_else(|| self.broken.get().map(|problem| problem.what.clone()))
    }

    fn headers(&self) -> MetadataMap {
        let mut headers = MetadataMap::new();
        let jwt = self.jwt.lock().unwrap_or_else(PoisonError::into_inner);
        set_header(&mut headers, "authorization", format!("Bearer {jwt}"));
        headers
    }

    fn recovery(&self) -> RouterRecoveryState {
        RouterRecoveryState {
            attempts: self
                .remote
                .client
                .new_retry_state(retry::COMMAND_ROUTER_POLICY),
            renewed: false,
        }
    }

    /// Returns when the call is worth another attempt.
    async fn recover(&self, status: Status, recovery: &mut RouterRecoveryState) -> Result<()> {
        let stale = status.code() == Code::Unauthenticated;
        let renewed_already = std::mem::replace(&mut recovery.renewed, stale);
        let lost = UserError::new(format!(
            "lost the link to Modal: {:?}: {}",
            status.code(),
            excerpt(status.message(), 300)
        ));
        let hopeless = match stale && !renewed_already {
            true => match self.remote.fetch_router_access().await {
                Ok(access) => {
                    *self.jwt.lock().unwrap_or_else(PoisonError::into_inner) = access.jwt;
                    return Ok(());
                }
                Err(problem) => Some(problem),
            },
            false => recovery
                .attempts
                .wait_before_retry(status)
                .await
                .err()
                .map(|_| lost),
        };
        if (hopeless.is_some() || recovery.attempts.failure_count >= SUSPICIOUS_FAILURES)
            && let Ok(Some(ending)) = self.remote.wait_for_exit(0.0).await
        {
            return Err(UserError::new(ending));
        }
        hopeless.map_or(Ok(()), Err)
    }

    async fn call<R: Rpc>(&self, _: R, request: R::Request) -> Result<R::Reply> {
        let mut recovery = self.recovery();
        loop {
            match self
                .connection
                .call_unary::<R>(request.clone(), self.headers())
                .await
            {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => self.recover(status, &mut recovery).await?,
            }
        }
    }

    /// Until the stream's end, or until nobody takes it.
    async fn read(
        &self,
        descriptor: TaskExecStdioFileDescriptor,
        sink: &mut (impl AsyncWrite + Unpin),
    ) -> Result<()> {
        let (task_id, exec_id) = (self.task_id.clone(), self.exec_id.clone());
        let mut request = TaskExecStdioReadRequest {
            task_id,
            exec_id,
            offset: 0,
            file_descriptor: descriptor.into(),
        };
        let mut recovery = self.recovery();
        loop {
            let (mut opened, resumed_at) = (None, request.offset);
            let streamed = async {
                let mut stream = self
                    .connection
                    .call_streaming::<TaskExecStdioRead>(request.clone(), self.headers())
                    .await?;
                opened = Some(Instant::now());
                while let Some(chunk) = stream.message().await? {
                    if sink.write_all(&chunk.data).await.is_err() {
                        break;
                    }
                    request.offset += chunk.data.len() as u64;
                }
                Ok::<_, Status>(())
            };
            let Err(status) = streamed.await else {
                return Ok(());
            };
            if request.offset > resumed_at
                || opened.is_some_and(|opened| opened.elapsed() > HEALTHY_AFTER)
            {
                recovery = self.recovery();
            }
            self.recover(status, &mut recovery).await?;
        }
    }

    /// Sends all that gathered during the previous call in the next, so latency does not add up.
    async fn write(&self, mut source: DuplexStream) -> Result<()> {
        let (mut offset, mut buffer) = (0, vec![0; BUFFER]);
        loop {
            let length = source.read(&mut buffer).await.unwrap_or(0);
            let (task_id, exec_id, data) = (
                self.task_id.clone(),
                self.exec_id.clone(),
                buffer[..length].to_vec(),
            );
            self.call(
                TaskExecStdinWrite,
                TaskExecStdinWriteRequest {
                    task_id,
                    exec_id,
                    offset,
                    data,
                    eof: length == 0,
                },
            )
            .await?;
            if length == 0 {
                return Ok(());
            }
            offset += length as u64;
        }
    }
}
