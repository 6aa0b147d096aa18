SELECT SpanKind, StatusCode,
    coalesce(nullIf(SpanAttributes['peer.service'], ''), nullIf(SpanAttributes['db.system.name'], '')) AS peer,
    SpanAttributes['error.type'] AS error_type,
    ResourceAttributes['deployment.environment.name'] AS environment,
    max(Timestamp), uniqExact(cityHash64(TraceId, SpanId)) AS spans
FROM otel_traces
WHERE ServiceName = $SERVICE AND $WINDOW
GROUP BY ALL
