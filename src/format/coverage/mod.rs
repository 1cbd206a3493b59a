//! Which of Beacon's statements ran, and which of the changed lines among them. It is pure.

mod change;
mod lcov;
mod profile;
mod summary;

pub use change::ChangedFile;
pub use profile::{Profile, Program};
pub use summary::{Measurement, Stretch, Summary};
