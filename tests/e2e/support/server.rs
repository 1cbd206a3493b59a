//! A loopback HTTP server that remembers what it was asked.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::middleware::Next;
use axum::response::Response;

#[derive(Clone, Debug)]
pub struct Asked {
    pub uri: String,
    pub headers: HeaderMap,
}

pub struct Server {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    /// `router` is given the server's own URL.
    pub fn start(router: impl FnOnce(&str) -> Router) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .expect("a runtime");
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .expect("a port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let asked = Arc::<Mutex<Vec<Asked>>>::default();
        let log = asked.clone();
        let router = router(&url).layer(axum::middleware::from_fn(
            move |request: Request, next: Next| {
                log.lock().expect("a lock").push(Asked {
                    uri: request.uri().to_string(),
                    headers: request.headers().clone(),
                });
                next.run(request)
            },
        ));
        runtime.spawn(async { axum::serve(listener, router).await });
        Self {
            url,
            asked,
            _runtime: runtime,
        }
    }

    /// `answer` is given the server's own URL and the request's path.
    pub fn answering(
        answer: impl Fn(&str, &str) -> Response + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::start(|url| {
            let url = url.to_owned();
            Router::new()
                .fallback(move |uri: axum::http::Uri| std::future::ready(answer(&url, uri.path())))
        })
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().expect("a lock").clone()
    }
}
