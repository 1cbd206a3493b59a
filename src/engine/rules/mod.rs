//! Beacon's threat rules, tried on a real agent: each fixture is acted out, and its log is scanned.

pub mod fixture;
mod fixture_attempt;
mod fixture_result;
mod fixture_step;
mod report;
mod scan_log;
mod session_plan;

pub use fixture_attempt::FixtureRunLog;
pub use fixture_result::{FixtureResult, FixtureStatus, flatten_event_fields};
pub use report::{RuleResultsCell, ThreatRulesReport};
pub use scan_log::FixtureScanLog;
pub use session_plan::FixtureSessionPlan;
