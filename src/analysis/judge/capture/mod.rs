//! Checks that Beacon captured what the agent did.
//!
//! A run has three kinds of evidence: *did* (what the agent did, by its own output and session
//! files), *sent* (the telemetry and hook input that it gave to Beacon) and *logged* (Beacon's
//! log). Three independent passes compare them, and [`passes`] runs all three:
//!
//! - [`did_to_sent`] checks the agent's telemetry against what the agent did.
//! - [`sent_to_logged`] checks the events of Beacon's collector, the server that receives the
//!   telemetry, against that telemetry.
//! - [`did_to_logged`] checks the events of Beacon's installer and of its hooks, which the agent
//!   calls around each step, against the agent's steps.
//!
//! What Beacon reads from the agent's session files is checked by [`synced_events`].
//!
//! Every logged event must have a *source*: a telemetry record, a step of the agent's, or the
//! install. [`matching`] decides which source each event reports, and each field of the event is
//! then checked against that source by [`field_checks`]. What is true comes from the run. Beacon's
//! conventions, such as which fields an event has, come from the mappings.

mod actions;
mod added_events;
mod answer_checks;
mod call_reports;
mod checked_field;
mod did_to_logged;
mod did_to_sent;
mod event_recorder;
mod expected_call_values;
mod expected_event;
mod expected_step;
mod expected_values;
mod field_checks;
mod field_expectation;
mod field_observations;
mod field_truth;
mod hook_call_links;
mod hook_input;
mod hook_order;
mod hook_steps;
mod mapped_values;
mod mapping_lookup;
mod matching;
#[cfg(test)]
mod matching_tests;
mod passes;
mod plugin_steps;
mod presence;
mod reasoning_tokens;
mod recorded_values;
#[cfg(test)]
mod saved_run_matching_tests;
mod sent_sources;
mod sent_to_logged;
mod sent_usage;
mod series_checks;
mod source_matcher;
mod source_texts;
mod sync_steps;
mod synced_events;
mod synced_sources;
mod text_limits;
mod time_windows;
mod uncached_input;
mod value_shapes;
mod wrong_value_origin;

pub use actions::can_be_added;
pub use expected_event::record_presence;
pub use field_expectation::content_texts;
pub use mapping_lookup::MappingLookup;
pub use passes::{CaptureChecker, CaptureSummary, report_unchecked_fields};
pub use series_checks::is_increase;
pub use source_texts::texts_of_source;
pub use sync_steps::SyncSteps;
pub use uncached_input::COUNT_WITH_CACHE;
