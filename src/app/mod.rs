//! Each thing that a user can ask for, once, for both the command line and the dashboard.

pub mod compare;
mod draft;
pub mod launch;
pub mod matrix;
mod retell;
pub mod saved;
mod verify;

pub use draft::draft;
pub use verify::Verifier;
