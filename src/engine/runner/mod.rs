//! Runs scenarios and replays, and saves what it observes for the judge.
//!
//! A front makes a [`Testbed`], plans a [`Batch`] on it, starts that, and reads its [`RunEvent`]s.

mod aftermath;
mod batch;
pub mod changed;
mod combinations;
mod cores;
mod counting;
mod events;
mod execute;
mod hostguard;
mod launcher;
mod live_log;
mod model;
mod narrator;
mod observations;
pub mod obstacle;
mod operations;
mod plan;
mod reach;
mod recording;
mod replay;
mod run;
mod scanning;
mod scenario;
mod services;
mod session;
mod stand_in;
mod survey;
mod testbed;
mod user;
mod watchers;
mod workspace;

pub use batch::Running;
pub use events::{Activity, JobId, Phase, RunEvent, Totals};
pub use live_log::LiveLog;
pub use narrator::Narrator;
pub use plan::{Batch, Combination, Options};
pub use recording::Recording;
pub use testbed::Testbed;
