use super::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct AggregateSpans {
    service: Option<String>,
    span_name: Option<String>,
    #[serde(default)]
    errors_only: bool,
    filters: Filters,
    /// service, span_name, kind, status, peer_service or attributes
    #[serde(default)]
    group_by: Vec<String>,
    max_groups: Cap<50>,
}

impl Tool for AggregateSpans {
    const NAME: &str = "aggregate_spans";
    const TITLE: &str = "Count spans";
    const DESCRIPTION: &str = "Counts spans by group, with errors, latency and a trace to open.";
    const TOOLSET: Toolset = Toolset::Telemetry;
    const SHARED: Shared = Shared::WindowAndEnvironment;

    fn plan(self) -> Result<Kind, Failure> {
        Ok(Kind::AggregateSpans(proto::AggregateSpans {
            selection: Some(proto::SpanSelection {
                service: self.service,
                span_name: self.span_name,
                errors_only: self.errors_only,
                min_duration_ms: None,
                filters: self.filters.0,
            }),
            group_by: self.group_by,
            max_groups: self.max_groups.0,
        }))
    }
}
