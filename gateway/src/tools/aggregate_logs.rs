use super::prelude::*;
use super::query_logs::Severity;

#[derive(Deserialize, JsonSchema)]
pub struct AggregateLogs {
    service: Option<String>,
    min_severity: Option<Severity>,
    /// Literal, case-sensitive text
    contains: Option<String>,
    filters: Filters,
    /// service, severity, attributes or JSON and logfmt fields
    #[serde(default)]
    group_by: Vec<String>,
    /// A numeric field: gives its min, p50, p95 and max
    field: Option<String>,
    /// Adds counts over time
    #[schemars(range(min = 1))]
    step_seconds: Option<u32>,
    max_groups: Cap<50>,
}

impl Tool for AggregateLogs {
    const NAME: &str = "aggregate_logs";
    const TITLE: &str = "Count logs";
    const DESCRIPTION: &str = "Counts log lines by group, largest first, across services.";
    const TOOLSET: Toolset = Toolset::Telemetry;
    const SHARED: Shared = Shared::WindowAndEnvironment;

    fn plan(self) -> Result<Kind, Failure> {
        Ok(Kind::AggregateLogs(proto::AggregateLogs {
            selection: Some(proto::LogSelection {
                service: self.service,
                min_severity: self.min_severity.map(|severity| severity as u32),
                contains: self.contains,
                filters: self.filters.0,
                ..Default::default()
            }),
            group_by: self.group_by,
            field: self.field,
            step_seconds: self.step_seconds,
            max_groups: self.max_groups.0,
        }))
    }
}
