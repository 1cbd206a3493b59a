//! Conformance checks of forwarding TCP connections between the host and a guest's loopback. Each
//! public function is one check, and returns an error if the provider fails it.

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::harness::{ensure, ensure_equal, pseudo_random_bytes};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::guest::provider::{GuestConnection, GuestProxyListener};

const SERVER_PORT: u16 = 18080;
const PROXY_PORT: u16 = 18081;
/// A port in the guest on which nothing listens.
const UNBOUND_PORT: u16 = 18082;

/// Turns the `None` of a listener whose guest is gone into an error.
fn require_connection<T>(connection: Option<T>) -> Result<T> {
    connection.ok_or_else(|| UserError::new("no connection arrived"))
}

/// Sends `data` and closes the sending direction. Returns all that the peer sends until it closes.
async fn exchange(stream: DuplexStream, data: &[u8]) -> Result<Vec<u8>> {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let send = async {
        let write_result = writer.write_all(data).await;
        let shutdown_result = writer.shutdown().await;
        write_result.and(shutdown_result)
    };
    let mut received = Vec::new();
    tokio::try_join!(send, reader.read_to_end(&mut received)).context("a connection broke")?;
    Ok(received)
}

/// Sends `data` to a port in the guest by way of the proxy. Returns the whole reply, which starts
/// with the proxy's status line.
async fn send_through_proxy(guest: &GuestConnection, port: u16, data: &str) -> Result<String> {
    let request = format!("CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\n{data}");
    let connection = guest.connect_to_port(PROXY_PORT).await?;
    let reply = exchange(connection, request.as_bytes()).await?;
    Ok(String::from_utf8_lossy(&reply).into_owned())
}

/// Reads the proxy's copy of what its next client sent. Returns the chunks of the copy, the first
/// of which is the target's address, and whether nothing was listening at that address.
async fn read_next_copy(proxy: &mut GuestProxyListener) -> Result<(Vec<String>, bool)> {
    let mut copy = require_connection(proxy.accept().await)?;
    let mut chunks = Vec::new();
    while let Some(chunk) = copy.next_chunk().await? {
        chunks.push(String::from_utf8_lossy(&chunk).into_owned());
    }
    Ok((chunks, copy.is_source_missing()))
}

/// Checks that the host can both listen on and connect to a port in the guest, and that data passes
/// unchanged in both directions.
pub async fn ports_are_carried_both_ways(guest: &GuestConnection) -> Result<()> {
    let is_refused = guest.connect_to_port(UNBOUND_PORT).await.is_err();
    ensure(is_refused, "an unbound port refuses")?;

    let mut listener = guest.listen(SERVER_PORT).await?;
    let has_second_bind_failed = guest.listen(SERVER_PORT).await.is_err();
    ensure(has_second_bind_failed, "a port is bound once")?;

    let request = pseudo_random_bytes(1 << 20);
    let reply = pseudo_random_bytes(700_001);
    // The second round shows that the listener outlives its first connection.
    for _ in 0..2 {
        let client = guest.connect_to_port(SERVER_PORT).await?;
        let server = require_connection(listener.accept().await)?;
        let (client_received, server_received) =
            tokio::try_join!(exchange(client, &request), exchange(server, &reply))?;
        ensure(
            client_received == reply && server_received == request,
            "both directions arrive unchanged",
        )?;
    }
    Ok(())
}

/// Checks the guest's proxy. The tap (which records an agent's telemetry) falls back on it when
/// packets cannot be captured. The proxy must pass traffic on, copy it to the host, and refuse a
/// target on which nothing listens.
pub async fn the_tap_copies_and_refuses(guest: &GuestConnection) -> Result<()> {
    let mut listener = guest.listen(SERVER_PORT).await?;
    let mut proxy = guest.start_proxy(PROXY_PORT).await?;

    let client = send_through_proxy(guest, SERVER_PORT, "ping");
    let server = async {
        let connection = require_connection(listener.accept().await)?;
        exchange(connection, b"pong").await
    };
    let (reply, request) = tokio::try_join!(client, server)?;
    ensure_equal("what the server got", request, b"ping")?;
    ensure_equal("what the client got", reply, "HTTP/1.1 200 OK\r\n\r\npong")?;
    let copy = read_next_copy(&mut proxy).await?;
    let expected_chunks = vec![format!("127.0.0.1:{SERVER_PORT}"), "ping".into()];
    ensure_equal("the copy", copy, (expected_chunks, false))?;

    let reply = send_through_proxy(guest, UNBOUND_PORT, "").await?;
    let bad_gateway = "HTTP/1.1 502 Bad Gateway\r\n\r\n";
    ensure_equal("a dead port's reply", reply, bad_gateway)?;
    let copy = read_next_copy(&mut proxy).await?;
    let expected_chunks = vec![format!("127.0.0.1:{UNBOUND_PORT}")];
    ensure_equal("a dead port's copy", copy, (expected_chunks, true))
}
