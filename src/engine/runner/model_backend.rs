//! Gives a guest its model.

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
use crate::guest::provider::{Guest, GuestCommand};
use crate::store::meta::{CredentialSource, ModelKind, RunMeta};

pub(super) const PORT: u16 = 24801;

const MOST_RETRIES: u32 = 4;

/// Where a guest reaches the model.
pub(super) fn url() -> String {
    format!("http://127.0.0.1:{PORT}")
}

/// Who answers the agent.
#[derive(Clone)]
pub(super) enum ModelBackend {
    Scripted,
    /// The host forwards the guest's calls and adds the key.
    Forwarded(ModelCredential, UpstreamModelApi),
    /// The provider gives the guest the key, and a way out to Anthropic.
    Direct(ModelCredential),
}

impl ModelBackend {
    pub async fn from_choices(choices: &RunChoices) -> Result<Self> {
        if choices.model() == ModelKind::Scripted {
            return Ok(Self::Scripted);
        }
        let credential = choices.resolve_credential().await?;
        Ok(match credential.key().cloned() {
            Some(key) => Self::Forwarded(credential, UpstreamModelApi::new(key)?),
            None => Self::Direct(credential),
        })
    }

    pub fn kind(&self) -> ModelKind {
        if matches!(self, Self::Scripted) {
            ModelKind::Scripted
        } else {
            ModelKind::Live
        }
    }

    pub fn credential(&self) -> Option<&ModelCredential> {
        match self {
            Self::Scripted => None,
            Self::Forwarded(credential, _) | Self::Direct(credential) => Some(credential),
        }
    }

    pub fn key(&self) -> Option<&SecretKey> {
        self.credential()?.key()
    }

    pub fn provider_secret(&self) -> Option<&str> {
        match self.credential()? {
            ModelCredential::ProviderSecret(name) => Some(name),
            ModelCredential::Command(_) | ModelCredential::Environment(_) => None,
        }
    }

    pub fn record_in_meta(&self, meta: &mut RunMeta) {
        meta.setup.model = Some(self.kind());
        meta.safety.credential_source = Some(CredentialSource::None);
        if let Some(credential) = self.credential() {
            credential.record_in_metadata(meta);
        }
    }

    pub fn new_gateway(&self, decoy: &str, budget: f64) -> Option<Arc<LiveModelGateway>> {
        match self {
            Self::Forwarded(_, upstream) => Some(LiveModelGateway::new(
                upstream.clone(),
                decoy.to_owned(),
                budget,
            )),
            Self::Scripted | Self::Direct(_) => None,
        }
    }

    /// Serves the model on the guest's loopback until the handle is dropped.
    pub async fn serve(
        &self,
        guest: &Guest,
        play: &ScriptPlayer,
        gateway: Option<&Arc<LiveModelGateway>>,
    ) -> Result<Option<AbortOnDropHandle<()>>> {
        if matches!(self, Self::Direct(_)) {
            return Ok(None);
        }
        let router =
            gateway.map_or_else(|| scripted::router(play.clone()), LiveModelGateway::router);
        let server = axum::serve(guest.listen(PORT).await?, router);
        Ok(Some(AbortOnDropHandle::new(tokio::spawn(async move {
            drop(server.await)
        }))))
    }

    /// Beacon's command gets the key too, as it would on a developer's machine.
    pub fn add_model_environment(
        &self,
        command: GuestCommand,
        agent: &dyn Agent,
        scenario: &Scenario,
        decoy: &str,
    ) -> GuestCommand {
        let (command, base_url) = match self {
            Self::Direct(_) => (command.inherit_env(agent.api_key_variable()), None),
            Self::Scripted | Self::Forwarded(..) => {
                (command.env(agent.api_key_variable(), decoy), Some(url()))
            }
        };
        command.envs(agent.model_environment(base_url.as_deref(), self.max_retries(scenario)))
    }

    /// The scripted model fails only where its script says so. An agent's own ten retries take three minutes.
    pub fn max_retries(&self, scenario: &Scenario) -> u32 {
        match self {
            Self::Scripted => scenario
                .conversation()
                .max_consecutive_api_errors()
                .unwrap_or(0)
                .min(MOST_RETRIES),
            Self::Forwarded(..) | Self::Direct(_) => MOST_RETRIES,
        }
    }
}
