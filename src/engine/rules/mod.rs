//! Tests Beacon's threat rules, the detection rules that `beacon scan` applies to a log, against
//! what a real agent makes Beacon log.
//!
//! Each rule file has fixtures: hand-written events on which the rule must, or must not, fire. To
//! "act out" a fixture is to have a real agent do what those events describe. The stages are:
//!
//! 1. `fixture` loads the fixtures.
//! 2. `fixture_step` turns each event into a script step, and `session_plan` packs the steps into a
//!    few scenarios, which the caller runs.
//! 3. `fixture_attempt` finds what Beacon logged for each step.
//! 4. `scan_log` puts the written and the logged events in one log, which the caller scans.
//! 5. `fixture_result` and `field_difference` compare the two, and `report` adds up the results.
//! 6. `gap_records` saves which known gaps kept a rule from firing.

mod field_difference;
pub mod fixture;
mod fixture_attempt;
mod fixture_result;
mod fixture_step;
mod gap_records;
mod report;
mod scan_log;
mod session_plan;

pub use field_difference::flatten_event_fields;
pub use fixture_attempt::FixtureRunLog;
pub use fixture_result::{FixtureResult, FixtureStatus};
pub use report::{RuleResultsCell, ThreatRulesReport};
pub use scan_log::FixtureScanLog;
pub use session_plan::FixtureSessionPlan;
