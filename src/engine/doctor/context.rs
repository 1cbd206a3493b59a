//! The slow answers that several checks share.

use crate::base::cache::run_blocking;
use crate::base::error::Result;
use crate::beacon::freshness::{BinaryFreshness, CheckoutBinary};
use crate::beacon::origin::BuildOrigin;
use crate::engine::settings::choices::ChosenProvider;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::ProviderKind;
use crate::guest::provider::CpuArchitecture;
use std::time::Duration;

pub(super) const CHECK_TIMEOUT: Duration = Duration::from_secs(20);

/// An environment, with the slow answers that several checks share.
pub(super) struct DoctorContext {
    pub(super) environment: RunEnvironment,
    pub(super) chosen_provider: tokio::sync::OnceCell<Result<ChosenProvider>>,
    pub(super) missing_guest_tools: tokio::sync::OnceCell<Result<Option<String>>>,
    pub(super) checkout_binaries:
        tokio::sync::OnceCell<Result<Vec<(CheckoutBinary, BinaryFreshness)>>>,
}

impl DoctorContext {
    pub(super) async fn chosen_provider(&self) -> Result<ChosenProvider> {
        self.chosen_provider
            .get_or_init(|| {
                self.environment
                    .choices
                    .open_provider(&self.environment.directories)
            })
            .await
            .clone()
    }

    /// Both binaries of the checkout under test, judged as a run judges them. Any other build has none.
    pub(super) async fn checkout_binaries(&self) -> Result<Vec<(CheckoutBinary, BinaryFreshness)>> {
        let assess = async || {
            let RunEnvironment {
                choices,
                directories: places,
                ..
            } = &self.environment;
            let BuildOrigin::Checkout(checkout) = choices.beacon_origin(places)? else {
                return Ok(Vec::new());
            };
            let binaries = choices.checkout_binaries(&checkout, self.arch().await, places);
            run_blocking(move || {
                binaries
                    .into_iter()
                    .map(|binary| Ok((binary.clone(), binary.check_freshness()?)))
                    .collect()
            })
            .await
        };
        self.checkout_binaries.get_or_init(assess).await.clone()
    }

    pub(super) async fn arch(&self) -> CpuArchitecture {
        let fallback = if self.environment.choices.provider() == Some(ProviderKind::Modal) {
            CpuArchitecture::Amd64
        } else {
            CpuArchitecture::HOST
        };
        // A provider that hangs is its own check's finding.
        let chosen_provider = tokio::time::timeout(CHECK_TIMEOUT / 2, self.chosen_provider())
            .await
            .ok()
            .and_then(Result::ok);
        let offered = chosen_provider.map_or_else(
            || vec![fallback],
            |chosen_provider| chosen_provider.provider.architectures(),
        );
        self.environment
            .choices
            .beacon_origin(&self.environment.directories)
            .map_or(fallback, |origin| origin.choose_arch(&offered))
    }
}
