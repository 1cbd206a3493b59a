//! Scenario files: what the agent is asked to do, and what Beacon must then have logged.

pub mod condition;
mod conversation;
mod definition;
mod entry;
mod feature;
mod files;
mod flaws;
mod gap;
pub mod gap_folder;
mod install;
pub mod known_gaps;
pub mod lenient;
pub mod mapping;
mod operation;
mod patterns;
mod placeholder;
pub mod review;
mod script;
mod stand_in;
mod suite;
mod vacuous;
mod validate;
mod validate_beacon;
mod validate_script;
mod written_step;
pub mod yaml;

pub use conversation::Exchange;
pub use definition::*;
pub use entry::Entry;
#[cfg(test)]
pub use entry::Source;
pub use gap::{Gap, Rule};
pub use install::{AGENT_HOME, EARLIER_BIN, Install, InstallMode, Service, USUAL_PORTS};
pub use mapping::Mapping;
pub use operation::{Account, Again, Damage, LOG_PLACEHOLDER, Operation};
pub use script::{Action, Call, ScriptChoice, Step, ToolCall, all_calls};
pub use suite::{Broken, Standards, Suite};
pub use validate::is_safe_id;

pub use crate::base::file::Flaw;
pub use feature::Feature;
pub use placeholder::{absolute, names as placeholders};
pub use stand_in::{Payloads, StandIn};
