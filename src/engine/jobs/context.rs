//! Loads and validates the scenario suite and the settings for a job that runs or replays
//! scenarios.
//!
//! The suite holds the scenarios, the gaps and the mappings. Gaps are known faults that do not fail
//! a run, and mappings declare that a logged field has changed on purpose.

use super::front_link::FrontLink;
use super::launch::BatchLauncher;
use super::select::{ScenarioSelection, SelectedScenarios};
use super::verifier::RunVerifier;
use crate::base::error::Result;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::scenario::ScenarioSuite;

/// The user's scenarios, gaps and mappings as they are on disk now, and a launcher that uses them.
pub struct JobContext {
    pub environment: RunEnvironment,
    pub suite: ScenarioSuite,
    pub launcher: BatchLauncher,
}

impl JobContext {
    /// Reads the suite. Fails if a gap or mapping file is broken, because every run would then be
    /// judged without it.
    pub fn load(environment: &RunEnvironment, options: &BatchOptions) -> Result<Self> {
        let suite = environment.load_suite()?;
        suite.require_valid_gaps_and_mappings()?;
        environment.require_known_agents()?;
        let launcher = BatchLauncher {
            directories: environment.directories.clone(),
            choices: environment.choices.clone(),
            gaps_and_mappings: suite.gaps_and_mappings.clone(),
            options: options.clone(),
        };
        Ok(Self {
            environment: environment.clone(),
            suite,
            launcher,
        })
    }

    /// Reads the suite again, to pick up the files that were saved since.
    pub fn reload(&self) -> Result<Self> {
        Self::load(&self.environment, &self.launcher.options)
    }

    /// Returns a verifier that finds the scenarios of saved runs in the same suite.
    pub fn verifier(&self) -> Result<RunVerifier> {
        RunVerifier::new(
            &self.environment.directories,
            self.environment.suite_path.as_deref(),
            self.launcher.options.judge.clone(),
        )
    }

    /// Looks up the selected scenarios, and sends the user notes on files that were ignored.
    pub async fn select(
        &self,
        selection: &ScenarioSelection,
        link: &FrontLink,
    ) -> Result<SelectedScenarios> {
        let selected = selection.select(&self.suite, &self.environment.directories)?;
        link.send_notes(&selected.notes).await;
        Ok(selected)
    }
}
