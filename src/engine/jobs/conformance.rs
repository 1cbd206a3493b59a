//! Running the conformance checks, which test that a provider's guests work as `engine::runner`
//! expects. A provider is what starts guests (the disposable Linux machines of runs), such as
//! Docker or Modal.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::format::record::ProviderKind;
use crate::guest::provider::conformance::{
    CONFORMANCE_CHECKS, ConformanceCheck, ConformanceOutcome, ProviderUnderTest,
};
use crate::guest::provider::{self, GuestRequirement, Provider};

/// One provider, and the checks to run on it.
pub struct ConformanceRun {
    provider: Arc<dyn Provider>,
    /// The same provider, with what the checks need in order to use it.
    subject: ProviderUnderTest,
    checks: Vec<&'static ConformanceCheck>,
}

/// The result of one check.
pub struct ConformanceCheckReport {
    pub name: &'static str,
    pub duration: Duration,
    /// Why the check did not pass, or `None` if it did.
    pub error: Option<UserError>,
    /// Whether the error only says that the provider cannot run this check here.
    pub was_skipped: bool,
}

impl ConformanceRun {
    /// Opens the provider, and selects the checks whose name contains `filter`.
    pub async fn prepare(
        kind: ProviderKind,
        image: Option<&str>,
        filter: &str,
        directories: &AppDirectories,
        progress: ProgressReporter,
    ) -> Result<Self> {
        let checks: Vec<_> = CONFORMANCE_CHECKS
            .iter()
            .filter(|check| check.name.contains(filter))
            .collect();
        if checks.is_empty() {
            return Err(
                UserError::new(format!("no check's name contains {filter:?}"))
                    .with_fix("leave out the filter to run every check"),
            );
        }
        let provider = provider::open_provider(kind, image, directories).await?;
        // `Agent` is the least that a guest can be asked for: one unprivileged user.
        provider.check_support(GuestRequirement::Agent).await?;
        let subject = ProviderUnderTest::new(provider.clone(), progress)?;
        Ok(Self {
            provider,
            subject,
            checks,
        })
    }

    /// Returns what a minute of the most expensive kind of guest costs.
    pub fn max_usd_per_minute(&self) -> f64 {
        self.provider.usd_per_minute(GuestRequirement::Systemd)
    }

    /// Runs the checks in order, and passes each result to `on_report` as soon as it is known.
    pub async fn run_checks(&self, mut on_report: impl FnMut(ConformanceCheckReport)) {
        for check in &self.checks {
            let started = Instant::now();
            let outcome = self.subject.run_check(check).await;
            let was_skipped = matches!(outcome, ConformanceOutcome::Skipped(_));
            let error = match outcome {
                ConformanceOutcome::Passed => None,
                ConformanceOutcome::Skipped(error) | ConformanceOutcome::Failed(error) => {
                    Some(error)
                }
            };
            on_report(ConformanceCheckReport {
                name: check.name,
                duration: started.elapsed(),
                error,
                was_skipped,
            });
        }
    }

    /// Waits until the checks' guests are gone.
    pub async fn finish_cleanup(&self) -> Result<()> {
        self.provider.finish_cleanup().await
    }
}
