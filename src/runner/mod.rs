//! Runs scenarios and replays, and saves what it observes for the judge.
//!
//! A front makes a [`Rig`], plans a [`Batch`] on it, starts that, and reads its [`RunEvent`]s.

mod batch;
pub mod changed;
mod events;
mod evidence;
mod hostguard;
mod leaks;
mod model;
mod narrator;
mod plan;
mod replay;
mod rig;
mod run;
mod scenario;
mod session;
mod watchers;

pub use batch::Running;
pub use events::{Activity, JobId, Phase, RunEvent, Totals};
pub use narrator::Narrator;
pub use plan::{Batch, Options};
pub use replay::Recording;
pub use rig::Rig;
