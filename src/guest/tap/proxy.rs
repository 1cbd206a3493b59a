//! Records an agent's telemetry through a gRPC proxy, in a guest that does not allow packet
//! capture.
//!
//! The proxy is part of `relay.py`, our script in the guest. For each connection, it sends the host
//! the target address and then a copy of everything that the client writes.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::grpc::GrpcExportDecoder;
use super::report::TapErrorReport;
use crate::base::error::Result;
use crate::format::record::otlp::OtlpExport;
use crate::guest::provider::{GuestByteStream, GuestProxyListener};

/// How long to keep reading a connection after the agent has ended. A connection normally closes
/// with the agent, but one that a child process inherited may stay open.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// How a proxied connection ended, if its content could be decoded.
enum ProxiedConnectionEnd {
    Finished,
    /// Nothing was listening at the address that the client asked for.
    Refused {
        target: String,
    },
}

/// Calls `on_export` for each OpenTelemetry export request that passes through the proxy, until the
/// agent has ended and its connections have closed.
pub async fn record_exports(
    mut proxy: GuestProxyListener,
    agent_ended: &CancellationToken,
    on_export: impl Fn(OtlpExport),
) -> TapErrorReport {
    let mut report = TapErrorReport::default();
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(stream) = proxy.accept() => {
                connections.push(record_connection(stream, agent_ended, &on_export));
            }
            Some(result) = connections.next() => add_to_report(&mut report, result),
            () = agent_ended.cancelled() => break,
        }
    }

    // Some connections may have arrived just before the agent ended.
    while let Some(stream) = proxy.try_accept() {
        connections.push(record_connection(stream, agent_ended, &on_export));
    }
    while let Some(result) = connections.next().await {
        add_to_report(&mut report, result);
    }
    report
}

fn add_to_report(report: &mut TapErrorReport, result: Result<ProxiedConnectionEnd>) {
    match result {
        Ok(ProxiedConnectionEnd::Finished) => {}
        Ok(ProxiedConnectionEnd::Refused { target }) => {
            report.refused_addresses.insert(target);
        }
        Err(error) => report.error = Some(error.what),
    }
}

/// Decodes the exports of one connection, until it closes or [`CLOSE_TIMEOUT`] runs out.
async fn record_connection(
    mut stream: GuestByteStream,
    agent_ended: &CancellationToken,
    on_export: &impl Fn(OtlpExport),
) -> Result<ProxiedConnectionEnd> {
    let Some(first_chunk) = stream.next_chunk().await? else {
        return Ok(ProxiedConnectionEnd::Finished);
    };
    let target = String::from_utf8_lossy(&first_chunk).into_owned();

    let mut decoder = GrpcExportDecoder::new();
    let read_to_end = async {
        while let Some(bytes) = stream.next_chunk().await? {
            decoder.feed(&bytes, on_export)?;
        }
        Ok(())
    };
    let deadline = async {
        agent_ended.cancelled().await;
        tokio::time::sleep(CLOSE_TIMEOUT).await;
    };
    let read_result: Result<()> = tokio::select! {
        result = read_to_end => result,
        () = deadline => Ok(()),
    };
    if let Err(error) = read_result.and_then(|()| decoder.finish()) {
        return Err(error.with_context(format!("cannot read what was sent to {target}")));
    }

    // For a proxied connection, this means that nothing was listening at `target`.
    if stream.is_source_missing() {
        Ok(ProxiedConnectionEnd::Refused { target })
    } else {
        Ok(ProxiedConnectionEnd::Finished)
    }
}
