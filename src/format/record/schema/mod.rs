//! The form of the events in Beacon's log: the names of actions, the types of the fields, and the
//! format of timestamps.

mod actions;
mod fields;
mod timestamp;

pub use actions::action_family;
pub(super) use fields::check_types;
pub use fields::has_field;
pub use timestamp::parse_log_timestamp;
