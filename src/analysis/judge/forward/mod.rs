//! The fourth pass: whether what was logged reached each destination, and nothing else did.

mod checker;
mod normalized_event;
mod protocol;
mod token_leaks;

pub use checker::ForwardingChecker;
