//! Did, sent, logged: three independent passes that hold each record to the one before it.
//!
//! The world is closed. Every event must report a source, and every field of it is held to that source by [`table`].

mod actions;
mod call_truth;
mod did_to_logged;
mod did_to_sent;
mod expected;
mod fields;
mod hook_calls;
mod links;
#[cfg(test)]
mod manual;
mod matching;
mod passes;
mod plugin_steps;
mod sent_to_logged;
mod step;
mod steps;
mod suggestion;
pub mod table;
mod truth;

pub use passes::{Capture, Captured};
