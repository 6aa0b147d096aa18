-- Traces of eight spans over the six hours from 2026-01-01: a frontend, one of four middle services, one of eight
-- stores, and a database. One call in 200 never arrives, and one trace in 1,000 is sent twice.
INSERT INTO otel_traces (
    Timestamp, TraceId, SpanId, ParentSpanId, SpanName, SpanKind, ServiceName, ResourceAttributes, SpanAttributes,
    Duration, StatusCode
)
WITH
    intDiv(number, 8) AS sent, sent - (sent % 1000 = 999) AS trace, toUInt16(number % 8 + 1) AS step,
    cityHash64(trace) AS dice, cityHash64(trace, step) AS own_dice,
    concat('middle-', toString(dice % 4)) AS middle, concat('store-', toString(intDiv(dice, 4) % 8)) AS store,
    ['frontend', 'frontend', middle, middle, middle, store, store, store][step] AS service,
    ['Server', 'Client', 'Server', 'Internal', 'Client', 'Server', 'Internal', 'Client'][step] AS kind,
    [0, 1, 2, 3, 3, 5, 6, 6][step] AS parent_step,
    concat('/route/', toString(intDiv(dice, 32) % 5)) AS route,
    own_dice % 50 = 0 AS failed
SELECT
    fromUnixTimestamp64Nano(toInt64(1767225600000000000 + trace * 8600000 + step * 1000000)),
    lower(hex(sipHash128(trace))),
    lower(hex(substring(sipHash128(trace, step), 1, 8))),
    if(step = 1, '', lower(hex(substring(sipHash128(trace, toUInt16(parent_step)), 1, 8)))),
    concat(kind, ' ', route), kind, service,
    map('deployment.environment.name', 'production', 'k8s.namespace.name', 'shop',
        'k8s.pod.name', concat(service, '-', toString(own_dice % 3)), 'service.name', service),
    mapFilter((key, value) -> value != '', map(
        'db.system.name', if(step = 8, 'postgresql', ''),
        'error.type', if(failed, ['Timeout', 'Refused'][intDiv(own_dice, 50) % 2 + 1], ''),
        'http.request.method', 'GET', 'http.response.status_code', if(failed, '500', '200'), 'http.route', route,
        'peer.service', multiIf(step = 2, middle, step = 5, store, ''))),
    100000 + intDiv(own_dice, 100) % intDiv(400000000, step),
    if(failed, 'Error', 'Unset')
FROM numbers(20120000)
WHERE NOT (intDiv(dice, 160) % 200 = 0 AND step > 2) AND NOT (intDiv(dice, 160) % 200 = 1 AND step > 5)
