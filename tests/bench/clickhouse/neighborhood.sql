WITH cityHash64(TraceId, SpanId) AS id, cityHash64(TraceId, ParentSpanId) AS parent,
    (id, Timestamp, Duration, StatusCode = 'Error') AS span,
    coalesce(nullIf(SpanAttributes['peer.service'], ''), SpanAttributes['db.system.name']) AS peer,
    SpanKind IN ('Client', 'Producer') AND $WINDOW AS asks,
    asks AND has(mapValues(SpanAttributes), $SERVICE) AND peer = $SERVICE AS names_it,
    own AS (SELECT id FROM otel_traces WHERE ServiceName = $SERVICE AND $REACH),
    above AS (SELECT parent FROM otel_traces WHERE ServiceName = $SERVICE AND $WINDOW),
    naming AS (SELECT id FROM otel_traces WHERE names_it),
    askers AS (SELECT id FROM otel_traces WHERE ServiceName = $SERVICE AND asks UNION ALL SELECT id FROM otel_traces WHERE names_it),
    SpanKind IN ('Client', 'Producer') AND $REACH AND parent IN askers AS nested,
    traces AS (
        SELECT cityHash64(TraceId) FROM otel_traces WHERE ServiceName = $SERVICE AND $REACH
        UNION ALL SELECT cityHash64(TraceId) FROM otel_traces WHERE names_it)
SELECT (SELECT groupUniqArray(ResourceAttributes['deployment.environment.name'])
        FROM otel_traces WHERE ServiceName = $SERVICE AND $WINDOW) AS environments,
    caller, callee, max(call.3.2), countIf(call.3.4), quantileExact(0.05)(-call.3.3), count() AS calls
FROM (
    SELECT call, call.1 AS caller, call.2 AS callee
    FROM (
        SELECT maxIf(head_service, role != 3) AS head, anyIf((name, span), role = 2) AS asked,
            groupArrayIf((name, span, inside, is_entry), role = 1) AS children,
            groupArrayIf((head_service, name), role = 3) AS carriers
        FROM (
            SELECT if(role = 0, id, parent) AS family,
                arrayJoin(arrayFilter((r, holds) -> holds, [0, 1], [id IN above, parent IN own OR parent IN naming])) AS role,
                multiIf(role = 0, ServiceName, parent IN own, $SERVICE, '') AS head_service,
                ServiceName AS name, span, $WINDOW AS inside, 0 AS is_entry
            FROM otel_traces WHERE ServiceName != $SERVICE AND $REACH AND cityHash64(TraceId) IN traces
            UNION ALL SELECT parent, 1, '', ServiceName, span, $WINDOW, SpanKind IN ('Server', 'Consumer')
            FROM otel_traces WHERE ServiceName = $SERVICE AND $REACH AND ParentSpanId != '' AND parent NOT IN own
            UNION ALL SELECT id, 2, ServiceName, peer, span, 1, 0
            FROM otel_traces WHERE ServiceName = $SERVICE AND asks AND peer != ''
            UNION ALL SELECT id, 2, ServiceName, peer, span, 1, 0 FROM otel_traces WHERE names_it
            UNION ALL SELECT parent, 3, ServiceName, peer, span, 0, 0 FROM otel_traces WHERE nested AND peer != ''
            UNION ALL SELECT wrapper, 3, sender, '', inner_span, 0, 0
            FROM (SELECT parent AS link, ServiceName AS receiver FROM otel_traces WHERE $REACH) AS arrived
            JOIN (SELECT id AS link, parent AS wrapper, ServiceName AS sender, span AS inner_span
                FROM otel_traces WHERE nested AND peer = '') AS sent USING link
            WHERE receiver != sender)
        GROUP BY family
    ) ARRAY JOIN arrayConcat(
        arrayMap(c -> (head, c.1, c.2), arrayFilter(c -> c.3 AND if(head = '', c.4, c.1 != head), children)),
        arrayFilter(a -> a.2 != '' AND arrayAll(c -> c.1 = head, children)
            AND NOT hasAny(carriers, [(head, ''), (head, a.2)]), [(head, asked.1, asked.2)])) AS call
    WHERE caller = $SERVICE OR callee = $SERVICE
    LIMIT 1 BY call.3.1)
GROUP BY ALL
