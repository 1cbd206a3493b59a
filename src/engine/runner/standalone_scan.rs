//! Runs `beacon scan`, which checks a log against Beacon's threat rules, on a log that does not
//! come from a single run. The `rules` command uses this for its combined log of the rules' test
//! cases. The scan gets a guest of its own.

use std::time::Duration;

use super::batch_environment::BatchEnvironment;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::beacon::GUEST_TEMP_DIR;
use crate::beacon::scan::PendingRuleScan;
use crate::guest::provider::{
    GuestCommand, GuestConnection, GuestRequirement, GuestSpec, GuestUser,
};

const SCAN_GUEST_LIFETIME: Duration = Duration::from_secs(300);

impl BatchEnvironment {
    /// Returns what this build's `beacon scan --json` prints for `log`. The guest is destroyed
    /// whether or not the scan works.
    pub async fn scan_log(&self, log: &[u8], progress: &ProgressReporter) -> Result<Vec<u8>> {
        let spec = GuestSpec {
            name: "scan".into(),
            requirement: GuestRequirement::Agent,
            arch: self.arch,
            executables: self.build.guest_tools(),
            lifetime: SCAN_GUEST_LIFETIME,
            provider_secret: None,
        };
        let sandbox = self.provider().start(&spec, progress).await?;
        let findings = self.scan_in_guest(&sandbox.connection, log).await;
        sandbox.destroy().await?;
        findings
    }

    async fn scan_in_guest(&self, guest: &GuestConnection, log: &[u8]) -> Result<Vec<u8>> {
        let make_folder = GuestCommand::new(GuestUser::Agent, ["mkdir", "-p", GUEST_TEMP_DIR]);
        guest
            .run_checked("cannot make a folder", &make_folder)
            .await?;

        let binaries = self.build.binaries();
        let rules = binaries.and_then(|binaries| binaries.rules_archive.as_ref());
        let scan = PendingRuleScan::start(guest, rules).await?;
        scan.finish(log)
            .await
            .map_err(|error| UserError::new(error.into_text()))
    }
}
