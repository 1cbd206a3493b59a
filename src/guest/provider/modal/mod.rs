//! The `modal` provider: sandboxes in Modal's cloud, through a small gRPC client of our own.

mod blob;
mod client;
mod images;
mod lease;
pub mod proto;
mod remote;
mod retry;
mod router;
mod settings;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
pub use settings::Settings;
use tokio::sync::OnceCell;
use tonic::Code;

use self::client::{Account, Client};
use self::lease::{Lease, Running};
use self::proto::*;
use self::remote::{Remote, Tags};
use self::router::Exec;
use super::cleanups::Cleanups;
use super::image::{self, BOOT, Builds};
use super::{Arch, Guest, GuestSpec, Listing, Needs, Provider, ProviderKind, Sandbox};
use crate::base::problem::{Problem, Result};
use crate::base::progress::Progress;
use crate::base::text::shell_word;
use crate::guest::provider::provider::no_such_guest;

const APP: &str = "beacon-sandbox";
const KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
const ANTHROPIC_DOMAINS: &str = "*.anthropic.com";
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const USD_PER_CORE_SECOND: f64 = 0.000_039_42;
const USD_PER_GIB_SECOND: f64 = 0.000_006_67;

/// Makes no call yet.
pub fn open(settings: Settings, image: Option<&str>) -> Arc<dyn Provider> {
    Arc::new(Modal {
        client: Arc::new(Client::new(settings)),
        base: image.unwrap_or(image::DEFAULT_BASE).to_owned(),
        account: OnceCell::new(),
        builds: Builds::default(),
        cleanups: Cleanups::default(),
    })
}

/// The provider whose guests are Modal's sandboxes.
struct Modal {
    client: Arc<Client>,
    base: String,
    account: OnceCell<Account>,
    builds: Builds,
    cleanups: Cleanups,
}

/// The kind of sandbox that a guest needs.
struct Shape {
    runtime: &'static str,
    cores: u32,
    gib: u32,
    /// Functions of `boot.sh`.
    entry: &'static str,
    link: &'static str,
}

impl Shape {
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
    vec![BOOT.into(), function.into()]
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

impl Modal {
    /// Signs in, on the first call.
    async fn account(&self) -> Result<&Account> {
        self.account.get_or_try_init(|| self.sign_in()).await
    }

    async fn sign_in(&self) -> Result<Account> {
        let (client, environment) = (&self.client, &self.client.settings.environment);
        for warning in client.call(ClientHello, Empty {}).await?.server_warnings {
            client.notice(&warning.message);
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
        let (app, environment, _) = found.map_err(|failure| match failure.is(Code::NotFound) {
            true => Problem::from(failure)
                .fix("set MODAL_ENVIRONMENT to one that `modal environment list` shows"),
            false => failure.into(),
        })?;
        let theirs = environment
            .metadata
            .and_then(|metadata| metadata.settings)
            .unwrap_or_default()
            .image_builder_version;
        Ok(Account {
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
                .map(|code| failure.is(code));
                let problem =
                    Problem::from(failure).during(format!("cannot use the Modal secret {name}"));
                let create = format!(
                    "modal secret create {} {KEY_VARIABLE}=<your key>",
                    shell_word(name)
                );
                if unusable.contains(&true) {
                    problem.fix(create)
                } else {
                    problem
                }
            })?;
        Ok(reply.secret_id)
    }

    async fn ours(&self) -> Result<Vec<(Remote, Tags)>> {
        Remote::list(&self.client, &self.account().await?.app_id, None).await
    }

    async fn find(&self, id: &str) -> Result<(Remote, Tags)> {
        self.ours()
            .await?
            .into_iter()
            .find(|(remote, _)| remote.id == id)
            .ok_or_else(|| no_such_guest(id))
    }
}

#[async_trait]
impl Provider for Modal {
    fn arches(&self) -> Vec<Arch> {
        vec![Arch::Amd64]
    }

    async fn offers(&self, _needs: Needs) -> Result<()> {
        self.account().await.map(drop)
    }

    fn usd_per_minute(&self, needs: Needs) -> f64 {
        let Shape { cores, gib, .. } = Shape::of(needs == Needs::Systemd);
        60.0 * (f64::from(cores) * USD_PER_CORE_SECOND + f64::from(gib) * USD_PER_GIB_SECOND)
    }

    async fn start(&self, spec: &GuestSpec, progress: &Progress) -> Result<Sandbox> {
        self.client.report_to(progress);
        let account = self.account().await?;
        // Before the build, which takes minutes.
        let mut secret_ids = Vec::new();
        if let Some(name) = &spec.provider_secret {
            secret_ids.push(self.secret_id(name).await?);
        }
        let (layers, builder) = (
            image::layers(&spec.tools),
            images::Builder {
                client: &self.client,
                account,
                progress,
            },
        );
        let image_id = self
            .builds
            .once(spec.arch, &layers, builder.build(&self.base, &layers))
            .await?;

        let (systemd, life) = (
            spec.needs == Needs::Systemd,
            spec.lifetime.clamp(Duration::from_secs(1), LONGEST_LIFE),
        );
        let (shape, mark) = (Shape::of(systemd), uuid::Uuid::new_v4().to_string());
        let tags = Tags {
            run: spec.name.clone(),
            mark,
            systemd,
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
        let lease = Lease::request(&self.client, &self.cleanups, request, tags);
        let (remote, reply) = lease.granted().await?;
        let task_id = if reply.task_id.is_empty() {
            remote.task_id(progress).await?
        } else {
            reply.task_id
        };
        let access = match reply
            .command_router_access
            .filter(|access| !access.url.is_empty())
        {
            Some(access) => access,
            None => remote.router_access().await?,
        };
        let relay = Exec::start(
            remote.clone(),
            task_id,
            access,
            boot(shape.link),
            secret_sources,
        )
        .await?;
        Ok(Sandbox {
            guest: relay.connect().await?,
            machine: Box::new(Running {
                lease,
                remote,
                relay,
            }),
        })
    }

    async fn finish_cleanup(&self) -> Result<()> {
        self.cleanups.finish().await
    }

    async fn list(&self) -> Result<Vec<Listing>> {
        let listing = |(remote, tags): (Remote, Tags)| Listing {
            provider: ProviderKind::Modal,
            id: remote.id,
            name: tags.run,
            expires: tags.expires,
        };
        Ok(self.ours().await?.into_iter().map(listing).collect())
    }

    async fn attach(&self, id: &str) -> Result<Guest> {
        let (remote, tags) = self.find(id).await?;
        let (task_id, access) = (
            remote.task_id(&Progress::silent()).await?,
            remote.router_access().await?,
        );
        Exec::start(
            remote,
            task_id,
            access,
            boot(Shape::of(tags.systemd).link),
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
            .map_err(|problem| problem.during(format!("cannot stop {id}")))
    }
}
