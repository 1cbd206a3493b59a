//! Which of Beacon's statements ran, and which of the changed lines among them. It is pure.

mod change;
mod lcov;
mod profile;
mod summary;

pub use change::ChangedSourceFile;
pub use profile::{GoCoverageProfile, InstrumentedProgram};
pub use summary::{ChangedLineRange, CoverageMeasurement, CoverageSummary};
