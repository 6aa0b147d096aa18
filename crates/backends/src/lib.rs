//! Clients of the telemetry backends that teams already run.

mod go_syntax;
mod grafana_api;
mod loki;
mod prometheus;
mod tempo;

pub use loki::Loki;
pub use prometheus::Prometheus;
pub use tempo::Tempo;
