//! Judges forwarding, in which Beacon's collector (its telemetry server) passes events on to a
//! *destination*: Splunk or Falcon. A run imitates those services and saves each request that they
//! receive.
//!
//! Each destination must receive every event that the collector logged, and nothing else. The
//! requests must follow its protocol, and neither secrets nor access tokens may leak on the way.

mod checker;
mod conventions;
mod destination;
mod exposure;
mod log_matching;
mod normalized_event;
mod pairing;
mod protocol;
mod sent_matching;
mod token_leaks;
mod value_comparison;

pub use checker::ForwardingChecker;
