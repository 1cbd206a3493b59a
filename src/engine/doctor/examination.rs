//! The slow answers that several checks share.

use super::environment::Environment;
use crate::base::cache::blocking;
use crate::base::problem::Result;
use crate::beacon::freshness::{CheckoutBinary, Freshness};
use crate::beacon::origin::Origin;
use crate::engine::settings::choices::ChosenProvider;
use crate::guest::provider::{Arch, ProviderKind};
use std::time::Duration;

pub(super) const LIMIT: Duration = Duration::from_secs(20);

/// An environment, with the slow answers that several checks share.
pub(super) struct Examination {
    pub(super) environment: Environment,
    pub(super) chosen_provider: tokio::sync::OnceCell<Result<ChosenProvider>>,
    pub(super) guest: tokio::sync::OnceCell<Result<Option<String>>>,
    pub(super) checkout_binaries: tokio::sync::OnceCell<Result<Vec<(CheckoutBinary, Freshness)>>>,
}

impl Examination {
    pub(super) async fn chosen_provider(&self) -> Result<ChosenProvider> {
        self.chosen_provider
            .get_or_init(|| {
                self.environment
                    .choices
                    .chosen_provider(&self.environment.places)
            })
            .await
            .clone()
    }

    /// Both binaries of the checkout under test, judged as a run judges them. Any other build has none.
    pub(super) async fn checkout_binaries(&self) -> Result<Vec<(CheckoutBinary, Freshness)>> {
        let assess = async || {
            let Environment {
                choices, places, ..
            } = &self.environment;
            let Origin::Checkout(checkout) = choices.origin(places)? else {
                return Ok(Vec::new());
            };
            let binaries = choices.binaries_of(&checkout, self.arch().await, places);
            blocking(move || {
                binaries
                    .into_iter()
                    .map(|binary| Ok((binary.clone(), binary.assess()?)))
                    .collect()
            })
            .await
        };
        self.checkout_binaries.get_or_init(assess).await.clone()
    }

    pub(super) async fn arch(&self) -> Arch {
        let fallback = if self.environment.choices.provider() == Some(ProviderKind::Modal) {
            Arch::Amd64
        } else {
            Arch::HOST
        };
        // A provider that hangs is its own check's finding.
        let chosen_provider = tokio::time::timeout(LIMIT / 2, self.chosen_provider())
            .await
            .ok()
            .and_then(Result::ok);
        let offered = chosen_provider.map_or_else(
            || vec![fallback],
            |chosen_provider| chosen_provider.provider.arches(),
        );
        self.environment
            .choices
            .origin(&self.environment.places)
            .map_or(fallback, |origin| origin.arch(&offered))
    }
}
