//! What every command starts from.

use crate::base::places::Places;
use crate::base::problem::Result;
use crate::engine::settings::config::Config;
use std::path::PathBuf;

pub(super) const USAGE_ERROR: u8 = 2;

/// What every command may need, after the config file was read.
pub struct Setting {
    pub places: Places,
    /// Where runs are, unless a flag says otherwise.
    pub runs: PathBuf,
    /// The config's `suite`, unless a flag says otherwise.
    pub suite: Option<PathBuf>,
    pub config: Config,
}

impl Setting {
    pub(super) fn load() -> Result<Self> {
        let places = Places::discover()?;
        let config = Config::load(&places)?;
        Ok(Self {
            runs: config.out.clone().unwrap_or_else(|| places.default_runs()),
            suite: config.suite.clone(),
            places,
            config,
        })
    }
}
