//! Running scenarios that the program has written, apart from the user's own runs.

use std::path::PathBuf;

use super::launch::BatchLauncher;
use crate::agent::AgentName;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::beacon::origin::BuildOrigin;
use crate::engine::events::RunEvent;
use crate::engine::runner::{BatchEnvironment, PlannedBatch, RunningBatch};
use crate::format::record::CollectionMode;
use crate::format::scenario::ScenarioEntry;
use crate::store::meta::RunState;
use crate::store::{JudgedRun, clean};

/// The commands that keep their runs in a folder of that name, inside the user's folder of runs.
pub const GENERATING_COMMANDS: [&str; 2] = ["explore", "rules"];

/// Runs scenarios that each name their agent and path. The token in its options cancels it.
pub struct SessionRunner {
    pub launcher: BatchLauncher,
    /// The chosen agents, each with the chosen paths that it has. With none chosen, it takes its usual one.
    pub agent_modes: Vec<(AgentName, Option<CollectionMode>)>,
    /// The chosen agents that have none of the chosen paths.
    pub skipped_agents: Vec<AgentName>,
}

impl SessionRunner {
    /// `command` names the folder of its runs, inside that of the user's.
    pub fn new(mut launcher: BatchLauncher, command: &str) -> Result<Self> {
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
            launcher,
            agent_modes: routes,
            skipped_agents: left_out,
        })
    }

    pub fn runs_dir(&self) -> &PathBuf {
        &self.launcher.options.output_dir
    }

    pub fn is_cancelled(&self) -> bool {
        self.launcher.options.cancel.is_cancelled()
    }

    /// Builds what is stale, once, so that every batch tests the same binaries. `None` if it was cancelled.
    pub async fn prepare(&self, progress: &ProgressReporter) -> Result<Option<BatchEnvironment>> {
        let BatchLauncher {
            choices,
            directories: places,
            options,
            ..
        } = &self.launcher;
        self.launcher
            .standards
            .notes
            .iter()
            .for_each(|note| progress.report_line(note));
        options
            .cancel
            .run_until_cancelled(BatchEnvironment::for_sessions(choices, places, progress))
            .await
            .transpose()
    }

    /// Runs them as one batch. `hear` is told of each that ends. After cancelling, it gives those that had ended.
    pub async fn run(
        &self,
        testbed: &BatchEnvironment,
        entries: &[ScenarioEntry],
        mut hear: impl FnMut(&JudgedRun),
    ) -> Result<Vec<JudgedRun>> {
        let BatchLauncher {
            standards, options, ..
        } = &self.launcher;
        let batch =
            PlannedBatch::plan_scenarios(testbed.clone(), entries, standards, options.clone())
                .await?;
        if let Some(skipped) = batch.skipped.first() {
            return Err(UserError {
                what: skipped.reason.clone(),
                fix: skipped.fix.clone(),
            });
        }
        let (RunningBatch { mut events, .. }, mut runs, mut trouble) =
            (batch.start(), Vec::new(), None);
        while let Some(event) = events.recv().await {
            match event {
                // A run that was cut short proves nothing.
                RunEvent::Finished { run, .. }
                    if self.is_cancelled() && run.meta.run.state != Some(RunState::Finished) =>
                {
                    let _ = clean::delete_run(&run.dir);
                }
                RunEvent::Finished { run, .. } => hear(runs.push_mut(*run)),
                RunEvent::Skipped { skipped, .. } => {
                    trouble = Some(UserError {
                        what: skipped.reason,
                        fix: skipped.fix,
                    })
                }
                RunEvent::Lost { problem, .. } => trouble = Some(problem),
                RunEvent::Ended { problem } => return problem.or(trouble).map_or(Ok(runs), Err),
                _ => {}
            }
        }
        Err(UserError::new("the batch crashed, which is a bug"))
    }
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

/// What to say of the agents that were left out, if there are any.
pub fn skipped_agents_note(agents: &[AgentName]) -> Option<String> {
    let names: Vec<&str> = agents.iter().map(|agent| agent.as_str()).collect();
    (!names.is_empty()).then(|| format!("left out: {} (no such path)", names.join(", ")))
}
