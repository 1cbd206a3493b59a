//! The runs directory.

pub mod meta;
