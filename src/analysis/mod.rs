//! Draws conclusions from saved runs: verdicts, differences, mutation tests and reports.

pub mod diff;
pub mod judge;
pub mod mutate;
pub mod report;
