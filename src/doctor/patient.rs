//! What doctor examines.

use std::path::PathBuf;
use crate::choices::Choices;
use crate::places::Places;


/// What is examined.
#[derive(Clone)]
pub struct Patient {
    pub choices: Choices,
    pub places: Places,
    pub suite: Option<PathBuf>,
    pub runs: PathBuf,
}
