//! What doctor examines.

use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
use crate::engine::settings::choices::RunChoices;
use crate::format::scenario::ScenarioSuite;
use std::path::PathBuf;

/// Where the user stands and what they have chosen: all that doctor examines.
#[derive(Clone)]
pub struct RunEnvironment {
    pub choices: RunChoices,
    pub directories: AppDirectories,
    pub suite_path: Option<PathBuf>,
    pub runs_dir: PathBuf,
}

impl RunEnvironment {
    pub fn load_suite(&self) -> Result<ScenarioSuite> {
        ScenarioSuite::load(&self.directories, self.suite_path.as_deref())
    }
}
