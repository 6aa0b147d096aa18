//! Clients of the telemetry backends that teams already run.

mod go_syntax;
mod grafana_api;
mod loki;
mod tempo;

pub use loki::Loki;
pub use tempo::Tempo;
