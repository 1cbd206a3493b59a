//! Starting the tap in a guest, and ending it.

use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::proxy;
use super::report::TapErrorReport;
use super::tcp_reassembly::TcpReassembler;
use crate::base::error::Result;
use crate::format::record::otlp::OtlpExport;
use crate::guest::provider::{Guest, GuestByteStream};
use crate::store::meta::{TapInfo, TapMethod, TapState};

const PROXY_PORT: u16 = 24802;

/// A tap that is listening. Dropping it stops it.
pub struct TelemetryTap {
    method: TapMethod,
    agent_ended: CancellationToken,
    task: AbortOnDropHandle<TapErrorReport>,
}

impl TelemetryTap {
    /// `export` gets each export as it is seen. The model's traffic is left out.
    pub async fn start(
        guest: &Guest,
        model_port: u16,
        export: impl Fn(OtlpExport) + Send + Sync + 'static,
    ) -> Result<Self> {
        let agent_ended = CancellationToken::new();
        let ended = agent_ended.clone();
        let (method, task) = match guest.capture_packets(model_port).await? {
            Some(packets) => (
                TapMethod::Packets,
                tokio::spawn(read_packets(packets, ended, export)),
            ),
            None => {
                let proxy = guest.start_proxy(PROXY_PORT).await?;
                (
                    TapMethod::Proxy,
                    tokio::spawn(async move { proxy::record_exports(proxy, &ended, export).await }),
                )
            }
        };
        tracing::debug!(%method, "the tap is listening");
        Ok(Self {
            method,
            agent_ended,
            task: AbortOnDropHandle::new(task),
        })
    }

    /// The variable that sends a gRPC client through the proxy, if there is one.
    pub fn proxy_env_var(&self) -> Option<(&'static str, String)> {
        (self.method == TapMethod::Proxy)
            .then(|| ("grpc_proxy", format!("http://127.0.0.1:{PROXY_PORT}")))
    }

    /// Reads what is still on its way, once the agent has ended.
    pub async fn finish(self) -> TapInfo {
        self.agent_ended.cancel();
        let crashed = |_| TapErrorReport {
            error: Some("it crashed, which is a bug".to_owned()),
            ..TapErrorReport::default()
        };
        let TapErrorReport {
            refused_addresses: refused,
            error,
        } = self.task.await.unwrap_or_else(crashed);
        let refused = refused.into_iter().collect();
        TapInfo {
            state: Some(TapState::On),
            method: Some(self.method),
            error,
            refused,
            ..TapInfo::default()
        }
    }
}

async fn read_packets(
    mut packets: GuestByteStream,
    agent_ended: CancellationToken,
    export: impl Fn(OtlpExport),
) -> TapErrorReport {
    let (mut connections, input) = (TcpReassembler::default(), packets.writer());
    let reading = async {
        while let Some(packet) = packets.next_chunk().await? {
            connections.add_packet(&packet, &export);
        }
        Ok(())
    };
    let stopping = async {
        agent_ended.cancelled().await;
        input.send_eof().await
    };
    let failure = tokio::try_join!(reading, stopping).err();
    let report = connections.finish();
    TapErrorReport {
        error: failure.map(|problem| problem.what).or(report.error),
        ..report
    }
}
