//! Scanning a log that no one run has made, in a guest of its own.

use std::time::Duration;

use super::batch_environment::BatchEnvironment;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::beacon::scan::PendingRuleScan;
use crate::beacon::{GUEST_TEMP_DIR, GuestStepError};
use crate::guest::provider::{GuestCommand, GuestRequirement, GuestSpec, GuestUser};

impl BatchEnvironment {
    /// What `beacon scan --json` of this build prints for a log.
    pub async fn scan_log(&self, log: &[u8], progress: &ProgressReporter) -> Result<Vec<u8>> {
        let spec = GuestSpec {
            name: "scan".into(),
            requirement: GuestRequirement::Agent,
            arch: self.arch,
            executables: self.build.guest_tools(),
            lifetime: Duration::from_secs(300),
            can_be_kept: false,
            provider_secret: None,
        };
        let sandbox = self.chosen_provider.provider.start(&spec, progress).await?;
        let scan = async {
            let (guest, rules) = (
                &sandbox.guest,
                self.build
                    .binaries()
                    .and_then(|binaries| binaries.rules_archive.as_ref()),
            );
            guest
                .run_checked(
                    "cannot make a folder",
                    &GuestCommand::new(GuestUser::Agent, ["mkdir", "-p", GUEST_TEMP_DIR]),
                )
                .await?;
            PendingRuleScan::start(guest, rules)
                .await?
                .finish(log)
                .await
                .map_err(GuestStepError::into_text)
                .map_err(UserError::new)
        };
        let findings = scan.await;
        sandbox.destroy().await.and(findings)
    }
}
