//! Checks what a run with given choices needs, and says how to mend what is missing.

mod build_checks;
mod check;
mod context;
mod machine_checks;
mod repair;
mod run_checks;

pub use check::{DoctorCheck, DoctorCheckName, DoctorCheckStatus, DoctorFix};
pub use repair::AutomaticRepair;
