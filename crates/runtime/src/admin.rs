//! The routes of `admin_listen`.

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;

use crate::{lifecycle, metrics};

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
