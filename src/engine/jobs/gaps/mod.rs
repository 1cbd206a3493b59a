//! Lists, reports, drafts and drops known gaps. A gap is a YAML file that describes one known fault
//! of Beacon or of an agent, so that this fault alone does not fail a run.

mod bug_report;
mod draft;
mod filter;
mod folder;
mod list;
mod sightings;
mod status;

pub use bug_report::build_bug_report;
pub use draft::draft_gap;
pub use filter::GapFilter;
pub use folder::UserGapFolder;
pub use list::{GapListEntry, group_by_fault, list_with_status};
pub use status::GapStatus;
