//! Records the traffic in a guest without changing it.
//!
//! The *tap* records the telemetry that an agent sends to Beacon's collector. It reads the packets
//! on the guest's loopback interface, so the agent's settings, transport and ports stay as Beacon
//! configured them. If a guest does not allow packet capture, a gRPC proxy is used instead.
//!
//! [`hook_recorder`] records the agent's calls to Beacon's hooks, and [`destinations`] records what
//! Beacon forwards to services such as Splunk.

pub mod decode;
pub mod destinations;
pub mod fake_services;
mod grpc;
pub mod hook_recorder;
mod http;
mod proxy;
mod recorder;
mod report;
mod tcp_reassembly;

pub use recorder::TelemetryTap;
