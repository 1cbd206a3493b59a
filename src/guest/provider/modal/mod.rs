//! The `modal` provider, whose guests run in Modal's cloud. *Sandbox* is Modal's name for such a
//! guest. The provider talks to Modal through a small gRPC client of our own.

mod blob_upload;
mod client;
mod command_router;
mod images;
mod lease;
pub mod proto;
mod remote_sandbox;
mod retry;
mod sandbox_profile;
mod settings;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::sync::OnceCell;
use tonic::Code;

use self::client::{ModalAccount, ModalCallError, ModalClient};
use self::command_router::ModalExecSession;
use self::images::ModalImageBuilder;
use self::lease::{ModalMachine, ModalSandboxLease};
use self::proto::*;
use self::remote_sandbox::{
    ListedModalSandbox, ModalSandboxHandle, ModalSandboxTags, list_running_sandboxes,
};
use self::sandbox_profile::ModalSandboxProfile;
use super::cleanup_tasks::GuestCleanupTasks;
use super::image::{self, GuestImageCache};
use super::interface::no_such_guest_error;
use super::{
    CpuArchitecture, GuestConnection, GuestListing, GuestRequirement, GuestSpec, Provider,
    RunningGuest,
};
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::text::shell_quote;
use crate::format::record::ProviderKind;

pub use settings::ModalSettings;

/// The name of the app, in the user's Modal workspace, that owns our images and sandboxes.
const APP_NAME: &str = "beacon-sandbox";
/// The variable that a Modal secret must define. A secret is a named set of environment variables
/// that Modal stores, and `--modal-secret` names one that holds the live model's API key.
const API_KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
const MAX_SANDBOX_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// Returns the Modal provider, without contacting Modal yet. `base_image` replaces the default
/// image that guests are built on.
pub fn open(settings: ModalSettings, base_image: Option<&str>) -> Arc<dyn Provider> {
    Arc::new(ModalProvider {
        client: Arc::new(ModalClient::new(settings)),
        base_image: base_image.unwrap_or(image::DEFAULT_BASE_IMAGE).to_owned(),
        account: OnceCell::new(),
        build_cache: GuestImageCache::default(),
        cleanup_tasks: GuestCleanupTasks::default(),
    })
}

/// The provider that runs each guest as a Modal sandbox.
struct ModalProvider {
    client: Arc<ModalClient>,
    base_image: String,
    /// The user's account, which is set by the first successful sign-in.
    account: OnceCell<ModalAccount>,
    build_cache: GuestImageCache,
    cleanup_tasks: GuestCleanupTasks,
}

impl ModalProvider {
    /// Returns the user's account, after signing in if that has not been done yet.
    async fn ensure_signed_in(&self) -> Result<&ModalAccount> {
        self.account.get_or_try_init(|| self.sign_in()).await
    }

    /// Checks the user's credentials, and finds or creates our app in the user's environment.
    async fn sign_in(&self) -> Result<ModalAccount> {
        let client = &self.client;
        let settings = &client.settings;
        for warning in client.call(ClientHello, Empty {}).await?.server_warnings {
            client.show_notice(&warning.message);
        }

        let app_request = AppGetOrCreateRequest {
            app_name: APP_NAME.into(),
            environment_name: settings.environment.clone(),
            object_creation_type: ObjectCreationType::CreateIfMissing.into(),
        };
        let environment_request = EnvironmentGetOrCreateRequest {
            deployment_name: settings.environment.clone(),
        };
        // The auth token is fetched now so that the first call about a sandbox finds it cached.
        let (app, environment, _auth_token) = tokio::try_join!(
            client.call(AppGetOrCreate, app_request),
            client.call(EnvironmentGetOrCreate, environment_request),
            client.auth_token(),
        )
        .map_err(sign_in_error)?;

        let default_builder_version = environment
            .metadata
            .and_then(|metadata| metadata.settings)
            .unwrap_or_default()
            .image_builder_version;
        let chosen_builder_version = settings.builder_version.clone();
        Ok(ModalAccount {
            app_id: app.app_id,
            builder_version: chosen_builder_version.unwrap_or(default_builder_version),
        })
    }

    /// Returns the id of the Modal secret with this name, which must define the API key.
    async fn find_secret_id(&self, name: &str) -> Result<String> {
        let request = SecretGetOrCreateRequest {
            deployment_name: name.into(),
            environment_name: self.client.settings.environment.clone(),
            required_keys: vec![API_KEY_VARIABLE.into()],
        };
        match self.client.call(SecretGetOrCreate, request).await {
            Ok(reply) => Ok(reply.secret_id),
            Err(call_error) => Err(secret_error(name, call_error)),
        }
    }

    /// Returns the id of the image for `spec`, after building it if necessary.
    async fn ensure_image_built(
        &self,
        spec: &GuestSpec,
        account: &ModalAccount,
        progress: &ProgressReporter,
    ) -> Result<String> {
        let layers = image::plan_layers(&spec.executables);
        let builder = ModalImageBuilder {
            client: &self.client,
            account,
            progress,
        };
        let build = builder.build(&self.base_image, &layers);
        let cache = &self.build_cache;
        cache.get_or_build(spec.arch, &layers, build).await
    }

    /// Waits until the sandbox of `lease` is running, starts a relay in it, and connects to that.
    /// The relay is the script that serves the host's requests.
    async fn connect_to_new_sandbox(
        &self,
        lease: ModalSandboxLease,
        relay_command: Vec<String>,
        secret_sources: Vec<SecretSource>,
        progress: &ProgressReporter,
    ) -> Result<RunningGuest> {
        let reply = lease.wait_until_created().await?;
        let sandbox = ModalSandboxHandle::from_creation_reply(&self.client, &reply);

        // Starting a command needs the id of the sandbox's task (its container), and access to the
        // command router (the service that runs commands). The reply may lack both, for example
        // while the sandbox waits for a free machine.
        let task_id = if reply.task_id.is_empty() {
            sandbox.wait_for_task_id(progress).await?
        } else {
            reply.task_id
        };
        let access = match reply.command_router_access {
            Some(access) if !access.url.is_empty() => access,
            _ => sandbox.fetch_router_access().await?,
        };

        let relay = ModalExecSession::start(
            sandbox.clone(),
            task_id,
            access,
            relay_command,
            secret_sources,
        )
        .await?;
        let guest = relay.connect_to_relay().await?;
        let machine = Box::new(ModalMachine {
            lease,
            sandbox,
            relay,
        });
        Ok(RunningGuest {
            connection: guest,
            machine,
        })
    }

    async fn list_sandboxes(&self) -> Result<Vec<ListedModalSandbox>> {
        let account = self.ensure_signed_in().await?;
        list_running_sandboxes(&self.client, &account.app_id, None).await
    }

    /// Returns our running sandbox with this id, or an error if there is none.
    async fn find_sandbox(&self, id: &str) -> Result<ListedModalSandbox> {
        let sandboxes = self.list_sandboxes().await?;
        sandboxes
            .into_iter()
            .find(|sandbox| sandbox.handle.id == id)
            .ok_or_else(|| no_such_guest_error(id))
    }
}

/// Converts a failed sign-in call. "Not found" there means that the environment does not exist.
fn sign_in_error(call_error: ModalCallError) -> UserError {
    let is_environment_missing = call_error.has_code(Code::NotFound);
    let error = UserError::from(call_error);
    if is_environment_missing {
        return error.with_fix("set MODAL_ENVIRONMENT to one that `modal environment list` shows");
    }
    error
}

/// Converts a failed look-up of a secret, and says how to create it if it is missing or unusable.
fn secret_error(name: &str, call_error: ModalCallError) -> UserError {
    let is_missing_or_unusable = call_error.has_code(Code::NotFound)
        || call_error.has_code(Code::InvalidArgument)
        || call_error.has_code(Code::FailedPrecondition);
    let error =
        UserError::from(call_error).with_context(format!("cannot use the Modal secret {name}"));
    if is_missing_or_unusable {
        let name = shell_quote(name);
        let fix = format!("modal secret create {name} {API_KEY_VARIABLE}=<your key>");
        return error.with_fix(fix);
    }
    error
}

#[async_trait]
impl Provider for ModalProvider {
    fn architectures(&self) -> Vec<CpuArchitecture> {
        vec![CpuArchitecture::Amd64]
    }

    async fn check_support(&self, _requirement: GuestRequirement) -> Result<()> {
        self.ensure_signed_in().await?;
        Ok(())
    }

    fn usd_per_minute(&self, requirement: GuestRequirement) -> f64 {
        let has_systemd = requirement == GuestRequirement::Systemd;
        ModalSandboxProfile::for_guest(has_systemd).usd_per_minute()
    }

    async fn start(&self, spec: &GuestSpec, progress: &ProgressReporter) -> Result<RunningGuest> {
        self.client.send_notices_to(progress);
        let account = self.ensure_signed_in().await?;

        // Look the secret up first, so that a wrong name fails before a build that takes minutes.
        let mut secret_ids = Vec::new();
        let mut secret_sources = Vec::new();
        if let Some(name) = &spec.provider_secret {
            let secret_id = self.find_secret_id(name).await?;
            secret_ids.push(secret_id.clone());
            secret_sources.push(SecretSource {
                secret_id: Some(secret_id),
            });
        }
        let image_id = self.ensure_image_built(spec, account, progress).await?;

        let has_systemd = spec.requirement == GuestRequirement::Systemd;
        let profile = ModalSandboxProfile::for_guest(has_systemd);
        let lifetime = spec
            .lifetime
            .clamp(Duration::from_secs(1), MAX_SANDBOX_LIFETIME);
        let tags = ModalSandboxTags {
            run_name: spec.name.clone(),
            creation_marker: uuid::Uuid::new_v4().to_string(),
            has_systemd,
            expires: Some(Timestamp::now() + lifetime),
        };
        let request = SandboxCreateV2Request {
            app_id: account.app_id.clone(),
            definition: Some(profile.sandbox_definition(image_id, secret_ids, lifetime)),
            tags: tags.encode(),
            secret_sources: secret_sources.clone(),
        };

        let lease =
            ModalSandboxLease::request_sandbox(&self.client, &self.cleanup_tasks, request, tags);
        self.connect_to_new_sandbox(lease, profile.relay_command(), secret_sources, progress)
            .await
    }

    async fn finish_cleanup(&self) -> Result<()> {
        self.cleanup_tasks.wait_for_all().await
    }

    async fn list(&self) -> Result<Vec<GuestListing>> {
        let sandboxes = self.list_sandboxes().await?;
        let listings = sandboxes.into_iter().map(|sandbox| GuestListing {
            provider: ProviderKind::Modal,
            id: sandbox.handle.id,
            name: sandbox.tags.run_name,
            expires: sandbox.tags.expires,
        });
        Ok(listings.collect())
    }

    async fn attach(&self, id: &str) -> Result<GuestConnection> {
        let ListedModalSandbox { handle, tags } = self.find_sandbox(id).await?;
        let task_id = handle.wait_for_task_id(&ProgressReporter::silent()).await?;
        let access = handle.fetch_router_access().await?;
        let command = ModalSandboxProfile::for_guest(tags.has_systemd).relay_command();
        let relay = ModalExecSession::start(handle, task_id, access, command, Vec::new()).await?;
        relay.connect_to_relay().await
    }

    async fn stop(&self, id: &str) -> Result<()> {
        let sandbox = self.find_sandbox(id).await?;
        let result = sandbox.handle.terminate().await;
        result.map_err(|error| error.with_context(format!("cannot stop {id}")))
    }
}
