//! The records of a run, in types that are the same for every agent: what it did and sent, and what Beacon logged,
//! forwarded and said.

pub mod call;
pub mod commands;
pub mod coverage;
pub mod did;
pub mod forwarded;
pub mod habits;
pub mod hook;
pub mod json;
pub mod kind;
pub mod lines;
pub mod logged;
pub mod otlp;
pub mod output;
pub mod reader;
pub mod route;
pub mod scan;
pub mod schema;
pub mod sent;
pub mod usage;
pub mod user;

pub use call::{Fate, ToolKind, ToolUse};
pub use coverage::{Coverage, Presence};
pub use did::Did;
pub use kind::Kind;
pub use reader::Log;
pub use route::{Hop, Via};
pub use sent::Sent;
pub use usage::{Measure, Usage};
