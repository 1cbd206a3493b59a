//! The data formats that the rest of the crate reads and writes: scenario files, the records that
//! a run saves, and Go coverage profiles.

pub mod coverage;
pub mod record;
pub mod scenario;
