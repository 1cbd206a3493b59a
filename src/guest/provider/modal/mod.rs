//! The `modal` provider: sandboxes in Modal's cloud, through a small gRPC client of our own.

mod blob_upload;
mod client;
mod command_router;
mod images;
mod lease;
pub mod proto;
mod remote_sandbox;
mod retry;
mod settings;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
pub use settings::ModalSettings;
use tokio::sync::OnceCell;
use tonic::Code;

use self::client::{ModalAccount, ModalClient};
use self::command_router::ModalExecSession;
use self::lease::{ModalMachine, ModalSandboxLease};
use self::proto::*;
use self::remote_sandbox::{ModalSandboxHandle, ModalSandboxTags};
use super::cleanup_tasks::GuestCleanupTasks;
use super::image::{self, BOOT_SCRIPT_PATH, GuestImageCache};
use super::{
    CpuArchitecture, Guest, GuestListing, GuestRequirement, GuestSpec, Provider, RunningSandbox,
};
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::text::shell_quote;
use crate::format::record::ProviderKind;
use crate::guest::provider::interface::no_such_guest_error;

const APP: &str = "beacon-sandbox";
const KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
const ANTHROPIC_DOMAINS: &str = "*.anthropic.com";
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const USD_PER_CORE_SECOND: f64 = 0.000_039_42;
const USD_PER_GIB_SECOND: f64 = 0.000_006_67;

/// Makes no call yet.
pub fn open(settings: ModalSettings, image: Option<&str>) -> Arc<dyn Provider> {
    Arc::new(ModalProvider {
        client: Arc::new(ModalClient::new(settings)),
        base: image.unwrap_or(image::DEFAULT_BASE_IMAGE).to_owned(),
        account: OnceCell::new(),
        builds: GuestImageCache::default(),
        cleanups: GuestCleanupTasks::default(),
    })
}

/// The provider whose guests are Modal's sandboxes.
struct ModalProvider {
    client: Arc<ModalClient>,
    base: String,
    account: OnceCell<ModalAccount>,
    builds: GuestImageCache,
    cleanups: GuestCleanupTasks,
}

/// The kind of sandbox that a guest needs.
struct ModalSandboxProfile {
    runtime: &'static str,
    cores: u32,
    gib: u32,
    /// Functions of `boot.sh`.
    entry: &'static str,
    link: &'static str,
}

impl ModalSandboxProfile {
    fn of(systemd: bool) -> Self {
        match systemd {
            true => Self {
                runtime: "vm",
                cores: 4,
                gib: 8,
                entry: "sandbox_with_systemd",
                link: "sandbox_with_systemd_link",
            },
            false => Self {
                runtime: "gvisor",
                cores: 2,
                gib: 4,
                entry: "sandbox",
                link: "sandbox_link",
            },
        }
    }

    /// Modal bills the larger of request and use, so equal limits make the price we quote a ceiling.
    fn resources(&self) -> Resources {
        let (milli_cpu, memory_mb) = (self.cores * 1000, self.gib * 1024);
        Resources {
            milli_cpu,
            memory_mb,
            milli_cpu_max: milli_cpu,
            memory_mb_max: memory_mb,
        }
    }
}

fn boot(function: &str) -> Vec<String> {
    vec![BOOT_SCRIPT_PATH.into(), function.into()]
}

/// A policy narrows a network that is open.
fn network(policy: Option<&proto::OutboundPolicy>) -> NetworkAccess {
    let access = if policy.is_some() {
        NetworkAccessType::Open
    } else {
        NetworkAccessType::Blocked
    };
    NetworkAccess {
        network_access_type: access.into(),
    }
}

fn only_to_anthropic() -> proto::OutboundPolicy {
    let allowed = proto::Route {
        tls: Some(proto::TLSRoute {
            domains: vec![ANTHROPIC_DOMAINS.into()],
        }),
        any: None,
    };
    let blocked = proto::AnyRoute {
        redirect: Some(proto::Redirect {
            block: Some(proto::Block {}),
        }),
    };
    proto::OutboundPolicy {
        routes: vec![
            allowed,
            proto::Route {
                tls: None,
                any: Some(blocked),
            },
        ],
    }
}

impl ModalProvider {
    /// Signs in, on the first call.
    async fn account(&self) -> Result<&ModalAccount> {
        self.account.get_or_try_init(|| self.sign_in()).await
    }

    async fn sign_in(&self) -> Result<ModalAccount> {
        let (client, environment) = (&self.client, &self.client.settings.environment);
        for warning in client.call(ClientHello, Empty {}).await?.server_warnings {
            client.show_notice(&warning.message);
        }
        let app = AppGetOrCreateRequest {
            app_name: APP.into(),
            environment_name: environment.clone(),
            object_creation_type: ObjectCreationType::CreateIfMissing.into(),
        };
        let found = tokio::try_join!(
            client.call(AppGetOrCreate, app),
            client.call(
                EnvironmentGetOrCreate,
                EnvironmentGetOrCreateRequest {
                    deployment_name: environment.clone()
                }
            ),
            client.auth_token(),
        );
        let (app, environment, _) =
            found.map_err(|failure| match failure.has_code(Code::NotFound) {
                true => UserError::from(failure)
                    .with_fix("set MODAL_ENVIRONMENT to one that `modal environment list` shows"),
                false => failure.into(),
            })?;
        let theirs = environment
            .metadata
            .and_then(|metadata| metadata.settings)
            .unwrap_or_default()
            .image_builder_version;
        Ok(ModalAccount {
            app_id: app.app_id,
            builder_version: client.settings.builder_version.clone().unwrap_or(theirs),
        })
    }

    async fn secret_id(&self, name: &str) -> Result<String> {
        let request = SecretGetOrCreateRequest {
            deployment_name: name.into(),
            environment_name: self.client.settings.environment.clone(),
            required_keys: vec![KEY_VARIABLE.into()],
        };
        let reply = self
            .client
            .call(SecretGetOrCreate, request)
            .await
            .map_err(|failure| {
                let unusable = [
                    Code::NotFound,
                    Code::InvalidArgument,
                    Code::FailedPrecondition,
                ]
                .map(|code| failure.has_code(code));
                let problem = UserError::from(failure)
                    .with_context(format!("cannot use the Modal secret {name}"));
                let create = format!(
                    "modal secret create {} {KEY_VARIABLE}=<your key>",
                    shell_quote(name)
                );
                if unusable.contains(&true) {
                    problem.with_fix(create)
                } else {
                    problem
                }
            })?;
        Ok(reply.secret_id)
    }

    async fn ours(&self) -> Result<Vec<(ModalSandboxHandle, ModalSandboxTags)>> {
        ModalSandboxHandle::list(&self.client, &self.account().await?.app_id, None).await
    }

    async fn find(&self, id: &str) -> Result<(ModalSandboxHandle, ModalSandboxTags)> {
        self.ours()
            .await?
            .into_iter()
            .find(|(remote, _)| remote.id == id)
            .ok_or_else(|| no_such_guest_error(id))
    }
}

#[async_trait]
impl Provider for ModalProvider {
    fn architectures(&self) -> Vec<CpuArchitecture> {
        vec![CpuArchitecture::Amd64]
    }

    async fn check_support(&self, _needs: GuestRequirement) -> Result<()> {
        self.account().await.map(drop)
    }

    fn usd_per_minute(&self, needs: GuestRequirement) -> f64 {
        let ModalSandboxProfile { cores, gib, .. } =
            ModalSandboxProfile::of(needs == GuestRequirement::Systemd);
        60.0 * (f64::from(cores) * USD_PER_CORE_SECOND + f64::from(gib) * USD_PER_GIB_SECOND)
    }

    async fn start(&self, spec: &GuestSpec, progress: &ProgressReporter) -> Result<RunningSandbox> {
        self.client.send_notices_to(progress);
        let account = self.account().await?;
        // Before the build, which takes minutes.
        let mut secret_ids = Vec::new();
        if let Some(name) = &spec.provider_secret {
            secret_ids.push(self.secret_id(name).await?);
        }
        let (layers, builder) = (
            image::layers(&spec.executables),
            images::ModalImageBuilder {
                client: &self.client,
                account,
                progress,
            },
        );
        let image_id = self
            .builds
            .get_or_build(spec.arch, &layers, builder.build(&self.base, &layers))
            .await?;

        let (systemd, life) = (
            spec.requirement == GuestRequirement::Systemd,
            spec.lifetime.clamp(Duration::from_secs(1), LONGEST_LIFE),
        );
        let (shape, mark) = (
            ModalSandboxProfile::of(systemd),
            uuid::Uuid::new_v4().to_string(),
        );
        let tags = ModalSandboxTags {
            run_name: spec.name.clone(),
            creation_marker: mark,
            has_systemd: systemd,
            expires: Some(Timestamp::now() + life),
        };
        let secret_sources: Vec<_> = secret_ids
            .iter()
            .map(|id| SecretSource {
                secret_id: Some(id.clone()),
            })
            .collect();
        let outbound_policy = (!secret_ids.is_empty()).then(only_to_anthropic);
        let definition = proto::Sandbox {
            entrypoint_args: boot(shape.entry),
            image_id,
            network_access: Some(network(outbound_policy.as_ref())),
            outbound_policy,
            secret_ids,
            resources: Some(shape.resources()),
            timeout_secs: u32::try_from(life.as_secs()).unwrap_or(u32::MAX),
            runtime: Some(shape.runtime.into()),
        };
        let request = SandboxCreateV2Request {
            app_id: account.app_id.clone(),
            definition: Some(definition),
            tags: tags.encode(),
            secret_sources: secret_sources.clone(),
        };
        let lease = ModalSandboxLease::request_sandbox(&self.client, &self.cleanups, request, tags);
        let (remote, reply) = lease.wait_until_created().await?;
        let task_id = if reply.task_id.is_empty() {
            remote.wait_for_task_id(progress).await?
        } else {
            reply.task_id
        };
        let access = match reply
            .command_router_access
            .filter(|access| !access.url.is_empty())
        {
            Some(access) => access,
            None => remote.fetch_router_access().await?,
        };
        let relay = ModalExecSession::start(
            remote.clone(),
            task_id,
            access,
            boot(shape.link),
            secret_sources,
        )
        .await?;
        Ok(RunningSandbox {
            guest: relay.connect().await?,
            machine: Box::new(ModalMachine {
                lease,
                remote,
                relay,
            }),
        })
    }

    async fn finish_cleanup(&self) -> Result<()> {
        self.cleanups.wait_for_all().await
    }

    async fn list(&self) -> Result<Vec<GuestListing>> {
        let listing = |(remote, tags): (ModalSandboxHandle, ModalSandboxTags)| GuestListing {
            provider: ProviderKind::Modal,
            id: remote.id,
            name: tags.run_name,
            expires: tags.expires,
        };
        Ok(self.ours().await?.into_iter().map(listing).collect())
    }

    async fn attach(&self, id: &str) -> Result<Guest> {
        let (remote, tags) = self.find(id).await?;
        let (task_id, access) = (
            remote.wait_for_task_id(&ProgressReporter::silent()).await?,
            remote.fetch_router_access().await?,
        );
        ModalExecSession::start(
            remote,
            task_id,
            access,
            boot(ModalSandboxProfile::of(tags.has_systemd).link),
            Vec::new(),
        )
        .await?
        .connect()
        .await
    }

    async fn stop(&self, id: &str) -> Result<()> {
        self.find(id)
            .await?
            .0
            .terminate()
            .await
            .map_err(|problem| problem.with_context(format!("cannot stop {id}")))
    }
}
