//! Plays the user whose install is refused because a settings file of their agent has a syntax
//! error. The user moves that file aside and tries again, so that the run can test the rest.

use super::installation::BeaconInstallation;
use crate::base::error::Result;
use crate::beacon::GuestStepError;
use crate::beacon::command_runner::require_success;
use crate::format::record::commands::CommandPhase;
use crate::guest::provider::{AGENT_HOME, GuestCommand, GuestCommandOutput, GuestUser};

impl BeaconInstallation<'_> {
    /// Runs a command of the install, which must succeed. `subcommand` names it in the error.
    ///
    /// If the command fails while one of the scenario's broken settings files is untouched, it is
    /// recorded as a refusal, which the judge checks later, and is run again without that file.
    pub(super) async fn run_install_step(
        &self,
        subcommand: &str,
        command: &GuestCommand,
    ) -> Result<GuestCommandOutput, GuestStepError> {
        let runner = self.command_runner;
        let mut output = runner.run(command).await?;
        if !output.succeeded() && self.move_broken_settings_aside().await? {
            // How another build refuses is not under test.
            let is_other_build = runner.current_phase() == CommandPhase::EarlierBuild
                && self.settings.upgrades_other_build();
            if !is_other_build {
                runner.set_phase_of_last_command(CommandPhase::SettingsRefused);
            }
            output = runner.run(command).await?;
        }
        require_success(subcommand, command, output)
    }

    /// Renames each broken settings file that still has the scenario's text, and returns whether
    /// there was one.
    async fn move_broken_settings_aside(&self) -> Result<bool> {
        let agent = self.command_runner.agent.adapter();
        let mut has_moved_file = false;
        for (file, text) in &self.settings.settings {
            if !agent.is_broken_settings_file(file, text) {
                continue;
            }
            let path = format!("{AGENT_HOME}/{file}");
            let content = self.guest.read_file(&path, text.len() + 1).await?;
            if content.as_deref() == Some(text.as_bytes()) {
                let rename =
                    GuestCommand::shell(GuestUser::Agent, r#"mv "$1" "$1.broken""#).args([path]);
                self.guest
                    .run_checked("cannot move the broken settings aside", &rename)
                    .await?;
                has_moved_file = true;
            }
        }
        Ok(has_moved_file)
    }
}
