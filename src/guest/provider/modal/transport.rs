//! gRPC connections, and single attempts at a call.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use hyper::http::uri::{PathAndQuery, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Url;
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Extensions, Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;

use super::proto::{AuthTokenGet, Rpc};
use super::settings::{ModalSettings, is_loopback};
use crate::base::error::{ErrorContext, Result, UserError};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const CALL_LIMIT: Duration = Duration::from_secs(60);
/// Every call about a sandbox waits behind this one.
const TOKEN_LIMIT: Duration = Duration::from_secs(5);
const FALLBACK_AFTER: Duration = Duration::from_secs(3);
const WINDOW: u32 = 64 << 20;
const LARGEST_MESSAGE: usize = 100 << 20;

/// A gRPC channel to one host.
#[derive(Clone)]
pub struct ModalGrpcConnection {
    channel: Channel,
    pub host: String,
}

fn endpoint(url: &Url, settings: &ModalSettings) -> Result<Endpoint> {
    let endpoint = Endpoint::from_shared(url.to_string())
        .context(format!("cannot use {url}"))?
        .connect_timeout(CONNECT_LIMIT)
        .http2_keep_alive_interval(Duration::from_secs(30))
        .keep_alive_timeout(Duration::from_secs(10))
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(WINDOW);
    if url.scheme() != "https" {
        return Ok(endpoint);
    }
    let mut tls = ClientTlsConfig::new().with_native_roots();
    if let Some(file) = &settings.extra_ca_file {
        let pem = std::fs::read(file)
            .context(format!("cannot read extra_ca_cert_file {}", file.display()))?;
        tls = tls.ca_certificate(Certificate::from_pem(pem));
    }
    endpoint.tls_config(tls).context("cannot set up TLS")
}

/// The proxy that the environment names for an address. gRPC needs a tunnel even for plain HTTP.
fn tunnel(to: &Uri) -> Option<Tunnel<HttpConnector>> {
    let proxy = Matcher::from_env().intercept(to)?;
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let tunnel = Tunnel::new(proxy.uri().clone(), connector);
    Some(match proxy.basic_auth() {
        Some(credentials) => tunnel.with_auth(credentials.clone()),
        None => tunnel,
    })
}

async fn dial(
    url: &Url,
    endpoint: &Endpoint,
    settings: &ModalSettings,
) -> Result<ModalGrpcConnection> {
    let channel = match tunnel(endpoint.uri()).filter(|_| settings.use_proxy && !is_loopback(url)) {
        Some(tunnel) => endpoint.connect_with_connector(tunnel).await,
        None => endpoint.connect().await,
    };
    Ok(ModalGrpcConnection {
        channel: channel.context(format!("cannot reach Modal at {url}"))?,
        host: url.host_str().unwrap_or_default().to_owned(),
    })
}

impl ModalGrpcConnection {
    /// The first address that answers. Each gets a head start on the next, unless it fails.
    pub async fn open(urls: &[Url], settings: &ModalSettings, patience: Duration) -> Result<Self> {
        let endpoints = urls
            .iter()
            .map(|url| endpoint(url, settings))
            .collect::<Result<Vec<_>>>()?;
        let (began, mut pause) = (Instant::now(), Duration::from_millis(100));
        loop {
            let dials = urls
                .iter()
                .zip(&endpoints)
                .map(|(url, endpoint)| dial(url, endpoint, settings).boxed());
            let race = dials.reduce(|first, second| with_fallback(first, second).boxed());
            match race
                .ok_or_else(|| UserError::new("Modal has no address"))?
                .await
            {
                // Waiting does not make a stranger trustworthy.
                Err(problem) if problem.what.contains("certificate") => {
                    return Err(
                        problem.with_fix("if a proxy inspects TLS here, set MODAL_EXTRA_CA_CERT_FILE to its certificate")
                    );
                }
                Err(_) if began.elapsed() + pause < patience => tokio::time::sleep(pause).await,
                result => {
                    return result
                        .map_err(|problem| problem.with_fix("check your network and HTTPS_PROXY"));
                }
            }
            pause = (pause * 2).min(Duration::from_secs(5));
        }
    }

    async fn ready(&self) -> Result<tonic::client::Grpc<Channel>, Status> {
        let mut grpc = tonic::client::Grpc::new(self.channel.clone())
            .max_decoding_message_size(LARGEST_MESSAGE);
        grpc.ready()
            .await
            .map_err(|error| Status::unavailable(UserError::from_error(&error).what))?;
        Ok(grpc)
    }

    pub async fn call_unary<R: Rpc>(
        &self,
        message: R::Request,
        headers: MetadataMap,
    ) -> Result<Response<R::Reply>, Status> {
        let request = Request::from_parts(headers, Extensions::new(), message);
        let call = async {
            self.ready()
                .await?
                .unary(
                    request,
                    PathAndQuery::from_static(R::PATH),
                    ProstCodec::default(),
                )
                .await
        };
        let limit = if R::PATH == AuthTokenGet::PATH {
            TOKEN_LIMIT
        } else {
            CALL_LIMIT
        };
        tokio::time::timeout(limit, call)
            .await
            .map_err(|_| Status::deadline_exceeded("no answer in time"))?
    }

    pub async fn call_streaming<R: Rpc>(
        &self,
        message: R::Request,
        headers: MetadataMap,
    ) -> Result<Streaming<R::Reply>, Status> {
        let (request, path) = (
            Request::from_parts(headers, Extensions::new(), message),
            PathAndQuery::from_static(R::PATH),
        );
        self.ready()
            .await?
            .server_streaming(request, path, ProstCodec::default())
            .await
            .map(Response::into_inner)
    }
}

async fn with_fallback<T>(
    first: impl Future<Output = Result<T>>,
    second: impl Future<Output = Result<T>>,
) -> Result<T> {
    let (mut first, mut second) = (std::pin::pin!(first), std::pin::pin!(second));
    if let Ok(early) = tokio::time::timeout(FALLBACK_AFTER, &mut first).await {
        return match early {
            Err(problem) => second.await.or(Err(problem)),
            connected => connected,
        };
    }
    tokio::select! {
        result = &mut first => if result.is_ok() { result } else { second.await.or(result) },
        result = &mut second => if result.is_ok() { result } else { first.await },
    }
}

/// A value that no header can hold is left out, and the server then refuses the call.
pub fn set_header(headers: &mut MetadataMap, name: &'static str, value: impl ToString) {
    if let Ok(mut value) = MetadataValue::try_from(value.to_string()) {
        value.set_sensitive(name.contains("token") || name == "authorization");
        headers.insert(name, value);
    }
}
