//! Starting the tap in a guest, and ending it.

use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::packets::Connections;
use super::proxy;
use super::report::Report;
use crate::base::problem::Result;
use crate::format::record::otlp::Export;
use crate::guest::provider::{Feed, Guest};
use crate::store::meta::{TapInfo, TapMethod, TapState};

const PROXY_PORT: u16 = 24802;

/// A tap that is listening. Dropping it stops it.
pub struct Tap {
    method: TapMethod,
    agent_ended: CancellationToken,
    task: AbortOnDropHandle<Report>,
}

impl Tap {
    /// `export` gets each export as it is seen. The model's traffic is left out.
    pub async fn start(
        guest: &Guest,
        model_port: u16,
        export: impl Fn(Export) + Send + Sync + 'static,
    ) -> Result<Self> {
        let agent_ended = CancellationToken::new();
        let ended = agent_ended.clone();
        let (method, task) = match guest.capture_packets(model_port).await? {
            Some(packets) => (
                TapMethod::Packets,
                tokio::spawn(read_packets(packets, ended, export)),
            ),
            None => {
                let proxy = guest.proxy(PROXY_PORT).await?;
                (
                    TapMethod::Proxy,
                    tokio::spawn(async move { proxy::record(proxy, &ended, export).await }),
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
    pub fn variable(&self) -> Option<(&'static str, String)> {
        (self.method == TapMethod::Proxy)
            .then(|| ("grpc_proxy", format!("http://127.0.0.1:{PROXY_PORT}")))
    }

    /// Reads what is still on its way, once the agent has ended.
    pub async fn finish(self) -> TapInfo {
        self.agent_ended.cancel();
        let crashed = |_| Report {
            error: Some("it crashed, which is a bug".to_owned()),
            ..Report::default()
        };
        let Report { refused, error } = self.task.await.unwrap_or_else(crashed);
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
    mut packets: Feed,
    agent_ended: CancellationToken,
    export: impl Fn(Export),
) -> Report {
    let (mut connections, input) = (Connections::default(), packets.input());
    let reading = async {
        while let Some(packet) = packets.next().await? {
            connections.add(&packet, &export);
        }
        Ok(())
    };
    let stopping = async {
        agent_ended.cancelled().await;
        input.finish().await
    };
    let failure = tokio::try_join!(reading, stopping).err();
    let report = connections.finish();
    Report {
        error: failure.map(|problem| problem.what).or(report.error),
        ..report
    }
}
