//! Compares two saved runs, or two sets of runs, record by record.
//!
//! Both runs are judged again, by the same scenario and mappings. `checks` then follows each of the
//! judge's comparisons from one run to the other, and `events` does so for each logged event. What
//! differs is a regression, an improvement or a behaviour change, and `causes` groups it for reports.
//! A snapshot has no events, and `snapshots` compares its steps instead.

mod assertions;
mod causes;
mod change;
mod checks;
mod event_pairing;
mod events;
mod input_noise;
mod outcomes;
mod pairing;
mod run_pair;
mod run_set;
pub mod snapshots;
mod traced_run;

pub use assertions::AssertionResult;
pub use causes::ChangeCause;
pub use change::{ChangeDirection, ChangeKey, ChangeTopic, DiffChange};
pub use run_pair::{ComparedRun, RunPairDiff};
pub use run_set::RunSetDiff;
