//! Running scenarios that the program has written, apart from the user's own runs.

use std::path::PathBuf;

use super::launch::Launcher;
use crate::agent::AgentName;
use crate::base::problem::{Problem, Result};
use crate::base::progress::Progress;
use crate::beacon::origin::Origin;
use crate::engine::runner::{Batch, RunEvent, Running, Testbed};
use crate::format::record::Via;
use crate::format::scenario::Entry;
use crate::store::meta::RunState;
use crate::store::{Judged, clean};

/// The commands that keep their runs in a folder of that name, inside the user's folder of runs.
pub const GENERATING_COMMANDS: [&str; 2] = ["explore", "rules"];

/// Runs scenarios that each name their agent and path. The token in its options cancels it.
pub struct Troupe {
    pub launcher: Launcher,
    /// The chosen agents, each with the chosen paths that it has. With none chosen, it takes its usual one.
    pub routes: Vec<(AgentName, Option<Via>)>,
    /// The chosen agents that have none of the chosen paths.
    pub left_out: Vec<AgentName>,
}

impl Troupe {
    /// `command` names the folder of its runs, inside that of the user's.
    pub fn new(mut launcher: Launcher, command: &str) -> Result<Self> {
        launcher.choices.require_free(command)?;
        let agents: Vec<AgentName> = launcher
            .choices
            .releases()
            .into_iter()
            .map(|(agent, _)| agent)
            .collect();
        if let Some(twice) = agents
            .iter()
            .find(|agent| agents.iter().filter(|other| other == agent).count() > 1)
        {
            return Err(
                Problem::new(format!("`{command}` takes one version of {twice}"))
                    .fix("run it once for each"),
            );
        }
        let chosen = launcher.choices.paths();
        let is_reference = matches!(
            launcher.choices.origin(&launcher.places)?,
            Origin::Reference { .. }
        );
        let (mut routes, mut left_out) = (Vec::new(), Vec::new());
        for agent in agents {
            let paths = paths_of(agent, &chosen, is_reference);
            left_out.extend(paths.is_empty().then_some(agent));
            routes.extend(paths.into_iter().map(|via| (agent, via)));
        }
        if routes.is_empty() {
            return Err(Problem::new("no chosen agent has a chosen path")
                .fix("choose another agent or path"));
        }
        launcher.choices.via.clear();
        (launcher.options.out, launcher.options.repeat) = (launcher.options.out.join(command), 1);
        Ok(Self {
            launcher,
            routes,
            left_out,
        })
    }

    pub fn folder(&self) -> &PathBuf {
        &self.launcher.options.out
    }

    pub fn is_cancelled(&self) -> bool {
        self.launcher.options.cancel.is_cancelled()
    }

    /// Builds what is stale, once, so that every batch tests the same binaries. `None` if it was cancelled.
    pub async fn prepare(&self, progress: &Progress) -> Result<Option<Testbed>> {
        let Launcher {
            choices,
            places,
            options,
            ..
        } = &self.launcher;
        self.launcher
            .standards
            .notes
            .iter()
            .for_each(|note| progress.line(note));
        options
            .cancel
            .run_until_cancelled(Testbed::for_sessions(choices, places, progress))
            .await
            .transpose()
    }

    /// Runs them as one batch. `hear` is told of each that ends. After cancelling, it gives those that had ended.
    pub async fn run(
        &self,
        testbed: &Testbed,
        entries: &[Entry],
        mut hear: impl FnMut(&Judged),
    ) -> Result<Vec<Judged>> {
        let Launcher {
            standards, options, ..
        } = &self.launcher;
        let batch =
            Batch::of_scenarios(testbed.clone(), entries, standards, options.clone()).await?;
        if let Some(skipped) = batch.skipped.first() {
            return Err(Problem {
                what: skipped.reason.clone(),
                fix: skipped.fix.clone(),
            });
        }
        let (Running { mut events, .. }, mut runs, mut trouble) = (batch.start(), Vec::new(), None);
        while let Some(event) = events.recv().await {
            match event {
                // A run that was cut short proves nothing.
                RunEvent::Finished { run, .. }
                    if self.is_cancelled() && run.meta.run.state != Some(RunState::Finished) =>
                {
                    let _ = clean::delete(&run.dir);
                }
                RunEvent::Finished { run, .. } => hear(runs.push_mut(*run)),
                RunEvent::Skipped { skipped, .. } => {
                    trouble = Some(Problem {
                        what: skipped.reason,
                        fix: skipped.fix,
                    })
                }
                RunEvent::Lost { problem, .. } => trouble = Some(problem),
                RunEvent::Ended { problem } => return problem.or(trouble).map_or(Ok(runs), Err),
                _ => {}
            }
        }
        Err(Problem::new("the batch crashed, which is a bug"))
    }
}

/// Those of the chosen paths that the agent takes. `None` is its usual one.
fn paths_of(agent: AgentName, chosen: &[Via], is_reference: bool) -> Vec<Option<Via>> {
    if chosen.is_empty() {
        return vec![None];
    }
    // The reference collector has one path, for every agent.
    if is_reference && chosen.contains(&Via::Ci) {
        return vec![Some(Via::Ci)];
    }
    chosen
        .iter()
        .filter(|via| agent.get().paths().contains(via))
        .map(|via| Some(*via))
        .collect()
}

/// What to say of the agents that were left out, if there are any.
pub fn left_out_note(agents: &[AgentName]) -> Option<String> {
    let names: Vec<&str> = agents.iter().map(|agent| agent.as_str()).collect();
    (!names.is_empty()).then(|| format!("left out: {} (no such path)", names.join(", ")))
}
