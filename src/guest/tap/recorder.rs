//! Starts and stops the tap, which records the telemetry that an agent sends inside a guest.
//!
//! The proxy carries only gRPC, and Claude Code before 2.1.191 cannot use it. Such a run is an
//! ERROR.

use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::proxy;
use super::report::TapErrorReport;
use super::tcp_reassembly::TcpReassembler;
use crate::base::error::Result;
use crate::format::record::otlp::OtlpExport;
use crate::guest::provider::{GuestByteStream, GuestConnection};
use crate::store::meta::{TapInfo, TapMethod, TapState};

/// The guest port of the gRPC proxy, which is used if the guest does not allow packet capture.
const PROXY_PORT: u16 = 24802;

/// A running tap. Dropping it stops the recording at once.
pub struct TelemetryTap {
    method: TapMethod,
    /// The token that tells the recording task to read what is left and then end.
    agent_ended: CancellationToken,
    recording_task: AbortOnDropHandle<TapErrorReport>,
}

impl TelemetryTap {
    /// Starts recording, and calls `on_export` for each OpenTelemetry (OTLP) export request as soon
    /// as it is complete. `model_port` is where the agent calls the model's API. That traffic is
    /// not telemetry, so it is ignored.
    pub async fn start(
        guest: &GuestConnection,
        model_port: u16,
        on_export: impl Fn(OtlpExport) + Send + Sync + 'static,
    ) -> Result<Self> {
        let agent_ended = CancellationToken::new();
        let task_token = agent_ended.clone();

        let method;
        let recording_task;
        if let Some(packets) = guest.capture_packets(model_port).await? {
            method = TapMethod::Packets;
            recording_task = tokio::spawn(record_from_packets(packets, task_token, on_export));
        } else {
            let listener = guest.start_proxy(PROXY_PORT).await?;
            method = TapMethod::Proxy;
            recording_task = tokio::spawn(async move {
                proxy::record_exports(listener, &task_token, on_export).await
            });
        }

        tracing::debug!(%method, "the tap is listening");
        Ok(Self {
            method,
            agent_ended,
            recording_task: AbortOnDropHandle::new(recording_task),
        })
    }

    /// Returns the name and the value of the environment variable that routes the agent's gRPC
    /// calls through the tap's proxy. Returns `None` if the tap captures packets instead.
    pub fn proxy_env_var(&self) -> Option<(&'static str, String)> {
        if self.method != TapMethod::Proxy {
            return None;
        }
        Some(("grpc_proxy", format!("http://127.0.0.1:{PROXY_PORT}")))
    }

    /// Reads the traffic that is still in transit, stops the tap, and returns how the recording
    /// went. Call this after the agent has ended.
    pub async fn finish(self) -> TapInfo {
        self.agent_ended.cancel();
        let report = match self.recording_task.await {
            Ok(report) => report,
            Err(_) => TapErrorReport {
                error: Some("the recorder crashed, which is a bug in beacon-sandbox".to_owned()),
                ..TapErrorReport::default()
            },
        };
        TapInfo {
            state: Some(TapState::On),
            method: Some(self.method),
            error: report.error,
            refused: report.refused_addresses.into_iter().collect(),
            ..TapInfo::default()
        }
    }
}

/// Decodes exports from captured packets, until the agent has ended and the capture is drained.
async fn record_from_packets(
    mut packets: GuestByteStream,
    agent_ended: CancellationToken,
    on_export: impl Fn(OtlpExport),
) -> TapErrorReport {
    let mut reassembler = TcpReassembler::default();
    let capture_input = packets.writer();

    let read_packets = async {
        while let Some(packet) = packets.next_chunk().await? {
            reassembler.add_packet(&packet, &on_export);
        }
        Ok(())
    };
    // Closing the capture's input tells the guest to end the stream of packets.
    let stop_capture = async {
        agent_ended.cancelled().await;
        capture_input.send_eof().await
    };
    let capture_result = tokio::try_join!(read_packets, stop_capture);

    let mut report = reassembler.finish();
    if let Err(error) = capture_result {
        report.error = Some(error.what);
    }
    report
}
