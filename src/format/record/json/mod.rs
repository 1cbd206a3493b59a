//! JSON support for the readers of a run's files: a fast value type for Beacon's log, and helpers
//! for `serde_json::Value`.

mod borrowed;
mod helpers;

pub use borrowed::BorrowedJson;
pub(super) use borrowed::BorrowedJsonKey;
pub use helpers::{
    array_items, lenient_number, parse_lenient_json, replace_lone_surrogates, set_at_path,
};
