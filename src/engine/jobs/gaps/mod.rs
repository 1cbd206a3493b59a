//! Keeping a suite's known gaps: how each last fared, and the user's own files of them.

mod draft;
mod folder;
mod standing;

pub use draft::draft;
pub use folder::Folder;
pub use standing::{Listing, State, standings};
