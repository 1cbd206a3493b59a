//! Decides what a batch will run, what it must skip, and the most that it can cost.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::combinations::{self, LeftOut};
use super::cores::Cores;
use super::obstacle;
use super::recording::Recording;
use super::testbed::{CachedAgent, Testbed};
use crate::agent::{AgentName, Fitness, Release};
use crate::analysis::judge;
use crate::base::host::cores;
use crate::base::problem::{Advise, Problem, Result};
use crate::beacon::build::Build;
use crate::beacon::install;
use crate::format::record::Via;
use crate::format::scenario::{
    Account, Action, Call, Entry, Install, Platform, Scenario, ScriptChoice, StandIn, Standards,
    Step,
};
use crate::guest::provider::Needs;
use crate::store::Skipped;
use crate::store::meta::ModelKind;

/// For starting, installing and probing, around a session that takes its whole timeout.
const OVERHEAD: Duration = Duration::from_secs(300);
pub(super) const KEPT_FOR: Duration = Duration::from_secs(3600);

/// How a batch is run and judged.
#[derive(Clone, Debug)]
pub struct Options {
    pub out: PathBuf,
    /// `None` means one for each core, besides those that only wait.
    pub jobs: Option<NonZeroUsize>,
    pub repeat: usize,
    pub retry_inconclusive: u8,
    /// In US dollars, for the whole batch.
    pub max_cost: Option<f64>,
    pub tap: bool,
    pub keep_sandbox: bool,
    pub judge: judge::Options,
    /// The sessions that are not wanted, though the choices make them.
    pub spared: BTreeSet<Combination>,
    /// Cancels every batch that has these options.
    pub cancel: CancellationToken,
}

/// A scenario's id, an agent and a path.
pub type Combination = (String, AgentName, Via);

impl Options {
    pub fn new(out: PathBuf) -> Self {
        Self {
            out,
            jobs: None,
            repeat: 1,
            retry_inconclusive: 0,
            max_cost: None,
            tap: true,
            keep_sandbox: false,
            judge: judge::Options::default(),
            spared: BTreeSet::new(),
            cancel: CancellationToken::new(),
        }
    }
}

/// What gives Beacon its input in a run.
#[derive(Clone)]
pub(super) enum Task {
    Session {
        agent: CachedAgent,
        script: Arc<[Step]>,
    },
    Replay(Arc<Recording>),
    StandIn(StandIn),
}

/// One run that is planned.
#[derive(Clone)]
pub(super) struct Job {
    pub entry: Arc<Entry>,
    pub task: Task,
    pub via: Via,
    pub retries_left: u8,
    /// The name of the inconclusive run that this one replaces.
    pub retry_of: Option<String>,
    /// The build that its install upgrades from.
    pub earlier_build: Option<Arc<Build>>,
}

impl Job {
    /// A replay needs no more than the hooks.
    pub fn install(&self) -> Option<Install> {
        match self.task {
            Task::Session { .. } => self.entry.scenario.install_for(self.via),
            Task::Replay(_) | Task::StandIn(_) => Scenario::default().install_for(self.via),
        }
    }

    pub fn needs(&self) -> Needs {
        needs(&self.entry.scenario, self.install().as_ref())
    }

    pub fn release(&self) -> Release {
        match &self.task {
            Task::Session { agent, .. } => Release {
                name: agent.program.agent,
                version: Some(agent.program.version.to_string()),
                stand_in: None,
            },
            Task::StandIn(stand_in) => Release {
                stand_in: Some(stand_in.harness.clone()),
                ..Release::default()
            },
            Task::Replay(recording) => recording.meta.release(),
        }
    }

    /// Roughly how many seconds it takes, so that the slow ones can start first.
    fn weight(&self) -> u64 {
        let probes =
            |install: Install| 6 + 10 * u64::from(install.verify_rollback_on_failed_reinstall);
        let of_call = |call: &&Call| {
            let Action::Shell(command) = &call.action else {
                return 0;
            };
            let seconds = command
                .split_once("sleep ")
                .and_then(|(_, rest)| rest.split([' ', ';']).next()?.parse().ok());
            seconds
                .filter(|_| call.interrupt_when.is_none())
                .unwrap_or(0)
        };
        let calls = self.entry.scenario.calls();
        let repeats: u64 = calls
            .iter()
            .map(|call| u64::from(call.repeat.unwrap_or(1)))
            .sum();
        let scenario = &self.entry.scenario;
        let around =
            6 * u64::from(scenario.forward_outage) + scenario.operations().count() as u64 / 2;
        calls.iter().map(of_call).fold(
            self.install().map_or(0, probes) + around + repeats / 40,
            u64::saturating_add,
        )
    }
}

fn needs(scenario: &Scenario, install: Option<&Install>) -> Needs {
    let has_step_as_root = scenario
        .operations()
        .any(|(_, step)| step.account == Account::Root);
    install
        .map_or(Needs::Agent, install::needs)
        .max(if has_step_as_root {
            Needs::Root
        } else {
            Needs::Agent
        })
}

/// What its runs share.
pub(super) struct Common {
    pub testbed: Testbed,
    pub name: String,
    pub standards: Standards,
    pub options: Options,
    pub cores: Cores,
}

impl Common {
    pub fn lifetime(&self, job: &Job) -> Duration {
        job.entry.scenario.timeout().saturating_add(
            OVERHEAD
                + if self.options.keep_sandbox {
                    KEPT_FOR
                } else {
                    Duration::ZERO
                },
        )
    }

    pub fn rent(&self, job: &Job, time: Duration) -> f64 {
        self.testbed
            .chosen_provider
            .provider
            .usd_per_minute(job.needs())
            * time.as_secs_f64()
            / 60.0
    }

    /// The most that the model may cost in one run.
    pub fn budget(&self, job: &Job) -> f64 {
        if self.testbed.model.kind() == ModelKind::Live {
            job.entry.scenario.budget()
        } else {
            0.0
        }
    }
}

/// Planned, and not yet started.
pub struct Batch {
    pub(super) common: Common,
    pub(super) jobs: Vec<Job>,
    pub skipped: Vec<Skipped>,
    /// What the user should know before it starts, such as a borrowed script.
    pub notes: Vec<String>,
}

impl Batch {
    fn empty(testbed: Testbed, standards: &Standards, options: Options) -> Result<Self> {
        crate::base::host::draft_of(&options.out.join("probe"))
            .advise("make that folder writable, or give --out another")?;
        let mut notes: Vec<String> = testbed
            .model
            .credential()
            .map(|credential| format!("paying with {credential}"))
            .into_iter()
            .collect();
        notes.extend(
            testbed
                .chosen_provider
                .instead_of_native
                .as_ref()
                .map(|problem| format!("using docker: {problem}")),
        );
        notes.extend(
            testbed
                .build
                .binaries()
                .into_iter()
                .flat_map(|binaries| binaries.stale.clone()),
        );
        notes.extend(standards.notes.iter().cloned());
        let common = Common {
            testbed,
            name: crate::store::new_batch_name(),
            standards: standards.clone(),
            options,
            cores: Cores::default(),
        };
        Ok(Self {
            common,
            jobs: Vec::new(),
            skipped: Vec::new(),
            notes,
        })
    }

    pub async fn of_scenarios(
        testbed: Testbed,
        entries: &[Entry],
        standards: &Standards,
        options: Options,
    ) -> Result<Self> {
        let mut batch = Self::empty(testbed, standards, options)?;
        let (mut round, mut left_out) = (Vec::new(), LeftOut::default());
        for entry in entries {
            if let Some((key, complaint)) = AgentName::faults_in(&entry.scenario).first() {
                batch.skipped.push(skip(
                    entry,
                    Problem::new(format!("in `{key}`, {complaint}")),
                ));
                continue;
            }
            for (task, via) in batch.tasks(entry, &mut left_out) {
                match batch.job(entry, task, via).await {
                    Ok(job) => round.push(job),
                    Err(problem) => batch.skip_once(skip(entry, problem)),
                }
            }
        }
        batch.notes.extend(left_out.note());
        batch.note_lost_probes(&round);
        round.sort_by_key(|job| std::cmp::Reverse(job.weight()));
        batch.jobs = std::iter::repeat_n(round, batch.common.options.repeat)
            .flatten()
            .collect();
        if batch.common.testbed.model.kind() == ModelKind::Scripted {
            batch.note_stand_in_scripts(entries);
        }
        Ok(batch)
    }

    /// What the chosen agents and paths make of a scenario. A stand-in needs neither, and runs once.
    fn tasks(&mut self, entry: &Entry, left_out: &mut LeftOut) -> Vec<(Task, Via)> {
        let (scenario, testbed) = (&entry.scenario, &self.common.testbed);
        if let Some(stand_in) = &scenario.stand_in {
            let is_spared = self.common.options.spared.contains(&(
                scenario.id.clone(),
                AgentName::default(),
                Via::User,
            ));
            return Vec::from_iter(
                (!is_spared).then(|| (Task::StandIn(stand_in.clone()), Via::User)),
            );
        }
        let (mut tasks, mut lacks) = (Vec::new(), Vec::new());
        for agent in &testbed.agents {
            let name = agent.program.agent;
            match name.fitness(scenario) {
                Fitness::NotMeant => {}
                Fitness::Cannot(reason) => lacks.push(format!("{name} {reason}")),
                Fitness::Fits => {
                    let mut paths = combinations::paths(testbed, name, scenario, left_out);
                    paths.retain(|via| {
                        !self
                            .common
                            .options
                            .spared
                            .contains(&(scenario.id.clone(), name, *via))
                    });
                    tasks.extend(paths.into_iter().map(|via| {
                        (
                            Task::Session {
                                agent: agent.clone(),
                                script: Arc::default(),
                            },
                            via,
                        )
                    }));
                }
            }
        }
        lacks.dedup();
        if !lacks.is_empty() {
            self.skipped.push(Skipped {
                strict: false,
                ..skip(entry, Problem::new(lacks.join("; ")))
            });
        }
        if testbed
            .agents
            .iter()
            .all(|agent| agent.program.agent.fitness(scenario) == Fitness::NotMeant)
        {
            left_out.for_other_agents.push(scenario.id.clone());
        }
        tasks
    }

    async fn job(&self, entry: &Entry, mut task: Task, via: Via) -> Result<Job> {
        self.obstacle(entry, via).await.map_or(Ok(()), Err)?;
        if let Task::Session { script, .. } = &mut task {
            *script = self.script(entry)?;
        }
        let retries_left = self.common.options.retry_inconclusive;
        let earlier_build = match entry
            .scenario
            .install_for(via)
            .and_then(|install| install.upgrade_from)
        {
            Some(name) => Some(Arc::new(self.common.testbed.earlier_build(name).await?)),
            None => None,
        };
        Ok(Job {
            entry: Arc::new(entry.clone()),
            task,
            via,
            retries_left,
            retry_of: None,
            earlier_build,
        })
    }

    /// Several paths may have the same obstacle.
    fn skip_once(&mut self, skipped: Skipped) {
        if !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
    }

    fn note_lost_probes(&mut self, round: &[Job]) {
        let has_lost_probes = |job: &&Job| {
            let scenario = &job.entry.scenario;
            let runs_by_own_path = |other: &Job| {
                other.entry.scenario.id == scenario.id && other.via == scenario.own_via()
            };
            scenario.install.as_ref().is_some_and(Install::has_probes)
                && !round.iter().any(runs_by_own_path)
        };
        let mut unprobed: Vec<String> = round
            .iter()
            .filter(has_lost_probes)
            .map(|job| job.entry.scenario.id.clone())
            .collect();
        unprobed.dedup();
        let note = format!(
            "no install probes, which run only by a scenario's own path: {}",
            unprobed.join(", ")
        );
        self.notes.extend((!unprobed.is_empty()).then_some(note));
    }

    pub async fn of_recordings(
        testbed: Testbed,
        recordings: &[Arc<Recording>],
        standards: &Standards,
        mut options: Options,
    ) -> Result<Self> {
        // A replay mostly waits for its collector to start.
        options.jobs = options
            .jobs
            .or(cores().checked_mul(NonZeroUsize::MIN.saturating_add(1)));
        let can_install = testbed.build.binaries().is_some()
            && testbed
                .chosen_provider
                .provider
                .offers(Needs::Root)
                .await
                .is_ok();
        let job = |recording: &Arc<Recording>| {
            let (task, via) = match &recording.entry.scenario.stand_in {
                Some(stand_in) if can_install => (Task::StandIn(stand_in.clone()), Via::User),
                _ => {
                    let forwards = !recording.entry.scenario.forward.is_empty()
                        && testbed.build.binaries().is_some();
                    let path = recording
                        .path_of_hooks()
                        .filter(|_| can_install)
                        .or(forwards.then_some(Via::User));
                    (Task::Replay(recording.clone()), path.unwrap_or(Via::Ci))
                }
            };
            Job {
                entry: recording.entry.clone(),
                task,
                via,
                retries_left: 0,
                retry_of: None,
                earlier_build: None,
            }
        };
        let jobs = recordings.iter().map(job).collect();
        let mut batch = Self {
            jobs,
            ..Self::empty(testbed, standards, options)?
        };
        if !can_install
            && recordings
                .iter()
                .any(|recording| recording.path_of_hooks().is_some())
        {
            batch.notes.push(
                "hook calls are not replayed: that needs a Beacon build, and a guest with root"
                    .to_owned(),
            );
        }
        Ok(batch)
    }

    /// Why this scenario cannot run on this testbed.
    async fn obstacle(&self, entry: &Entry, via: Via) -> Option<Problem> {
        let (testbed, scenario) = (&self.common.testbed, &entry.scenario);
        let (model, has_beacon) = (testbed.model.kind(), testbed.build.binaries().is_some());
        if scenario.block_egress && testbed.model.provider_secret().is_some() {
            let what = "it blocks egress, and with --modal-secret the guest must reach Anthropic";
            return Some(Problem::new(what).fix("give the key another way"));
        }
        if let Some(problem) = obstacle::find(scenario, via, model, has_beacon) {
            return Some(problem);
        }
        let install = scenario.install_for(via);
        let needs = needs(scenario, install.as_ref());
        if needs == Needs::Agent {
            None
        } else {
            testbed.chosen_provider.provider.offers(needs).await.err()
        }
    }

    fn script(&self, entry: &Entry) -> Result<Arc<[Step]>> {
        match entry.script() {
            // A live model makes its own calls, and the script still has the user's part.
            _ if self.common.testbed.model.kind() == ModelKind::Live => {
                Ok(entry.scenario.steps().into())
            }
            ScriptChoice::Own(steps)
            | ScriptChoice::Borrowed(steps)
            | ScriptChoice::FromPrompt(steps) => Ok(steps.into()),
            ScriptChoice::Missing(lines) => {
                Err(Problem::new("it has no script for the scripted model")
                    .fix(format!("use --model live, or add one:\n{lines}")))
            }
        }
    }

    /// Names the scenarios that will play a script which is not their own.
    fn note_stand_in_scripts(&mut self, entries: &[Entry]) {
        let (mut borrowed, mut derived) = (Vec::new(), Vec::new());
        for entry in entries.iter().filter(|entry| {
            self.jobs
                .iter()
                .any(|job| job.entry.scenario.id == entry.scenario.id)
        }) {
            match entry.script() {
                ScriptChoice::Borrowed(_) => borrowed.push(entry.scenario.id.as_str()),
                ScriptChoice::FromPrompt(_) => derived.push(entry.scenario.id.as_str()),
                ScriptChoice::Own(_) | ScriptChoice::Missing(_) => {}
            }
        }
        for (ids, instead) in [
            (borrowed, "each borrows the shipped scenario's"),
            (
                derived,
                "the command in the prompt becomes one `shell` step",
            ),
        ] {
            self.notes.extend(
                (!ids.is_empty()).then(|| format!("no script, so {instead}: {}", ids.join(", "))),
            );
        }
    }

    pub fn testbed(&self) -> &Testbed {
        &self.common.testbed
    }

    pub fn name(&self) -> &str {
        &self.common.name
    }

    pub fn is_replay(&self) -> bool {
        self.common.testbed.agents.is_empty()
    }

    pub fn runs(&self) -> usize {
        self.jobs.len()
    }

    /// The most it can cost in US dollars, model and machines together; `None` if it is free.
    pub fn ceiling(&self) -> Option<f64> {
        let common = &self.common;
        let most = |job: &Job| {
            (common.budget(job) + common.rent(job, common.lifetime(job)))
                * (1.0 + f64::from(job.retries_left))
        };
        Some(
            self.jobs
                .iter()
                .map(most)
                .sum::<f64>()
                .min(common.options.max_cost.unwrap_or(f64::MAX)),
        )
        .filter(|usd| *usd > 0.0)
    }
}

pub(super) fn skip(entry: &Entry, problem: Problem) -> Skipped {
    Skipped {
        strict: entry.scenario.platform == Platform::Linux,
        ..Skipped::new(entry.scenario.id.clone(), problem)
    }
}
