//! The `doctor` command's checks: whether this machine has all that a run with the user's choices
//! needs, and how to fix whatever is missing.
//!
//! The entry point is `RunEnvironment::run_checks`. Each check yields a [`DoctorCheck`], which may
//! offer an [`AutomaticRepair`].

mod build_checks;
mod check;
mod context;
mod machine_checks;
mod repair;
mod run_checks;

pub use check::{DoctorCheck, DoctorCheckName, DoctorCheckStatus, DoctorFix};
pub use repair::AutomaticRepair;
