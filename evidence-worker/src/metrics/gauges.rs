//! A gauge's level for each service over a whole window.

use std::collections::BTreeMap;

use exhibit_proto::{Failure, MetricAggregate, MetricField, MetricOperation, Window};
use exhibit_telemetry::metrics::{RangeQuery, SERVICE, Selector, label};

use super::{Diagnosis, grid, open_to_callers};
use crate::call::Call;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gauge {
    /// The mean of each series' own mean.
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

/// By service name, not yet redacted. A service without finite values is left out; a metric without any is a gap.
pub async fn gauge_by_service(call: &Call, metric: &str, window: Window) -> Result<BTreeMap<String, Gauge>, Failure> {
    let (source, scope, group_by) = (open_to_callers(call)?, call.scope_over(window), [SERVICE.to_owned()]);
    let query = |operation, aggregate| RangeQuery {
        selector: Selector::all(metric),
        operation,
        field: MetricField::Value,
        quantile: 0.0,
        numerator_filters: &[],
        group_by: &group_by,
        aggregate,
        grid: grid::whole(window),
        lookback: 0,
    };
    let mean_query = query(MetricOperation::Avg, MetricAggregate::Avg);
    let (means, minima, maxima) = tokio::try_join!(
        source.range(scope, mean_query),
        source.range(scope, query(MetricOperation::Min, MetricAggregate::Min)),
        source.range(scope, query(MetricOperation::Max, MetricAggregate::Max)),
    )?;
    let [means, minima, maxima] = [means, minima, maxima].map(|observed| {
        let named =
            call.take(observed).into_iter().map(|series| (label(&series.labels, SERVICE).to_owned(), series.values[0]));
        named.filter_map(|(service, value)| Some((service, value?))).collect::<BTreeMap<_, _>>()
    });
    if means.is_empty() {
        Diagnosis { call, source, scope, selector: mean_query.selector }.why_empty(mean_query).await?;
    } else if means.keys().all(String::is_empty) {
        call.gap(
            exhibit_proto::Reason::UnknownField,
            "The series of a metric name no service, so it cannot be compared.",
        );
    }
    let usable = means.into_iter().filter(|(service, mean)| !service.is_empty() && mean.is_finite());
    let gauge = |(service, mean)| {
        let gauge = Gauge { mean, min: *minima.get(&service)?, max: *maxima.get(&service)? };
        Some((service, gauge))
    };
    Ok(usable.filter_map(gauge).collect())
}
