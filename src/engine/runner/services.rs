//! What attends Beacon in a guest: the console for its commands, and the destinations that it forwards to.

use super::observations::RunObservations;
use super::plan::JobInput;
use super::run::ActiveRun;
use crate::base::error::Result;
use crate::beacon::command_runner::BeaconCommandRunner;
use crate::beacon::forwarding::ForwardingConfig;
use crate::beacon::install::BeaconInstallation;
use crate::beacon::{GuestStepError, written_files};
use crate::engine::events::RunPhase;
use crate::format::scenario::InstallSettings;
use crate::guest::provider::{Guest, GuestRequirement, GuestUser};
use crate::guest::tap::destinations::DestinationServers;
use crate::store;
use crate::store::meta::{ObservedFlag, RunMeta};

/// One run's console and destinations.
pub struct BeaconServices<'a> {
    run: &'a ActiveRun,
    pub console: BeaconCommandRunner<'a>,
    pub forwarding: ForwardingConfig<'a>,
    destinations: DestinationServers,
}

impl<'a> BeaconServices<'a> {
    /// A replay has no steps and no outage.
    pub async fn start(run: &'a ActiveRun, guest: &'a Guest) -> Result<Self> {
        let (scenario, is_session) = (
            &run.scenario,
            matches!(run.job.task, JobInput::Session { .. }),
        );
        let forward = if run.context.testbed.build.binaries().is_some() {
            scenario.forward.as_slice()
        } else {
            &[]
        };
        let is_about_beacon =
            is_session && (scenario.operations().next().is_some() || !forward.is_empty());
        Ok(Self {
            run,
            console: BeaconCommandRunner::new(
                guest,
                run.agent_name(),
                scenario.install.as_ref(),
                is_about_beacon,
            ),
            forwarding: ForwardingConfig {
                destinations: forward,
                canary: &run.canary,
            },
            destinations: DestinationServers::serve(
                guest,
                forward,
                if is_session {
                    scenario.forward_outage
                } else {
                    0
                },
            )
            .await?,
        })
    }

    pub async fn install(
        &'a self,
        plan: &'a InstallSettings,
        harness: Option<&'a str>,
        meta: &mut RunMeta,
    ) -> Result<BeaconInstallation<'a>, GuestStepError> {
        let installation = BeaconInstallation::new(&self.console, plan, harness, self.forwarding);
        installation
            .install(meta, |step| {
                self.run.report_phase(RunPhase::Install, Some(step))
            })
            .await
    }

    /// A forced flush would drop what waits to be sent again.
    pub async fn await_retries(&self) {
        self.destinations.wait_for_retries().await;
    }

    /// Call it as soon as the log is final, so that both records end at the same moment.
    pub fn save_forwarded_requests(&self, seen: &mut RunObservations) {
        seen.meta.tap.destinations = self
            .forwarding
            .destinations
            .iter()
            .map(ToString::to_string)
            .collect();
        seen.add_records(store::FORWARDED, &self.destinations.requests());
    }

    /// Only where there is a secret to search them for.
    pub async fn save_written_files(&self, log: &str, seen: &mut RunObservations) -> Result<()> {
        if self.run.scenario.never_logged.is_empty() && self.forwarding.destinations.is_empty() {
            return Ok(());
        }
        let reader = if self.run.job.guest_needs() == GuestRequirement::Agent {
            GuestUser::Agent
        } else {
            GuestUser::Root
        };
        let files = written_files::collect(self.console.guest, reader, log).await?;
        seen.files
            .extend((!files.is_empty()).then_some((store::WRITTEN_FILES, files)));
        seen.meta.guest.files_fetched = ObservedFlag::Yes;
        Ok(())
    }

    pub fn finish(self, seen: &mut RunObservations) {
        let record = self.console.into_history();
        seen.add_records(store::COMMANDS, &record.runs);
        seen.meta.conduct.hung.extend(record.hang_messages);
    }
}
