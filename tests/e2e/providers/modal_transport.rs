//! TLS and proxies, through the binary, which reads their settings from its environment.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tonic::transport::Identity;

use super::rig::{Outcome, Rig, Stop, Target};
use super::{finish, named};

/// Reserved, so only our proxy knows where it is.
const DISTANT_NAME: &str = "modal.invalid";

pub fn trials() -> Vec<Trial> {
    named![Target::Modal; a_guest_runs_over_tls(), a_proxy_is_used_and_a_plain_router_refused()]
}

/// Serves the stand-in over TLS too. Returns where, and the certificate to trust.
async fn serve_tls(rig: &Rig) -> Outcome<(SocketAddr, PathBuf)> {
    let mut openssl = Command::new("openssl");
    openssl.args(
        "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -keyout key -out cert".split(' '),
    );
    openssl.args(["-addext", "basicConstraints=critical,CA:FALSE", "-addext"]);
    openssl
        .arg(format!("subjectAltName=IP:127.0.0.1,DNS:{DISTANT_NAME}"))
        .current_dir(rig.folder.path());
    let made = openssl
        .output()
        .await
        .map_err(|error| Stop::Skipped(format!("cannot run openssl: {error}")))?;
    assert!(made.status.success(), "{made:?}");
    let [cert, key] = ["cert", "key"].map(|name| rig.folder.path().join(name));
    let identity = Identity::from_pem(std::fs::read(&cert)?, std::fs::read(key)?);
    Ok((rig.stand_in().serve_grpc(Some(identity)).await, cert))
}

fn conformance(rig: &Rig, server: &str, trusted: &Path) -> Outcome<Command> {
    let mut command = rig.command("conformance")?;
    command
        .arg("output_is_live")
        .env("MODAL_SERVER_URL", server)
        .env("MODAL_EXTRA_CA_CERT_FILE", trusted);
    Ok(command)
}

async fn a_guest_runs_over_tls() -> Outcome {
    let (rig, _) = Rig::with_spec(Target::Modal).await?;
    let (address, cert) = serve_tls(&rig).await?;
    let server = format!("https://{address}");
    let (code, said) =
        finish(conformance(&rig, &server, &cert)?.env_remove("MODAL_EXTRA_CA_CERT_FILE")).await?;
    assert!(
        code == 1 && said.contains("certificate") && said.contains("MODAL_EXTRA_CA_CERT_FILE"),
        "{said}"
    );
    assert!(
        rig.stand_in().ledger().calls.is_empty(),
        "an unknown server is sent no token"
    );

    rig.stand_in().ledger().router_url = Some(server.clone());
    let (code, said) = finish(&mut conformance(&rig, &server, &cert)?).await?;
    assert!(code == 0 && said.contains("1 passed"), "{said}");
    Ok(())
}

/// Takes one CONNECT, and returns its head.
async fn proxy(listener: TcpListener, upstream: SocketAddr) -> std::io::Result<String> {
    let (mut client, mut head) = (BufReader::new(listener.accept().await?.0), String::new());
    while client.read_line(&mut head).await? > 2 {}
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let _ =
        tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(upstream).await?).await;
    Ok(head)
}

async fn a_proxy_is_used_and_a_plain_router_refused() -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    // So that there is nothing left to upload.
    rig.subject.start_guest(&spec).await?.destroy().await?;
    let ((address, cert), listener) = (
        serve_tls(&rig).await?,
        TcpListener::bind("127.0.0.1:0").await?,
    );
    let mut command = conformance(&rig, &format!("https://{DISTANT_NAME}"), &cert)?;
    command.env(
        "HTTPS_PROXY",
        format!("http://me:pw@{}", listener.local_addr()?),
    );
    let (head, ran) = tokio::join!(proxy(listener, address), finish(&mut command));
    let (head, (code, said)) = (head?, ran?);
    assert!(
        head.starts_with(&format!("CONNECT {DISTANT_NAME}:443 "))
            && head.contains("Basic bWU6cHc="),
        "{head}"
    );
    assert!(
        code == 1 && said.contains("running commands that is not https"),
        "{said}"
    );
    assert_eq!(rig.stand_in().sandboxes_up(), 0);
    Ok(())
}
