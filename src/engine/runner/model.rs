//! Gives a guest its model.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use crate::agent::Agent;
use crate::base::problem::Result;
use crate::base::secret::Secret;
use crate::engine::settings::choices::Choices;
use crate::format::scenario::Scenario;
use crate::guest::model::credential::Credential;
use crate::guest::model::live::{Gateway, Upstream};
use crate::guest::model::scripted::{self, Play};
use crate::guest::provider::{Command, Guest};
use crate::store::meta::{CredentialSource, Meta, ModelKind};

pub(super) const PORT: u16 = 24801;

const MOST_RETRIES: u32 = 4;

/// Where a guest reaches the model.
pub(super) fn url() -> String {
    format!("http://127.0.0.1:{PORT}")
}

/// Who answers the agent.
#[derive(Clone)]
pub(super) enum Model {
    Scripted,
    /// The host forwards the guest's calls and adds the key.
    Forwarded(Credential, Upstream),
    /// The provider gives the guest the key, and a way out to Anthropic.
    Direct(Credential),
}

impl Model {
    pub async fn choose(choices: &Choices) -> Result<Self> {
        if choices.model() == ModelKind::Scripted {
            return Ok(Self::Scripted);
        }
        let credential = choices.credential().await?;
        Ok(match credential.key().cloned() {
            Some(key) => Self::Forwarded(credential, Upstream::new(key)?),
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

    pub fn credential(&self) -> Option<&Credential> {
        match self {
            Self::Scripted => None,
            Self::Forwarded(credential, _) | Self::Direct(credential) => Some(credential),
        }
    }

    pub fn key(&self) -> Option<&Secret> {
        self.credential()?.key()
    }

    pub fn provider_secret(&self) -> Option<&str> {
        match self.credential()? {
            Credential::ProviderSecret(name) => Some(name),
            Credential::Command(_) | Credential::Environment(_) => None,
        }
    }

    pub fn record(&self, meta: &mut Meta) {
        meta.setup.model = Some(self.kind());
        meta.safety.credential_source = Some(CredentialSource::None);
        if let Some(credential) = self.credential() {
            credential.record(meta);
        }
    }

    pub fn gateway(&self, decoy: &str, budget: f64) -> Option<Arc<Gateway>> {
        match self {
            Self::Forwarded(_, upstream) => {
                Some(Gateway::new(upstream.clone(), decoy.to_owned(), budget))
            }
            Self::Scripted | Self::Direct(_) => None,
        }
    }

    /// Serves the model on the guest's loopback until the handle is dropped.
    pub async fn serve(
        &self,
        guest: &Guest,
        play: &Play,
        gateway: Option<&Arc<Gateway>>,
    ) -> Result<Option<AbortOnDropHandle<()>>> {
        if matches!(self, Self::Direct(_)) {
            return Ok(None);
        }
        let router = gateway.map_or_else(|| scripted::router(play.clone()), Gateway::router);
        let server = axum::serve(guest.listen(PORT).await?, router);
        Ok(Some(AbortOnDropHandle::new(tokio::spawn(async move {
            drop(server.await)
        }))))
    }

    /// Beacon's command gets the key too, as it would on a developer's machine.
    pub fn connect(
        &self,
        command: Command,
        agent: &dyn Agent,
        scenario: &Scenario,
        decoy: &str,
    ) -> Command {
        let (command, base_url) = match self {
            Self::Direct(_) => (command.inherit(agent.key_variable()), None),
            Self::Scripted | Self::Forwarded(..) => {
                (command.env(agent.key_variable(), decoy), Some(url()))
            }
        };
        command.envs(agent.model_environment(base_url.as_deref(), self.retries(scenario)))
    }

    /// The scripted model fails only where its script says so. An agent's own ten retries take three minutes.
    pub fn retries(&self, scenario: &Scenario) -> u32 {
        match self {
            Self::Scripted => scenario
                .conversation()
                .longest_outage()
                .unwrap_or(0)
                .min(MOST_RETRIES),
            Self::Forwarded(..) | Self::Direct(_) => MOST_RETRIES,
        }
    }
}
