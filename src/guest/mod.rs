//! The disposable Linux guest, and the services and programs that are put into it.

pub mod model;
pub mod package;
pub mod provider;
pub mod tap;
