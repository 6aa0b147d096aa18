//! The tools: a file each, and a line in [`all`].

mod aggregate_logs;
mod aggregate_spans;
mod analyze_ci_failure;
mod check_freshness;
mod check_provenance;
mod compare_windows;
mod correlate_ci_telemetry;
mod create_evidence_link;
mod get_ci_log;
mod get_ci_run;
mod get_genai_reliability;
mod get_incident_context;
mod get_readiness;
mod get_scm_change;
mod get_service_error_log_summary;
mod get_service_genai_reliability;
mod get_service_graph;
mod get_service_graph_neighborhood;
mod get_service_health;
mod get_service_red_metrics;
mod get_service_spans;
mod get_summary;
mod get_trace;
mod get_watch_result;
mod list_alerts;
mod list_changes;
mod list_ci_runs;
mod list_metrics;
mod list_services;
mod list_violations;
mod query_logs;
mod query_metrics;
mod render_dashboard;
mod rerun_failed_jobs;
mod search_traces;
mod verify_chain;

/// What a tool's file needs.
pub mod prelude {
    pub use exhibit_config::{Scope, Tenant, Toolset};
    pub use exhibit_proto::{self as proto, Failure, plan::Kind};
    pub use exhibit_runtime::workers::Effect;
    pub use schemars::JsonSchema;
    pub use serde::Deserialize;

    pub use crate::arguments::{Cap, Filters, LabelFilters, Shared, Time, window};
    pub use crate::catalogue::Tool;
}

use crate::catalogue::{Entry, entry};

/// In the order that clients list them.
#[rustfmt::skip]
pub(crate) fn all() -> Vec<Entry> {
    vec![
        // core
        entry::<get_readiness::GetReadiness>(),
        entry::<list_changes::ListChanges>(),
        entry::<get_watch_result::GetWatchResult>(),
        entry::<create_evidence_link::CreateEvidenceLink>(),

        // telemetry
        entry::<list_services::ListServices>(),
        entry::<list_metrics::ListMetrics>(),
        entry::<query_metrics::QueryMetrics>(),
        entry::<aggregate_logs::AggregateLogs>(),
        entry::<aggregate_spans::AggregateSpans>(),
        entry::<query_logs::QueryLogs>(),
        entry::<search_traces::SearchTraces>(),
        entry::<get_trace::GetTrace>(),
        entry::<get_service_red_metrics::GetServiceRedMetrics>(),
        entry::<get_service_error_log_summary::GetServiceErrorLogSummary>(),
        entry::<get_service_spans::GetServiceSpans>(),
        entry::<get_service_graph::GetServiceGraph>(),
        entry::<get_service_graph_neighborhood::GetServiceGraphNeighborhood>(),
        entry::<get_genai_reliability::GetGenAiReliability>(),
        entry::<get_service_genai_reliability::GetServiceGenAiReliability>(),
        entry::<compare_windows::CompareWindows>(),

        // operations
        entry::<get_service_health::GetServiceHealth>(),
        entry::<list_alerts::ListAlerts>(),
        entry::<render_dashboard::RenderDashboard>(),
        entry::<get_incident_context::GetIncidentContext>(),

        // ci
        entry::<list_ci_runs::ListCiRuns>(),
        entry::<get_ci_run::GetCiRun>(),
        entry::<get_ci_log::GetCiLog>(),
        entry::<get_scm_change::GetScmChange>(),
        entry::<analyze_ci_failure::AnalyzeCiFailure>(),
        entry::<correlate_ci_telemetry::CorrelateCiTelemetry>(),
        entry::<rerun_failed_jobs::RerunFailedJobs>(),

        // trail
        entry::<get_summary::GetSummary>(),
        entry::<check_freshness::CheckFreshness>(),
        entry::<check_provenance::CheckProvenance>(),
        entry::<list_violations::ListViolations>(),
        entry::<verify_chain::VerifyChain>(),
    ]
}
