//! The way to a worker's gRPC service: over mutual TLS, or within the process.

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use futures::future::BoxFuture;
use http::{Request, Response, Uri};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tonic::body::Body;
use tonic::transport::{Channel, Endpoint};
use tower::{BoxError, Service};
use tracing::Instrument;

use crate::server::{CONNECTION_WINDOW, STREAM_WINDOW};
use crate::{ClientTls, Peer, trace};

/// A transport for tonic's generated clients. It carries the current trace to the worker. Clones share a connection.
#[derive(Clone)]
pub struct WorkerChannel(Transport);

#[derive(Clone)]
enum Transport {
    Remote(Channel),
    InProcess(Router),
}

impl WorkerChannel {
    /// Calls `service` directly, as [`Peer::InProcess`]. No port is opened.
    pub fn in_process(service: Router) -> Self {
        Self(Transport::InProcess(service))
    }

    /// Calls the worker at `address`, whose certificate must hold `host`: the name or IP address in the config.
    /// It connects on first use and again after a failure.
    pub fn connect(address: SocketAddr, host: &str, tls: &ClientTls) -> Self {
        let (host, tls) = (host.trim_matches(['[', ']']).to_owned(), tls.clone());
        let connector = tower::service_fn(move |_: Uri| {
            let (host, tls) = (host.clone(), tls.clone());
            async move {
                let name = ServerName::try_from(host).map_err(io::Error::other)?;
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                let connector = TlsConnector::from(tls.0.get().map_err(io::Error::other)?);
                connector.connect(name, stream).await.map(TokioIo::new)
            }
        });
        // The scheme only tells tonic to add no TLS of its own.
        let endpoint = Endpoint::from_static("http://exhibit-worker")
            .connect_timeout(Duration::from_secs(2))
            .http2_keep_alive_interval(Duration::from_secs(2))
            .keep_alive_timeout(Duration::from_secs(4))
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        Self(Transport::Remote(endpoint.connect_with_connector_lazy(connector)))
    }
}

impl Service<Request<Body>> for WorkerChannel {
    type Response = Response<Body>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Response<Body>, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        match &mut self.0 {
            Transport::Remote(channel) => channel.poll_ready(context).map_err(Into::into),
            Transport::InProcess(_) => Poll::Ready(Ok(())),
        }
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let span = trace::client_span("worker", request.headers_mut());
        match &mut self.0 {
            Transport::Remote(channel) => {
                let reply = channel.call(request);
                Box::pin(async move { Ok(reply.await?) }.instrument(span))
            }
            Transport::InProcess(service) => {
                request.extensions_mut().insert(Peer::InProcess);
                let reply = service.call(request);
                Box::pin(async move { Ok(reply.await?.map(Body::new)) }.instrument(span))
            }
        }
    }
}
