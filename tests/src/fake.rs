//! A stand-in for an outside service, on loopback.

use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// Serves a router on the test's runtime, and takes no new connection once dropped.
pub struct FakeServer {
    /// With no trailing slash.
    pub url: String,
    task: JoinHandle<()>,
}

impl FakeServer {
    pub async fn start(router: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        Self { url, task: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }) }
    }
}

impl Drop for FakeServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}
