//! Scans spans. A search lists only one block's share of a trace and does not say so, while a count sees every
//! block. Where the two agree on a trace its listed spans are used, and any other trace is looked up by id.

use std::collections::{BTreeSet, HashMap};

use exhibit_proto::{Gap, Observed, Reason};
use exhibit_telemetry::{Detail, Scanned, Scope, Sink, Span, SpanKey, SpanQuery, TraceId, semconv};
use futures::{StreamExt, stream};

use super::{
    Tempo,
    search::{MAX_LISTED, Walk},
    traceql::is_writable,
};
use crate::grafana_api::{PARALLEL_REQUESTS, note};

impl Tempo {
    pub(super) async fn spans(&self, scope: Scope<'_>, query: SpanQuery<'_>, sink: Sink<'_, Span>) -> Scanned {
        let spanset = self.spanset(scope.environment, query);
        let keys = needed_keys(query);
        let (traceql, listed) = match &keys {
            Some(keys) => (format!("{spanset} | {}", self.select(scope.environment, keys)), MAX_LISTED),
            None => (spanset.clone(), 1),
        };
        let mut walk = Walk::new(scope.window);
        'walk: while let Some((window, mut hits)) = walk.next(self, scope, &traceql, listed).await? {
            let scope = Scope { window, ..scope };
            let mut counts = None;
            if keys.is_some() && !hits.is_empty() {
                counts = self.spans_per_trace(scope, &spanset).await;
            }
            if counts.is_some() && !self.resolve_nils(scope, &spanset, &mut hits).await? {
                counts = None;
            }
            let mut doubtful = BTreeSet::new();
            for hit in hits {
                let id = TraceId::parse(&hit.trace_id).ok_or_else(|| self.api.garbled())?;
                let count = counts.as_mut().map(|counts| counts.remove(&id).unwrap_or(0));
                let spans = count.and_then(|count| self.listed_spans(scope, id, hit).filter(|s| s.len() as u64 == count));
                match spans {
                    None => drop(doubtful.insert(id)),
                    Some(spans) => {
                        if spans.into_iter().try_for_each(&mut *sink).is_break() {
                            break 'walk;
                        }
                    }
                }
            }
            doubtful.extend(counts.into_iter().flat_map(HashMap::into_keys));
            let mut traces = stream::iter(doubtful).map(|id| self.found(id, scope)).buffer_unordered(PARALLEL_REQUESTS);
            while let Some(trace) = traces.next().await {
                let Observed { value: spans, gaps } = trace?;
                gaps.into_iter().for_each(|gap| note(&mut walk.gaps, gap));
                if spans.into_iter().filter(|span| query.admits(scope, span)).try_for_each(&mut *sink).is_break() {
                    break 'walk;
                }
            }
        }
        Ok(Observed { value: (), gaps: walk.gaps })
    }

    /// The spans of a trace that a search has named.
    pub(super) async fn found(&self, id: TraceId, scope: Scope<'_>) -> Scanned<Vec<Span>> {
        let mut trace = self.look_up(id, scope.deadline).await?;
        if trace.value.spans.is_empty() && !trace.value.withheld {
            trace.gaps.push(Gap::new(Reason::PartialResponse, "Tempo listed a trace and then did not find it."));
        }
        Ok(trace.map(|trace| trace.spans))
    }

    async fn spans_per_trace(&self, scope: Scope<'_>, spanset: &str) -> Option<HashMap<TraceId, u64>> {
        let counts = self.count_by(scope, spanset, "trace:id").await?;
        counts.into_iter().map(|(id, count)| Some((TraceId::parse(&id)?, count))).collect()
    }
}

/// The attributes that the worker will read; `None` if a search cannot deliver them.
fn needed_keys(query: SpanQuery<'_>) -> Option<Vec<&str>> {
    let Detail::Keys(asked) = query.detail else { return None };
    let filtered = query.filters.iter().flat_map(|filter| match SpanKey::named(&filter.key) {
        SpanKey::Attribute(key) => vec![key],
        SpanKey::Peer => semconv::PEER.to_vec(),
        _ => Vec::new(),
    });
    let keys: BTreeSet<_> = asked.iter().chain(query.having_any).copied().chain(filtered).collect();
    keys.iter().all(|key| is_writable(key)).then(|| keys.into_iter().collect())
}
