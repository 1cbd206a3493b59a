//! Loads the directories and the config file that most commands need before they start.

use std::path::PathBuf;

use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
use crate::engine::settings::config::UserConfigFile;

/// The exit code for a command line that is not valid.
pub(super) const USAGE_EXIT_CODE: u8 = 2;

/// The user's directories and config file. A command's flags can override these settings.
pub struct CommandContext {
    pub directories: AppDirectories,
    /// The folder of saved runs that the config names, or else the default one.
    pub runs_dir: PathBuf,
    /// The scenario folder that the config names, or `None` for the default folders.
    pub suite_path: Option<PathBuf>,
    pub config: UserConfigFile,
}

impl CommandContext {
    /// Finds the directories and reads the config file. Fails if the config file is not valid.
    pub(super) fn load() -> Result<Self> {
        let directories = AppDirectories::discover()?;
        let config = UserConfigFile::load(&directories)?;
        let runs_dir = match &config.out {
            Some(configured_dir) => configured_dir.clone(),
            None => directories.default_runs_dir(),
        };
        Ok(Self {
            directories,
            runs_dir,
            suite_path: config.suite.clone(),
            config,
        })
    }
}
