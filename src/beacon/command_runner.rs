//! Runs Beacon's commands in a guest, and keeps a record of each for the judge.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::inspection::GuestInspection;
use super::{GUEST_BIN, GuestStepError};
use crate::agent::AgentName;
use crate::base::error::UserError;
use crate::format::record::commands::{BeaconCommandKind, BeaconCommandRun, CommandPhase};
use crate::format::scenario::{InstallMode, InstallSettings};
use crate::guest::provider::{Guest, GuestCommand, GuestCommandOutput, GuestUser};

const LIMIT: Duration = Duration::from_secs(90);

/// Who installs.
pub fn installing_user(plan: &InstallSettings) -> GuestUser {
    if plan.mode == InstallMode::System {
        GuestUser::Root
    } else {
        GuestUser::Agent
    }
}

/// What the commands of a run have left.
#[derive(Default)]
pub struct BeaconCommandHistory {
    moment: CommandPhase,
    pub runs: Vec<BeaconCommandRun>,
    /// A sentence on each command that never ended.
    pub hang_messages: Vec<String>,
}

/// The one way by which a run starts `beacon`, the scan and the wrapper around the agent aside.
pub struct BeaconCommandRunner<'a> {
    pub guest: &'a Guest,
    pub agent: AgentName,
    plan: Option<&'a InstallSettings>,
    /// It looks at the host after each command that concerns an install.
    pub inspects_host: bool,
    record: Mutex<BeaconCommandHistory>,
}

impl<'a> BeaconCommandRunner<'a> {
    /// It is watchful if the scenario is about its install, or `has_steps`.
    pub fn new(
        guest: &'a Guest,
        agent: AgentName,
        plan: Option<&'a InstallSettings>,
        has_steps: bool,
    ) -> Self {
        let is_watchful =
            plan.is_some_and(|plan| has_steps || *plan != InstallSettings::minimal(plan.mode));
        Self {
            guest,
            agent,
            plan,
            inspects_host: is_watchful,
            record: Mutex::default(),
        }
    }

    fn record(&self) -> MutexGuard<'_, BeaconCommandHistory> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Later commands belong to this part of the run.
    pub fn enter_phase(&self, moment: CommandPhase) {
        self.record().moment = moment;
    }

    /// A command of the build under test, with no arguments yet.
    pub fn beacon_command(&self, user: GuestUser) -> GuestCommand {
        beacon_command_in(
            self.plan
                .and_then(|plan| plan.folder.as_deref())
                .unwrap_or(GUEST_BIN),
            user,
        )
    }

    pub async fn run(&self, command: &GuestCommand) -> Result<GuestCommandOutput, GuestStepError> {
        let umask = self.plan.and_then(|plan| plan.umask.as_deref());
        let wrapped = umask.map(|umask| command.clone().with_umask(umask));
        let output = match self
            .guest
            .run_or_time_out(wrapped.as_ref().unwrap_or(command))
            .await
        {
            Ok(output) => output,
            // With the guest still answering, it was Beacon that could not be run.
            Err(problem)
                if self
                    .guest
                    .run(&GuestCommand::new(GuestUser::Agent, ["true"]))
                    .await
                    .is_ok() =>
            {
                return Err(GuestStepError::BeaconFailed(problem.what));
            }
            Err(problem) => return Err(problem.into()),
        };
        let mut run = self.describe(command, output.as_ref());
        if let Some(plan) = self.plan.filter(|_| {
            self.inspects_host && run.kind().is_some_and(BeaconCommandKind::is_about_install)
        }) {
            run.host = Some(
                GuestInspection::capture_host_state(
                    self.guest,
                    installing_user(plan),
                    self.agent.adapter(),
                )
                .await?,
            );
        }
        self.record().runs.push(run);
        output.ok_or_else(|| {
            let sentence = command
                .timeout_error()
                .what
                .replace(&format!("{GUEST_BIN}/"), "");
            self.record().hang_messages.push(sentence.clone());
            GuestStepError::BeaconHung(sentence)
        })
    }

    /// [`Self::run`], for a command without which there can be no session.
    pub async fn run_checked(
        &self,
        name: &str,
        command: &GuestCommand,
    ) -> Result<GuestCommandOutput, GuestStepError> {
        let output = self.run(command).await?;
        require_supported_arguments(command, &output)?;
        if output.succeeded() {
            return Ok(output);
        }
        Err(GuestStepError::BeaconFailed(format!(
            "`beacon {name}` ended with exit {}: {}",
            output.exit_code,
            output.summary()
        )))
    }

    /// Records a command that was run in another way.
    pub fn record_command(&self, command: &GuestCommand, output: &GuestCommandOutput) {
        let run = self.describe(command, Some(output));
        self.record().runs.push(run);
    }

    /// Notes which of these files the last command has left in its folder.
    pub async fn record_created_files(
        &self,
        files: &[String],
        folder: &str,
        user: GuestUser,
    ) -> Result<(), GuestStepError> {
        let list = GuestCommand::shell(
            user,
            r#"for file; do [ ! -e "$file" ] || printf '%s\0' "$file"; done"#,
        );
        let listed = self
            .guest
            .run_checked("cannot look for files", &list.args(files).cwd(folder))
            .await?;
        let created = String::from_utf8_lossy(&listed.stdout)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect();
        if let Some(last) = self.record().runs.last_mut() {
            last.created = created;
        }
        Ok(())
    }

    fn describe(
        &self,
        command: &GuestCommand,
        output: Option<&GuestCommandOutput>,
    ) -> BeaconCommandRun {
        let text = |stream: fn(&GuestCommandOutput) -> &[u8]| {
            String::from_utf8_lossy(output.map_or(&[], stream)).into_owned()
        };
        BeaconCommandRun {
            moment: self.record().moment,
            words: command.arguments().to_vec(),
            as_root: command.user() == GuestUser::Root,
            code: output.map(|output| output.exit_code),
            stdout: text(|output| &output.stdout),
            stderr: text(|output| &output.stderr),
            ..BeaconCommandRun::default()
        }
    }

    pub fn into_history(self) -> BeaconCommandHistory {
        std::mem::take(&mut self.record())
    }
}

/// A command of the build in this guest folder.
pub fn beacon_command_in(folder: &str, user: GuestUser) -> GuestCommand {
    let command = GuestCommand::new(user, [format!("{folder}/beacon")])
        .env("BEACON_ONBOARDING", "0")
        .timeout(LIMIT);
    if folder == GUEST_BIN {
        command
    } else {
        command.prepend_to_path(folder)
    }
}

/// Fails if the build does not know a flag or a word of the command.
pub fn require_supported_arguments(
    command: &GuestCommand,
    output: &GuestCommandOutput,
) -> Result<(), GuestStepError> {
    let (said, own) = (
        output.combined_text(),
        command.arguments().iter().take_while(|word| *word != "--"),
    );
    let is_unknown = |word: &&str| {
        said.lines()
            .any(|line| line.ends_with(&format!("unknown flag: {word}")))
            || said.contains(&format!("unknown command \"{word}\""))
    };
    match own
        .filter_map(|word| word.split('=').next())
        .find(is_unknown)
        .filter(|_| !output.succeeded())
    {
        Some(word) => Err(GuestStepError::BuildTooOld(
            UserError::new(format!(
                "this Beacon has no `{word}`, which the scenario asks for"
            ))
            .with_fix("use a newer build, or take that out of the scenario"),
        )),
        None => Ok(()),
    }
}
