//! Which services have lines, and how many.

use std::collections::BTreeSet;

use exhibit_proto::{Failure, Gap, NANOS_PER_MILLI, Observed, Reason};
use exhibit_telemetry::{LogCount, Order, Scanned, Scope, Severity, semconv};
use futures::{StreamExt, stream};

use super::{
    Loki, SERVICE_NAME,
    logql::{in_environment, label},
    reply::{Labels, Names, Reply, Results, Sample},
};
use crate::grafana_api::{PARALLEL_REQUESTS, asked_too_much, note};

const MAX_SERVICES: usize = 1000;

impl Loki {
    /// The index also names services that have no line in the window, so each name is confirmed by one line.
    pub(super) async fn active_services(&self, scope: Scope<'_>) -> Scanned<BTreeSet<String>> {
        let limits = self.limits(scope.deadline).await?;
        let path = format!("label/{}/values", self.service_label);
        let listed: Names = self.get_within(&path, &[("query", &self.selector(&limits, None))], scope).await?;
        let mut found = Observed { value: BTreeSet::new(), gaps: limits.gaps(scope.window) };
        found.gaps.extend(listed.gap());
        let mut names = BTreeSet::from_iter(listed.data.unwrap_or_default());
        if self.service_label != SERVICE_NAME {
            names.insert(semconv::UNKNOWN_SERVICE.to_owned());
        }
        if names.len() > MAX_SERVICES {
            let detail = format!("Loki names more than {MAX_SERVICES} services. Narrow the window.");
            found.gaps.push(Gap::new(Reason::Truncated, detail));
        }
        let confirm = |name: String| async move {
            let logql = self.selector(&limits, Some(&name)) + &in_environment(scope.environment);
            (name, self.page(scope, &logql, Order::Newest, 1).await)
        };
        let mut pages = stream::iter(names).take(MAX_SERVICES).map(confirm).buffer_unordered(PARALLEL_REQUESTS);
        while let Some((name, page)) = pages.next().await {
            let page = page?;
            found.value.extend((!page.value.is_empty()).then_some(name));
            page.gaps.into_iter().for_each(|gap| note(&mut found.gaps, gap));
        }
        if found.value.iter().all(|name| name == semconv::UNKNOWN_SERVICE) {
            found.gaps.extend(self.unindexed_label(scope).await?);
        }
        Ok(found)
    }

    /// Explains an empty answer. In a selector, a label that is only metadata matches nothing, with no error.
    pub(super) async fn unindexed_label(&self, scope: Scope<'_>) -> Result<Option<Gap>, Failure> {
        let indexed: Names = self.get_within("labels", &[], scope).await?;
        let indexed = indexed.data.unwrap_or_default();
        let mut needed = self.matchers.iter().map(|(label, _)| label).chain([&self.service_label]);
        let gap = |label| {
            let detail = format!(
                "No stream in this window has the index label {label}, which this source's match or service_label \
                 names. Tell the operator."
            );
            Gap::new(Reason::UnknownField, detail)
        };
        Ok(needed.find(|label| !indexed.is_empty() && !indexed.contains(label)).map(gap))
    }

    /// `None` unless every line has a severity number: any other severity must be read from the line itself.
    pub(super) async fn count(
        &self,
        scope: Scope<'_>,
        service: Option<&str>,
    ) -> Result<Option<Observed<Vec<LogCount>>>, Failure> {
        let length = scope.window.end.saturating_sub(scope.window.start);
        if length <= 0 || length % NANOS_PER_MILLI != 0 {
            return Ok(None);
        }
        let limits = self.limits(scope.deadline).await?;
        let lines = self.selector(&limits, service) + &in_environment(scope.environment);
        let environment: Vec<_> = scope.environment.labels().map(label).collect();
        let (labels, millis) =
            (format!("{}, {}", self.service_label, environment.join(", ")), length / NANOS_PER_MILLI);
        let logql = format!("sum by ({labels}, severity_number) (count_over_time({lines} [{millis}ms]))");
        // A count at t covers (t - range, t], the opposite of a window.
        let time = (scope.window.end - 1).to_string();
        let reply: Reply<Results<Sample>> =
            match self.get("query", &[("query", &logql), ("time", &time)], scope.deadline).await {
                Err(failure) if asked_too_much(&failure) => return Ok(None),
                reply => reply?,
            };
        let read = |Sample { metric: Labels(labels), value: (_, count) }: &Sample| {
            Some(LogCount {
                service: labels.get(&self.service_label).unwrap_or(semconv::UNKNOWN_SERVICE).to_owned(),
                environment: environment.iter().find_map(|label| labels.get(label)).map(str::to_owned),
                severity: Some(Severity::from_number(labels.get("severity_number")?.parse::<u8>().ok()?)?),
                count: count.0,
            })
        };
        // Only a scan can say why there is nothing.
        let counts: Option<Vec<_>> = reply.data.result.iter().map(read).collect();
        let counts = counts.filter(|counts| !counts.is_empty() && reply.gap().is_none());
        Ok(counts.map(|value| Observed { value, gaps: limits.gaps(scope.window) }))
    }
}
