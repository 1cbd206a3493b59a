//! Records what an agent sends to the collector, without changing it.
//!
//! The tap reads the packets on the guest's loopback, so the agent's settings, transport and ports stay as Beacon
//! made them. Where a guest allows no capture, a gRPC proxy stands in.

pub mod decode;
pub mod destinations;
mod grpc;
pub mod hook_recorder;
mod http;
mod proxy;
mod recorder;
mod report;
mod tcp_reassembly;

pub use recorder::TelemetryTap;
