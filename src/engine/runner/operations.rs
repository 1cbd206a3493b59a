//! Runs the steps that a scenario lists under `before` and `after`. A step runs a `beacon` command,
//! has Beacon read the agent's session files, repeats a part of the install, or damages the install
//! on purpose.

use super::final_collection::scan_and_save_log;
use super::observations::RunObservations;
use super::run::ActiveRun;
use super::services::BeaconServices;
use super::synced_log::SyncedLog;
use crate::beacon::command_runner::require_supported_arguments;
use crate::beacon::install::BeaconInstallation;
use crate::beacon::install::damage::apply_damage;
use crate::beacon::scan::PendingRuleScan;
use crate::beacon::written_files::COMMAND_FOLDER;
use crate::beacon::{GuestStepError, log};
use crate::engine::events::RunPhase;
use crate::format::record::commands::CommandPhase;
use crate::format::scenario::snapshot::SnapshotStep;
use crate::format::scenario::{BeaconOperation, LOG_PLACEHOLDER, OperationAccount};
use crate::guest::provider::{GuestCommand, GuestUser};
use crate::store;

/// Runs a scenario's `before` and `after` steps in its guest.
pub struct OperationRunner<'a> {
    pub run: &'a ActiveRun,
    pub services: &'a BeaconServices<'a>,
    /// The install that steps can repeat or damage. `None` if Beacon is not installed.
    pub installation: Option<&'a BeaconInstallation<'a>>,
    /// The path of Beacon's log, which replaces [`LOG_PLACEHOLDER`] in a step's arguments.
    pub log_path: &'a str,
}

impl OperationRunner<'_> {
    /// Runs the `before` steps. Afterwards, the command runner is switched to recording any further
    /// `beacon` commands as part of the agent's session.
    pub async fn run_before_steps(&self) -> Result<(), GuestStepError> {
        let steps = &self.run.scenario.before;
        self.prepare_for(steps, RunPhase::Install).await?;
        for (index, step) in steps.iter().enumerate() {
            self.run_step(step, CommandPhase::Before(index)).await?;
        }
        self.services
            .command_runner
            .enter_phase(CommandPhase::Session);
        Ok(())
    }

    /// Runs the `after` steps. If one of them syncs, the events that were read from session files
    /// are added to the log in `observations`, which is then scanned again.
    pub async fn run_after_steps(
        &self,
        observations: &mut RunObservations,
    ) -> Result<(), GuestStepError> {
        let guest = self.services.command_runner.guest;
        let steps = &self.run.scenario.after;
        self.prepare_for(steps, RunPhase::Probes).await?;

        let mut synced_log = None;
        if steps.iter().any(BeaconOperation::reads_session_files) {
            synced_log = Some(SyncedLog::new(observations.file_content(store::LOG)));
        }
        for (index, step) in steps.iter().enumerate() {
            self.run_step(step, CommandPhase::After(index)).await?;
            let Some(synced_log) = &mut synced_log else {
                continue;
            };
            let guest_log = log::collect(guest, self.log_path).await?;
            if !step.reads_session_files() {
                synced_log.add_marked_events(guest_log);
            } else if let Some(first_line) = synced_log.add_all_events(guest_log) {
                self.services
                    .command_runner
                    .record_first_log_line(first_line);
            }
        }

        if let Some(log) = synced_log.map(SyncedLog::into_bytes)
            && log != observations.file_content(store::LOG)
            && let Some(binaries) = self.run.environment().build.binaries()
        {
            let scan = PendingRuleScan::start(guest, binaries.rules_archive.as_ref()).await?;
            scan_and_save_log(self.run, log, scan, observations).await;
        }
        Ok(())
    }

    /// Reports `phase` as progress and makes the folder in which steps run, if there are any.
    async fn prepare_for(
        &self,
        steps: &[BeaconOperation],
        phase: RunPhase,
    ) -> Result<(), GuestStepError> {
        if steps.is_empty() {
            return Ok(());
        }

        // Requests that came earlier must not count as those of the first step.
        let earlier_part = if phase == RunPhase::Install {
            "the install"
        } else {
            "the session"
        };
        self.services
            .record_served_requests(earlier_part.to_owned(), SnapshotStep::default());
        self.run.report_phase(phase, Some("commands"));
        let make_folder = GuestCommand::new(GuestUser::Agent, ["mkdir", "-p", COMMAND_FOLDER]);
        self.services
            .command_runner
            .guest
            .run_checked("cannot make a folder", &make_folder)
            .await?;
        Ok(())
    }

    /// Runs one step, and records its commands under `phase`. A step that is not a command repeats
    /// or damages the install.
    async fn run_step(
        &self,
        step: &BeaconOperation,
        phase: CommandPhase,
    ) -> Result<(), GuestStepError> {
        self.services.command_runner.enter_phase(phase);
        let result = match self.installation {
            Some(installation) if !step.is_command() => run_install_step(installation, step).await,
            _ => self.run_command_step(step).await,
        };
        let recorded_step = SnapshotStep {
            beacon: step.beacon.clone(),
            requests: step.requests.clone(),
            ..SnapshotStep::default()
        };
        self.services
            .record_served_requests(phase.to_string(), recorded_step);
        match result {
            // The command runner has recorded a hang, and the other steps are still useful.
            Err(GuestStepError::BeaconHung(_)) => Ok(()),
            result => result,
        }
    }

    /// Returns the arguments of the step's `beacon` command.
    fn arguments_of(&self, step: &BeaconOperation) -> Vec<String> {
        if step.sync {
            let agent = self.run.agent_name().as_str();
            let arguments = ["endpoint", agent, "sync", "--log-path", self.log_path];
            return arguments.map(str::to_owned).to_vec();
        }
        let arguments = step.arguments().unwrap_or_default();
        arguments
            .iter()
            .map(|argument| argument.replace(LOG_PLACEHOLDER, self.log_path))
            .collect()
    }

    /// Runs the step's `beacon` command, and records the files that it should have created.
    async fn run_command_step(&self, step: &BeaconOperation) -> Result<(), GuestStepError> {
        let command_runner = &self.services.command_runner;
        let base_command = match step.account {
            OperationAccount::User => command_runner.beacon_command(GuestUser::Agent),
            // Beacon acts for the user who ran sudo, so the command imitates sudo.
            OperationAccount::Root => command_runner
                .beacon_command(GuestUser::Root)
                .env("SUDO_USER", "agent"),
        };
        let command = base_command
            .args(self.arguments_of(step))
            .envs(&step.env)
            .cwd(COMMAND_FOLDER)
            .timeout(step.timeout());

        let output = command_runner.run(&command).await?;
        if !step.creates.is_empty() {
            command_runner
                .record_created_files(&step.creates, COMMAND_FOLDER, command.user())
                .await?;
        }

        // If Beacon does not know the arguments, the build is too old for the scenario. A step that
        // expects a failure is exempt, since it may be testing that Beacon rejects them.
        // `step.exit` is the exit code that the step expects. A `sync` step is exempt too, since
        // the judge checks whether Beacon has that command.
        let expects_success = step.exit == 0;
        if expects_success && !step.sync {
            require_supported_arguments(&command, &output)?;
        }
        Ok(())
    }
}

/// Repeats a part of the install or damages it, as the step says, and then records what Beacon's
/// `status` and `doctor` commands make of the result.
async fn run_install_step(
    installation: &BeaconInstallation<'_>,
    step: &BeaconOperation,
) -> Result<(), GuestStepError> {
    if let Some(install_step) = step.again {
        installation.repeat_step(install_step).await?;
    }
    if let Some(damage) = step.damage {
        apply_damage(installation, damage).await?;
    }
    installation.run_status_and_doctor().await
}
