use super::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct SearchTraces {
    service: Option<String>,
    span_name: Option<String>,
    #[serde(default)]
    errors_only: bool,
    min_duration_ms: Option<f64>,
    filters: Filters,
    max_traces: Cap<20>,
}

impl Tool for SearchTraces {
    const NAME: &str = "search_traces";
    const TITLE: &str = "Find traces";
    const DESCRIPTION: &str = "The newest traces in which one span meets every condition.";
    const TOOLSET: Toolset = Toolset::Telemetry;
    const SHARED: Shared = Shared::WindowAndEnvironment;

    fn plan(self) -> Result<Kind, Failure> {
        Ok(Kind::SearchTraces(proto::SearchTraces {
            selection: Some(proto::SpanSelection {
                service: self.service,
                span_name: self.span_name,
                errors_only: self.errors_only,
                min_duration_ms: self.min_duration_ms,
                filters: self.filters.0,
            }),
            max_traces: self.max_traces.0,
        }))
    }
}
