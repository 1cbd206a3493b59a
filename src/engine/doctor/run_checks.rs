//! Which checks a set of choices needs, and running them all at once.

use super::check::{DoctorCheck, DoctorCheckName, DoctorCheckOutcome};
use super::context::{CHECK_TIMEOUT, DoctorContext};
use super::{build_checks, machine_checks};
use crate::base::error::{Result, UserError};
use crate::base::secret::SecretKey;
use crate::beacon::BeaconProgram;
use crate::beacon::origin::BuildOrigin;
use crate::engine::settings::choices::RunChoices;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::ProviderKind;
use crate::guest::model::credential::API_KEY_VARIABLE;
use crate::store::meta::ModelKind;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, Stream, StreamExt};
use std::path::PathBuf;
use std::time::Duration;

/// A key command has 30 s, and an error of its own.
const KEY_LIMIT: Duration = Duration::from_secs(35);

/// `None` when another check has already said why this one cannot run.
async fn check(
    examination: &DoctorContext,
    name: DoctorCheckName,
) -> Result<Option<DoctorCheckOutcome>> {
    Ok(match name {
        DoctorCheckName::Config => None,
        DoctorCheckName::Sandbox => Some(machine_checks::check_sandbox(examination).await?),
        DoctorCheckName::ModalAuth => Some(machine_checks::check_modal_auth(examination).await),
        DoctorCheckName::GuestTools => machine_checks::check_guest_tools(examination).await,
        DoctorCheckName::InstallSupport => machine_checks::check_install_support(examination).await,
        DoctorCheckName::Agent => Some(machine_checks::check_agent(examination).await),
        DoctorCheckName::AnthropicCredential => {
            Some(machine_checks::check_credential(examination).await?)
        }
        DoctorCheckName::Go => Some(build_checks::check_go(examination).await?),
        DoctorCheckName::BeaconBinary => {
            Some(build_checks::check_binary(examination, BeaconProgram::Cli).await?)
        }
        DoctorCheckName::CollectorBinary => {
            Some(build_checks::check_binary(examination, BeaconProgram::Collector).await?)
        }
        DoctorCheckName::BeaconFreshness => {
            build_checks::check_freshness(examination, BeaconProgram::Cli).await?
        }
        DoctorCheckName::CollectorFreshness => {
            build_checks::check_freshness(examination, BeaconProgram::Collector).await?
        }
        DoctorCheckName::Scenarios => Some(machine_checks::check_scenarios(examination)?),
        DoctorCheckName::RunsDirectory => Some(machine_checks::check_runs_directory(examination)?),
    })
}

impl RunEnvironment {
    /// The checks that these choices need. A few give no result when one before them fails.
    pub fn required_checks(&self) -> Vec<DoctorCheckName> {
        use DoctorCheckName::*;
        let origin = self.choices.beacon_origin(&self.directories).ok();
        let modal = self.choices.provider() == Some(ProviderKind::Modal);
        let checkout = matches!(origin, Some(BuildOrigin::Checkout(_)));
        let real = origin.is_some_and(|origin| !matches!(origin, BuildOrigin::Reference { .. }));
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
    pub fn run_checks(&self) -> impl Stream<Item = DoctorCheck> + Send + Unpin + use<> {
        let examination = std::sync::Arc::new(DoctorContext {
            environment: self.clone(),
            chosen_provider: Default::default(),
            missing_guest_tools: Default::default(),
            checkout_binaries: Default::default(),
        });
        let start = |name| -> BoxFuture<'static, Option<DoctorCheck>> {
            let examination = examination.clone();
            let limit = if name == DoctorCheckName::AnthropicCredential {
                KEY_LIMIT
            } else {
                CHECK_TIMEOUT
            };
            async move {
                let late = || {
                    UserError::new(format!("it did not answer within {} s", limit.as_secs()))
                        .with_fix("run doctor again")
                };
                let found = tokio::time::timeout(limit, check(&examination, name))
                    .await
                    .unwrap_or_else(|_| Err(late()));
                found.map_or_else(
                    |problem| Some(DoctorCheck::failed(name, problem)),
                    |found| Some(found?.into_check(name)),
                )
            }
            .boxed()
        };
        self.required_checks()
            .into_iter()
            .map(start)
            .collect::<FuturesUnordered<_>>()
            .filter_map(std::future::ready)
    }

    /// Credentials that are present and that these choices leave unused, each with the choices that would use it.
    pub fn unused_credentials(&self) -> Vec<(&'static str, RunChoices)> {
        let choices = &self.choices;
        let key = SecretKey::from_env(API_KEY_VARIABLE).is_some();
        let mut unused = Vec::new();
        if key && choices.model() == ModelKind::Scripted {
            unused.push((
                API_KEY_VARIABLE,
                RunChoices {
                    model: Some(ModelKind::Live),
                    ..choices.clone()
                },
            ));
        }
        let modal_file = std::env::var_os("MODAL_CONFIG_PATH")
            .map_or_else(|| self.directories.home.join(".modal.toml"), PathBuf::from);
        if (SecretKey::from_env("MODAL_TOKEN_ID").is_some() || modal_file.is_file())
            && choices.provider() != Some(ProviderKind::Modal)
        {
            let model = choices.model.or((!key).then_some(choices.model()));
            unused.push((
                "a Modal token",
                RunChoices {
                    provider: Some(ProviderKind::Modal),
                    model,
                    ..choices.clone()
                },
            ));
        }
        unused
    }
}
