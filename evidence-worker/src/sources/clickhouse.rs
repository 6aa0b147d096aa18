//! ClickHouse as a tenant's sources.

use std::time::Duration;

use exhibit_backends::ClickHouse;
use exhibit_config::{LogsSource, TracesSource};
use exhibit_telemetry::{LogSource, TraceSource};

use super::Connected;

/// An SDK and then the Collector each send in batches, and a span only once it has ended.
const USUAL_LAG: Duration = Duration::from_secs(30);

pub fn logs(config: &LogsSource) -> Connected<dyn LogSource> {
    Connected::new("logs", ClickHouse::logs(&config.source), Some(&config.source), USUAL_LAG)
}

pub fn traces(config: &TracesSource) -> Connected<dyn TraceSource> {
    let source = ClickHouse::traces(&config.source);
    Connected { sampled: config.sampled, ..Connected::new("traces", source, Some(&config.source), USUAL_LAG) }
}
