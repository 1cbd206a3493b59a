//! Performs the steps under a scenario's `before` and `after`.

use super::run::ActiveRun;
use crate::beacon::GuestStepError;
use crate::beacon::command_runner::{self, BeaconCommandRunner};
use crate::beacon::install::{BeaconInstallation, damage};
use crate::beacon::written_files::COMMAND_FOLDER;
use crate::engine::events::RunPhase;
use crate::format::record::commands::CommandPhase;
use crate::format::scenario::{BeaconOperation, LOG_PLACEHOLDER, OperationAccount};
use crate::guest::provider::{GuestCommand, GuestUser};

/// What the steps work on.
pub struct OperationRunner<'a> {
    pub run: &'a ActiveRun,
    pub console: &'a BeaconCommandRunner<'a>,
    pub installation: Option<&'a BeaconInstallation<'a>>,
    pub log_path: &'a str,
}

impl OperationRunner<'_> {
    pub async fn run_before_steps(&self) -> Result<(), GuestStepError> {
        self.perform_all(
            &self.run.scenario.before,
            CommandPhase::Before,
            RunPhase::Install,
        )
        .await?;
        self.console.enter_phase(CommandPhase::Session);
        Ok(())
    }

    pub async fn run_after_steps(&self) -> Result<(), GuestStepError> {
        self.perform_all(
            &self.run.scenario.after,
            CommandPhase::After,
            RunPhase::Probes,
        )
        .await
    }

    async fn perform_all(
        &self,
        steps: &[BeaconOperation],
        moment: fn(usize) -> CommandPhase,
        phase: RunPhase,
    ) -> Result<(), GuestStepError> {
        if !steps.is_empty() {
            self.run.report_phase(phase, Some("commands"));
            let make_folder = GuestCommand::new(GuestUser::Agent, ["mkdir", "-p", COMMAND_FOLDER]);
            self.console
                .guest
                .run_checked("cannot make a folder", &make_folder)
                .await?;
        }
        for (index, step) in steps.iter().enumerate() {
            self.console.enter_phase(moment(index));
            match self.perform(step).await {
                // The console has noted a hang, and the other steps can still tell something.
                Ok(()) | Err(GuestStepError::BeaconHung(_)) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(())
    }

    async fn perform(&self, step: &BeaconOperation) -> Result<(), GuestStepError> {
        let Some(installation) = self.installation.filter(|_| step.beacon.is_none()) else {
            return self.run_command(step).await;
        };
        if let Some(part) = step.again {
            installation.repeat_step(part).await?;
        }
        if let Some(damage) = step.damage {
            damage::apply_damage(installation, damage).await?;
        }
        installation.run_status_and_doctor().await
    }

    async fn run_command(&self, step: &BeaconOperation) -> Result<(), GuestStepError> {
        let words = step
            .arguments()
            .into_iter()
            .flatten()
            .map(|word| word.replace(LOG_PLACEHOLDER, self.log_path));
        let beacon = match step.account {
            OperationAccount::User => self.console.beacon_command(GuestUser::Agent),
            OperationAccount::Root => self
                .console
                .beacon_command(GuestUser::Root)
                .env("SUDO_USER", "agent"),
        };
        let command = beacon
            .args(words)
            .envs(&step.env)
            .cwd(COMMAND_FOLDER)
            .timeout(step.timeout());
        let output = self.console.run(&command).await?;
        if !step.creates.is_empty() {
            self.console
                .record_created_files(&step.creates, COMMAND_FOLDER, command.user())
                .await?;
        }
        // A step may be about that very refusal.
        if step.exit == 0 {
            command_runner::require_supported_arguments(&command, &output)
        } else {
            Ok(())
        }
    }
}
