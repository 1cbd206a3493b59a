//! The judge decides whether Beacon logged a run correctly. Start at [`judge`], which takes a run's
//! saved evidence and its scenario, and returns a verdict.
//!
//! The judge compares up to four records of a run:
//!
//! - **did**: what the agent did, according to its own output and session files;
//! - **sent**: the telemetry and hook input that the agent gave to Beacon;
//! - **logged**: the events in Beacon's log;
//! - **forwarded**: what Beacon passed on to a destination such as Splunk.
//!
//! The agent gives Beacon telemetry, and also calls its *hooks*, which are programs that run around
//! each step.
//!
//! The link from one record to the next is a *hop*. Each check records its comparisons in the
//! *ledger*, which excuses the failures that match a *known gap* (a confirmed fault) and turns the
//! rest into FAIL *findings*, the entries of the verdict.
//!
//! The judge has no code for any particular agent, and reads nothing but the evidence it is given.

mod agent_activity;
mod applicable_expectations;
mod beacon_output;
mod capabilities;
mod capture;
mod causes;
mod commands;
mod comparison;
mod context;
mod convention_subject;
mod declared;
mod deduplicate;
mod detection;
mod event_source;
mod expectation_condition;
mod expectation_matcher;
mod expectations;
mod expected_hooks;
mod forward;
pub mod gap_draft;
mod gap_pattern;
mod hook_behavior;
mod hook_only;
mod install_footprint;
mod install_probes;
mod invariants;
mod judge_run;
mod key_leaks;
mod ledger;
mod line_rules;
mod live_progress;
mod log_counts;
mod noise;
pub mod observation;
mod options;
mod planted_secrets;
mod process_health;
mod quoting;
mod redactable_text;
mod repair;
mod rule_table;
mod safety;
mod sent_texts;
mod sentinel_write;
mod snapshot_faults;
mod stand_in;
mod text_comparison;
pub mod timeline;
mod timeline_builder;
pub mod trace;
mod wording;

pub use crate::format::scenario::expectation_check_name;
pub use capture::is_increase;
pub use commands::is_complete_usage_report;
pub use comparison::{ComparisonOutcome, clip_around_difference};
pub use expectation_matcher::ExpectationMatcher;
pub use hook_behavior::HOOK_TIME_CHECK;
pub use judge_run::{RunJudgement, STARTED_CHECK, judge};
pub use key_leaks::LEAK_CHECK;
pub use ledger::CONVENTIONS_CHECK;
pub use live_progress::{ExpectationProgress, LiveLogProgress, LiveLogTracker};
pub use noise::NoiseMask;
pub use options::JudgeOptions;
pub use snapshot_faults::{StepFault, StepFaultFinder};
pub use text_comparison::is_redacted_or_truncated;
pub use wording::{rule_check_name, rule_messages};
