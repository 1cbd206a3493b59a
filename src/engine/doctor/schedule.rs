//! Which checks a set of choices needs, and running them all at once.

use super::check::{Check, CheckName, Finding};
use super::environment::Environment;
use super::examination::{Examination, LIMIT};
use super::{build, machine};
use crate::base::problem::{Problem, Result};
use crate::base::secret::Secret;
use crate::beacon::Part;
use crate::beacon::origin::Origin;
use crate::engine::settings::choices::Choices;
use crate::guest::model::credential::KEY_VARIABLE;
use crate::guest::provider::ProviderKind;
use crate::store::meta::ModelKind;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, Stream, StreamExt};
use std::path::PathBuf;
use std::time::Duration;

/// A key command has 30 s, and an error of its own.
const KEY_LIMIT: Duration = Duration::from_secs(35);

/// `None` when another check has already said why this one cannot run.
async fn check(examination: &Examination, name: CheckName) -> Result<Option<Finding>> {
    Ok(match name {
        CheckName::Config => None,
        CheckName::Sandbox => Some(machine::sandbox(examination).await?),
        CheckName::ModalAuth => Some(machine::modal_auth(examination).await),
        CheckName::GuestTools => machine::guest_tools(examination).await,
        CheckName::InstallSupport => machine::install_support(examination).await,
        CheckName::Agent => Some(machine::agent(examination).await),
        CheckName::AnthropicCredential => Some(machine::credential(examination).await?),
        CheckName::Go => Some(build::go(examination).await?),
        CheckName::BeaconBinary => Some(build::binary(examination, Part::Cli).await?),
        CheckName::CollectorBinary => Some(build::binary(examination, Part::Collector).await?),
        CheckName::BeaconFreshness => build::freshness(examination, Part::Cli).await?,
        CheckName::CollectorFreshness => build::freshness(examination, Part::Collector).await?,
        CheckName::Scenarios => Some(machine::scenarios(examination)?),
        CheckName::RunsDirectory => Some(machine::runs_directory(examination)?),
    })
}

impl Environment {
    /// The checks that these choices need. A few give no result when one before them fails.
    pub fn checks(&self) -> Vec<CheckName> {
        use CheckName::*;
        let origin = self.choices.origin(&self.places).ok();
        let modal = self.choices.provider() == Some(ProviderKind::Modal);
        let checkout = matches!(origin, Some(Origin::Checkout(_)));
        let real = origin.is_some_and(|origin| !matches!(origin, Origin::Reference { .. }));
        let wanted = [
            (Sandbox, !modal),
            (ModalAuth, modal),
            (GuestTools, !modal),
            (InstallSupport, real),
            (Agent, true),
            (AnthropicCredential, self.choices.model() == ModelKind::Live),
            (Go, checkout),
            (BeaconBinary, true),
            (CollectorBinary, real),
            (BeaconFreshness, checkout),
            (CollectorFreshness, checkout),
            (Scenarios, true),
            (RunsDirectory, true),
        ];
        wanted
            .into_iter()
            .filter_map(|(name, wanted)| wanted.then_some(name))
            .collect()
    }

    /// Runs all the checks at once, and yields each as it ends.
    pub fn examine(&self) -> impl Stream<Item = Check> + Send + Unpin + use<> {
        let examination = std::sync::Arc::new(Examination {
            environment: self.clone(),
            chosen_provider: Default::default(),
            guest: Default::default(),
            checkout_binaries: Default::default(),
        });
        let start = |name| -> BoxFuture<'static, Option<Check>> {
            let examination = examination.clone();
            let limit = if name == CheckName::AnthropicCredential {
                KEY_LIMIT
            } else {
                LIMIT
            };
            async move {
                let late = || {
                    Problem::new(format!("it did not answer within {} s", limit.as_secs()))
                        .fix("run doctor again")
                };
                let found = tokio::time::timeout(limit, check(&examination, name))
                    .await
                    .unwrap_or_else(|_| Err(late()));
                found.map_or_else(
                    |problem| Some(Check::failed(name, problem)),
                    |found| Some(found?.named(name)),
                )
            }
            .boxed()
        };
        self.checks()
            .into_iter()
            .map(start)
            .collect::<FuturesUnordered<_>>()
            .filter_map(std::future::ready)
    }

    /// Credentials that are present and that these choices leave unused, each with the choices that would use it.
    pub fn unused(&self) -> Vec<(&'static str, Choices)> {
        let choices = &self.choices;
        let key = Secret::from_env(KEY_VARIABLE).is_some();
        let mut unused = Vec::new();
        if key && choices.model() == ModelKind::Scripted {
            unused.push((
                KEY_VARIABLE,
                Choices {
                    model: Some(ModelKind::Live),
                    ..choices.clone()
                },
            ));
        }
        let modal_file = std::env::var_os("MODAL_CONFIG_PATH")
            .map_or_else(|| self.places.home.join(".modal.toml"), PathBuf::from);
        if (Secret::from_env("MODAL_TOKEN_ID").is_some() || modal_file.is_file())
            && choices.provider() != Some(ProviderKind::Modal)
        {
            let model = choices.model.or((!key).then_some(choices.model()));
            unused.push((
                "a Modal token",
                Choices {
                    provider: Some(ProviderKind::Modal),
                    model,
                    ..choices.clone()
                },
            ));
        }
        unused
    }
}
