//! Checks what a run with given choices needs, and says how to mend what is missing.

mod build;
mod check;
mod environment;
mod examination;
mod machine;
mod repair;
mod schedule;

pub use check::{Check, CheckName, Fix, Status};
pub use environment::Environment;
pub use repair::Repair;
