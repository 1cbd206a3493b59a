//! Decides what a batch will run, what it must skip, and the most that it can cost.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use super::batch_environment::{BatchEnvironment, CachedAgent};
use super::combinations::{self, ImpossibleCombinations};
use super::idle_runs::IdleRunCounter;
use super::recording::ReplayRecording;
use super::skip_reason;
use crate::agent::{AgentName, AgentRelease, ScenarioCompatibility};
use crate::base::error::{Result, SuggestFix, UserError};
use crate::base::host::cpu_count;
use crate::beacon::build::BuildUnderTest;
use crate::beacon::install;
use crate::engine::settings::batch_options::BatchOptions;
use crate::format::record::CollectionMode;
use crate::format::scenario::{
    GapsAndMappings, InstallSettings, OperationAccount, ResolvedScript, Scenario, ScenarioEntry,
    ScenarioPlatform, ScriptAction, ScriptCall, ScriptStep, StandInSettings,
};
use crate::guest::provider::GuestRequirement;
use crate::store::SkippedScenario;
use crate::store::meta::ModelKind;

/// For starting, installing and probing, around a session that takes its whole timeout.
const OVERHEAD: Duration = Duration::from_secs(300);
pub(super) const KEPT_SANDBOX_LIFETIME: Duration = Duration::from_secs(3600);

/// What gives Beacon its input in a run.
#[derive(Clone)]
pub(super) enum JobInput {
    Session {
        agent: CachedAgent,
        script: Arc<[ScriptStep]>,
    },
    Replay(Arc<ReplayRecording>),
    StandIn(StandInSettings),
}

/// One run that is planned.
#[derive(Clone)]
pub(super) struct PlannedJob {
    pub entry: Arc<ScenarioEntry>,
    pub task: JobInput,
    pub via: CollectionMode,
    pub retries_left: u8,
    /// The name of the inconclusive run that this one replaces.
    pub retry_of: Option<String>,
    /// The build that its install upgrades from.
    pub earlier_build: Option<Arc<BuildUnderTest>>,
}

impl PlannedJob {
    /// A replay needs no more than the hooks.
    pub fn install_plan(&self) -> Option<InstallSettings> {
        match self.task {
            JobInput::Session { .. } => self.entry.scenario.install_for_mode(self.via),
            JobInput::Replay(_) | JobInput::StandIn(_) => {
                Scenario::default().install_for_mode(self.via)
            }
        }
    }

    pub fn guest_needs(&self) -> GuestRequirement {
        needs(&self.entry.scenario, self.install_plan().as_ref())
    }

    pub fn agent_release(&self) -> AgentRelease {
        match &self.task {
            JobInput::Session { agent, .. } => AgentRelease {
                name: agent.program.agent,
                version: Some(agent.program.version.to_string()),
                stand_in_harness: None,
            },
            JobInput::StandIn(stand_in) => AgentRelease {
                stand_in_harness: Some(stand_in.harness.clone()),
                ..AgentRelease::default()
            },
            JobInput::Replay(recording) => recording.meta.agent_release(),
        }
    }

    /// Roughly how many seconds it takes, so that the slow ones can start first.
    fn weight(&self) -> u64 {
        let probes = |install: InstallSettings| {
            6 + 10 * u64::from(install.verify_rollback_on_failed_reinstall)
        };
        let of_call = |call: &&ScriptCall| {
            let ScriptAction::Shell(command) = &call.action else {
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
            self.install_plan().map_or(0, probes) + around + repeats / 40,
            u64::saturating_add,
        )
    }
}

fn needs(scenario: &Scenario, install: Option<&InstallSettings>) -> GuestRequirement {
    let has_step_as_root = scenario
        .operations()
        .any(|(_, step)| step.account == OperationAccount::Root);
    install
        .map_or(GuestRequirement::Agent, install::guest_requirements)
        .max(if has_step_as_root {
            GuestRequirement::Root
        } else {
            GuestRequirement::Agent
        })
}

/// What its runs share.
pub(super) struct BatchContext {
    pub testbed: BatchEnvironment,
    pub batch_name: String,
    pub standards: GapsAndMappings,
    pub options: BatchOptions,
    pub idle_runs: IdleRunCounter,
}

impl BatchContext {
    pub fn guest_lifetime(&self, job: &PlannedJob) -> Duration {
        job.entry.scenario.timeout().saturating_add(
            OVERHEAD
                + if self.options.keep_sandbox {
                    KEPT_SANDBOX_LIFETIME
                } else {
                    Duration::ZERO
                },
        )
    }

    pub fn guest_cost_usd(&self, job: &PlannedJob, time: Duration) -> f64 {
        self.testbed
            .chosen_provider
            .provider
            .usd_per_minute(job.guest_needs())
            * time.as_secs_f64()
            / 60.0
    }

    /// The most that the model may cost in one run.
    pub fn model_budget_usd(&self, job: &PlannedJob) -> f64 {
        if self.testbed.model.kind() == ModelKind::Live {
            job.entry.scenario.budget()
        } else {
            0.0
        }
    }
}

/// Planned, and not yet started.
pub struct PlannedBatch {
    pub(super) context: BatchContext,
    pub(super) jobs: Vec<PlannedJob>,
    pub skipped: Vec<SkippedScenario>,
    /// What the user should know before it starts, such as a borrowed script.
    pub notes: Vec<String>,
}

impl PlannedBatch {
    fn empty(
        testbed: BatchEnvironment,
        standards: &GapsAndMappings,
        options: BatchOptions,
    ) -> Result<Self> {
        crate::base::host::create_temp_file_beside(&options.output_dir.join("probe"))
            .suggest_fix("make that folder writable, or give --out another")?;
        let mut notes: Vec<String> = testbed
            .model
            .credential()
            .map(|credential| format!("paying with {credential}"))
            .into_iter()
            .collect();
        notes.extend(
            testbed
                .chosen_provider
                .native_error
                .as_ref()
                .map(|problem| format!("using docker: {problem}")),
        );
        notes.extend(
            testbed
                .build
                .binaries()
                .into_iter()
                .flat_map(|binaries| binaries.stale_reasons.clone()),
        );
        notes.extend(standards.notes.iter().cloned());
        let common = BatchContext {
            testbed,
            batch_name: crate::store::new_batch_name(),
            standards: standards.clone(),
            options,
            idle_runs: IdleRunCounter::default(),
        };
        Ok(Self {
            context: common,
            jobs: Vec::new(),
            skipped: Vec::new(),
            notes,
        })
    }

    pub async fn plan_scenarios(
        testbed: BatchEnvironment,
        entries: &[ScenarioEntry],
        standards: &GapsAndMappings,
        options: BatchOptions,
    ) -> Result<Self> {
        let mut batch = Self::empty(testbed, standards, options)?;
        let (mut round, mut left_out) = (Vec::new(), ImpossibleCombinations::default());
        for entry in entries {
            if let Some((key, complaint)) = AgentName::unknown_agent_errors(&entry.scenario).first()
            {
                batch.skipped.push(skipped_scenario(
                    entry,
                    UserError::new(format!("in `{key}`, {complaint}")),
                ));
                continue;
            }
            for (task, via) in batch.tasks(entry, &mut left_out) {
                match batch.job(entry, task, via).await {
                    Ok(job) => round.push(job),
                    Err(problem) => batch.skip_once(skipped_scenario(entry, problem)),
                }
            }
        }
        batch.notes.extend(left_out.to_note());
        batch.note_lost_probes(&round);
        round.sort_by_key(|job| std::cmp::Reverse(job.weight()));
        batch.jobs = std::iter::repeat_n(round, batch.context.options.repeat)
            .flatten()
            .collect();
        if batch.context.testbed.model.kind() == ModelKind::Scripted {
            batch.note_stand_in_scripts(entries);
        }
        Ok(batch)
    }

    /// What the chosen agents and paths make of a scenario. A stand-in needs neither, and runs once.
    fn tasks(
        &mut self,
        entry: &ScenarioEntry,
        left_out: &mut ImpossibleCombinations,
    ) -> Vec<(JobInput, CollectionMode)> {
        let (scenario, testbed) = (&entry.scenario, &self.context.testbed);
        if let Some(stand_in) = &scenario.stand_in {
            let is_spared = self.context.options.excluded_combinations.contains(&(
                scenario.id.clone(),
                AgentName::default(),
                CollectionMode::User,
            ));
            return Vec::from_iter(
                (!is_spared).then(|| (JobInput::StandIn(stand_in.clone()), CollectionMode::User)),
            );
        }
        let (mut tasks, mut lacks) = (Vec::new(), Vec::new());
        for agent in &testbed.agents {
            let name = agent.program.agent;
            match name.compatibility_with(scenario) {
                ScenarioCompatibility::ForOtherAgents => {}
                ScenarioCompatibility::Unsupported(reason) => {
                    lacks.push(format!("{name} {reason}"))
                }
                ScenarioCompatibility::Compatible => {
                    let mut paths =
                        combinations::collection_modes_for(testbed, name, scenario, left_out);
                    paths.retain(|via| {
                        !self.context.options.excluded_combinations.contains(&(
                            scenario.id.clone(),
                            name,
                            *via,
                        ))
                    });
                    tasks.extend(paths.into_iter().map(|via| {
                        (
                            JobInput::Session {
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
            self.skipped.push(SkippedScenario {
                strict: false,
                ..skipped_scenario(entry, UserError::new(lacks.join("; ")))
            });
        }
        if testbed.agents.iter().all(|agent| {
            agent.program.agent.compatibility_with(scenario)
                == ScenarioCompatibility::ForOtherAgents
        }) {
            left_out.for_other_agents.push(scenario.id.clone());
        }
        tasks
    }

    async fn job(
        &self,
        entry: &ScenarioEntry,
        mut task: JobInput,
        via: CollectionMode,
    ) -> Result<PlannedJob> {
        self.obstacle(entry, via).await.map_or(Ok(()), Err)?;
        if let JobInput::Session { script, .. } = &mut task {
            *script = self.script(entry)?;
        }
        let retries_left = self.context.options.retry_inconclusive;
        let earlier_build = match entry
            .scenario
            .install_for_mode(via)
            .and_then(|install| install.upgrade_from)
        {
            Some(name) => Some(Arc::new(
                self.context.testbed.resolve_earlier_build(name).await?,
            )),
            None => None,
        };
        Ok(PlannedJob {
            entry: Arc::new(entry.clone()),
            task,
            via,
            retries_left,
            retry_of: None,
            earlier_build,
        })
    }

    /// Several paths may have the same obstacle.
    fn skip_once(&mut self, skipped: SkippedScenario) {
        if !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
    }

    fn note_lost_probes(&mut self, round: &[PlannedJob]) {
        let has_lost_probes = |job: &&PlannedJob| {
            let scenario = &job.entry.scenario;
            let runs_by_own_path = |other: &PlannedJob| {
                other.entry.scenario.id == scenario.id && other.via == scenario.default_mode()
            };
            scenario
                .install
                .as_ref()
                .is_some_and(InstallSettings::has_probes)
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

    pub async fn plan_replays(
        testbed: BatchEnvironment,
        recordings: &[Arc<ReplayRecording>],
        standards: &GapsAndMappings,
        mut options: BatchOptions,
    ) -> Result<Self> {
        // A replay mostly waits for its collector to start.
        options.max_parallel_jobs = options
            .max_parallel_jobs
            .or(cpu_count().checked_mul(NonZeroUsize::MIN.saturating_add(1)));
        let can_install = testbed.build.binaries().is_some()
            && testbed
                .chosen_provider
                .provider
                .check_support(GuestRequirement::Root)
                .await
                .is_ok();
        let job = |recording: &Arc<ReplayRecording>| {
            let (task, via) = match &recording.entry.scenario.stand_in {
                Some(stand_in) if can_install => {
                    (JobInput::StandIn(stand_in.clone()), CollectionMode::User)
                }
                _ => {
                    let forwards = !recording.entry.scenario.forward.is_empty()
                        && testbed.build.binaries().is_some();
                    let path = recording
                        .mode_for_hooks()
                        .filter(|_| can_install)
                        .or(forwards.then_some(CollectionMode::User));
                    (
                        JobInput::Replay(recording.clone()),
                        path.unwrap_or(CollectionMode::Ci),
                    )
                }
            };
            PlannedJob {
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
                .any(|recording| recording.mode_for_hooks().is_some())
        {
            batch.notes.push(
                "hook calls are not replayed: that needs a Beacon build, and a guest with root"
                    .to_owned(),
            );
        }
        Ok(batch)
    }

    /// Why this scenario cannot run on this testbed.
    async fn obstacle(&self, entry: &ScenarioEntry, via: CollectionMode) -> Option<UserError> {
        let (testbed, scenario) = (&self.context.testbed, &entry.scenario);
        let (model, has_beacon) = (testbed.model.kind(), testbed.build.binaries().is_some());
        if scenario.block_egress && testbed.model.provider_secret().is_some() {
            let what = "it blocks egress, and with --modal-secret the guest must reach Anthropic";
            return Some(UserError::new(what).with_fix("give the key another way"));
        }
        if let Some(problem) = skip_reason::find(scenario, via, model, has_beacon) {
            return Some(problem);
        }
        let install = scenario.install_for_mode(via);
        let needs = needs(scenario, install.as_ref());
        if needs == GuestRequirement::Agent {
            None
        } else {
            testbed
                .chosen_provider
                .provider
                .check_support(needs)
                .await
                .err()
        }
    }

    fn script(&self, entry: &ScenarioEntry) -> Result<Arc<[ScriptStep]>> {
        match entry.resolve_script() {
            // A live model makes its own calls, and the script still has the user's part.
            _ if self.context.testbed.model.kind() == ModelKind::Live => {
                Ok(entry.scenario.steps().into())
            }
            ResolvedScript::FromScenario(steps)
            | ResolvedScript::FromShippedScenario(steps)
            | ResolvedScript::FromPrompt(steps) => Ok(steps.into()),
            ResolvedScript::Missing(lines) => {
                Err(UserError::new("it has no script for the scripted model")
                    .with_fix(format!("use --model live, or add one:\n{lines}")))
            }
        }
    }

    /// Names the scenarios that will play a script which is not their own.
    fn note_stand_in_scripts(&mut self, entries: &[ScenarioEntry]) {
        let (mut borrowed, mut derived) = (Vec::new(), Vec::new());
        for entry in entries.iter().filter(|entry| {
            self.jobs
                .iter()
                .any(|job| job.entry.scenario.id == entry.scenario.id)
        }) {
            match entry.resolve_script() {
                ResolvedScript::FromShippedScenario(_) => borrowed.push(entry.scenario.id.as_str()),
                ResolvedScript::FromPrompt(_) => derived.push(entry.scenario.id.as_str()),
                ResolvedScript::FromScenario(_) | ResolvedScript::Missing(_) => {}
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

    pub fn testbed(&self) -> &BatchEnvironment {
        &self.context.testbed
    }

    pub fn name(&self) -> &str {
        &self.context.batch_name
    }

    pub fn is_replay(&self) -> bool {
        self.context.testbed.agents.is_empty()
    }

    pub fn run_count(&self) -> usize {
        self.jobs.len()
    }

    /// The most it can cost in US dollars, model and machines together; `None` if it is free.
    pub fn max_cost_usd(&self) -> Option<f64> {
        let common = &self.context;
        let most = |job: &PlannedJob| {
            (common.model_budget_usd(job) + common.guest_cost_usd(job, common.guest_lifetime(job)))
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

pub(super) fn skipped_scenario(entry: &ScenarioEntry, problem: UserError) -> SkippedScenario {
    SkippedScenario {
        strict: entry.scenario.platform == ScenarioPlatform::Linux,
        ..SkippedScenario::new(entry.scenario.id.clone(), problem)
    }
}
