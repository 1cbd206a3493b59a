//! Running scenarios that the program has written, apart from the user's own runs.

use std::path::PathBuf;

use super::front_link::{FrontLink, JobResult};
use super::launch::BatchLauncher;
use crate::agent::AgentName;
use crate::base::error::{Result, UserError};
use crate::beacon::origin::BuildOrigin;
use crate::engine::events::RunEvent;
use crate::engine::runner::{BatchEnvironment, PlannedBatch};
use crate::format::record::CollectionMode;
use crate::format::scenario::ScenarioEntry;
use crate::store::meta::RunState;
use crate::store::{JudgedRun, SkippedScenario, clean};

/// The commands that keep their runs in a folder of that name, inside the user's folder of runs.
pub const GENERATING_COMMANDS: [&str; 2] = ["explore", "rules"];

/// Runs scenarios that each name their agent and path.
pub struct SessionRunner<'a> {
    link: &'a FrontLink,
    pub launcher: BatchLauncher,
    /// The chosen agents, each with the chosen paths that it has. With none chosen, it takes its usual one.
    pub agent_modes: Vec<(AgentName, Option<CollectionMode>)>,
    /// The chosen agents that have none of the chosen paths.
    pub skipped_agents: Vec<AgentName>,
}

impl<'a> SessionRunner<'a> {
    /// `command` names the folder of its runs, inside that of the user's.
    pub fn new(mut launcher: BatchLauncher, command: &str, link: &'a FrontLink) -> Result<Self> {
        launcher.choices.require_no_cost(command)?;
        let agents: Vec<AgentName> = launcher
            .choices
            .agent_releases()
            .into_iter()
            .map(|(agent, _)| agent)
            .collect();
        if let Some(twice) = agents
            .iter()
            .find(|agent| agents.iter().filter(|other| other == agent).count() > 1)
        {
            return Err(
                UserError::new(format!("`{command}` takes one version of {twice}"))
                    .with_fix("run it once for each"),
            );
        }
        let chosen = launcher.choices.unique_modes();
        let is_reference = matches!(
            launcher.choices.beacon_origin(&launcher.directories)?,
            BuildOrigin::Reference { .. }
        );
        let (mut routes, mut left_out) = (Vec::new(), Vec::new());
        for agent in agents {
            let paths = paths_of(agent, &chosen, is_reference);
            left_out.extend(paths.is_empty().then_some(agent));
            routes.extend(paths.into_iter().map(|via| (agent, via)));
        }
        if routes.is_empty() {
            return Err(UserError::new("no chosen agent has a chosen path")
                .with_fix("choose another agent or path"));
        }
        launcher.choices.modes.clear();
        (launcher.options.output_dir, launcher.options.repeat) =
            (launcher.options.output_dir.join(command), 1);
        Ok(Self {
            link,
            launcher,
            agent_modes: routes,
            skipped_agents: left_out,
        })
    }

    pub fn runs_dir(&self) -> &PathBuf {
        &self.launcher.options.output_dir
    }

    /// Builds what is stale, once, so that every batch tests the same binaries.
    pub async fn prepare(&self) -> JobResult<BatchEnvironment> {
        let launcher = &self.launcher;
        let progress = self.link.progress();
        for note in &launcher.standards.notes {
            progress.report_line(note);
        }
        let preparing =
            BatchEnvironment::for_sessions(&launcher.choices, &launcher.directories, &progress);
        Ok(self.link.unless_stopped(preparing).await??)
    }

    /// Runs the scenarios as one batch, which the front does not show, and calls `on_finished` for
    /// each run that ends. After a stop, it returns the runs that had ended.
    ///
    /// Fails if a scenario is skipped or lost, since each one was generated to be run.
    pub async fn run(
        &self,
        environment: &BatchEnvironment,
        entries: &[ScenarioEntry],
        mut on_finished: impl FnMut(&JudgedRun),
    ) -> Result<Vec<JudgedRun>> {
        let options = self.launcher.options.clone();
        let planned = PlannedBatch::plan_scenarios(
            environment.clone(),
            entries,
            &self.launcher.standards,
            options,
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
                    // Such a run proves nothing.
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

fn skip_error(skipped: &SkippedScenario) -> UserError {
    let mut error = UserError::new(&skipped.reason);
    error.fix.clone_from(&skipped.fix);
    error
}

/// Those of the chosen paths that the agent takes. `None` is its usual one.
fn paths_of(
    agent: AgentName,
    chosen: &[CollectionMode],
    is_reference: bool,
) -> Vec<Option<CollectionMode>> {
    if chosen.is_empty() {
        return vec![None];
    }
    // The reference collector has one path, for every agent.
    if is_reference && chosen.contains(&CollectionMode::Ci) {
        return vec![Some(CollectionMode::Ci)];
    }
    chosen
        .iter()
        .filter(|via| agent.adapter().collection_modes().contains(via))
        .map(|via| Some(*via))
        .collect()
}
