//! What doctor examines.

use crate::choices::Choices;
use crate::places::Places;
use std::path::PathBuf;

/// What is examined.
#[derive(Clone)]
pub struct Patient {
    pub choices: Choices,
    pub places: Places,
    pub suite: Option<PathBuf>,
    pub runs: PathBuf,
}
