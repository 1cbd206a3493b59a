//! Sandboxes: each a native guest that ends with its entry point, its timeout, or on request.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use beacon_sandbox::internals::ProgressReporter;
use beacon_sandbox::internals::provider::modal::proto::*;
use beacon_sandbox::internals::provider::{
    self, CpuArchitecture, GuestCommand, GuestCommandOutput, GuestProcess, GuestRequirement,
    GuestSpec, GuestUser,
};
use tokio::sync::{RwLock, watch};
use tonic::Status;

use super::account::{self, APP_ID, SECRET_ID};
use super::execs::Exec;
use super::{Reply, SECRET, StandIn};

const PAGE: usize = 2;

pub struct Running {
    /// Also its task's.
    id: String,
    tags: Mutex<Vec<SandboxTag>>,
    has_secret: bool,
    user: GuestUser,
    queued_for: AtomicUsize,
    native: RwLock<Option<provider::RunningGuest>>,
    result: watch::Sender<Option<GenericResult>>,
    pub execs: tokio::sync::Mutex<HashMap<String, Arc<Exec>>>,
}

impl Running {
    pub async fn spawn(&self, argv: &[String]) -> Reply<GuestProcess> {
        let mut command = GuestCommand::new(self.user, argv);
        if self.has_secret {
            command = command.env("ANTHROPIC_API_KEY", SECRET.1);
        }
        let native = self.native.read().await;
        let guest = &native
            .as_ref()
            .ok_or_else(|| Status::failed_precondition("the sandbox has finished"))?
            .connection;
        guest
            .spawn(&command)
            .await
            .map_err(|problem| Status::unavailable(problem.what))
    }

    pub fn has_ended(&self) -> bool {
        self.result.borrow().is_some()
    }

    async fn end(&self, status: GenericStatus, exitcode: i32) {
        let mut native = self.native.write().await;
        if let Some(native) = native.take() {
            self.result.send_replace(Some(GenericResult {
                status: status.into(),
                exitcode,
                ..Default::default()
            }));
            native.destroy().await.expect("a native guest ends");
        }
    }
}

impl StandIn {
    pub fn sandboxes_up(&self) -> usize {
        self.ledger()
            .sandboxes
            .iter()
            .filter(|sandbox| !sandbox.has_ended())
            .count()
    }

    pub async fn kill_sandboxes(&self, status: GenericStatus) {
        let sandboxes = self.ledger().sandboxes.clone();
        futures_util::future::join_all(sandboxes.iter().map(|sandbox| sandbox.end(status, 137)))
            .await;
    }

    pub(super) fn sandbox(&self, id: &str) -> Reply<Arc<Running>> {
        let found = self
            .ledger()
            .sandboxes
            .iter()
            .find(|sandbox| sandbox.id == id)
            .cloned();
        found.ok_or_else(|| Status::not_found("no such sandbox"))
    }

    fn access(&self) -> CommandRouterAccess {
        let ledger = self.ledger();
        CommandRouterAccess {
            jwt: account::router_jwt(&ledger),
            url: ledger.router_url.clone().unwrap_or(self.url.clone()),
        }
    }
}

/// It ignores the idempotency key, which is the worse case: a repeated request makes a second sandbox.
pub async fn create(
    stand_in: Arc<StandIn>,
    request: SandboxCreateV2Request,
) -> Reply<SandboxCreateV2Response> {
    let definition = request.definition.unwrap_or_default();
    let sources: Vec<String> = request
        .secret_sources
        .into_iter()
        .filter_map(|source| source.secret_id)
        .collect();
    let valid = (1..=86_400).contains(&definition.timeout_secs) && definition.secret_ids == sources;
    if !valid || request.app_id != APP_ID || sources.iter().any(|id| id != SECRET_ID) {
        return Err(Status::invalid_argument("bad sandbox definition"));
    }
    let needs = match definition.runtime.as_deref() {
        Some("vm") => GuestRequirement::Systemd,
        _ if stand_in
            .native
            .check_support(GuestRequirement::Root)
            .await
            .is_ok() =>
        {
            GuestRequirement::Root
        }
        _ => GuestRequirement::Agent,
    };
    let (id, lifetime) = (
        format!("sb-{}", uuid::Uuid::new_v4().simple()),
        Duration::from_secs(definition.timeout_secs.into()),
    );
    let tools = stand_in.files_of(&definition.image_id)?;
    let spec = GuestSpec {
        name: id.clone(),
        requirement: needs,
        arch: CpuArchitecture::HOST,
        executables: tools,
        lifetime,
        provider_secret: None,
    };
    let native = stand_in
        .native
        .start(&spec, &ProgressReporter::silent())
        .await;
    let queueing = stand_in.ledger().queueing;
    let sandbox = Arc::new(Running {
        id: id.clone(),
        tags: Mutex::new(request.tags),
        has_secret: !sources.is_empty(),
        user: if needs == GuestRequirement::Agent {
            GuestUser::Agent
        } else {
            GuestUser::Root
        },
        queued_for: AtomicUsize::new(queueing),
        native: RwLock::new(Some(
            native.map_err(|problem| Status::failed_precondition(problem.what))?,
        )),
        result: watch::Sender::new(None),
        execs: tokio::sync::Mutex::default(),
    });
    let mut entry_point = sandbox.spawn(&definition.entrypoint_args).await?;
    stand_in.ledger().sandboxes.push(sandbox.clone());
    stand_in.ledger().definitions.push(definition);
    tokio::spawn(async move {
        let mut output = GuestCommandOutput::default();
        let status =
            match tokio::time::timeout(lifetime, entry_point.collect_output(&mut output)).await {
                Err(_) => GenericStatus::Timeout,
                Ok(_) if output.succeeded() => GenericStatus::Success,
                Ok(_) => GenericStatus::Failure,
            };
        sandbox.end(status, output.exit_code).await;
    });
    Ok(SandboxCreateV2Response {
        task_id: if queueing == 0 {
            id.clone()
        } else {
            String::new()
        },
        command_router_access: (queueing == 0).then(|| stand_in.access()),
        sandbox_token: format!("token-of-{id}"),
        sandbox_id: id,
    })
}

pub async fn task_id(
    stand_in: Arc<StandIn>,
    request: SandboxGetTaskIdRequest,
) -> Reply<SandboxGetTaskIdResponse> {
    let sandbox = stand_in.sandbox(&request.sandbox_id)?;
    let queued = sandbox
        .queued_for
        .fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| {
            left.checked_sub(1)
        })
        .is_ok();
    let task_result = sandbox.result.borrow().clone();
    Ok(SandboxGetTaskIdResponse {
        task_id: (!queued && task_result.is_none()).then_some(request.sandbox_id),
        task_result,
    })
}

pub async fn router_access(
    stand_in: Arc<StandIn>,
    request: SandboxGetCommandRouterAccessRequest,
) -> Reply<SandboxGetCommandRouterAccessResponse> {
    if stand_in
        .sandbox(&request.sandbox_id.or(request.task_id).unwrap_or_default())?
        .has_ended()
    {
        return Err(Status::failed_precondition("the sandbox has finished"));
    }
    let CommandRouterAccess { jwt, url } = stand_in.access();
    Ok(SandboxGetCommandRouterAccessResponse { jwt, url })
}

pub async fn list(
    stand_in: Arc<StandIn>,
    request: SandboxListPageRequest,
) -> Reply<SandboxListPageResponse> {
    let ledger = stand_in.ledger();
    let start: usize = request.page_token.parse().unwrap_or(0);
    let mut matching =
        ledger
            .sandboxes
            .iter()
            .enumerate()
            .skip(start)
            .filter_map(|(place, sandbox)| {
                let tags = sandbox.tags.lock().expect("a lock").clone();
                let wanted =
                    !sandbox.has_ended() && request.tags.iter().all(|tag| tags.contains(tag));
                let info = SandboxInfo {
                    id: sandbox.id.clone(),
                    task_info: Some(TaskInfo::default()),
                    tags,
                };
                wanted.then_some((
                    place,
                    SandboxEntry {
                        sandbox: Some(info),
                    },
                ))
            });
    let sandboxes = matching
        .by_ref()
        .take(PAGE)
        .map(|(_, entry)| entry)
        .collect();
    Ok(SandboxListPageResponse {
        sandboxes,
        next_page_token: matching
            .next()
            .map(|(place, _)| place.to_string())
            .unwrap_or_default(),
    })
}

pub async fn set_tags(stand_in: Arc<StandIn>, request: SandboxTagsSetRequest) -> Reply<Empty> {
    *stand_in
        .sandbox(&request.sandbox_id)?
        .tags
        .lock()
        .expect("a lock") = request.tags;
    Ok(Empty {})
}

pub async fn terminate(
    stand_in: Arc<StandIn>,
    request: SandboxTerminateRequest,
) -> Reply<SandboxTerminateResponse> {
    stand_in
        .sandbox(&request.sandbox_id)?
        .end(GenericStatus::Terminated, 137)
        .await;
    Ok(SandboxTerminateResponse {})
}

pub async fn wait(
    stand_in: Arc<StandIn>,
    request: SandboxWaitRequest,
) -> Reply<SandboxWaitResponse> {
    let mut result = stand_in.sandbox(&request.sandbox_id)?.result.subscribe();
    let _ = tokio::time::timeout(
        Duration::from_secs_f32(request.timeout),
        result.wait_for(Option::is_some),
    )
    .await;
    Ok(SandboxWaitResponse {
        result: result.borrow().clone(),
    })
}
