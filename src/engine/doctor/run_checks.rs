//! Decides which of doctor's checks apply to the user's choices, and runs them all at the same
//! time.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, Stream, StreamExt};

use super::build_checks::{check_binary, check_freshness, check_go};
use super::check::{DoctorCheck, DoctorCheckName, DoctorCheckOutcome};
use super::context::{CHECK_TIMEOUT, DoctorContext};
use super::machine_checks::{
    check_agent, check_credential, check_guest_tools, check_install_support, check_modal_auth,
    check_runs_directory, check_sandbox, check_scenarios,
};
use crate::base::error::{Result, UserError};
use crate::base::secret::SecretKey;
use crate::beacon::BeaconProgram;
use crate::beacon::origin::BuildOrigin;
use crate::engine::settings::choices::RunChoices;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::ProviderKind;
use crate::guest::model::credential::API_KEY_VARIABLE;
use crate::store::meta::ModelKind;

/// The timeout of the credential check. It is longer than the 30 s that `--api-key-command` is
/// given, so that the user sees that command's own error.
const CREDENTIAL_CHECK_TIMEOUT: Duration = Duration::from_secs(35);

impl RunEnvironment {
    /// Returns the checks that apply to these choices, in the order in which they are listed. A few
    /// of them yield no result when a check before them fails.
    pub fn required_checks(&self) -> Vec<DoctorCheckName> {
        let origin = self.choices.beacon_origin(&self.directories).ok();
        let is_checkout = matches!(origin, Some(BuildOrigin::Checkout(_)));
        let is_real_beacon = !matches!(origin, None | Some(BuildOrigin::Reference { .. }));
        let uses_modal = self.choices.provider() == Some(ProviderKind::Modal);
        let uses_live_model = self.choices.model() == ModelKind::Live;

        // Each check, and whether it applies.
        let checks = [
            (DoctorCheckName::Sandbox, !uses_modal),
            (DoctorCheckName::ModalAuth, uses_modal),
            (DoctorCheckName::GuestTools, !uses_modal),
            (DoctorCheckName::InstallSupport, is_real_beacon),
            (DoctorCheckName::Agent, true),
            (DoctorCheckName::AnthropicCredential, uses_live_model),
            (DoctorCheckName::Go, is_checkout),
            (DoctorCheckName::BeaconBinary, true),
            (DoctorCheckName::CollectorBinary, is_real_beacon),
            (DoctorCheckName::BeaconFreshness, is_checkout),
            (DoctorCheckName::CollectorFreshness, is_checkout),
            (DoctorCheckName::Scenarios, true),
            (DoctorCheckName::RunsDirectory, true),
        ];
        checks
            .into_iter()
            .filter_map(|(name, applies)| applies.then_some(name))
            .collect()
    }

    /// Runs all the required checks concurrently, and yields each result as soon as it is ready.
    pub fn run_checks(&self) -> impl Stream<Item = DoctorCheck> + Send + Unpin + use<> {
        let context = Arc::new(DoctorContext::new(self.clone()));
        let running_checks: FuturesUnordered<_> = self
            .required_checks()
            .into_iter()
            .map(|name| run_check_with_timeout(Arc::clone(&context), name).boxed())
            .collect();
        // This skips the checks that have no result.
        running_checks.filter_map(std::future::ready)
    }

    /// Finds credentials that the user has but that these choices do not use. Returns the name of
    /// each one, with the choices that would use it, which `doctor` prints as a hint.
    pub fn unused_credentials(&self) -> Vec<(&'static str, RunChoices)> {
        let choices = &self.choices;
        let has_api_key = SecretKey::from_env(API_KEY_VARIABLE).is_some();
        let mut unused = Vec::new();

        if has_api_key && choices.model() == ModelKind::Scripted {
            let mut with_live_model = choices.clone();
            with_live_model.model = Some(ModelKind::Live);
            unused.push((API_KEY_VARIABLE, with_live_model));
        }

        if self.has_modal_token() && choices.provider() != Some(ProviderKind::Modal) {
            let mut with_modal = choices.clone();
            with_modal.provider = Some(ProviderKind::Modal);
            // Choosing Modal also selects the live model by default, which needs an API key. If the
            // user has no key, keep the current model.
            if !has_api_key {
                with_modal.model = Some(choices.model());
            }
            unused.push(("a Modal token", with_modal));
        }
        unused
    }

    /// Whether the user has a Modal token in the environment, or has Modal's config file.
    fn has_modal_token(&self) -> bool {
        let config_path = match std::env::var_os("MODAL_CONFIG_PATH") {
            Some(path) => PathBuf::from(path),
            None => self.directories.home.join(".modal.toml"),
        };
        SecretKey::from_env("MODAL_TOKEN_ID").is_some() || config_path.is_file()
    }
}

/// Like [`run_check`], but reports an error or a timeout as a failed check.
async fn run_check_with_timeout(
    context: Arc<DoctorContext>,
    name: DoctorCheckName,
) -> Option<DoctorCheck> {
    let time_limit = if name == DoctorCheckName::AnthropicCredential {
        CREDENTIAL_CHECK_TIMEOUT
    } else {
        CHECK_TIMEOUT
    };
    let Ok(result) = tokio::time::timeout(time_limit, run_check(&context, name)).await else {
        let message = format!("the check did not finish within {} s", time_limit.as_secs());
        let error = UserError::new(message).with_fix("run doctor again");
        return Some(DoctorCheck::failed(name, error));
    };
    match result {
        Ok(outcome) => outcome.map(|outcome| outcome.into_check(name)),
        Err(error) => Some(DoctorCheck::failed(name, error)),
    }
}

/// Runs one check. Returns `None` if it cannot run for a reason that another check reports.
async fn run_check(
    context: &DoctorContext,
    name: DoctorCheckName,
) -> Result<Option<DoctorCheckOutcome>> {
    let outcome = match name {
        // A config file that cannot be read is reported before any check is run.
        DoctorCheckName::Config => None,
        DoctorCheckName::Sandbox => Some(check_sandbox(context).await?),
        DoctorCheckName::ModalAuth => Some(check_modal_auth(context).await),
        DoctorCheckName::GuestTools => check_guest_tools(context).await,
        DoctorCheckName::InstallSupport => check_install_support(context).await,
        DoctorCheckName::Agent => Some(check_agent(context).await),
        DoctorCheckName::AnthropicCredential => Some(check_credential(context).await?),
        DoctorCheckName::Go => Some(check_go(context).await?),
        DoctorCheckName::BeaconBinary => Some(check_binary(context, BeaconProgram::Cli).await?),
        DoctorCheckName::CollectorBinary => {
            Some(check_binary(context, BeaconProgram::Collector).await?)
        }
        DoctorCheckName::BeaconFreshness => check_freshness(context, BeaconProgram::Cli).await?,
        DoctorCheckName::CollectorFreshness => {
            check_freshness(context, BeaconProgram::Collector).await?
        }
        DoctorCheckName::Scenarios => Some(check_scenarios(context)?),
        DoctorCheckName::RunsDirectory => Some(check_runs_directory(context)?),
    };
    Ok(outcome)
}
