//! Scans whole traces: a search names them, and each is looked up by id.

use std::{cmp::Reverse, collections::HashSet, ops::ControlFlow};

use exhibit_proto::{Failure, Gap, Observed};
use exhibit_telemetry::{Scanned, Scope, Sink, Span, SpanQuery, TraceId};
use futures::{StreamExt, stream};

use super::{
    Tempo,
    reply::Hit,
    search::{MAX_LISTED, Walk},
    spans::starts_in,
};
use crate::grafana_api::{PARALLEL_REQUESTS, asked_too_much, note};

struct Delivery<'a, 's> {
    tempo: &'a Tempo,
    scope: Scope<'a>,
    query: SpanQuery<'a>,
    sink: Sink<'s, Vec<Span>>,
    seen: HashSet<TraceId>,
    gaps: Vec<Gap>,
}

impl Tempo {
    pub(super) async fn traces(&self, scope: Scope<'_>, query: SpanQuery<'_>, sink: Sink<'_, Vec<Span>>) -> Scanned {
        let spanset = self.spanset(scope.environment, query);
        let mut walk = Walk::new(scope.window);
        let mut delivery = Delivery { tempo: self, scope, query, sink, seen: HashSet::new(), gaps: Vec::new() };
        let mut flow = ControlFlow::Continue(());
        // The newest few are usually enough, and Tempo finds them without reading the whole window.
        if let (Some(wanted), &[window]) = (query.wanted, walk.slices()) {
            let (newest, limit) = (format!("{spanset} with (most_recent=true)"), wanted + wanted / 2 + 2);
            match self.search(Scope { window, ..scope }, &newest, limit, MAX_LISTED).await {
                Err(failure) if asked_too_much(&failure) => {}
                found => {
                    let found = found?;
                    let is_all = found.traces.len() < limit && found.metrics.are_done();
                    flow = delivery.deliver(found.traces).await?;
                    if is_all {
                        flow = ControlFlow::Break(());
                    }
                }
            }
        }
        let listed = if query.wanted.is_some() { MAX_LISTED } else { 1 };
        while flow.is_continue()
            && let Some((_, hits)) = walk.next(self, scope, &spanset, listed).await?
        {
            flow = delivery.deliver(hits).await?;
        }
        walk.gaps.append(&mut delivery.gaps);
        Ok(Observed { value: (), gaps: walk.gaps })
    }
}

impl Delivery<'_, '_> {
    async fn deliver(&mut self, hits: Vec<Hit>) -> Result<ControlFlow<()>, Failure> {
        let (tempo, scope) = (self.tempo, self.scope);
        let mut ranked = Vec::with_capacity(hits.len());
        for hit in hits {
            let id = TraceId::parse(&hit.trace_id).ok_or_else(|| tempo.api.garbled())?;
            let starts = hit.span_sets.iter().flat_map(|set| &set.spans).filter_map(|span| starts_in(span, scope.window));
            ranked.extend(self.seen.insert(id).then(|| (Reverse(starts.max()), id)));
        }
        ranked.sort_unstable();
        let mut traces = stream::iter(ranked).map(|(_, id)| tempo.found(id, scope)).buffered(PARALLEL_REQUESTS);
        while let Some(trace) = traces.next().await {
            let Observed { value: spans, gaps } = trace?;
            gaps.into_iter().for_each(|gap| note(&mut self.gaps, gap));
            if spans.iter().any(|span| self.query.admits(scope, span)) && (self.sink)(spans).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
