//! Carrying loopback ports in and out.

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::harness::{ensure, ensure_equal, pseudo_random_bytes};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::guest::provider::{Guest, GuestByteStream};

const SERVER: u16 = 18080;
const PROXY: u16 = 18081;
const UNBOUND: u16 = 18082;

fn accepted<T>(connection: Option<T>) -> Result<T> {
    connection.ok_or_else(|| UserError::new("no connection arrived"))
}

/// Sends, closes its own half, and reads to the other's end.
async fn exchange(stream: DuplexStream, data: &[u8]) -> Result<Vec<u8>> {
    let (mut read, mut write) = tokio::io::split(stream);
    let mut received = Vec::new();
    let send = async { write.write_all(data).await.and(write.shutdown().await) };
    tokio::try_join!(send, read.read_to_end(&mut received)).context("a connection broke")?;
    Ok(received)
}

async fn pieces(mut feed: GuestByteStream) -> Result<(Vec<String>, bool)> {
    let mut pieces = Vec::new();
    while let Some(piece) = feed.next_chunk().await? {
        pieces.push(String::from_utf8_lossy(&piece).into_owned());
    }
    Ok((pieces, feed.is_source_missing()))
}

pub async fn ports_are_carried_both_ways(guest: &Guest) -> Result<()> {
    ensure(
        guest.connect_to_port(UNBOUND).await.is_err(),
        "an unbound port refuses",
    )?;
    let mut listener = guest.listen(SERVER).await?;
    ensure(guest.listen(SERVER).await.is_err(), "a port is bound once")?;
    let (request, reply) = (pseudo_random_bytes(1 << 20), pseudo_random_bytes(700_001));
    for _ in 0..2 {
        let (client, server) = (
            guest.connect_to_port(SERVER).await?,
            accepted(listener.accept().await)?,
        );
        let (at_client, at_server) =
            tokio::try_join!(exchange(client, &request), exchange(server, &reply))?;
        ensure(
            at_client == reply && at_server == request,
            "both directions arrive unchanged",
        )?;
    }
    Ok(())
}

pub async fn the_tap_copies_and_refuses(guest: &Guest) -> Result<()> {
    let (mut listener, mut tap) = (guest.listen(SERVER).await?, guest.start_proxy(PROXY).await?);
    let through_proxy = async |port: u16, data: &str| {
        let request = format!("CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\n{data}");
        let reply = exchange(guest.connect_to_port(PROXY).await?, request.as_bytes()).await?;
        Ok::<_, UserError>(String::from_utf8_lossy(&reply).into_owned())
    };
    let serve = async { exchange(accepted(listener.accept().await)?, b"pong").await };
    let (reply, request) = tokio::try_join!(through_proxy(SERVER, "ping"), serve)?;
    ensure_equal("what the server got", request, b"ping")?;
    ensure_equal("what the client got", reply, "HTTP/1.1 200 OK\r\n\r\npong")?;
    let copy = pieces(accepted(tap.accept().await)?).await?;
    ensure_equal(
        "the copy",
        copy,
        (vec![format!("127.0.0.1:{SERVER}"), "ping".into()], false),
    )?;

    ensure_equal(
        "a dead port's reply",
        through_proxy(UNBOUND, "").await?,
        "HTTP/1.1 502 Bad Gateway\r\n\r\n",
    )?;
    ensure_equal(
        "a dead port's copy",
        pieces(accepted(tap.accept().await)?).await?,
        (vec![format!("127.0.0.1:{UNBOUND}")], true),
    )
}
