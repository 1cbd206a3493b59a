//! Runs Beacon's commands in a guest (the disposable Linux machine of a run), and records each one.
//!
//! The history is saved as the run's `commands.jsonl`, for the judge, which later checks the saved
//! run.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::checkout::split_path_list;
use super::inspection::GuestInspection;
use super::{GUEST_BIN, GuestStepError};
use crate::agent::AgentName;
use crate::base::error::UserError;
use crate::format::record::commands::{
    BeaconCommandKind, BeaconCommandRun, CommandPhase, find_unknown_argument,
};
use crate::format::scenario::{InstallMode, InstallSettings};
use crate::guest::provider::{GuestCommand, GuestCommandOutput, GuestConnection, GuestUser};

/// How long one of Beacon's commands may run before it counts as hung.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(90);

/// Returns the user who installs Beacon: root for a system install, and otherwise the Unix user
/// `agent`.
pub fn installing_user(install: &InstallSettings) -> GuestUser {
    if install.mode == InstallMode::System {
        GuestUser::Root
    } else {
        GuestUser::Agent
    }
}

/// The record of all the Beacon commands of one run.
#[derive(Default)]
pub struct BeaconCommandHistory {
    /// The part of the run that the next command is recorded under.
    current_phase: CommandPhase,
    /// The commands with their output, in the order in which they were recorded.
    pub runs: Vec<BeaconCommandRun>,
    /// One sentence for each command that never ended.
    pub hang_messages: Vec<String>,
}

/// Runs `beacon` in one guest and keeps a history of the commands.
///
/// The install, the probes (experiments on the install, such as an uninstall) and a scenario's
/// `before` and `after` steps all go through this. `beacon scan`, `beacon ci exec` and the command
/// in a scenario's `stand_in.settings_from` are started directly.
pub struct BeaconCommandRunner<'a> {
    pub guest: &'a GuestConnection,
    pub agent: AgentName,
    /// How the scenario installs Beacon, or `None` if it does not.
    install: Option<&'a InstallSettings>,
    /// Whether the scenario tests the install itself, and does not just use it to collect a log. If
    /// so, [`Self::run`] also records the guest's collectors, ports and agent settings after each
    /// command that concerns the install.
    pub is_install_under_test: bool,
    history: Mutex<BeaconCommandHistory>,
}

impl<'a> BeaconCommandRunner<'a> {
    /// Creates a runner with an empty history.
    ///
    /// `has_beacon_steps` says whether the run has `before` or `after` steps, or forwards events.
    /// The install counts as under test if so, or if its settings are not the minimal ones.
    pub fn new(
        guest: &'a GuestConnection,
        agent: AgentName,
        install: Option<&'a InstallSettings>,
        has_beacon_steps: bool,
    ) -> Self {
        let inspects_guest = install.is_some_and(|install| {
            has_beacon_steps || *install != InstallSettings::minimal(install.mode)
        });
        Self {
            guest,
            agent,
            install,
            is_install_under_test: inspects_guest,
            history: Mutex::default(),
        }
    }

    fn lock_history(&self) -> MutexGuard<'_, BeaconCommandHistory> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sets the part of the run that later commands are recorded under.
    pub fn enter_phase(&self, phase: CommandPhase) {
        self.lock_history().current_phase = phase;
    }

    pub fn current_phase(&self) -> CommandPhase {
        self.lock_history().current_phase
    }

    /// Changes the part of the run that the most recent command is recorded under.
    pub fn set_phase_of_last_command(&self, phase: CommandPhase) {
        if let Some(last_command) = self.lock_history().runs.last_mut() {
            last_command.moment = phase;
        }
    }

    /// Returns a `beacon` command of the build under test, with no arguments yet.
    pub fn beacon_command(&self, user: GuestUser) -> GuestCommand {
        let custom_folder = self.install.and_then(|install| install.folder.as_deref());
        beacon_command_in(custom_folder.unwrap_or(GUEST_BIN), user)
    }

    /// Runs a command and adds it to the history, with the guest's state afterwards if
    /// `is_install_under_test` calls for that. A nonzero exit code is not an error, but a command
    /// that cannot be started or never ends is.
    pub async fn run(&self, command: &GuestCommand) -> Result<GuestCommandOutput, GuestStepError> {
        let output = self.run_or_time_out(command).await?;

        let mut record = self.to_record(command, output.as_ref());
        if let Some(install) = self.install
            && self.is_install_under_test
            && record
                .kind()
                .is_some_and(BeaconCommandKind::is_about_install)
        {
            let user = installing_user(install);
            let agent = self.agent.adapter();
            let user_files: Vec<&str> = install.settings.keys().map(String::as_str).collect();
            // `host` is the state of the machine that Beacon is installed on: the guest.
            record.host = Some(
                GuestInspection::capture_install_state(self.guest, user, agent, &user_files)
                    .await?,
            );
        }
        self.lock_history().runs.push(record);

        match output {
            Some(output) => Ok(output),
            None => Err(self.record_hang(command)),
        }
    }

    /// Runs a command under the scenario's umask. Returns `None` if it timed out.
    async fn run_or_time_out(
        &self,
        command: &GuestCommand,
    ) -> Result<Option<GuestCommandOutput>, GuestStepError> {
        let umask = self.install.and_then(|install| install.umask.as_deref());
        let command_with_umask = umask.map(|umask| command.clone().with_umask(umask));
        let command = command_with_umask.as_ref().unwrap_or(command);
        let error = match self.guest.run_or_time_out(command).await {
            Ok(output) => return Ok(output),
            Err(error) => error,
        };

        // The command could not be run. If the guest can still run other commands, the fault is
        // Beacon's.
        let trivial_command = GuestCommand::new(GuestUser::Agent, ["true"]);
        if self.guest.run(&trivial_command).await.is_ok() {
            Err(GuestStepError::BeaconFailed(error.what))
        } else {
            Err(GuestStepError::Infrastructure(error))
        }
    }

    /// Records that a command never ended, and returns the error for that.
    fn record_hang(&self, command: &GuestCommand) -> GuestStepError {
        let timeout_error = command.timeout_error();
        let message = timeout_error.what.replace(&format!("{GUEST_BIN}/"), "");
        self.lock_history().hang_messages.push(message.clone());
        GuestStepError::BeaconHung(message)
    }

    /// Like [`Self::run`], but a nonzero exit code is an error too. Use it for a command that the
    /// agent's session depends on. `subcommand`, such as `ci start`, names it in the error.
    pub async fn run_checked(
        &self,
        subcommand: &str,
        command: &GuestCommand,
    ) -> Result<GuestCommandOutput, GuestStepError> {
        let output = self.run(command).await?;
        require_success(subcommand, command, output)
    }

    /// Records a command that the caller ran without this runner, such as `beacon ci exec`.
    pub fn record_command(&self, command: &GuestCommand, output: &GuestCommandOutput) {
        let record = self.to_record(command, Some(output));
        self.lock_history().runs.push(record);
    }

    /// Checks which of `files` exist in the guest's `folder`, and records those as created by the
    /// most recent command.
    pub async fn record_created_files(
        &self,
        files: &[String],
        folder: &str,
        user: GuestUser,
    ) -> Result<(), GuestStepError> {
        let script = r#"for file; do [ ! -e "$file" ] || printf '%s\0' "$file"; done"#;
        let list_existing = GuestCommand::shell(user, script).args(files).cwd(folder);
        let output = self
            .guest
            .run_checked(
                "cannot check which files exist in the guest",
                &list_existing,
            )
            .await?;

        let created = split_path_list(&String::from_utf8_lossy(&output.stdout));
        if let Some(last_command) = self.lock_history().runs.last_mut() {
            last_command.created = created;
        }
        Ok(())
    }

    /// Records the line of the saved log at which the events of the most recent command begin.
    pub fn record_first_log_line(&self, line: usize) {
        if let Some(last_command) = self.lock_history().runs.last_mut() {
            last_command.first_log_line = Some(line);
        }
    }

    /// Returns the history entry for a command. `output` is `None` if the command never ended.
    fn to_record(
        &self,
        command: &GuestCommand,
        output: Option<&GuestCommandOutput>,
    ) -> BeaconCommandRun {
        let mut record = BeaconCommandRun {
            moment: self.current_phase(),
            words: command.arguments().to_vec(),
            as_root: command.user() == GuestUser::Root,
            ..BeaconCommandRun::default()
        };
        if let Some(output) = output {
            record.code = Some(output.exit_code);
            record.stdout = String::from_utf8_lossy(&output.stdout).into_owned();
            record.stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        }
        record
    }

    pub fn into_history(self) -> BeaconCommandHistory {
        std::mem::take(&mut self.lock_history())
    }
}

/// Returns a `beacon` command of the build in `guest_folder`, with no arguments yet. It has a
/// timeout, and Beacon's onboarding is turned off. A folder other than the usual one goes first on
/// `PATH`, so that the programs of that build are the ones found.
pub fn beacon_command_in(guest_folder: &str, user: GuestUser) -> GuestCommand {
    let command = GuestCommand::new(user, [format!("{guest_folder}/beacon")])
        .env("BEACON_ONBOARDING", "0")
        .timeout(COMMAND_TIMEOUT);
    if guest_folder == GUEST_BIN {
        command
    } else {
        command.prepend_to_path(guest_folder)
    }
}

/// Returns the output of a command that exited 0, and an error for any other. `subcommand`, such as
/// `ci start`, names the command in the error.
pub fn require_success(
    subcommand: &str,
    command: &GuestCommand,
    output: GuestCommandOutput,
) -> Result<GuestCommandOutput, GuestStepError> {
    require_supported_arguments(command, &output)?;
    if !output.succeeded() {
        return Err(GuestStepError::BeaconFailed(format!(
            "`beacon {subcommand}` ended with exit {}: {}",
            output.exit_code,
            output.summary()
        )));
    }
    Ok(output)
}

/// Returns [`GuestStepError::BuildTooOld`] if the command failed because the build does not know
/// one of its flags or subcommands.
pub fn require_supported_arguments(
    command: &GuestCommand,
    output: &GuestCommandOutput,
) -> Result<(), GuestStepError> {
    if output.succeeded() {
        return Ok(());
    }

    let Some(name) = find_unknown_argument(command.arguments(), &output.combined_text()) else {
        return Ok(());
    };
    let error = UserError::new(format!(
        "this Beacon does not support `{name}`, which the scenario needs"
    ))
    .with_fix("use a newer build, or remove that from the scenario");
    Err(GuestStepError::BuildTooOld(error))
}
