//! The routes of `admin_listen`.

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;

use tonic::service::Routes;
use tonic_health::ServingStatus;

use crate::lifecycle::{self, Shutdown};
use crate::metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// `/livez`, `/readyz` and `/metrics`.
pub fn router() -> Router {
    let readiness = async || match lifecycle::is_ready() {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    };
    Router::new()
        .route("/livez", get(async || "live\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(async || ([(CONTENT_TYPE, OPEN_METRICS)], metrics::render())))
}

/// `grpc.health.v1.Health`, which reports the server as serving until it drains.
pub fn grpc_health(shutdown: &Shutdown) -> Routes {
    let (mut reporter, service) = tonic_health::server::health_reporter();
    let Shutdown { draining, stop } = shutdown.clone();
    tokio::spawn(async move {
        draining.cancelled().await;
        reporter.set_service_status("", ServingStatus::NotServing).await;
        stop.cancelled().await;
        // Ends open watches, which would hold the drain up.
        reporter.clear_service_status("").await;
    });
    Routes::new(service)
}
