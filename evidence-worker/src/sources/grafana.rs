//! Loki and Tempo as a tenant's sources.

use std::{sync::Arc, time::Duration};

use exhibit_backends::{Loki, Tempo};
use exhibit_config::{LogsSource, TracesSource};
use exhibit_telemetry::{LogSource, TraceSource};

use super::Connected;

/// Agents send in batches. Loki shows a line as soon as it has it.
const LOKI_LAG: Duration = Duration::from_secs(15);
/// Tempo holds a trace for up to 30 s before it can be searched, and hides the last 30 s.
const TEMPO_LAG: Duration = Duration::from_secs(60);

pub fn loki(config: &LogsSource) -> Connected<dyn LogSource> {
    Connected::new("logs", Arc::new(Loki::new(config)), Some(&config.source), LOKI_LAG)
}

pub fn tempo(config: &TracesSource) -> Connected<dyn TraceSource> {
    let source: Arc<dyn TraceSource> = Arc::new(Tempo::new(config));
    Connected { sampled: config.sampled, ..Connected::new("traces", source, Some(&config.source), TEMPO_LAG) }
}
