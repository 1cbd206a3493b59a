//! Runs the scenarios that the `explore` and `rules` commands generate. Their runs are saved in a
//! subfolder, separately from the user's own runs.
//!
//! A collection mode is how Beacon collects: under `beacon ci exec`, or installed for one user or
//! for the system.

use std::path::Path;

use super::front_link::{FrontLink, JobResult};
use super::launch::BatchLauncher;
use crate::agent::AgentName;
use crate::base::error::{Result, UserError};
use crate::beacon::origin::BuildOrigin;
use crate::engine::events::RunEvent;
use crate::engine::runner::{BatchEnvironment, PlannedBatch};
use crate::engine::settings::choices::RunChoices;
use crate::format::record::CollectionMode;
use crate::format::scenario::ScenarioEntry;
use crate::store::meta::RunState;
use crate::store::{JudgedRun, SkippedScenario, clean};

/// The commands that generate scenarios. Each saves its runs in a subfolder of the same name,
/// inside the user's folder of runs.
pub const GENERATING_COMMANDS: [&str; 2] = ["explore", "rules"];

/// Runs batches of generated scenarios, each of which names its own agent and collection mode.
pub struct SessionRunner<'a> {
    link: &'a FrontLink,
    pub launcher: BatchLauncher,
    /// Every pair of a chosen agent and a chosen collection mode that the agent supports. The list
    /// is never empty.
    pub agent_modes: Vec<ChosenAgentMode>,
    /// The chosen agents that support none of the chosen collection modes, or that the build does
    /// not know.
    pub skipped_agents: Vec<AgentName>,
}

/// An agent and a collection mode to generate sessions for.
pub struct ChosenAgentMode {
    pub agent: AgentName,
    /// `None` if the user chose no mode, in which case the agent uses its default one.
    pub mode: Option<CollectionMode>,
}

impl<'a> SessionRunner<'a> {
    /// Returns a runner for `command`, which is one of [`GENERATING_COMMANDS`].
    ///
    /// Fails if the choices cost money, name two versions of one agent, or leave nothing to run.
    pub fn new(mut launcher: BatchLauncher, command: &str, link: &'a FrontLink) -> Result<Self> {
        launcher.choices.require_no_cost(command)?;
        let agents = distinct_agents(&launcher.choices, command)?;
        let chosen_modes = launcher.choices.unique_modes();
        let origin = launcher.choices.beacon_origin(&launcher.directories)?;
        let uses_reference = matches!(origin, BuildOrigin::Reference { .. });

        let mut agent_modes = Vec::new();
        let mut skipped_agents = Vec::new();
        for agent in agents {
            let modes = modes_for_agent(agent, &chosen_modes, uses_reference);
            if modes.is_empty() {
                skipped_agents.push(agent);
            }
            for mode in modes {
                agent_modes.push(ChosenAgentMode { agent, mode });
            }
        }
        if agent_modes.is_empty() {
            return Err(UserError::new(
                "none of the chosen agents supports a chosen collection mode",
            )
            .with_fix("choose another agent (--agent) or collection mode (--via)"));
        }

        // Each generated scenario names its own mode, and runs once.
        launcher.choices.modes.clear();
        launcher.options.repeat = 1;
        launcher.options.output_dir.push(command);
        Ok(Self {
            link,
            launcher,
            agent_modes,
            skipped_agents,
        })
    }

    /// Returns the folder in which this runner saves its runs.
    pub fn runs_dir(&self) -> &Path {
        &self.launcher.options.output_dir
    }

    /// Builds what is stale and downloads what is missing. Call it once, so that every batch tests
    /// the same binaries. It also leaves out the agents that the build does not know, unless that is
    /// all of them.
    pub async fn prepare(&mut self) -> JobResult<BatchEnvironment> {
        let launcher = &self.launcher;
        let progress = self.link.progress();
        for note in &launcher.gaps_and_mappings.notes {
            progress.report_line(note);
        }
        let preparing =
            BatchEnvironment::for_sessions(&launcher.choices, &launcher.directories, &progress);
        let mut environment = self.link.unless_stopped(preparing).await??;

        let is_known =
            |chosen: &ChosenAgentMode| !environment.unknown_agents.contains(&chosen.agent);
        if self.agent_modes.iter().any(is_known) {
            self.agent_modes.retain(is_known);
            self.skipped_agents.append(&mut environment.unknown_agents);
            self.skipped_agents.sort();
            self.skipped_agents.dedup();
        }
        Ok(environment)
    }

    /// Runs the scenarios as one batch, and calls `on_finished` for each run that ends. The batch's
    /// own events are not passed on to the user. After a stop, it returns the runs that had ended,
    /// and deletes those that were cut short.
    ///
    /// Fails if a scenario is skipped or its run is lost (it crashed or could not be saved), since
    /// each one was generated to be run.
    pub async fn run(
        &self,
        environment: &BatchEnvironment,
        entries: &[ScenarioEntry],
        mut on_finished: impl FnMut(&JudgedRun),
    ) -> Result<Vec<JudgedRun>> {
        let planned = PlannedBatch::plan_scenarios(
            environment.clone(),
            entries,
            &self.launcher.gaps_and_mappings,
            self.launcher.options.clone(),
        )
        .await?;
        if let Some(skipped) = planned.skipped.first() {
            return Err(skip_error(skipped));
        }

        let mut complete_runs = Vec::new();
        let mut run_error = None;
        let on_event = async |event| match event {
            RunEvent::Finished { run, .. } => {
                let was_cut_short =
                    self.link.is_stopped() && run.meta.run.state != Some(RunState::Finished);
                if was_cut_short {
                    // Such a run proves nothing. Failing to delete it only leaves files behind.
                    let _ = clean::delete_run(&run.dir);
                } else {
                    on_finished(&run);
                    complete_runs.push(*run);
                }
            }
            RunEvent::Skipped { skipped, .. } => run_error = Some(skip_error(&skipped)),
            RunEvent::Lost { problem, .. } => run_error = Some(problem),
            _ => {}
        };
        let batch = self.link.drive_batch(planned, on_event).await;
        match batch.cleanup_error.or(run_error) {
            Some(error) => Err(error),
            None => Ok(complete_runs),
        }
    }
}

/// Returns the chosen agents. Fails if several versions of one agent were chosen.
fn distinct_agents(choices: &RunChoices, command: &str) -> Result<Vec<AgentName>> {
    let agents: Vec<AgentName> = choices
        .agent_releases()
        .into_iter()
        .map(|(agent, _)| agent)
        .collect();
    for (index, agent) in agents.iter().enumerate() {
        if agents[index + 1..].contains(agent) {
            let message = format!("`{command}` can test only one version of {agent} at a time");
            return Err(UserError::new(message).with_fix("run it once for each version"));
        }
    }
    Ok(agents)
}

/// Returns those of the chosen collection modes that an agent can run in. If none was chosen, the
/// only item is `None`, which stands for the agent's default mode.
fn modes_for_agent(
    agent: AgentName,
    chosen_modes: &[CollectionMode],
    uses_reference: bool,
) -> Vec<Option<CollectionMode>> {
    if chosen_modes.is_empty() {
        return vec![None];
    }
    // The reference collector (our own substitute for Beacon) has only the CI mode, and supports it
    // for every agent.
    if uses_reference && chosen_modes.contains(&CollectionMode::Ci) {
        return vec![Some(CollectionMode::Ci)];
    }
    let supported_modes = agent.adapter().collection_modes();
    chosen_modes
        .iter()
        .filter(|mode| supported_modes.contains(mode))
        .map(|mode| Some(*mode))
        .collect()
}

fn skip_error(skipped: &SkippedScenario) -> UserError {
    let mut error = UserError::new(&skipped.reason);
    error.fix.clone_from(&skipped.fix);
    error
}
