//! What every command starts from.

use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
use crate::engine::settings::config::UserConfigFile;
use std::path::PathBuf;

pub(super) const USAGE_EXIT_CODE: u8 = 2;

/// What every command may need, after the config file was read.
pub struct CommandContext {
    pub directories: AppDirectories,
    /// Where runs are, unless a flag says otherwise.
    pub runs_dir: PathBuf,
    /// The config's `suite`, unless a flag says otherwise.
    pub suite_path: Option<PathBuf>,
    pub config: UserConfigFile,
}

impl CommandContext {
    pub(super) fn load() -> Result<Self> {
        let places = AppDirectories::discover()?;
        let config = UserConfigFile::load(&places)?;
        Ok(Self {
            runs_dir: config
                .out
                .clone()
                .unwrap_or_else(|| places.default_runs_dir()),
            suite_path: config.suite.clone(),
            directories: places,
            config,
        })
    }
}
