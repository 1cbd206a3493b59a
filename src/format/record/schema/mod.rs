//! The schema of the events in Beacon's log: the known actions, the types of the fields, the format
//! of timestamps, and the rules that a valid event must meet.

mod actions;
mod fields;
mod timestamp;
mod validation;

pub use actions::{action_family, is_endpoint_action, is_tool_action};
pub(super) use fields::check_types;
pub use fields::has_field;
pub use timestamp::parse_log_timestamp;
pub use validation::MAX_EVENT_BYTES;
pub(super) use validation::validate;
