//! The judge: evidence and a scenario in, a verdict out. It knows no agent, and opens no file of its own.

mod capture;
mod case;
mod collapse;
mod comparison;
mod conduct;
mod detection;
mod examine;
mod expectation;
mod expectations;
mod fidelity;
mod findings;
mod gate;
mod hook_conduct;
mod hook_only;
mod install;
mod invariants;
mod leak;
mod ledger;
mod live;
mod repair;
mod safety;
mod secrets;
mod source;
mod survey;
pub mod timeline;
mod wording;

pub use capture::table;
pub use case::Options;
pub use comparison::{Ruling, around_difference};
pub use examine::{Judgement, judge};
pub use expectation::Matcher;
pub use hook_conduct::TIME_CHECK as HOOK_TIME_CHECK;
pub use leak::CHECK as LEAK_CHECK;
pub use live::{Live, Tally, Tick};
pub use survey::bump;
pub use wording::{expectation_check, rule_check};
