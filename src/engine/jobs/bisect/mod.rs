//! Finding the first commit at which scenarios fail.

mod outcome;
mod range;
mod search;

pub use outcome::{BisectOutcome, BisectProgress, FirstBadCommit};
pub use search::BisectSearch;
