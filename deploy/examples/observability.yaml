# Telemetry only: two teams that share Mimir, Loki and Tempo, and sign in at one issuer. No CI tool is listed.
# exhibit serve --config observability.yaml
version: 1
gateway:
  listen: 0.0.0.0:8765
  admin_listen: 127.0.0.1:9765
  public_url: https://evidence.example.com
  tls: {cert_file: tls/tls.crt, key_file: tls/tls.key}
  issuers:
    - issuer: https://login.example.com/realms/main
      tenant_claim: /groups
      tenants: {payments-oncall: payments, shop-oncall: shop}

tenant_defaults:
  metrics: {type: mimir, url: "https://mimir.example.com/prometheus", token_file: secrets/mimir}
  logs: {type: loki, url: "https://loki.example.com", token_file: secrets/loki}
  traces: {type: tempo, url: "https://tempo.example.com", token_file: secrets/tempo}

tenants:
  payments:
    metrics: {org_id: payments}
    logs: {org_id: payments}
    traces: {org_id: payments}
    redact: {patterns: ['ACCT-\d{9}']}
  shop:
    metrics: {org_id: shop}
    logs: {org_id: shop}
    traces: {org_id: shop, sampled: true}
    alerts: {type: alertmanager, url: "https://alerts.example.com", match: {namespace: shop}}
