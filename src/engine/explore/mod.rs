//! Random agent sessions for the `explore` command. A session is generated from a seed, and one
//! that makes Beacon fail is then shrunk: its parts are removed or simplified, one at a time, for
//! as long as it still fails.
//!
//! A property-testing crate is not used, because those try one smaller input after another. A try
//! here takes seconds, so this module returns all the smaller candidates, and the caller runs
//! several at once.

mod cause;
mod edge_values;
mod generate;
mod session;
mod shrink;

pub use cause::FailureCause;
pub use session::GeneratedSession;
