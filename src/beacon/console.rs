//! Runs Beacon's commands in a guest, and keeps a record of each for the judge.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::inspection::Inspection;
use super::{Fault, GUEST_BIN};
use crate::agent::AgentName;
use crate::base::problem::Problem;
use crate::format::record::commands::{CommandRun, Moment, Verb};
use crate::format::scenario::{Install, InstallMode};
use crate::guest::provider::{Command, Guest, Output, User};

const LIMIT: Duration = Duration::from_secs(90);

/// Who installs.
pub fn owner(plan: &Install) -> User {
    if plan.mode == InstallMode::System {
        User::Root
    } else {
        User::Agent
    }
}

/// What the commands of a run have left.
#[derive(Default)]
pub struct Record {
    moment: Moment,
    pub runs: Vec<CommandRun>,
    /// A sentence on each command that never ended.
    pub hung: Vec<String>,
}

/// The one way by which a run starts `beacon`, the scan and the wrapper around the agent aside.
pub struct Console<'a> {
    pub guest: &'a Guest,
    pub agent: AgentName,
    plan: Option<&'a Install>,
    /// It looks at the host after each command that concerns an install.
    pub is_watchful: bool,
    record: Mutex<Record>,
}

impl<'a> Console<'a> {
    /// It is watchful if the scenario is about its install, or `has_steps`.
    pub fn new(
        guest: &'a Guest,
        agent: AgentName,
        plan: Option<&'a Install>,
        has_steps: bool,
    ) -> Self {
        let is_watchful = plan.is_some_and(|plan| has_steps || *plan != Install::plain(plan.mode));
        Self {
            guest,
            agent,
            plan,
            is_watchful,
            record: Mutex::default(),
        }
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Later commands belong to this part of the run.
    pub fn enter(&self, moment: Moment) {
        self.record().moment = moment;
    }

    /// A command of the build under test, with no arguments yet.
    pub fn beacon(&self, user: User) -> Command {
        beacon_in(
            self.plan
                .and_then(|plan| plan.folder.as_deref())
                .unwrap_or(GUEST_BIN),
            user,
        )
    }

    pub async fn run(&self, command: &Command) -> Result<Output, Fault> {
        let umask = self.plan.and_then(|plan| plan.umask.as_deref());
        let wrapped = umask.map(|umask| command.clone().under_umask(umask));
        let output = match self
            .guest
            .run_within_limit(wrapped.as_ref().unwrap_or(command))
            .await
        {
            Ok(output) => output,
            // With the guest still answering, it was Beacon that could not be run.
            Err(problem)
                if self
                    .guest
                    .run(&Command::new(User::Agent, ["true"]))
                    .await
                    .is_ok() =>
            {
                return Err(Fault::Beacon(problem.what));
            }
            Err(problem) => return Err(problem.into()),
        };
        let mut run = self.describe(command, output.as_ref());
        if let Some(plan) = self
            .plan
            .filter(|_| self.is_watchful && run.verb().is_some_and(Verb::concerns_host))
        {
            run.host = Some(Inspection::of_host(self.guest, owner(plan), self.agent.get()).await?);
        }
        self.record().runs.push(run);
        output.ok_or_else(|| {
            let sentence = command.overdue().what.replace(&format!("{GUEST_BIN}/"), "");
            self.record().hung.push(sentence.clone());
            Fault::Hung(sentence)
        })
    }

    /// [`Self::run`], for a command without which there can be no session.
    pub async fn require(&self, name: &str, command: &Command) -> Result<Output, Fault> {
        let output = self.run(command).await?;
        require_known(command, &output)?;
        if output.succeeded() {
            return Ok(output);
        }
        Err(Fault::Beacon(format!(
            "`beacon {name}` ended with exit {}: {}",
            output.code,
            output.summary()
        )))
    }

    /// Records a command that was run in another way.
    pub fn note(&self, command: &Command, output: &Output) {
        let run = self.describe(command, Some(output));
        self.record().runs.push(run);
    }

    /// Notes which of these files the last command has left in its folder.
    pub async fn look_for(&self, files: &[String], folder: &str, user: User) -> Result<(), Fault> {
        let list = Command::shell(
            user,
            r#"for file; do [ ! -e "$file" ] || printf '%s\0' "$file"; done"#,
        );
        let listed = self
            .guest
            .require("cannot look for files", &list.args(files).cwd(folder))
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

    fn describe(&self, command: &Command, output: Option<&Output>) -> CommandRun {
        let text = |stream: fn(&Output) -> &[u8]| {
            String::from_utf8_lossy(output.map_or(&[], stream)).into_owned()
        };
        CommandRun {
            moment: self.record().moment,
            words: command.arguments().to_vec(),
            as_root: command.user() == User::Root,
            code: output.map(|output| output.code),
            stdout: text(|output| &output.stdout),
            stderr: text(|output| &output.stderr),
            ..CommandRun::default()
        }
    }

    pub fn finish(self) -> Record {
        std::mem::take(&mut self.record())
    }
}

/// A command of the build in this guest folder.
pub fn beacon_in(folder: &str, user: User) -> Command {
    let command = Command::new(user, [format!("{folder}/beacon")])
        .env("BEACON_ONBOARDING", "0")
        .limit(LIMIT);
    if folder == GUEST_BIN {
        command
    } else {
        command.first_on_path(folder)
    }
}

/// Fails if the build does not know a flag or a word of the command.
pub fn require_known(command: &Command, output: &Output) -> Result<(), Fault> {
    let (said, own) = (
        output.text(),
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
        Some(word) => Err(Fault::TooOld(
            Problem::new(format!(
                "this Beacon has no `{word}`, which the scenario asks for"
            ))
            .fix("use a newer build, or take that out of the scenario"),
        )),
        None => Ok(()),
    }
}
