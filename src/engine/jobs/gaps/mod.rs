//! Lists, drafts and drops known gaps. A gap is a YAML file that describes one known fault of
//! Beacon or of an agent, so that this fault alone does not fail a run.

mod draft;
mod folder;
mod status;

pub use draft::draft_gap;
pub use folder::UserGapFolder;
pub use status::{GapListEntry, GapStatus, list_with_status};
