//! Opens gRPC connections to Modal, and makes single attempts at calls over them. Credentials and
//! the retrying of calls are left to the callers.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use hyper::http::uri::{PathAndQuery, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Url;
use tonic::client::Grpc;
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Extensions, Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;

use super::proto::{AuthTokenGet, Rpc};
use super::settings::{ModalSettings, is_loopback};
use crate::base::error::{ErrorContext, Result, UserError};

/// How long one attempt to connect to one URL may take.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an attempt to connect runs alone before the next URL is tried alongside it.
const FALLBACK_DELAY: Duration = Duration::from_secs(3);
/// The wait after the first failure to connect, which doubles after each further one.
const INITIAL_RECONNECT_DELAY: Duration = Duration::from_millis(100);
const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(5);
/// How long one attempt at a unary call may take.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// The timeout for fetching Modal's short-lived auth token. It is shorter, because every call about
/// a sandbox has to wait for that token.
const AUTH_TOKEN_CALL_TIMEOUT: Duration = Duration::from_secs(5);
const HTTP2_WINDOW_BYTES: u32 = 64 << 20;
const MAX_REPLY_BYTES: usize = 100 << 20;

/// An open gRPC channel to one of Modal's servers.
#[derive(Clone)]
pub struct ModalGrpcConnection {
    channel: Channel,
    /// The host name of the URL that was connected to.
    pub host: String,
}

impl ModalGrpcConnection {
    /// Connects to the first of `urls` that answers, and keeps trying for up to `retry_period`.
    /// Each URL gets a head start on the next, unless it fails sooner.
    pub async fn open(
        urls: &[Url],
        settings: &ModalSettings,
        retry_period: Duration,
    ) -> Result<Self> {
        let mut endpoints = Vec::new();
        for url in urls {
            endpoints.push(configure_endpoint(url, settings)?);
        }

        let started_at = Instant::now();
        let mut delay = INITIAL_RECONNECT_DELAY;
        loop {
            let race = std::iter::zip(urls, &endpoints)
                .map(|(url, endpoint)| Self::connect(url, endpoint, settings).boxed())
                .reduce(|preferred, fallback| race_with_head_start(preferred, fallback).boxed())
                .ok_or_else(|| UserError::new("no address is set for Modal's server"))?;
            let error = match race.await {
                Ok(connection) => return Ok(connection),
                Err(error) => error,
            };

            // An untrusted certificate will still be untrusted later, so it is not retried.
            if error.what.contains("certificate") {
                let fix =
                    "if a proxy inspects TLS here, set MODAL_EXTRA_CA_CERT_FILE to its certificate";
                return Err(error.with_fix(fix));
            }
            if started_at.elapsed() + delay >= retry_period {
                return Err(error.with_fix("check your network and HTTPS_PROXY"));
            }
            tokio::time::sleep(delay).await;
            delay = (delay * 2).min(MAX_RECONNECT_DELAY);
        }
    }

    /// Makes one attempt to connect to one URL, through a proxy if one applies.
    async fn connect(url: &Url, endpoint: &Endpoint, settings: &ModalSettings) -> Result<Self> {
        let channel = if settings.use_proxy
            && !is_loopback(url)
            && let Some(tunnel) = find_proxy_tunnel(endpoint.uri())
        {
            endpoint.connect_with_connector(tunnel).await
        } else {
            endpoint.connect().await
        };
        Ok(Self {
            channel: channel.context(format!("cannot reach Modal at {url}"))?,
            host: url.host_str().unwrap_or_default().to_owned(),
        })
    }

    /// Makes one attempt at a call that has a single reply. A timeout is `DeadlineExceeded`.
    pub async fn call_unary<R: Rpc>(
        &self,
        message: R::Request,
        headers: MetadataMap,
    ) -> Result<Response<R::Reply>, Status> {
        let request = Request::from_parts(headers, Extensions::new(), message);
        let path = PathAndQuery::from_static(R::PATH);
        let call = async {
            let mut client = self.wait_until_ready().await?;
            client.unary(request, path, ProstCodec::default()).await
        };

        let timeout = if R::PATH == AuthTokenGet::PATH {
            AUTH_TOKEN_CALL_TIMEOUT
        } else {
            CALL_TIMEOUT
        };
        match tokio::time::timeout(timeout, call).await {
            Ok(result) => result,
            Err(_) => Err(Status::deadline_exceeded("no answer in time")),
        }
    }

    /// Makes one attempt at a call that streams its replies. No timeout applies.
    pub async fn call_streaming<R: Rpc>(
        &self,
        message: R::Request,
        headers: MetadataMap,
    ) -> Result<Streaming<R::Reply>, Status> {
        let request = Request::from_parts(headers, Extensions::new(), message);
        let path = PathAndQuery::from_static(R::PATH);
        let mut client = self.wait_until_ready().await?;
        let response = client.server_streaming(request, path, ProstCodec::default());
        Ok(response.await?.into_inner())
    }

    /// Waits until the channel can take another request, and returns a client to send it with.
    async fn wait_until_ready(&self) -> Result<Grpc<Channel>, Status> {
        let mut client = Grpc::new(self.channel.clone()).max_decoding_message_size(MAX_REPLY_BYTES);
        if let Err(error) = client.ready().await {
            return Err(Status::unavailable(UserError::from_error(&error).what));
        }
        Ok(client)
    }
}

/// Returns the HTTP/2 and TLS settings for connecting to `url`.
fn configure_endpoint(url: &Url, settings: &ModalSettings) -> Result<Endpoint> {
    let endpoint = Endpoint::from_shared(url.to_string())
        .context(format!("cannot use {url}"))?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(Duration::from_secs(30))
        .keep_alive_timeout(Duration::from_secs(10))
        .initial_stream_window_size(HTTP2_WINDOW_BYTES)
        .initial_connection_window_size(HTTP2_WINDOW_BYTES);
    if url.scheme() != "https" {
        return Ok(endpoint);
    }

    let mut tls = ClientTlsConfig::new().with_native_roots();
    if let Some(path) = &settings.extra_ca_file {
        let pem = std::fs::read(path)
            .context(format!("cannot read extra_ca_cert_file {}", path.display()))?;
        tls = tls.ca_certificate(Certificate::from_pem(pem));
    }
    endpoint.tls_config(tls).context("cannot set up TLS")
}

/// Returns a connector that tunnels through the proxy which the environment names for `target`, or
/// `None` if it names none. gRPC needs a CONNECT tunnel even for plain HTTP.
fn find_proxy_tunnel(target: &Uri) -> Option<Tunnel<HttpConnector>> {
    let proxy = Matcher::from_env().intercept(target)?;
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let mut tunnel = Tunnel::new(proxy.uri().clone(), connector);
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Some(tunnel)
}

/// Returns the first success of two futures. `fallback` starts only when `preferred` has failed or
/// has run for [`FALLBACK_DELAY`]. If both fail, the error is that of `preferred`.
async fn race_with_head_start<T>(
    preferred: impl Future<Output = Result<T>>,
    fallback: impl Future<Output = Result<T>>,
) -> Result<T> {
    let mut preferred = pin!(preferred);
    let mut fallback = pin!(fallback);

    let preferred_result = match tokio::time::timeout(FALLBACK_DELAY, &mut preferred).await {
        Ok(result) => result,
        Err(_still_running) => tokio::select! {
            result = &mut preferred => result,
            fallback_result = &mut fallback => match fallback_result {
                Ok(value) => return Ok(value),
                Err(_) => return preferred.await,
            },
        },
    };
    match preferred_result {
        Ok(value) => Ok(value),
        Err(error) => fallback.await.or(Err(error)),
    }
}

/// Sets a request header, and marks it as sensitive if it holds a token. A value that is not valid
/// in a header is left out, and the server then refuses the call.
pub fn set_header(headers: &mut MetadataMap, name: &'static str, value: impl ToString) {
    if let Ok(mut value) = MetadataValue::try_from(value.to_string()) {
        value.set_sensitive(name.contains("token") || name == "authorization");
        headers.insert(name, value);
    }
}
