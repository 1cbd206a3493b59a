//! Our hold on a sandbox, from before it is asked for until it is terminated or kept.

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
use super::remote_sandbox::{ModalSandboxHandle, ModalSandboxTags};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::guest::provider::cleanup_tasks::GuestCleanupTasks;
use crate::guest::provider::{Guest, GuestMachine, image};

/// How long an abandoned creation gets to tell us what it made.
const CREATION_GRACE: Duration = Duration::from_secs(10);
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(60);

type ModalCreationFuture = Shared<BoxFuture<'static, Result<SandboxCreateV2Response>>>;

/// Dropping it terminates the sandbox, even one whose creation is still on its way.
pub struct ModalSandboxLease {
    client: Arc<ModalClient>,
    cleanups: GuestCleanupTasks,
    app_id: String,
    tags: ModalSandboxTags,
    creation: ModalCreationFuture,
    /// `None` once the sandbox is kept or on its way out.
    creator: Option<AbortHandle>,
}

fn remote_of(client: &Arc<ModalClient>, reply: &SandboxCreateV2Response) -> ModalSandboxHandle {
    ModalSandboxHandle {
        client: client.clone(),
        id: reply.sandbox_id.clone(),
        token: reply.sandbox_token.clone(),
    }
}

impl ModalSandboxLease {
    pub fn request_sandbox(
        client: &Arc<ModalClient>,
        cleanups: &GuestCleanupTasks,
        request: SandboxCreateV2Request,
        tags: ModalSandboxTags,
    ) -> Self {
        let (creator, app_id) = (client.clone(), request.app_id.clone());
        let task =
            tokio::spawn(async move { creator.call_sandbox(SandboxCreateV2, request, "").await });
        let creator = Some(task.abort_handle());
        let creation = task
            .map(|ended| Ok(ended.context("the request was given up")??))
            .boxed()
            .shared();
        Self {
            client: client.clone(),
            cleanups: cleanups.clone(),
            app_id,
            tags,
            creation,
            creator,
        }
    }

    pub async fn wait_until_created(
        &self,
    ) -> Result<(ModalSandboxHandle, SandboxCreateV2Response)> {
        let reply = self
            .creation
            .clone()
            .await
            .map_err(|problem| problem.with_context("cannot create a sandbox"))?;
        Ok((remote_of(&self.client, &reply), reply))
    }

    fn end(&mut self) -> Option<impl Future<Output = Result<()>> + use<>> {
        let creator = self.creator.take()?;
        let (client, creation) = (self.client.clone(), self.creation.clone());
        let (
            app_id,
            ModalSandboxTags {
                run_name: run,
                creation_marker: mark,
                ..
            },
        ) = (self.app_id.clone(), self.tags.clone());
        let clean_up = async move {
            let reply = tokio::time::timeout(CREATION_GRACE, creation).await;
            creator.abort();
            let known = reply
                .ok()
                .and_then(Result::ok)
                .map(|reply| remote_of(&client, &reply));
            // An attempt whose answer was lost may have made a sandbox too.
            let marked = async {
                let others = ModalSandboxHandle::list(&client, &app_id, Some(&mark))
                    .await?
                    .into_iter();
                let others = others
                    .filter(|(other, _)| known.as_ref().is_none_or(|known| known.id != other.id));
                try_join_all(others.map(|(other, _)| async move { other.terminate().await }))
                    .await
                    .map(drop)
            };
            match &known {
                Some(known) => tokio::join!(known.terminate(), marked).0,
                None => marked.await,
            }
        };
        Some(self.cleanups.start(async move {
            let result = tokio::time::timeout(CLEAN_UP_LIMIT, clean_up).await;
            result
                .unwrap_or_else(|_| Err(UserError::new("Modal did not answer")))
                .map_err(|problem| {
                    problem
                        .with_context(format!(
                            "the Modal sandbox of {run} may still be running, until its timeout"
                        ))
                        .with_fix(
                            "find and stop it with `beacon-sandbox sandboxes --provider modal`",
                        )
                })
        }))
    }
}

impl Drop for ModalSandboxLease {
    fn drop(&mut self) {
        drop(self.end());
    }
}

/// One guest.
pub struct ModalMachine {
    pub lease: ModalSandboxLease,
    pub remote: ModalSandboxHandle,
    pub relay: Arc<ModalExecSession>,
}

#[async_trait]
impl GuestMachine for ModalMachine {
    fn id(&self) -> &str {
        &self.remote.id
    }

    async fn exit_reason(&self) -> Option<String> {
        self.relay.exit_reason().await
    }

    async fn keep_until(mut self: Box<Self>, guest: &Guest, until: Timestamp) -> Result<()> {
        let tags = ModalSandboxTags {
            expires: self.lease.tags.expires.min(Some(until)),
            ..self.lease.tags.clone()
        };
        tokio::try_join!(
            image::keep_guest_until(guest, until),
            self.remote.set_tags(&tags)
        )?;
        self.lease.creator = None;
        Ok(())
    }

    async fn destroy(mut self: Box<Self>) -> Result<()> {
        match self.lease.end() {
            Some(ending) => ending.await,
            None => Ok(()),
        }
    }
}
