//! The three records of a session: Claude Code's transcript, the OTLP it sent, and Beacon's log.

pub mod json;
pub mod lines;
pub mod log;
pub mod otlp;
pub mod reader;
pub mod scan;
pub mod schema;
pub mod transcript;
