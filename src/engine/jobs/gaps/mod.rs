//! Keeping a suite's known gaps: how each last fared, and the user's own files of them.

mod draft;
mod folder;
mod status;

pub use draft::draft_gap;
pub use folder::UserGapFolder;
pub use status::{GapListEntry, GapStatus, list_with_status};
