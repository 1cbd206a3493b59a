//! Checks what a run with given choices needs, and says how to mend what is missing.

mod build;
mod check;
mod examination;
mod machine;
mod patient;
mod repair;
mod schedule;

pub use check::{Check, CheckName, Fix, Status};
pub use patient::Patient;
pub use repair::Repair;
