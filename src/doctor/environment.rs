//! What doctor examines.

use crate::base::places::Places;
use crate::settings::choices::Choices;
use std::path::PathBuf;

/// Where the user stands and what they have chosen: all that doctor examines.
#[derive(Clone)]
pub struct Environment {
    pub choices: Choices,
    pub places: Places,
    pub suite: Option<PathBuf>,
    pub runs: PathBuf,
}
