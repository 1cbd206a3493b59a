//! Bundles the user's choices with the folders that a command reads and writes.

use std::path::{Path, PathBuf};

use super::choices::RunChoices;
use crate::agent::AgentName;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::format::scenario::ScenarioSuite;

/// What the user has chosen to test, and where the scenarios and runs are. Every request to the
/// engine comes with one, and the `doctor` command checks that a run can work with it.
#[derive(Clone)]
pub struct RunEnvironment {
    pub choices: RunChoices,
    pub directories: AppDirectories,
    /// The scenario folder that `--suite` or the config names, or `None` for the default folders.
    pub suite_path: Option<PathBuf>,
    /// The folder in which runs are saved.
    pub runs_dir: PathBuf,
}

impl RunEnvironment {
    /// Reads the scenarios, the gaps (known faults), the mappings (intended changes of a field) and
    /// the agent files from disk. Broken files are listed in the suite, and do not make this fail.
    pub fn load_suite(&self) -> Result<ScenarioSuite> {
        let suite = ScenarioSuite::load(&self.directories, self.suite_path.as_deref())?;
        AgentName::register_files(&suite.agent_files);
        Ok(suite)
    }

    /// Fails if a chosen agent has no file, or only an invalid one.
    pub fn require_known_agents(&self) -> Result<()> {
        require_known_agents(
            self.choices
                .agent_releases()
                .into_iter()
                .map(|(agent, _)| agent),
            &self.directories,
            self.suite_path.as_deref(),
        )
    }
}

/// Fails unless each of `agents` is shipped, or has a valid file in the suite at `suite_path`.
pub fn require_known_agents(
    agents: impl IntoIterator<Item = AgentName>,
    directories: &AppDirectories,
    suite_path: Option<&Path>,
) -> Result<()> {
    for agent in agents {
        if agent.require_known().is_ok() {
            continue;
        }
        let suite = ScenarioSuite::load_without_shipped(directories, suite_path)?;
        suite.require_valid_gaps_and_mappings()?;
        AgentName::register_files(&suite.agent_files);
        agent.require_known().map_err(UserError::usage)?;
    }
    Ok(())
}
