//! Bundles the user's choices with the folders that a command reads and writes.

use std::path::PathBuf;

use super::choices::RunChoices;
use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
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
    /// Reads the scenarios, the gaps (known faults) and the mappings (intended changes of a field)
    /// from disk. Broken files are listed in the suite, and do not make this fail.
    pub fn load_suite(&self) -> Result<ScenarioSuite> {
        ScenarioSuite::load(&self.directories, self.suite_path.as_deref())
    }
}
