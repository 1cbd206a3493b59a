//! Runs the steps that a scenario lists under `before` and `after`. A step runs a `beacon` command,
//! repeats a part of the install, or damages the install on purpose.

use super::run::ActiveRun;
use crate::beacon::GuestStepError;
use crate::beacon::command_runner::{BeaconCommandRunner, require_supported_arguments};
use crate::beacon::install::BeaconInstallation;
use crate::beacon::install::damage::apply_damage;
use crate::beacon::written_files::COMMAND_FOLDER;
use crate::engine::events::RunPhase;
use crate::format::record::commands::CommandPhase;
use crate::format::scenario::{BeaconOperation, LOG_PLACEHOLDER, OperationAccount};
use crate::guest::provider::{GuestCommand, GuestUser};

/// Runs a scenario's `before` and `after` steps in its guest.
pub struct OperationRunner<'a> {
    pub run: &'a ActiveRun,
    pub command_runner: &'a BeaconCommandRunner<'a>,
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
        self.run_steps(steps, CommandPhase::Before, RunPhase::Install)
            .await?;
        self.command_runner.enter_phase(CommandPhase::Session);
        Ok(())
    }

    pub async fn run_after_steps(&self) -> Result<(), GuestStepError> {
        let steps = &self.run.scenario.after;
        self.run_steps(steps, CommandPhase::After, RunPhase::Probes)
            .await
    }

    /// Runs `steps` in order. A step in which Beacon hangs does not stop the others.
    /// `command_phase` turns a step's index into the label under which its commands are recorded,
    /// such as `CommandPhase::Before(0)`. `reported_phase` is the phase that the user sees as
    /// progress.
    async fn run_steps(
        &self,
        steps: &[BeaconOperation],
        command_phase: fn(usize) -> CommandPhase,
        reported_phase: RunPhase,
    ) -> Result<(), GuestStepError> {
        if steps.is_empty() {
            return Ok(());
        }

        self.run.report_phase(reported_phase, Some("commands"));
        let make_folder = GuestCommand::new(GuestUser::Agent, ["mkdir", "-p", COMMAND_FOLDER]);
        self.command_runner
            .guest
            .run_checked("cannot make a folder", &make_folder)
            .await?;

        for (index, step) in steps.iter().enumerate() {
            self.command_runner.enter_phase(command_phase(index));
            match self.run_step(step).await {
                // The command runner has recorded a hang, and the other steps are still useful.
                Ok(()) | Err(GuestStepError::BeaconHung(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Runs one step. A step with no `beacon` command repeats or damages the install.
    async fn run_step(&self, step: &BeaconOperation) -> Result<(), GuestStepError> {
        match self.installation {
            Some(installation) if step.beacon.is_none() => {
                run_install_step(installation, step).await
            }
            _ => self.run_command_step(step).await,
        }
    }

    /// Runs the step's `beacon` command, and records the files that it should have created.
    async fn run_command_step(&self, step: &BeaconOperation) -> Result<(), GuestStepError> {
        let command_runner = self.command_runner;
        let base_command = match step.account {
            OperationAccount::User => command_runner.beacon_command(GuestUser::Agent),
            // Beacon acts for the user who ran sudo, so the command imitates sudo.
            OperationAccount::Root => command_runner
                .beacon_command(GuestUser::Root)
                .env("SUDO_USER", "agent"),
        };
        let arguments = step
            .arguments()
            .into_iter()
            .flatten()
            .map(|argument| argument.replace(LOG_PLACEHOLDER, self.log_path));
        let command = base_command
            .args(arguments)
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
        // `step.exit` is the exit code that the step expects.
        let expects_success = step.exit == 0;
        if expects_success {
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
