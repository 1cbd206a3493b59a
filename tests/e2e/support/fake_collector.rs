//! This test program, started under the name `beacon-otelcol`, is the fake Beacon's collector. Its
//! arguments are the log's path and a text; lines with that text are lost, or after a dot that field of each.

use std::io::Write;
use std::process::ExitCode;

use beacon_sandbox::internals::AgentName;
use beacon_sandbox::internals::reference::{ReferenceCollector, ReferenceEventConverter};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

fn damaged(line: &str, lost: Option<&str>) -> Option<String> {
    let Some(field) = lost.and_then(|lost| lost.strip_prefix('.')) else {
        return (!lost.is_some_and(|lost| line.contains(lost))).then(|| line.to_owned());
    };
    let mut event: serde_json::Map<String, serde_json::Value> =
        serde_json::from_str(line).expect("an event");
    event.shift_remove(field);
    serde_json::to_string(&event).ok()
}

fn append(lines: String) {
    let mut arguments = std::env::args().skip(1);
    let (path, lost) = (arguments.next().expect("a log"), arguments.next());
    let kept: String = lines
        .lines()
        .filter_map(|line| damaged(line, lost.as_deref()))
        .map(|line| line + "\n")
        .collect();
    std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .and_then(|mut log| log.write_all(kept.as_bytes()))
        .expect("a log");
}

async fn serve() -> std::io::Result<()> {
    let mut reload = signal(SignalKind::hangup())?;
    let hostname = std::fs::read_to_string("/proc/sys/kernel/hostname")?;
    let user = std::env::var("USER").unwrap_or_default();
    let collector = ReferenceCollector::new(
        ReferenceEventConverter::new(AgentName::default(), hostname.trim(), &user),
        append,
    );
    let http = axum::serve(
        TcpListener::bind("127.0.0.1:4318").await?,
        collector.clone().http_router(),
    );
    tokio::spawn(async { http.await });
    loop {
        let connections = futures_util::stream::unfold(
            TcpListener::bind("127.0.0.1:4317").await?,
            async |port| Some((port.accept().await.ok()?.0, port)),
        );
        tokio::select! {
            () = collector.clone().serve_grpc(connections) => return Ok(()),
            _ = reload.recv() => {}
        }
    }
}

pub fn run_if_collector() -> Option<ExitCode> {
    std::env::args()
        .next()
        .filter(|name| name.ends_with("/beacon-otelcol"))?;
    if std::env::args().any(|argument| argument == "--help") {
        return Some(ExitCode::SUCCESS);
    }
    tokio::runtime::Runtime::new()
        .and_then(|runtime| runtime.block_on(serve()))
        .expect("a collector");
    Some(ExitCode::SUCCESS)
}
