//! Finding the first commit at which scenarios fail.

mod range;
mod search;

pub use search::{Bisection, Culprit};
