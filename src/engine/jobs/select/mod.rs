//! Selects scenarios from a suite by their ids, by globs and by filters, and explains why a
//! scenario cannot run with the user's choices.

mod filter;
mod selection;
mod skip_preview;

pub use filter::ScenarioFilter;
pub use selection::{ScenarioQuery, ScenarioSelection, SelectedScenarios, listed_id};
pub use skip_preview::skip_reason;
