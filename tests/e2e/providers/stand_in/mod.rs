//! A loopback stand-in for Modal. Its sandboxes are `native` guests, so commands really run. It
//! builds nothing: a sandbox gets the files that were uploaded for its image's layers.

mod account;
mod execs;
mod faults;
mod images;
mod latency;
mod sandboxes;
mod storage;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use beacon_sandbox::internals::AppDirectories;
use beacon_sandbox::internals::provider::modal::proto::*;
use beacon_sandbox::internals::provider::{self, Provider, ProviderKind};
pub use faults::Fault;
use futures_util::stream::BoxStream;
use hyper::http;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use tonic::body::Body;
use tonic::metadata::MetadataMap;
use tonic::transport::server::{Server, TcpIncoming};
use tonic::transport::{Identity, ServerTlsConfig};
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

pub const TOKEN_ID: &str = "ak-stand-in";
pub const TOKEN_SECRET: &str = "as-stand-in";
/// The one secret there is, and the key in it.
pub const SECRET: (&str, &str) = ("anthropic", "sk-ant-made-up-for-the-stand-in");

type Reply<T> = Result<T, Status>;
type Replies<T> = BoxStream<'static, Reply<T>>;

#[derive(Clone)]
pub struct Call {
    pub path: &'static str,
    pub headers: MetadataMap,
}

/// What was asked of the stand-in, and how it behaves.
#[derive(Default)]
pub struct Ledger {
    pub calls: Vec<Call>,
    pub uploaded_bytes: usize,
    /// The layers that were not cached.
    pub built: Vec<Image>,
    pub definitions: Vec<Sandbox>,
    /// Blobs are asked for in parts of this length.
    pub part_length: Option<usize>,
    /// So many uploads to storage arrive damaged.
    pub damaged_uploads: usize,
    /// A new sandbox has no task until it has been asked for this often.
    pub queueing: usize,
    /// In place of the stand-in's own.
    pub router_url: Option<String>,
    faults: faults::Plan,
    /// Tokens of an earlier generation have expired.
    auth_generation: usize,
    router_generation: usize,
    images: images::Store,
    blobs: storage::Blobs,
    sandboxes: Vec<Arc<sandboxes::Running>>,
}

pub struct StandIn {
    pub url: String,
    storage_url: String,
    pub native: Arc<dyn Provider>,
    folder: tempfile::TempDir,
    ledger: Mutex<Ledger>,
    streams_cut: tokio::sync::Notify,
    servers: Mutex<Vec<AbortOnDropHandle<()>>>,
}

async fn bind() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0")
        .await
        .expect("a loopback port");
    let address = listener.local_addr().expect("its address");
    (listener, address)
}

impl StandIn {
    /// `latency` is added to every round trip.
    pub async fn start(latency: Duration) -> Result<Arc<Self>, String> {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let places = AppDirectories {
            data: folder.path().into(),
            ..AppDirectories::discover().expect("a home")
        };
        let native = provider::open_provider(ProviderKind::Native, None, &places)
            .await
            .map_err(|problem| problem.what)?;
        let ((front, front_address), (storage, storage_address)) = (bind().await, bind().await);
        let stand_in = Arc::new(Self {
            url: format!("http://{front_address}"),
            storage_url: format!("http://{storage_address}"),
            native,
            folder,
            ledger: Mutex::default(),
            streams_cut: tokio::sync::Notify::new(),
            servers: Mutex::default(),
        });
        stand_in.host(axum::serve(storage, storage::routes(stand_in.clone())).into_future());
        stand_in.host(latency::serve(
            front,
            stand_in.serve_grpc(None).await,
            latency,
        ));
        Ok(stand_in)
    }

    fn host(&self, server: impl Future + Send + 'static) {
        let task = tokio::spawn(async { drop(server.await) });
        self.servers
            .lock()
            .expect("a lock")
            .push(AbortOnDropHandle::new(task));
    }

    /// Both services on a new port; with an identity, over TLS.
    pub async fn serve_grpc(self: &Arc<Self>, identity: Option<Identity>) -> SocketAddr {
        let ((listener, address), served, mut server) =
            (bind().await, self.clone(), Server::builder());
        if let Some(identity) = identity {
            server = server
                .tls_config(ServerTlsConfig::new().identity(identity))
                .expect("a usable identity");
        }
        let service = tower::service_fn(move |request| served.clone().route(request));
        self.host(server.serve_with_incoming(
            service,
            TcpIncoming::from(listener).with_nodelay(Some(true)),
        ));
        address
    }

    /// The servers hold on to it until then.
    pub fn stop_listening(&self) {
        self.servers.lock().expect("a lock").clear();
    }

    /// All that a client needs in its environment. The config file does not exist.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("MODAL_SERVER_URL", self.url.clone()),
            ("MODAL_TOKEN_ID", TOKEN_ID.into()),
            ("MODAL_TOKEN_SECRET", TOKEN_SECRET.into()),
            (
                "MODAL_CONFIG_PATH",
                self.folder.path().join("absent.toml").display().to_string(),
            ),
        ]
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no handler panicked")
    }

    pub fn calls<R: Rpc>(&self, _: R) -> Vec<Call> {
        self.ledger()
            .calls
            .iter()
            .filter(|call| call.path == R::PATH)
            .cloned()
            .collect()
    }

    async fn route(
        self: Arc<Self>,
        request: http::Request<Body>,
    ) -> Result<http::Response<Body>, Infallible> {
        macro_rules! routes {
            ($($kind:ident $rpc:ident => $handler:path,)*) => {
                match request.uri().path() {
                    $($rpc::PATH => self.$kind::<$rpc, _>(request, $handler).await,)*
                    path => Status::unimplemented(path).into_http(),
                }
            };
        }
        Ok(routes! {
            unary ClientHello => account::hello,
            unary AuthTokenGet => account::auth_token,
            unary AppGetOrCreate => account::app,
            unary EnvironmentGetOrCreate => account::environment,
            unary SecretGetOrCreate => account::secret,
            unary BlobCreate => storage::create,
            unary MountBatchedCheckExistence => images::missing_files,
            unary MountPutFile => images::put_file,
            unary MountGetOrCreate => images::mount,
            unary ImageGetOrCreate => images::layer,
            stream ImageJoinStreaming => images::join,
            unary SandboxCreateV2 => sandboxes::create,
            unary SandboxGetTaskIdV2 => sandboxes::task_id,
            unary SandboxGetCommandRouterAccess => sandboxes::router_access,
            unary SandboxListPage => sandboxes::list,
            unary SandboxTagsSetV2 => sandboxes::set_tags,
            unary SandboxTerminateV2 => sandboxes::terminate,
            unary SandboxWaitV2 => sandboxes::wait,
            unary TaskExecStart => execs::start,
            unary TaskExecStdinWrite => execs::write,
            stream TaskExecStdioRead => execs::read,
            unary TaskExecWait => execs::wait,
        })
    }

    async fn handle<R: Rpc, T: Send + 'static, Work: Future<Output = Reply<T>> + Send + 'static>(
        self: Arc<Self>,
        request: Request<R::Request>,
        handler: fn(Arc<Self>, R::Request) -> Work,
    ) -> Reply<T> {
        let (headers, _, message) = request.into_parts();
        let fault = {
            let mut ledger = self.ledger();
            ledger.calls.push(Call {
                path: R::PATH,
                headers: headers.clone(),
            });
            account::admit(&ledger, R::PATH, &headers)?;
            ledger.faults.next(R::PATH)
        };
        // A real service carries on when its client hangs up.
        let work = tokio::spawn(faults::apply(fault, handler(self, message)));
        work.await
            .map_err(|error| Status::data_loss(error.to_string()))?
    }

    async fn unary<R: Rpc, Work: Future<Output = Reply<R::Reply>> + Send + 'static>(
        self: Arc<Self>,
        request: http::Request<Body>,
        handler: fn(Arc<Self>, R::Request) -> Work,
    ) -> http::Response<Body> {
        let service = tower::service_fn(|request| {
            let reply = self.clone().handle::<R, _, _>(request, handler);
            async { reply.await.map(account::with_warning) }
        });
        let grpc = tonic::server::Grpc::new(ProstCodec::<R::Reply, R::Request>::default());
        grpc.max_decoding_message_size(100 << 20)
            .unary(service, request)
            .await
    }

    async fn stream<R: Rpc, Work: Future<Output = Reply<Replies<R::Reply>>> + Send + 'static>(
        self: Arc<Self>,
        request: http::Request<Body>,
        handler: fn(Arc<Self>, R::Request) -> Work,
    ) -> http::Response<Body> {
        let service = tower::service_fn(|request| {
            let (stand_in, replies) = (
                self.clone(),
                self.clone().handle::<R, _, _>(request, handler),
            );
            async { Ok(Response::new(faults::breakable(stand_in, replies.await?))) }
        });
        tonic::server::Grpc::new(ProstCodec::<R::Reply, R::Request>::default())
            .server_streaming(service, request)
            .await
    }
}
