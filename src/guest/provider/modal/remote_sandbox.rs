//! The calls to Modal's main API that concern existing sandboxes: listing them, waiting for them
//! and terminating them. Also defines the tags by which our sandboxes are recognised. *Sandbox* is
//! Modal's name for a guest.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tonic::Code;

use super::client::{ModalCallError, ModalClient, is_final};
use super::proto::*;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::text::excerpt;

/// How long to wait for Modal to find a machine for a new sandbox.
const SCHEDULING_TIMEOUT: Duration = Duration::from_secs(21 * 60);
const SCHEDULING_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The timeout of each successive wait for a sandbox to end, once Modal has agreed to terminate it.
const TERMINATION_WAITS: [Duration; 3] = [Duration::from_secs(10); 3];
const MAX_TAG_CHARS: usize = 63;

/// The facts that we store in a sandbox's tags, to read back when the sandbox is listed.
#[derive(Clone, Debug)]
pub struct ModalSandboxTags {
    pub run_name: String,
    /// A random value that is chosen before the sandbox is created, so that the sandbox can be
    /// found even if we never learn its id.
    pub creation_marker: String,
    pub has_systemd: bool,
    /// When the sandbox will end, or `None` if its tag is missing or invalid.
    pub expires: Option<Timestamp>,
}

impl ModalSandboxTags {
    /// Returns the tags in Modal's form, including the one that marks the sandbox as ours.
    pub fn encode(&self) -> Vec<SandboxTag> {
        let init = if self.has_systemd { "systemd" } else { "plain" };
        let expiry_seconds = self.expires.map_or(0, Timestamp::as_second);
        vec![
            ownership_tag(),
            new_tag("run", &sanitize_tag_value(&self.run_name)),
            new_tag("mark", &self.creation_marker),
            new_tag("init", init),
            new_tag("expires", &expiry_seconds.to_string()),
        ]
    }

    /// Reads the tags of a listed sandbox. A missing tag counts as empty.
    fn decode(tags: &[SandboxTag]) -> Self {
        let value_of = |name| {
            let tag = tags.iter().find(|tag| tag.tag_name == name);
            tag.map_or("", |tag| &tag.tag_value)
        };
        let expiry_seconds = value_of("expires").parse().ok();
        Self {
            run_name: value_of("run").into(),
            creation_marker: value_of("mark").into(),
            has_systemd: value_of("init") == "systemd",
            expires: expiry_seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()),
        }
    }
}

fn new_tag(name: &str, value: &str) -> SandboxTag {
    SandboxTag {
        tag_name: name.into(),
        tag_value: value.into(),
    }
}

/// Returns the tag that every sandbox created by this program has.
fn ownership_tag() -> SandboxTag {
    new_tag("tool", "beacon-sandbox")
}

/// Limits `text` to the characters and the length that Modal documents for names. We assume that a
/// tag allows no more than that.
fn sanitize_tag_value(text: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    text.chars()
        .map(|c| if is_allowed(c) { c } else { '_' })
        .take(MAX_TAG_CHARS)
        .collect()
}

/// One of our sandboxes, as Modal lists it.
pub struct ListedModalSandbox {
    pub handle: ModalSandboxHandle,
    pub tags: ModalSandboxTags,
}

/// Lists our sandboxes that have not ended. With a `creation_marker`, lists only those that have
/// that marker in their tags.
pub async fn list_running_sandboxes(
    client: &Arc<ModalClient>,
    app_id: &str,
    creation_marker: Option<&str>,
) -> Result<Vec<ListedModalSandbox>> {
    let mut request = SandboxListPageRequest {
        app_id: app_id.into(),
        tags: vec![ownership_tag()],
        page_token: String::new(),
    };
    if let Some(marker) = creation_marker {
        request.tags.push(new_tag("mark", marker));
    }

    let mut sandboxes = Vec::new();
    loop {
        // The call concerns no single sandbox, so its sandbox token is empty.
        let page = client
            .call_sandbox(SandboxListPage, request.clone(), "")
            .await?;
        for info in page.sandboxes.into_iter().filter_map(|entry| entry.sandbox) {
            let exit_result = info.task_info.and_then(|task| task.result);
            if exit_result.as_ref().is_some_and(is_final) {
                continue;
            }
            let handle = ModalSandboxHandle {
                client: client.clone(),
                id: info.id,
                token: String::new(),
            };
            let tags = ModalSandboxTags::decode(&info.tags);
            sandboxes.push(ListedModalSandbox { handle, tags });
        }

        if page.next_page_token.is_empty() {
            return Ok(sandboxes);
        }
        request.page_token = page.next_page_token;
    }
}

/// A reference to a sandbox that exists at Modal. Dropping it does not affect the sandbox.
#[derive(Clone)]
pub struct ModalSandboxHandle {
    pub client: Arc<ModalClient>,
    pub id: String,
    /// The sandbox's own token. Only its creator is told this, so a listed sandbox's is empty.
    token: String,
}

impl ModalSandboxHandle {
    pub fn from_creation_reply(client: &Arc<ModalClient>, reply: &SandboxCreateV2Response) -> Self {
        Self {
            client: client.clone(),
            id: reply.sandbox_id.clone(),
            token: reply.sandbox_token.clone(),
        }
    }

    /// Waits until Modal has found a machine for the sandbox, and returns the id of its task, which
    /// is Modal's word for the running container. Fails if the sandbox ends first.
    pub async fn wait_for_task_id(&self, progress: &ProgressReporter) -> Result<String> {
        let request = SandboxGetTaskIdRequest {
            sandbox_id: self.id.clone(),
        };
        let started_at = Instant::now();
        let mut has_reported_wait = false;
        while started_at.elapsed() < SCHEDULING_TIMEOUT {
            let reply = self.call(SandboxGetTaskIdV2, request.clone()).await?;
            if let Some(result) = reply.task_result.filter(is_final) {
                return Err(UserError::new(describe_exit(&result)));
            }
            if let Some(task_id) = reply.task_id.filter(|id| !id.is_empty()) {
                return Ok(task_id);
            }

            if !has_reported_wait {
                progress.report_line("waiting for Modal to find a machine");
                has_reported_wait = true;
            }
            tokio::time::sleep(SCHEDULING_POLL_INTERVAL).await;
        }
        Err(UserError::new("Modal has no capacity for the sandbox")
            .with_fix("try again later, or lower --jobs"))
    }

    /// Fetches the URL of the service that runs commands in the sandbox, and a new token for it.
    pub async fn fetch_router_access(&self) -> Result<CommandRouterAccess> {
        let request = SandboxGetCommandRouterAccessRequest {
            sandbox_id: Some(self.id.clone()),
            task_id: None,
        };
        let reply = self.call(SandboxGetCommandRouterAccess, request).await?;
        Ok(CommandRouterAccess {
            jwt: reply.jwt,
            url: reply.url,
        })
    }

    /// Waits up to `timeout` for the sandbox to end. Returns a sentence that says how it ended, or
    /// `None` if it is still running.
    pub async fn wait_for_exit(&self, timeout: Duration) -> Result<Option<String>> {
        let request = SandboxWaitRequest {
            sandbox_id: self.id.clone(),
            timeout: timeout.as_secs_f32(),
        };
        match self.call(SandboxWaitV2, request).await {
            Ok(reply) => Ok(reply.result.filter(is_final).as_ref().map(describe_exit)),
            Err(error) if error.has_code(Code::NotFound) => {
                Ok(Some("the Modal sandbox no longer exists".into()))
            }
            Err(error) => Err(error.into()),
        }
    }

    pub async fn set_tags(&self, tags: &ModalSandboxTags) -> Result<()> {
        let request = SandboxTagsSetRequest {
            sandbox_id: self.id.clone(),
            tags: tags.encode(),
        };
        self.call(SandboxTagsSetV2, request).await?;
        Ok(())
    }

    /// Terminates the sandbox, and returns once it has ended.
    pub async fn terminate(&self) -> Result<()> {
        let request = SandboxTerminateRequest {
            sandbox_id: self.id.clone(),
        };
        if let Err(refusal) = self.call(SandboxTerminateV2, request).await {
            // Modal may refuse to terminate a sandbox that has already ended, which is fine.
            if self.wait_for_exit(Duration::ZERO).await?.is_some() {
                return Ok(());
            }
            return Err(refusal.into());
        }

        for timeout in TERMINATION_WAITS {
            if self.wait_for_exit(timeout).await?.is_some() {
                return Ok(());
            }
        }
        Err(UserError::new("it is still running"))
    }

    /// Calls a method of the API with this sandbox's token.
    async fn call<R: Rpc>(
        &self,
        method: R,
        request: R::Request,
    ) -> Result<R::Reply, ModalCallError> {
        self.client.call_sandbox(method, request, &self.token).await
    }
}

/// Returns a sentence for the user that says how a sandbox ended.
fn describe_exit(result: &GenericResult) -> String {
    let outcome = match result.status() {
        GenericStatus::Terminated => "was terminated",
        GenericStatus::Timeout | GenericStatus::IdleTimeout => "reached its time limit",
        GenericStatus::InitFailure => "could not be started",
        GenericStatus::InternalFailure | GenericStatus::Unspecified => "failed on Modal's side",
        GenericStatus::MemoryManagerEviction
        | GenericStatus::MemoryThrashingEviction
        | GenericStatus::KernelOomKill => "ran out of memory",
        GenericStatus::Success | GenericStatus::Failure => {
            &format!("exited with code {}", result.exitcode)
        }
    };
    let detail = excerpt(&result.exception, 300);
    if detail.is_empty() {
        format!("the Modal sandbox {outcome}")
    } else {
        format!("the Modal sandbox {outcome}: {detail}")
    }
}
