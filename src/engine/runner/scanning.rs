//! Scanning a log that no one run has made, in a guest of its own.

use std::time::Duration;

use super::testbed::Testbed;
use crate::base::problem::{Problem, Result};
use crate::base::progress::Progress;
use crate::beacon::scan::Scan;
use crate::beacon::{Fault, SCRATCH};
use crate::guest::provider::{Command, GuestSpec, Needs, User};

impl Testbed {
    /// What `beacon scan --json` of this build prints for a log.
    pub async fn scan(&self, log: &[u8], progress: &Progress) -> Result<Vec<u8>> {
        let spec = GuestSpec {
            name: "scan".into(),
            needs: Needs::Agent,
            arch: self.arch,
            tools: self.build.tools(),
            lifetime: Duration::from_secs(300),
            keepable: false,
            provider_secret: None,
        };
        let sandbox = self.chosen_provider.provider.start(&spec, progress).await?;
        let scan = async {
            let (guest, rules) = (
                &sandbox.guest,
                self.build
                    .binaries()
                    .and_then(|binaries| binaries.rules.as_ref()),
            );
            guest
                .require(
                    "cannot make a folder",
                    &Command::new(User::Agent, ["mkdir", "-p", SCRATCH]),
                )
                .await?;
            Scan::start(guest, rules)
                .await?
                .finish(log)
                .await
                .map_err(Fault::into_text)
                .map_err(Problem::new)
        };
        let findings = scan.await;
        sandbox.destroy().await.and(findings)
    }
}
