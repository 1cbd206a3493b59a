//! Draws conclusions from the saved files of runs.
//!
//! - [`judge`] compares what an agent did with what Beacon logged, and returns a verdict.
//! - [`accept`] turns the conventions that runs showed into mappings.
//! - [`diff`] finds what changed between two runs, or two sets of runs.
//! - [`mutate`] damages a copy of a run, to prove that the judge would notice the damage.
//! - [`report`] presents verdicts and differences as text, JSON, JUnit XML or Markdown.

pub mod accept;
pub mod diff;
pub mod judge;
pub mod mutate;
pub mod report;
