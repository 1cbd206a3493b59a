//! Sessions that nobody wrote: generating them from a seed, and making one that fails smaller.
//!
//! A property-testing crate shrinks by one try after another. A try here takes seconds, so several run at once.

mod cause;
mod edge_values;
mod generate;
mod session;
mod shrink;

pub use cause::FailureCause;
pub use session::GeneratedSession;
