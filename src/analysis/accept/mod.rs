//! Turns what some runs showed of Beacon's conventions into mappings, for the `accept` command.
//!
//! The judge (which checks a saved run) reports *observations*, each of which is one occurrence of
//! a convention, such as one field of one event. It reports none of a value that is false, so
//! nothing false can be accepted. [`description`] finds a form that a group of observations shares,
//! [`learner`] splits them into such groups, and [`accepted_files`] keeps the resulting mappings.

mod accepted_files;
mod description;
mod learner;
mod row;
mod series;
mod split;

pub use accepted_files::{ACCEPTED_FILE_NAMES, AcceptedMappings};
pub use learner::learn_mappings;
