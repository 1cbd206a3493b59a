//! Our own small collector, which writes Beacon's event format and has none of its known gaps.
//! It lets a first run work anywhere, and is the control when Beacon fails.

mod convert;
mod event;
mod hook_event;
mod redaction;
mod server;

pub use convert::ReferenceEventConverter;
pub use server::ReferenceCollector;
