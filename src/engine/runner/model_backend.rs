//! Connects the agent in a guest to a model: either the scripted model, which plays a scenario's
//! steps for free, or the live model, which costs money.
//!
//! The guest normally holds only a decoy, a fake API key. "Provider" here means what starts the
//! guest, such as Modal, and not the model's vendor.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use crate::agent::Agent;
use crate::base::error::Result;
use crate::base::secret::SecretKey;
use crate::engine::settings::choices::RunChoices;
use crate::format::scenario::Scenario;
use crate::guest::model::credential::ModelCredential;
use crate::guest::model::live_gateway::{LiveModelGateway, UpstreamModelApi};
use crate::guest::model::scripted::{self, ScriptPlayer};
use crate::guest::provider::{GuestCommand, GuestConnection};
use crate::store::meta::{CredentialSource, ModelKind, RunMeta};

/// The port on the guest's loopback at which the host serves the model's API.
pub(super) const MODEL_PORT: u16 = 24801;

/// The most times that an agent may retry a failed request. An agent's own default of ten retries
/// takes three minutes.
const MAX_API_RETRIES: u32 = 4;

/// Returns the URL at which an agent in a guest reaches the model that the host serves.
pub(super) fn model_url() -> String {
    format!("http://127.0.0.1:{MODEL_PORT}")
}

/// What answers an agent's requests to the model's API.
#[derive(Clone)]
pub(super) enum ModelBackend {
    /// The host answers from the scenario's script.
    Scripted,
    /// The host forwards each request to the live model, and adds the real key to it.
    Forwarded(ModelCredential, UpstreamModelApi),
    /// The guest calls the live model itself. The provider gives it the key, and network access to
    /// Anthropic.
    Direct(ModelCredential),
}

impl ModelBackend {
    /// Returns the backend that the user chose. For the live model, this fails if no credential can
    /// be found.
    pub async fn from_choices(choices: &RunChoices) -> Result<Self> {
        if choices.model() == ModelKind::Scripted {
            return Ok(Self::Scripted);
        }

        let credential = choices.resolve_credential().await?;
        match credential.key().cloned() {
            Some(key) => Ok(Self::Forwarded(credential, UpstreamModelApi::new(key)?)),
            None => Ok(Self::Direct(credential)),
        }
    }

    pub fn kind(&self) -> ModelKind {
        match self {
            Self::Scripted => ModelKind::Scripted,
            Self::Forwarded(..) | Self::Direct(_) => ModelKind::Live,
        }
    }

    /// Whether this is the real model rather than the scripted one.
    pub fn is_live(&self) -> bool {
        self.kind() == ModelKind::Live
    }

    /// Returns the credential that pays for the live model, or `None` for the scripted model.
    pub fn credential(&self) -> Option<&ModelCredential> {
        match self {
            Self::Scripted => None,
            Self::Forwarded(credential, _) | Self::Direct(credential) => Some(credential),
        }
    }

    /// Returns the real API key, or `None` if the host does not hold one.
    pub fn key(&self) -> Option<&SecretKey> {
        self.credential()?.key()
    }

    /// Returns the name of the secret that holds the key, if the provider stores the key.
    pub fn provider_secret(&self) -> Option<&str> {
        match self.credential()? {
            ModelCredential::ProviderSecret(name) => Some(name),
            ModelCredential::Command(_) | ModelCredential::Environment(_) => None,
        }
    }

    /// Records the kind of model, and where its credential came from.
    pub fn record_in_meta(&self, meta: &mut RunMeta) {
        meta.setup.model = Some(self.kind());
        // This stands for the scripted model. A credential overwrites it.
        meta.safety.credential_source = Some(CredentialSource::None);
        if let Some(credential) = self.credential() {
            credential.record_in_metadata(meta);
        }
    }

    /// Creates the gateway for one run: a proxy on the host that replaces `decoy_key` with the real
    /// key and enforces the budget. Returns `None` unless the host forwards requests to the live
    /// model.
    pub fn new_gateway(&self, decoy_key: &str, budget_usd: f64) -> Option<Arc<LiveModelGateway>> {
        let Self::Forwarded(_, upstream) = self else {
            return None;
        };
        let gateway = LiveModelGateway::new(upstream.clone(), decoy_key.to_owned(), budget_usd);
        Some(gateway)
    }

    /// Serves the model on the guest's loopback until the returned handle is dropped. Returns
    /// `None` if the guest calls the live model directly, so that there is nothing to serve.
    pub async fn serve(
        &self,
        guest: &GuestConnection,
        script_player: &ScriptPlayer,
        gateway: Option<&Arc<LiveModelGateway>>,
    ) -> Result<Option<AbortOnDropHandle<()>>> {
        if matches!(self, Self::Direct(_)) {
            return Ok(None);
        }

        let router = match gateway {
            Some(gateway) => LiveModelGateway::router(gateway),
            None => scripted::router(script_player.clone()),
        };
        let server = axum::serve(guest.listen(MODEL_PORT).await?, router);
        let task = tokio::spawn(async move {
            let _ = server.await;
        });
        Ok(Some(AbortOnDropHandle::new(task)))
    }

    /// Adds the environment variables that give the agent its API key, model URL and retry limit.
    ///
    /// If `command` is `beacon ci exec`, Beacon sees the key too, as it would on a developer's
    /// machine.
    pub fn add_model_environment(
        &self,
        command: GuestCommand,
        agent: &dyn Agent,
        scenario: &Scenario,
        decoy_key: &str,
    ) -> GuestCommand {
        let key_variable = agent.api_key_variable();
        let max_retries = self.max_retries(scenario);
        match self {
            Self::Direct(_) => command
                .inherit_env(key_variable)
                .envs(agent.model_environment(None, max_retries)),
            Self::Scripted | Self::Forwarded(..) => command
                .env(key_variable, decoy_key)
                .envs(agent.model_environment(Some(&model_url()), max_retries)),
        }
    }

    /// Returns how many times the agent may retry a failed request. The scripted model fails only
    /// where its script says so, and needs no more retries than that.
    pub fn max_retries(&self, scenario: &Scenario) -> u32 {
        match self {
            Self::Scripted => {
                let scripted_errors = scenario.conversation().max_consecutive_api_errors();
                scripted_errors.unwrap_or(0).min(MAX_API_RETRIES)
            }
            Self::Forwarded(..) | Self::Direct(_) => MAX_API_RETRIES,
        }
    }
}
