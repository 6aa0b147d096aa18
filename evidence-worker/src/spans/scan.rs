//! Streams the spans or traces that a query matches, checked after redaction, and notes why there may be too few.

use std::ops::ControlFlow::{self, Break, Continue};

use exhibit_proto::{Failure, NANOS_PER_MILLI, SpanSelection};
use exhibit_telemetry::{Detail, Scope, Span, SpanKey, SpanQuery, TraceSource};

use crate::{
    absence::{self, KEY_SEARCH, UnseenKeys},
    call::Call,
    filters, gen_ai,
    meter::Meter,
};

const KINDS: &[&str] = &["unspecified", "internal", "server", "client", "producer", "consumer"];
const STATUSES: &[&str] = &["unset", "ok", "error"];

#[derive(Clone, Copy, Default)]
pub struct SpanScan<'a> {
    /// Its `detail` is worked out from the keys.
    pub query: SpanQuery<'a>,
    /// Keys that the caller named, beside those of the filters. One that no span has is a gap.
    pub callers_keys: &'a [String],
    /// Attributes that the tool reads for itself, and never shows as they are.
    pub own_keys: &'a [&'a str],
}

impl<'a> SpanScan<'a> {
    pub fn of(selection: &'a SpanSelection) -> Self {
        let query = SpanQuery {
            service: selection.service.as_deref(),
            name: selection.span_name.as_deref(),
            errors_only: selection.errors_only,
            min_duration: selection.min_duration_ms.map(|millis| (millis * NANOS_PER_MILLI as f64).round() as i64),
            filters: &selection.filters,
            ..SpanQuery::default()
        };
        Self { query, ..Self::default() }
    }

    pub fn of_service(service: Option<&'a str>, own_keys: &'a [&'a str]) -> Self {
        Self { query: SpanQuery { service, ..SpanQuery::default() }, callers_keys: &[], own_keys }
    }

    fn named_keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.query.filters.iter().map(|filter| &filter.key).chain(self.callers_keys).map(String::as_str)
    }

    fn named_attributes(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.named_keys().filter(|key| matches!(SpanKey::named(key), SpanKey::Attribute(_)))
    }

    /// Whether a named attribute could hold a prompt. Only a whole span shows whether it is a GenAI one.
    pub(super) fn needs_whole_spans(&self) -> bool {
        !self.named_attributes().all(gen_ai::is_allowed)
    }

    fn attributes_read(&self) -> Vec<&'a str> {
        let reads_peer = self.named_keys().any(|key| SpanKey::named(key) == SpanKey::Peer);
        let peer = if reads_peer { exhibit_telemetry::semconv::PEER } else { &[] };
        self.named_attributes().chain([self.own_keys, self.query.having_any, peer].concat()).collect()
    }

    fn matches(&self, call: &Call, scope: Scope<'_>, span: &Span) -> bool {
        let holds = |filter: &exhibit_proto::Filter| {
            filters::holds(&call.tenant.redactor, filter, SpanKey::named(&filter.key).of(scope, span))
        };
        self.query.admits(scope, span) && self.query.filters.iter().all(holds)
    }

    /// Visits each matching span. Returns how many there were.
    pub async fn spans(
        self,
        call: &Call,
        mut visit: impl FnMut(Span) -> ControlFlow<()> + Send,
    ) -> Result<usize, Failure> {
        let (attributes, mut run) = (self.attributes_read(), Run::start(self, call)?);
        let (source, scope, query) = (run.source, run.scope, run.query(&attributes));
        let mut sink = |mut span: Span| {
            run.meter.read(1)?;
            if run.admit(&mut span) { visit(span) } else { Continue(()) }
        };
        let scanned = source.scan_spans(scope, query, &mut sink).await?;
        run.finish(scanned).await
    }

    /// Visits each trace that has a matching span, with the positions of those spans.
    pub async fn traces(
        self,
        call: &Call,
        mut visit: impl FnMut(&[Span], &[usize]) -> ControlFlow<()> + Send,
    ) -> Result<usize, Failure> {
        let (attributes, mut run) = (self.attributes_read(), Run::start(self, call)?);
        let (source, scope, query) = (run.source, run.scope, run.query(&attributes));
        let mut matching = Vec::new();
        let mut sink = |mut spans: Vec<Span>| {
            run.meter.read(spans.len())?;
            matching.clear();
            matching.extend((0..spans.len()).filter(|&position| run.admit(&mut spans[position])));
            if matching.is_empty() { Continue(()) } else { visit(&spans, &matching) }
        };
        let scanned = source.scan_traces(scope, query, &mut sink).await?;
        run.finish(scanned).await
    }
}

/// The state of one scan.
struct Run<'a> {
    scan: SpanScan<'a>,
    call: &'a Call,
    source: &'a dyn TraceSource,
    scope: Scope<'a>,
    whole_spans: bool,
    meter: Meter,
    unseen: UnseenKeys<'a>,
}

impl<'a> Run<'a> {
    fn start(scan: SpanScan<'a>, call: &'a Call) -> Result<Self, Failure> {
        filters::check(scan.query.filters)?;
        for filter in scan.query.filters {
            match SpanKey::named(&filter.key) {
                SpanKey::Kind => filters::check_words(filter, KINDS)?,
                SpanKey::Status => filters::check_words(filter, STATUSES)?,
                _ => {}
            }
        }
        Ok(Self {
            source: call.traces()?,
            scope: call.scope()?,
            whole_spans: scan.needs_whole_spans(),
            meter: Meter::default(),
            unseen: UnseenKeys::new(scan.named_attributes()),
            scan,
            call,
        })
    }

    fn query<'q>(&self, attributes: &'q [&'q str]) -> SpanQuery<'q>
    where
        'a: 'q,
    {
        SpanQuery { detail: if self.whole_spans { Detail::All } else { Detail::Keys(attributes) }, ..self.scan.query }
    }

    fn admit(&mut self, span: &mut Span) -> bool {
        if self.whole_spans {
            gen_ai::withhold(span);
        }
        let matches = self.scan.matches(self.call, self.scope, span);
        if matches {
            self.unseen.look(|key| SpanKey::Attribute(key).of(self.scope, span).is_some());
            self.meter.matched(self.scope.environment, &span.resource, span.start);
        }
        matches
    }

    async fn finish(self, scanned: exhibit_proto::Observed) -> Result<usize, Failure> {
        let Self { scan, call, source, scope, meter, mut unseen, .. } = self;
        let matched = meter.finish(call, scanned, "spans");
        if matched == 0 {
            absence::check_names(
                call,
                source,
                "spans",
                scan.query.service.or(filters::wanted_service(scan.query.filters)),
            )
            .await?;
        }
        // A name that no span has is as likely a slip as a key that none has.
        let mut unknown_name = scan.query.name.filter(|_| matched == 0);
        if unseen.is_empty() && unknown_name.is_none() {
            return Ok(matched);
        }
        let (mut searched, mut names) = (0, std::collections::BTreeSet::new());
        let detail = if unseen.is_empty() { Detail::Keys(&[]) } else { Detail::All };
        let mut sink = |mut span: Span| {
            gen_ai::withhold(&mut span);
            unseen.look(|key| SpanKey::Attribute(key).of(scope, &span).is_some());
            unseen.offer(span.attributes.iter().chain(span.resource.attributes.iter()).map(|(key, _)| key));
            unknown_name.take_if(|name| *name == call.redact(&span.name).as_str());
            names.insert(span.name);
            searched += 1;
            if (unseen.is_empty() && unknown_name.is_none()) || searched >= KEY_SEARCH {
                Break(())
            } else {
                Continue(())
            }
        };
        let query = SpanQuery { service: scan.query.service, detail, ..SpanQuery::default() };
        call.take(source.scan_spans(scope, query, &mut sink).await?);
        if searched > 0 {
            unseen.report(call, "spans");
            unknown_name.inspect(|name| absence::unknown_span_name(call, name, &names));
        }
        Ok(matched)
    }
}
