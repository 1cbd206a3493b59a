//! The records of a run, in types that are the same for every agent.
//!
//! A run is judged by comparing four records:
//!
//! - [`did`]: what the agent did, according to its own output and session files.
//! - [`sent`] and [`hook`]: what it gave to Beacon, as telemetry and as the input of hooks.
//! - [`logged`]: the events in Beacon's log.
//! - [`forwarded`]: what Beacon passed on to a service such as Splunk.
//!
//! The other modules hold the types that those share, the readers of their files, and what Beacon's
//! own commands printed.

pub mod agent_output;
pub mod call;
pub mod collection;
pub mod commands;
pub mod coverage;
pub mod did;
pub mod event_kind;
pub mod forwarded;
pub mod hook;
pub mod json;
pub mod json_lines;
pub mod log_reader;
pub mod logged;
pub mod model_record;
pub mod otlp;
mod provider_kind;
pub mod scan;
pub mod schema;
pub mod sent;
pub mod telemetry_profile;
pub mod usage;
pub mod user_action;

pub use call::{CallOutcome, ToolKind, ToolUse};
pub use collection::{CollectionMode, EvidenceHop};
pub use coverage::{EvidenceCoverage, EvidenceStatus};
pub use did::DidRecord;
pub use event_kind::ReportedEventKind;
pub use log_reader::BeaconLog;
pub use provider_kind::ProviderKind;
pub use sent::SentRecord;
pub use usage::{ModelUsage, UsageMeasure};
