//! A TCP relay that delays every byte, as distance does, without limiting throughput.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Instant;

pub async fn serve(listener: TcpListener, upstream: SocketAddr, round_trip: Duration) {
    while let Ok((client, _)) = listener.accept().await {
        tokio::spawn(async move {
            // TCP's own handshake, which loopback has finished at once.
            tokio::time::sleep(round_trip).await;
            let server = TcpStream::connect(upstream).await?;
            client.set_nodelay(true).and(server.set_nodelay(true))?;
            let ((from_client, to_client), (from_server, to_server)) =
                (client.into_split(), server.into_split());
            tokio::try_join!(
                carry(from_client, to_server, round_trip / 2),
                carry(from_server, to_client, round_trip / 2)
            )
        });
    }
}

async fn carry(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    delay: Duration,
) -> std::io::Result<()> {
    let (sender, mut in_flight) = tokio::sync::mpsc::unbounded_channel();
    let receive = async move {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            let _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
        Ok(())
    };
    let deliver = async {
        while let Some((due, data)) = in_flight.recv().await {
            tokio::time::sleep_until(due).await;
            to.write_all(&data).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(receive, deliver).map(drop)
}
