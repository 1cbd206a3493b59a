//! Did, sent, logged: three independent passes that hold each record to the one before it.
//!
//! The world is closed. Every event must report a source, and every field of it is held to that source by [`table`].

mod actions;
mod did_to_logged;
mod did_to_sent;
mod expected_call_values;
mod expected_step;
mod expected_values;
mod field_checks;
mod field_expectation;
pub mod field_table;
#[cfg(test)]
mod fields_doc_test;
mod hook_calls;
mod hook_steps;
mod mapping_suggestion;
mod matching;
mod passes;
mod plugin_steps;
mod sent_sources;
mod sent_to_logged;

pub use passes::{CaptureChecker, CaptureSummary};
