//! What doctor examines.

use crate::base::places::Places;
use crate::base::problem::Result;
use crate::engine::settings::choices::Choices;
use crate::format::scenario::Suite;
use std::path::PathBuf;

/// Where the user stands and what they have chosen: all that doctor examines.
#[derive(Clone)]
pub struct Environment {
    pub choices: Choices,
    pub places: Places,
    pub suite: Option<PathBuf>,
    pub runs: PathBuf,
}

impl Environment {
    pub fn load_suite(&self) -> Result<Suite> {
        Suite::load(&self.places, self.suite.as_deref())
    }
}
