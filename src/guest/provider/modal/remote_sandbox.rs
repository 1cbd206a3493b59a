//! One sandbox, as the control plane knows it, and the tags by which ours are found.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tonic::Code;

use super::client::ModalClient;
use super::client::is_final;
use super::proto::*;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;

const OURS: (&str, &str) = ("tool", "beacon-sandbox");
const CAPACITY_LIMIT: Duration = Duration::from_secs(21 * 60);

/// What we note on a sandbox, to know it again.
#[derive(Clone, Debug)]
pub struct ModalSandboxTags {
    pub run_name: String,
    /// Made before the sandbox is, so that it can be found even if we never learn its id.
    pub creation_marker: String,
    pub has_systemd: bool,
    pub expires: Option<Timestamp>,
}

fn tag((name, value): (&str, &str)) -> SandboxTag {
    SandboxTag {
        tag_name: name.into(),
        tag_value: value.into(),
    }
}

impl ModalSandboxTags {
    pub fn encode(&self) -> Vec<SandboxTag> {
        // Modal documents these characters and this length for names; assume no more of tags.
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || "._-".contains(c) {
                c
            } else {
                '_'
            }
        };
        let run: String = self.run_name.chars().map(plain).take(63).collect();
        let expires = self.expires.map_or(0, Timestamp::as_second).to_string();
        let init = if self.has_systemd { "systemd" } else { "plain" };
        [
            OURS,
            ("run", &run),
            ("mark", &self.creation_marker),
            ("init", init),
            ("expires", &expires),
        ]
        .map(tag)
        .into()
    }

    fn decode(tags: &[SandboxTag]) -> Self {
        let get = |name| {
            tags.iter()
                .find(|tag| tag.tag_name == name)
                .map_or("", |tag| &tag.tag_value)
        };
        let expires = get("expires")
            .parse()
            .ok()
            .and_then(|second| Timestamp::from_second(second).ok());
        Self {
            run_name: get("run").into(),
            creation_marker: get("mark").into(),
            has_systemd: get("init") == "systemd",
            expires,
        }
    }
}

/// A sandbox that exists at Modal.
#[derive(Clone)]
pub struct ModalSandboxHandle {
    pub client: Arc<ModalClient>,
    pub id: String,
    /// Known only to whoever created the sandbox, and empty otherwise.
    pub token: String,
}

pub fn describe_exit(result: &GenericResult) -> String {
    use GenericStatus::*;
    let what = match result.status() {
        Terminated => "was terminated".into(),
        Timeout | IdleTimeout => "reached its time limit".into(),
        InitFailure => "could not be started".into(),
        InternalFailure | Unspecified => "failed on Modal's side".into(),
        MemoryManagerEviction | MemoryThrashingEviction | KernelOomKill => {
            "ran out of memory".into()
        }
        Success | Failure => format!("exited with code {}", result.exitcode),
    };
    let detail = crate::base::text::excerpt(&result.exception, 300);
    format!(
        "the Modal sandbox {what}{}{detail}",
        if detail.is_empty() { "" } else { ": " }
    )
}

impl ModalSandboxHandle {
    /// Ours that are up; with a mark, only those that bear it.
    pub async fn list(
        client: &Arc<ModalClient>,
        app_id: &str,
        mark: Option<&str>,
    ) -> Result<Vec<(Self, ModalSandboxTags)>> {
        let tags = [OURS]
            .into_iter()
            .chain(mark.map(|mark| ("mark", mark)))
            .map(tag)
            .collect();
        let mut request = SandboxListPageRequest {
            app_id: app_id.into(),
            tags,
            page_token: String::new(),
        };
        let mut found = Vec::new();
        loop {
            let page = client
                .call_sandbox(SandboxListPage, request.clone(), "")
                .await?;
            for info in page.sandboxes.into_iter().filter_map(|entry| entry.sandbox) {
                if !info
                    .task_info
                    .and_then(|task| task.result)
                    .as_ref()
                    .is_some_and(is_final)
                {
                    let remote = Self {
                        client: client.clone(),
                        id: info.id,
                        token: String::new(),
                    };
                    found.push((remote, ModalSandboxTags::decode(&info.tags)));
                }
            }
            if page.next_page_token.is_empty() {
                return Ok(found);
            }
            request.page_token = page.next_page_token;
        }
    }

    /// Waits until the sandbox has been given a machine.
    pub async fn wait_for_task_id(&self, progress: &ProgressReporter) -> Result<String> {
        let (request, began) = (
            SandboxGetTaskIdRequest {
                sandbox_id: self.id.clone(),
            },
            Instant::now(),
        );
        let mut told = false;
        while began.elapsed() < CAPACITY_LIMIT {
            let reply = self
                .client
                .call_sandbox(SandboxGetTaskIdV2, request.clone(), &self.token)
                .await?;
            if let Some(result) = reply.task_result.filter(is_final) {
                return Err(UserError::new(describe_exit(&result)));
            }
            if let Some(id) = reply.task_id.filter(|id| !id.is_empty()) {
                return Ok(id);
            }
            if !std::mem::replace(&mut told, true) {
                progress.report_line("waiting for Modal to find a machine");
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Err(UserError::new("Modal has no capacity for the sandbox")
            .with_fix("try again later, or lower --jobs"))
    }

    pub async fn fetch_router_access(&self) -> Result<CommandRouterAccess> {
        let request = SandboxGetCommandRouterAccessRequest {
            sandbox_id: Some(self.id.clone()),
            task_id: None,
        };
        let reply = self
            .client
            .call_sandbox(SandboxGetCommandRouterAccess, request, &self.token)
            .await?;
        Ok(CommandRouterAccess {
            jwt: reply.jwt,
            url: reply.url,
        })
    }

    /// How it ended, if it has, or does within so many seconds.
    pub async fn wait_for_exit(&self, timeout: f32) -> Result<Option<String>> {
        let request = SandboxWaitRequest {
            sandbox_id: self.id.clone(),
            timeout,
        };
        match self
            .client
            .call_sandbox(SandboxWaitV2, request, &self.token)
            .await
        {
            Err(failure) if failure.has_code(Code::NotFound) => {
                Ok(Some("the Modal sandbox has vanished".into()))
            }
            reply => Ok(reply?.result.filter(is_final).as_ref().map(describe_exit)),
        }
    }

    pub async fn set_tags(&self, tags: &ModalSandboxTags) -> Result<()> {
        let request = SandboxTagsSetRequest {
            sandbox_id: self.id.clone(),
            tags: tags.encode(),
        };
        Ok(self
            .client
            .call_sandbox(SandboxTagsSetV2, request, &self.token)
            .await
            .map(drop)?)
    }

    /// Returns once it has ended.
    pub async fn terminate(&self) -> Result<()> {
        let request = SandboxTerminateRequest {
            sandbox_id: self.id.clone(),
        };
        let asked = self
            .client
            .call_sandbox(SandboxTerminateV2, request, &self.token)
            .await;
        // One that has already ended may refuse, so its state decides.
        for timeout in if asked.is_ok() {
            &[10.0; 3][..]
        } else {
            &[0.0]
        } {
            if self.wait_for_exit(*timeout).await?.is_some() {
                return Ok(());
            }
        }
        Err(asked
            .err()
            .map_or_else(|| UserError::new("it is still running"), UserError::from))
    }
}
