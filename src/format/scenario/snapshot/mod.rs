//! Defines snapshot scenarios, which run no agent. They record what Beacon's commands, hooks and
//! servers do, so that `compare` can show how two builds differ.
//!
//! A snapshot is a list of *cases*. A case is a few *steps* that start from a known *home*
//! directory. Most cases are discovered from the build, with the help of the [`SnapshotSettings`].
//!
//! The doc comments on types that derive `JsonSchema` are shown to users by the `schema` command.

mod case;
mod result;
mod scope;
mod settings;

pub use case::{FailingRequest, SnapshotCase, SnapshotStep, StepAction};
pub use result::{FileChange, RecordedCase, StepEnding, StepResult, VERSION_CASE};
pub use scope::{NameFilter, SNAPSHOT_LABEL, SnapshotScope};
pub use settings::{HookSettings, SnapshotInputs, SnapshotSettings, WebSettings};
