//! Finding the first commit at which scenarios fail.

mod ending;
mod range;
mod search;

pub use ending::{Culprit, Narrowed, SearchEnd};
pub use search::Bisection;
