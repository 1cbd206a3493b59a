//! Listening through a gRPC proxy, in a guest that allows no packet capture.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::grpc::GrpcExportDecoder;
use super::report::TapErrorReport;
use crate::base::error::Result;
use crate::format::record::otlp::OtlpExport;
use crate::guest::provider::{GuestByteStream, GuestProxyListener};

/// A connection normally closes with the agent; one that a child process inherited may not.
const CLOSING: Duration = Duration::from_secs(2);

/// Gives the target if it refused the connection.
async fn overhear(
    mut feed: GuestByteStream,
    agent_ended: &CancellationToken,
    export: &impl Fn(OtlpExport),
) -> Result<Option<String>> {
    let Some(target) = feed.next_chunk().await? else {
        return Ok(None);
    };
    let target = String::from_utf8_lossy(&target).into_owned();
    let mut decoder = GrpcExportDecoder::new();
    let reading = async {
        while let Some(bytes) = feed.next_chunk().await? {
            decoder.feed(&bytes, export)?;
        }
        Ok(())
    };
    let lingering = async {
        agent_ended.cancelled().await;
        tokio::time::sleep(CLOSING).await;
    };
    let read: Result<()> = tokio::select! {
        read = reading => read,
        () = lingering => Ok(()),
    };
    read.and_then(|()| decoder.finish()).map_err(|problem| {
        problem.with_context(format!("cannot read what was sent to {target}"))
    })?;
    Ok(feed.is_source_missing().then_some(target))
}

/// Hands each export to `export`, until the agent has ended and its connections with it.
pub async fn record_exports(
    mut proxy: GuestProxyListener,
    agent_ended: &CancellationToken,
    export: impl Fn(OtlpExport),
) -> TapErrorReport {
    let (mut report, mut connections) = (TapErrorReport::default(), FuturesUnordered::new());
    let mut note = |outcome: Result<Option<String>>| match outcome {
        Ok(refused) => report.refused_addresses.extend(refused),
        Err(problem) => report.error = Some(problem.what),
    };
    loop {
        tokio::select! {
            Some(feed) = proxy.accept() => connections.push(overhear(feed, agent_ended, &export)),
            Some(outcome) = connections.next() => note(outcome),
            () = agent_ended.cancelled() => break,
        }
    }
    connections.extend(
        std::iter::from_fn(|| proxy.try_accept()).map(|feed| overhear(feed, agent_ended, &export)),
    );
    while let Some(outcome) = connections.next().await {
        note(outcome);
    }
    report
}
