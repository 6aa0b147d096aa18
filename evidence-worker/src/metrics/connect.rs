//! The source that a tenant's `metrics` names.

use std::{sync::Arc, time::Duration};

use exhibit_backends::{ClickHouse, Prometheus};
use exhibit_config::{MetricsKind, MetricsSource};
use exhibit_telemetry::metrics::MetricSource;

use crate::{sources::Connected, tenant::SetupError};

/// A sample is stamped when its scrape starts, and remote write sends it seconds later.
const USUAL_LAG: Duration = Duration::from_secs(30);

pub fn connect(config: &MetricsSource) -> Result<Connected<dyn MetricSource>, SetupError> {
    let source: Arc<dyn MetricSource> = match config.kind {
        MetricsKind::Prometheus | MetricsKind::Mimir | MetricsKind::Thanos | MetricsKind::Victoriametrics => {
            Arc::new(Prometheus::new(config)?)
        }
        MetricsKind::Clickhouse => ClickHouse::metrics(&config.source),
    };
    Ok(Connected::new("metrics", source, Some(&config.source), USUAL_LAG))
}
