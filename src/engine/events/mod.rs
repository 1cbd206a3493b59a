//! What the engine reports to the command line and the dashboard.

mod live_log;
mod run;

pub use live_log::LiveLogBuffer;
pub use run::{JobId, RunEvent, RunPhase, SessionActivity, SessionTotals};
