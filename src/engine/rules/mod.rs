//! Beacon's threat rules, tried on a real agent: each fixture is acted out, and its log is scanned.

mod act;
pub mod fixture;
mod fixture_result;
mod report;
mod scanned;
mod staging;
mod take;

pub use fixture_result::{FixtureResult, Standing, fields};
pub use report::{Cell, Report};
pub use scanned::ScanLog;
pub use staging::Staging;
pub use take::Footage;
