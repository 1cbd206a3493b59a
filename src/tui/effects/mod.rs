//! The dashboard's background work: everything that reads or writes the disk, or drives the engine
//! (the code that builds Beacon and runs scenarios).
//!
//! `update` only describes such work. This module does it on other threads, and sends the results
//! back to the event loop as messages.

mod doctor;
mod engine_requests;
mod file_watching;
mod file_writes;
mod generated_sessions;
mod log;
mod message_sender;
mod request_worker;
mod saved_runs;
mod task_pool;
mod workers;

pub use self::message_sender::{DashboardSender, MESSAGE_QUEUE_CAPACITY};
pub use self::workers::BackgroundWorkers;
