//! Our hold on a sandbox, from before it is asked for until it is terminated or kept.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, try_join_all};
use jiff::Timestamp;
use tokio::task::AbortHandle;

use super::client::Client;
use super::proto::{SandboxCreateV2, SandboxCreateV2Request, SandboxCreateV2Response};
use super::remote::{Remote, Tags};
use super::router::Exec;
use crate::base::problem::{Context, Problem, Result};
use crate::guest::provider::cleanups::Cleanups;
use crate::guest::provider::{Guest, Machine, image};

/// How long an abandoned creation gets to tell us what it made.
const CREATION_GRACE: Duration = Duration::from_secs(10);
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(60);

type Creation = Shared<BoxFuture<'static, Result<SandboxCreateV2Response>>>;

/// Dropping it terminates the sandbox, even one whose creation is still on its way.
pub struct Lease {
    client: Arc<Client>,
    cleanups: Cleanups,
    app_id: String,
    tags: Tags,
    creation: Creation,
    /// `None` once the sandbox is kept or on its way out.
    creator: Option<AbortHandle>,
}

fn remote_of(client: &Arc<Client>, reply: &SandboxCreateV2Response) -> Remote {
    Remote {
        client: client.clone(),
        id: reply.sandbox_id.clone(),
        token: reply.sandbox_token.clone(),
    }
}

impl Lease {
    pub fn request(
        client: &Arc<Client>,
        cleanups: &Cleanups,
        request: SandboxCreateV2Request,
        tags: Tags,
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

    pub async fn granted(&self) -> Result<(Remote, SandboxCreateV2Response)> {
        let reply = self
            .creation
            .clone()
            .await
            .map_err(|problem| problem.during("cannot create a sandbox"))?;
        Ok((remote_of(&self.client, &reply), reply))
    }

    fn end(&mut self) -> Option<impl Future<Output = Result<()>> + use<>> {
        let creator = self.creator.take()?;
        let (client, creation) = (self.client.clone(), self.creation.clone());
        let (app_id, Tags { run, mark, .. }) = (self.app_id.clone(), self.tags.clone());
        let clean_up = async move {
            let reply = tokio::time::timeout(CREATION_GRACE, creation).await;
            creator.abort();
            let known = reply
                .ok()
                .and_then(Result::ok)
                .map(|reply| remote_of(&client, &reply));
            // An attempt whose answer was lost may have made a sandbox too.
            let marked = async {
                let others = Remote::list(&client, &app_id, Some(&mark))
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
                .unwrap_or_else(|_| Err(Problem::new("Modal did not answer")))
                .map_err(|problem| {
                    problem
                        .during(format!(
                            "the Modal sandbox of {run} may still be running, until its timeout"
                        ))
                        .fix("find and stop it with `beacon-sandbox sandboxes --provider modal`")
                })
        }))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        drop(self.end());
    }
}

/// One guest.
pub struct Running {
    pub lease: Lease,
    pub remote: Remote,
    pub relay: Arc<Exec>,
}

#[async_trait]
impl Machine for Running {
    fn id(&self) -> &str {
        &self.remote.id
    }

    async fn cause_of_death(&self) -> Option<String> {
        self.relay.cause_of_death().await
    }

    async fn keep(mut self: Box<Self>, guest: &Guest, until: Timestamp) -> Result<()> {
        let tags = Tags {
            expires: self.lease.tags.expires.min(Some(until)),
            ..self.lease.tags.clone()
        };
        tokio::try_join!(image::keep(guest, until), self.remote.retag(&tags))?;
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
