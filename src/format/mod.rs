//! The data formats: scenario files, the records of a run, and Go coverage.

pub mod coverage;
pub mod record;
pub mod scenario;
