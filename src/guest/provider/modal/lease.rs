//! Makes sure that every Modal sandbox (Modal's name for a guest) which we ask for is terminated,
//! unless the user keeps it running after its run.
//!
//! A sandbox costs money while it runs, so the responsibility for it starts with the request to
//! create it, before Modal has said whether it exists.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, try_join_all};
use jiff::Timestamp;
use tokio::task::AbortHandle;

use super::client::ModalClient;
use super::command_router::ModalExecSession;
use super::proto::{SandboxCreateV2, SandboxCreateV2Request, SandboxCreateV2Response};
use super::remote_sandbox::{ModalSandboxHandle, ModalSandboxTags, list_running_sandboxes};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::guest::provider::cleanup_tasks::{GuestCleanupTask, GuestCleanupTasks};
use crate::guest::provider::{GuestConnection, GuestMachine, image};

/// How long a clean-up waits for an unfinished creation request to return the sandbox's id.
const CREATION_GRACE_PERIOD: Duration = Duration::from_secs(10);
/// How long the whole clean-up of one sandbox may take.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(60);

/// Modal's reply to a creation request, which both the start and the clean-up may await.
type ModalCreationFuture = Shared<BoxFuture<'static, Result<SandboxCreateV2Response>>>;

/// A request to create a sandbox, with all that is needed to find and terminate that sandbox.
#[derive(Clone)]
struct ModalSandboxCreation {
    client: Arc<ModalClient>,
    app_id: String,
    tags: ModalSandboxTags,
    reply: ModalCreationFuture,
}

impl ModalSandboxCreation {
    /// Gives the creation request some time to finish, cancels its `request_task`, and terminates
    /// every sandbox that it created.
    async fn terminate_sandboxes(&self, request_task: AbortHandle) -> Result<()> {
        let reply = tokio::time::timeout(CREATION_GRACE_PERIOD, self.reply.clone()).await;
        request_task.abort();
        let Ok(Ok(reply)) = reply else {
            return self.terminate_by_marker(None).await;
        };

        // An earlier attempt whose reply was lost may have created a sandbox too. Only a failure to
        // terminate the known sandbox is reported.
        let sandbox = ModalSandboxHandle::from_creation_reply(&self.client, &reply);
        let (result, _duplicates_result) = tokio::join!(
            sandbox.terminate(),
            self.terminate_by_marker(Some(&sandbox.id))
        );
        result
    }

    /// Terminates the running sandboxes that carry this request's marker, except for `skipped_id`.
    /// The marker is a random tag in the request, so it finds a sandbox whose id we never learned.
    async fn terminate_by_marker(&self, skipped_id: Option<&str>) -> Result<()> {
        let marker = &self.tags.creation_marker;
        let mut sandboxes =
            list_running_sandboxes(&self.client, &self.app_id, Some(marker)).await?;
        sandboxes.retain(|sandbox| Some(sandbox.handle.id.as_str()) != skipped_id);
        try_join_all(sandboxes.iter().map(|sandbox| sandbox.handle.terminate())).await?;
        Ok(())
    }
}

/// The ownership of one sandbox. Dropping the lease terminates the sandbox in the background, even
/// if the request to create it has not been answered yet.
pub struct ModalSandboxLease {
    creation: ModalSandboxCreation,
    cleanup_tasks: GuestCleanupTasks,
    /// The task that sends the creation request. This is `None` once the lease is no longer
    /// responsible for the sandbox, because that is kept or its termination has started.
    request_task: Option<AbortHandle>,
}

impl ModalSandboxLease {
    /// Sends the request to create a sandbox in a background task, and returns at once. `tags` must
    /// be the tags that the request carries.
    pub fn request_sandbox(
        client: &Arc<ModalClient>,
        cleanup_tasks: &GuestCleanupTasks,
        request: SandboxCreateV2Request,
        tags: ModalSandboxTags,
    ) -> Self {
        let app_id = request.app_id.clone();
        let task_client = client.clone();
        // The sandbox token is empty, because Modal issues it only in the reply to this request.
        let task =
            tokio::spawn(
                async move { task_client.call_sandbox(SandboxCreateV2, request, "").await },
            );
        let request_task = Some(task.abort_handle());
        let reply = task.map(|joined| {
            let call_result = joined.context("the request was cancelled")?;
            call_result.map_err(UserError::from)
        });

        Self {
            creation: ModalSandboxCreation {
                client: client.clone(),
                app_id,
                tags,
                reply: reply.boxed().shared(),
            },
            cleanup_tasks: cleanup_tasks.clone(),
            request_task,
        }
    }

    /// Waits for Modal's reply to the creation request.
    pub async fn wait_until_created(&self) -> Result<SandboxCreateV2Response> {
        let reply = self.creation.reply.clone().await;
        reply.map_err(|error| error.with_context("cannot create a sandbox"))
    }

    /// Gives up the responsibility for the sandbox, which then stays running.
    fn release(&mut self) {
        self.request_task = None;
    }

    /// Starts terminating the sandbox in the background. Returns `None` if the lease was released,
    /// or the termination has already started.
    fn start_termination(&mut self) -> Option<GuestCleanupTask> {
        let request_task = self.request_task.take()?;
        let creation = self.creation.clone();
        Some(self.cleanup_tasks.start(async move {
            let terminating = creation.terminate_sandboxes(request_task);
            let error = match tokio::time::timeout(CLEANUP_TIMEOUT, terminating).await {
                Ok(Ok(())) => return Ok(()),
                Ok(Err(error)) => error,
                Err(_timed_out) => UserError::new("Modal did not answer"),
            };
            let run_name = &creation.tags.run_name;
            let context =
                format!("the Modal sandbox of {run_name} may still be running, until its timeout");
            let fix = "find and stop it with `beacon-sandbox sandboxes --provider modal`";
            Err(error.with_context(context).with_fix(fix))
        }))
    }
}

impl Drop for ModalSandboxLease {
    fn drop(&mut self) {
        self.start_termination();
    }
}

/// The handle to one guest's Modal sandbox.
pub struct ModalMachine {
    pub lease: ModalSandboxLease,
    pub sandbox: ModalSandboxHandle,
    /// The command in the sandbox that serves the host's requests.
    pub relay: Arc<ModalExecSession>,
}

#[async_trait]
impl GuestMachine for ModalMachine {
    fn id(&self) -> &str {
        &self.sandbox.id
    }

    async fn exit_reason(&self) -> Option<String> {
        self.relay.exit_reason().await
    }

    async fn keep_until(
        mut self: Box<Self>,
        guest: &GuestConnection,
        until: Timestamp,
    ) -> Result<()> {
        // The sandbox cannot outlive the timeout that it was created with.
        let mut tags = self.lease.creation.tags.clone();
        tags.expires = tags.expires.min(Some(until));
        tokio::try_join!(
            image::keep_guest_until(guest, until),
            self.sandbox.set_tags(&tags)
        )?;
        self.lease.release();
        Ok(())
    }

    async fn destroy(mut self: Box<Self>) -> Result<()> {
        match self.lease.start_termination() {
            Some(termination) => termination.await,
            None => Ok(()),
        }
    }
}
