SELECT environment, max(Timestamp), countIf(failed), sum(Duration), quantilesExact(0.5, 0.05, 0.01)(-Duration),
    count() AS requests
FROM (
    SELECT ResourceAttributes['deployment.environment.name'] AS environment, Timestamp, Duration,
        StatusCode = 'Error' AS failed
    FROM otel_traces
    WHERE ServiceName = $SERVICE AND $WINDOW
        AND (SpanKind IN ('Server', 'Consumer') OR (SpanKind = 'Internal' AND ParentSpanId = ''))
    LIMIT 1 BY cityHash64(TraceId, SpanId))
GROUP BY environment
