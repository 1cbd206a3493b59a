//! Plans a batch from scenarios: one job for each combination of scenario, agent and collection
//! mode that can run, and an explanation for each that cannot.
//!
//! A collection mode is a way of running Beacon: under `beacon ci exec`, or installed for a user or
//! for the system.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::batch_environment::BatchEnvironment;
use super::cached_agent::CachedAgent;
use super::combinations::{ImpossibleCombinations, collection_modes_for};
use super::plan::PlannedBatch;
use super::planned_job::{JobInput, PlannedJob, guest_requirement_for, skipped_scenario};
use super::skip_reason;
use crate::agent::{AgentName, ScenarioCompatibility};
use crate::base::error::{Result, UserError};
use crate::engine::settings::batch_options::{BatchOptions, RunCombination};
use crate::format::record::CollectionMode;
use crate::format::scenario::{
    GapsAndMappings, InstallSettings, ResolvedScript, Scenario, ScenarioEntry, ScriptStep,
};
use crate::guest::provider::GuestRequirement;
use crate::store::SkippedScenario;

/// One way to run a scenario, which has not yet been checked against the environment.
struct JobCandidate {
    performer: ScenarioPerformer,
    mode: CollectionMode,
}

/// What acts out a scenario: a real agent, or the input of a stand-in or a snapshot.
enum ScenarioPerformer {
    Agent(CachedAgent),
    NoAgent(JobInput),
}

impl PlannedBatch {
    /// Plans the runs of `entries`, slowest first. A scenario that cannot run is listed in
    /// `skipped`, and is not an error. With `--repeat`, the whole list of jobs is repeated.
    pub async fn plan_scenarios(
        environment: BatchEnvironment,
        entries: &[ScenarioEntry],
        gaps_and_mappings: &GapsAndMappings,
        options: BatchOptions,
    ) -> Result<Self> {
        let mut batch = Self::without_jobs(environment, gaps_and_mappings, options)?;
        let mut jobs = Vec::new();
        let mut impossible = ImpossibleCombinations::default();

        for entry in entries {
            if let Some((key, message)) = AgentName::unknown_agent_errors(&entry.scenario).first() {
                let error = UserError::new(format!("in `{key}`, {message}"));
                batch.skipped.push(skipped_scenario(entry, error));
                continue;
            }
            for candidate in batch.list_candidates(entry, &mut impossible) {
                match batch.plan_job(entry, candidate).await {
                    Ok(job) => jobs.push(job),
                    Err(error) => batch.skip_once(skipped_scenario(entry, error)),
                }
            }
        }

        if let Some(note) = impossible.to_note() {
            batch.notes.push(note);
        }
        batch.note_omitted_install_probes(&jobs);

        batch.skip_unknown_agents();

        jobs.sort_by_key(|job| Reverse(job.estimated_seconds()));
        if let Some(partition) = batch.context.options.partition {
            let total_count = jobs.len();
            partition.keep_share(&mut jobs, PlannedJob::estimated_seconds);
            batch.is_share_empty = jobs.is_empty() && total_count > 0;
            let share_count = jobs.len();
            batch.notes.push(format!(
                "partition {partition}: {share_count} of {total_count} runs"
            ));
        }
        for _ in 0..batch.context.options.repeat {
            batch.jobs.extend_from_slice(&jobs);
        }

        if !batch.context.environment.model.is_live() {
            batch.note_substitute_scripts(entries);
        }
        Ok(batch)
    }

    /// Records one skip for each agent that the build does not know. A later Beacon may, so it does
    /// not fail `--strict`.
    fn skip_unknown_agents(&mut self) {
        for agent in &self.context.environment.unknown_agents {
            let harness = agent.adapter().harness_flag_value().unwrap_or_default();
            let message =
                format!("this Beacon does not support the agent: it has no `--harness {harness}`");
            let error = UserError::new(message).with_fix("use a build of Beacon that supports it");
            self.skipped.push(SkippedScenario {
                strict: false,
                ..SkippedScenario::new(format!("every run of {agent}"), error)
            });
        }
    }

    /// Returns the combinations of chosen agent and collection mode in which to run a scenario.
    /// Agents that cannot perform the scenario are recorded in `skipped` or in `impossible`.
    fn list_candidates(
        &mut self,
        entry: &ScenarioEntry,
        impossible: &mut ImpossibleCombinations,
    ) -> Vec<JobCandidate> {
        let scenario = &entry.scenario;
        if let Some(combinations) = &self.context.options.only_combinations {
            return self.list_named_candidates(scenario, combinations);
        }

        // A stand-in or a snapshot runs once, whichever agents and modes were chosen. It has no agent,
        // so it is listed under the default one, and as an install for one user.
        if let Some(input) = JobInput::without_agent(scenario) {
            let mode = CollectionMode::User;
            let performer = ScenarioPerformer::NoAgent(input);
            return vec![JobCandidate { performer, mode }];
        }

        let environment = &self.context.environment;
        let mut candidates = Vec::new();
        let mut unsupported_reasons = Vec::new();
        let mut is_only_for_other_agents = true;
        for agent in &environment.agents {
            let name = agent.program.agent;
            match name.compatibility_with(scenario) {
                ScenarioCompatibility::ForOtherAgents => continue,
                ScenarioCompatibility::Unsupported(reason) => {
                    unsupported_reasons.push(format!("{name} {reason}"));
                }
                ScenarioCompatibility::Compatible => {
                    for mode in collection_modes_for(environment, name, scenario, impossible) {
                        let performer = ScenarioPerformer::Agent(agent.clone());
                        candidates.push(JobCandidate { performer, mode });
                    }
                }
            }
            is_only_for_other_agents = false;
        }

        // Several versions of one agent give the same reason.
        unsupported_reasons.dedup();
        if !unsupported_reasons.is_empty() {
            let error = UserError::new(unsupported_reasons.join("; "));
            // These agents can never play the scenario, so the skip does not fail `--strict`.
            self.skipped.push(SkippedScenario {
                strict: false,
                ..skipped_scenario(entry, error)
            });
        }
        if is_only_for_other_agents && !self.context.environment.agents.is_empty() {
            impossible.for_other_agents.push(scenario.id.clone());
        }
        candidates
    }

    /// Returns those of `combinations` that are of this scenario, once for each version of the agent.
    fn list_named_candidates(
        &self,
        scenario: &Scenario,
        combinations: &BTreeSet<RunCombination>,
    ) -> Vec<JobCandidate> {
        let mut candidates = Vec::new();
        for &(_, name, mode) in combinations.iter().filter(|(id, ..)| *id == scenario.id) {
            if let Some(input) = JobInput::without_agent(scenario) {
                let performer = ScenarioPerformer::NoAgent(input);
                candidates.push(JobCandidate { performer, mode });
                continue;
            }
            for agent in &self.context.environment.agents {
                if agent.program.agent == name {
                    let performer = ScenarioPerformer::Agent(agent.clone());
                    candidates.push(JobCandidate { performer, mode });
                }
            }
        }
        candidates
    }

    /// Turns a candidate into a job. An error is the reason to skip the candidate.
    async fn plan_job(&self, entry: &ScenarioEntry, candidate: JobCandidate) -> Result<PlannedJob> {
        let JobCandidate { performer, mode } = candidate;
        self.require_runnable(&entry.scenario, mode).await?;

        let input = match performer {
            ScenarioPerformer::Agent(agent) => JobInput::Session {
                agent,
                script: self.choose_script(entry)?,
            },
            ScenarioPerformer::NoAgent(input) => input,
        };

        let install = entry.scenario.install_for_mode(mode);
        let mut earlier_build = None;
        if let Some(name) = install.and_then(|install| install.upgrade_from) {
            let build = self.context.environment.resolve_earlier_build(name).await?;
            earlier_build = Some(Arc::new(build));
        }

        Ok(PlannedJob {
            entry: Arc::new(entry.clone()),
            input,
            mode,
            retries_left: self.context.options.retry_inconclusive,
            retry_of: None,
            earlier_build,
        })
    }

    /// Returns an error if the batch's environment cannot run the scenario in `mode`.
    async fn require_runnable(&self, scenario: &Scenario, mode: CollectionMode) -> Result<()> {
        let environment = &self.context.environment;
        let model = &environment.model;
        if scenario.block_egress && model.provider_secret().is_some() {
            let message = "the scenario sets `block_egress`, but with --modal-secret the guest \
                needs to connect to Anthropic";
            return Err(UserError::new(message)
                .with_fix("pass the key in ANTHROPIC_API_KEY or with --api-key-command"));
        }
        if let Some(error) =
            skip_reason::find_skip_reason(scenario, mode, model.kind(), environment.has_beacon())
        {
            return Err(error);
        }

        // `ChosenProvider::open` has already checked that a guest without root can be started.
        let install = scenario.install_for_mode(mode);
        let requirement = guest_requirement_for(scenario, install.as_ref());
        if requirement != GuestRequirement::Agent {
            environment.provider().check_support(requirement).await?;
        }
        Ok(())
    }

    /// Returns the script for a session. Fails if the scripted model would have none to play.
    fn choose_script(&self, entry: &ScenarioEntry) -> Result<Arc<[ScriptStep]>> {
        // A live model makes its own calls, so the script is needed only for the simulated user's
        // prompts, permission answers and interrupts.
        if self.context.environment.model.is_live() {
            return Ok(entry.scenario.steps().into());
        }

        match entry.resolve_script() {
            ResolvedScript::FromScenario(steps)
            | ResolvedScript::FromShippedScenario(steps)
            | ResolvedScript::FromPrompt(steps) => Ok(steps.into()),
            ResolvedScript::Missing(lines_to_add) => {
                let error = UserError::new("it has no script for the scripted model");
                Err(error.with_fix(format!("use --model live, or add one:\n{lines_to_add}")))
            }
        }
    }

    /// Records a skipped scenario, unless another agent or mode has skipped it for the same reason.
    fn skip_once(&mut self, skipped: SkippedScenario) {
        if !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
    }

    /// Adds a note that lists the scenarios whose install probes will not run. The probes are
    /// experiments after the session, such as reinstalling or uninstalling Beacon. They run only in
    /// a scenario's default collection mode.
    fn note_omitted_install_probes(&mut self, jobs: &[PlannedJob]) {
        let mut unprobed_ids = Vec::new();
        for job in jobs {
            let scenario = &job.entry.scenario;
            let install = scenario.install.as_ref();
            let has_probes = install.is_some_and(InstallSettings::has_probes);
            if has_probes && !has_job_in_default_mode(jobs, scenario) {
                unprobed_ids.push(scenario.id.as_str());
            }
        }

        unprobed_ids.dedup();
        self.note_scenarios(
            "the reinstall, rollback and uninstall checks run only in a scenario's default \
             collection mode, so they are skipped for",
            &unprobed_ids,
        );
    }

    /// Adds notes that list the planned scenarios which have no script of their own, and say what
    /// the scripted model will play instead.
    fn note_substitute_scripts(&mut self, entries: &[ScenarioEntry]) {
        let mut from_shipped_ids = Vec::new();
        let mut from_prompt_ids = Vec::new();
        for entry in entries {
            let id = entry.scenario.id.as_str();
            let is_planned = self.jobs.iter().any(|job| job.entry.scenario.id == id);
            if !is_planned {
                continue;
            }
            match entry.resolve_script() {
                ResolvedScript::FromShippedScenario(_) => from_shipped_ids.push(id),
                ResolvedScript::FromPrompt(_) => from_prompt_ids.push(id),
                ResolvedScript::FromScenario(_) | ResolvedScript::Missing(_) => {}
            }
        }

        self.note_scenarios(
            "these scenarios of the checkout list no steps for the agent (`script`), so they borrow \
             those of the built-in scenario with the same id",
            &from_shipped_ids,
        );
        self.note_scenarios(
            "these scenarios have no `script`, so the command in each one's prompt runs as a \
             single `shell` step",
            &from_prompt_ids,
        );
    }

    /// Adds a note made of `message` and the scenario ids, unless there are no ids.
    fn note_scenarios(&mut self, message: &str, ids: &[&str]) {
        if !ids.is_empty() {
            self.notes.push(format!("{message}: {}", ids.join(", ")));
        }
    }
}

fn has_job_in_default_mode(jobs: &[PlannedJob], scenario: &Scenario) -> bool {
    jobs.iter()
        .any(|job| job.entry.scenario.id == scenario.id && job.mode == scenario.default_mode())
}
