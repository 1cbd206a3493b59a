//! The helpers that surround Beacon during a run: the runner that records each `beacon` command,
//! the mock destinations, such as Splunk, to which Beacon forwards events, and the fake services.

use std::sync::{Mutex, PoisonError};

use super::observations::RunObservations;
use super::planned_job::JobInput;
use super::run::ActiveRun;
use crate::base::error::Result;
use crate::beacon::command_runner::BeaconCommandRunner;
use crate::beacon::forwarding::ForwardingConfig;
use crate::beacon::install::BeaconInstallation;
use crate::beacon::{GuestStepError, written_files};
use crate::engine::events::RunPhase;
use crate::format::scenario::InstallSettings;
use crate::format::scenario::snapshot::{
    RecordedCase, SnapshotCase, SnapshotStep, StepEnding, StepResult,
};
use crate::guest::provider::{GuestConnection, GuestRequirement, GuestUser};
use crate::guest::tap::destinations::DestinationServers;
use crate::guest::tap::fake_services::FakeServices;
use crate::store;
use crate::store::meta::{ObservedFlag, RunMeta};

/// One run's Beacon command runner and mock forwarding destinations.
pub struct BeaconServices<'a> {
    run: &'a ActiveRun,
    /// Runs `beacon` commands in the guest, and records them.
    pub command_runner: BeaconCommandRunner<'a>,
    /// The settings that tell Beacon where to forward events.
    pub forwarding: ForwardingConfig<'a>,
    /// The mock servers that receive those events.
    destination_servers: DestinationServers,
    /// The services that the scenario declares under `serve`.
    pub fake_services: FakeServices,
    /// The requests to those services in each part of a session, as the cases of a snapshot.
    served_requests: Mutex<Vec<RecordedCase>>,
}

impl<'a> BeaconServices<'a> {
    /// Starts serving the scenario's destinations in the guest.
    ///
    /// The scenario's `before` and `after` steps and its `forward_outage` apply only to a session
    /// with a real agent, and not to a replay or a stand-in, which feed Beacon from files.
    pub async fn start(run: &'a ActiveRun, guest: &'a GuestConnection) -> Result<Self> {
        let scenario = &run.scenario;
        let is_session = matches!(run.job.input, JobInput::Session { .. });
        // The reference collector, our own small substitute for Beacon, does not forward.
        let destinations = if run.environment().has_beacon() {
            scenario.forward.as_slice()
        } else {
            &[]
        };

        let has_steps = scenario.operations().next().is_some();
        let tests_beacon_commands = is_session && (has_steps || !destinations.is_empty());
        let command_runner = BeaconCommandRunner::new(
            guest,
            run.agent_name(),
            scenario.install.as_ref(),
            tests_beacon_commands,
        );

        // `forward_outage` is the number of requests that each destination refuses at first.
        let requests_to_refuse = if is_session {
            scenario.forward_outage
        } else {
            0
        };
        let destination_servers =
            DestinationServers::serve(guest, destinations, requests_to_refuse).await?;

        Ok(Self {
            run,
            command_runner,
            forwarding: ForwardingConfig {
                destinations,
                canary: &run.canary,
            },
            destination_servers,
            fake_services: FakeServices::serve(guest, &scenario.serve).await?,
            served_requests: Mutex::default(),
        })
    }

    pub fn guest(&self) -> &'a GuestConnection {
        self.command_runner.guest
    }

    /// Installs Beacon in the guest, and reports each step as progress. `harness` is Beacon's name
    /// for the agent, as given to its `--harness` flag.
    pub async fn install(
        &'a self,
        settings: &'a InstallSettings,
        harness: Option<&'a str>,
        meta: &mut RunMeta,
    ) -> Result<BeaconInstallation<'a>, GuestStepError> {
        let report_step = |step| self.run.report_phase(RunPhase::Install, Some(step));
        BeaconInstallation::new(&self.command_runner, settings, harness, self.forwarding)
            .install(meta, report_step)
            .await
    }

    /// Waits for Beacon to resend the requests that a destination refused. Call this before forcing
    /// a flush, which would discard them.
    pub async fn wait_for_forwarding_retries(&self) {
        self.destination_servers.wait_for_retries().await;
    }

    /// Adds the requests that the destinations received to the observations. Call this as soon as
    /// the log is final, so that the log and the forwarded requests end at the same moment.
    pub fn save_forwarded_requests(&self, observations: &mut RunObservations) {
        let destinations = self.forwarding.destinations;
        observations.meta.tap.destinations = destinations.iter().map(ToString::to_string).collect();
        observations.add_records(store::FORWARDED, &self.destination_servers.requests());
    }

    /// Adds the files that Beacon wrote to the observations, so that the judge (which later checks
    /// the saved run) can search them for secrets. Does nothing if the scenario has no secret to
    /// search for.
    pub async fn save_written_files(
        &self,
        log_path: &str,
        observations: &mut RunObservations,
    ) -> Result<()> {
        // Each destination has a secret token, and `never_logged` lists any other secrets.
        let has_secrets =
            !self.run.scenario.never_logged.is_empty() || !self.forwarding.destinations.is_empty();
        if !has_secrets {
            return Ok(());
        }

        // Root can read every file, so it is used whenever the job's guest must offer it.
        let reader = if self.run.job.guest_requirement() == GuestRequirement::Agent {
            GuestUser::Agent
        } else {
            GuestUser::Root
        };
        let files = written_files::collect(self.guest(), reader, log_path).await?;
        observations.add_file_unless_empty(store::WRITTEN_FILES, files);
        observations.meta.guest.files_fetched = ObservedFlag::Yes;
        Ok(())
    }

    /// Records the requests that the fake services have got since the last call, as those of `step`.
    pub fn record_served_requests(&self, part_name: String, step: SnapshotStep) {
        if self.fake_services.is_empty() {
            return;
        }
        let case = SnapshotCase {
            name: part_name,
            steps: vec![step],
            ..SnapshotCase::default()
        };
        // How the step ended is recorded with the run's commands.
        let results = vec![StepResult {
            ending: StepEnding::Exited(0),
            requests: self.fake_services.take_requests(),
            ..StepResult::default()
        }];
        let mut recorded = self
            .served_requests
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        recorded.push(RecordedCase { case, results });
    }

    /// Stops the destinations, and adds the recorded commands and hangs to the observations.
    pub fn finish(self, observations: &mut RunObservations) {
        if self.run.scenario.snapshot.is_none() {
            self.record_served_requests("the end of the run".to_owned(), SnapshotStep::default());
            let served_requests = self
                .served_requests
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            observations.add_records(store::SNAPSHOT, &served_requests);
        }
        let history = self.command_runner.into_history();
        observations.add_records(store::COMMANDS, &history.runs);
        observations.meta.conduct.hung.extend(history.hang_messages);
    }
}
