//! Performs the steps under a scenario's `before` and `after`.

use super::events::Phase;
use super::run::Run;
use crate::beacon::Fault;
use crate::beacon::console::{self, Console};
use crate::beacon::install::{Installation, damage};
use crate::beacon::written::COMMAND_FOLDER;
use crate::format::record::commands::Moment;
use crate::format::scenario::{Account, LOG_PLACEHOLDER, Operation};
use crate::guest::provider::{Command, User};

/// What the steps work on.
pub struct Operator<'a> {
    pub run: &'a Run,
    pub console: &'a Console<'a>,
    pub installation: Option<&'a Installation<'a>>,
    pub log: &'a str,
}

impl Operator<'_> {
    pub async fn before(&self) -> Result<(), Fault> {
        self.perform_all(&self.run.scenario.before, Moment::Before, Phase::Install)
            .await?;
        self.console.enter(Moment::Session);
        Ok(())
    }

    pub async fn after(&self) -> Result<(), Fault> {
        self.perform_all(&self.run.scenario.after, Moment::After, Phase::Probes)
            .await
    }

    async fn perform_all(
        &self,
        steps: &[Operation],
        moment: fn(usize) -> Moment,
        phase: Phase,
    ) -> Result<(), Fault> {
        if !steps.is_empty() {
            self.run.phase(phase, Some("commands"));
            let make_folder = Command::new(User::Agent, ["mkdir", "-p", COMMAND_FOLDER]);
            self.console
                .guest
                .require("cannot make a folder", &make_folder)
                .await?;
        }
        for (index, step) in steps.iter().enumerate() {
            self.console.enter(moment(index));
            match self.perform(step).await {
                // The console has noted a hang, and the other steps can still tell something.
                Ok(()) | Err(Fault::Hung(_)) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(())
    }

    async fn perform(&self, step: &Operation) -> Result<(), Fault> {
        let Some(installation) = self.installation.filter(|_| step.beacon.is_none()) else {
            return self.run_command(step).await;
        };
        if let Some(part) = step.again {
            installation.repeat(part).await?;
        }
        if let Some(damage) = step.damage {
            damage::inflict(installation, damage).await?;
        }
        installation.ask_status_and_doctor().await
    }

    async fn run_command(&self, step: &Operation) -> Result<(), Fault> {
        let words = step
            .words()
            .into_iter()
            .flatten()
            .map(|word| word.replace(LOG_PLACEHOLDER, self.log));
        let beacon = match step.account {
            Account::User => self.console.beacon(User::Agent),
            Account::Root => self.console.beacon(User::Root).env("SUDO_USER", "agent"),
        };
        let command = beacon
            .args(words)
            .envs(&step.env)
            .cwd(COMMAND_FOLDER)
            .limit(step.limit());
        let output = self.console.run(&command).await?;
        if !step.creates.is_empty() {
            self.console
                .look_for(&step.creates, COMMAND_FOLDER, command.user())
                .await?;
        }
        // A step may be about that very refusal.
        if step.exit == 0 {
            console::require_known(&command, &output)
        } else {
            Ok(())
        }
    }
}
