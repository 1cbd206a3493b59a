//! Works out which of Beacon's Go statements ran during some runs, and whether the lines that a
//! change touched are among them. The module does no I/O: callers pass in the text of Go's
//! coverage profiles and of git's diffs.

mod change;
mod change_summary;
mod counter_files;
mod go_file;
mod go_tree;
mod lcov;
mod measurement;
mod profile;
mod summary;

pub use change::{ChangedFileRole, ChangedSourceFile, DiffHunk, SourceChange};
pub use counter_files::{CountedBlock, GoCounterLayout};
pub use go_file::{DeclarationKind, GoDeclaration, GoSourceFile};
pub use go_tree::{GoSourceTree, SourceLine};
pub use measurement::CoverageMeasurement;
pub use profile::{EXIT_HANDLER_FILE, GoCoverageProfile, InstrumentedProgram};
pub use summary::{ChangedLineRange, CoverageSummary};
